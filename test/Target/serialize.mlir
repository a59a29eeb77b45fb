// A code object takes the place of the GPU module.
// RUN: gemm-opt %s --gemm-pipeline='target=gfx950 config=t16x64' \
// RUN:   | FileCheck %s --check-prefix=OBJECT --implicit-check-not=gpu.module
// OBJECT: gemm.matmul {{.*}}kernel = @tilegemm_kernels::
// OBJECT: gpu.binary @tilegemm_kernels {{.*}}#rocdl.target<{{.*}}chip = "gfx950"{{.*}}bin = "\7FELF

// It can hold assembly instead.
// RUN: gemm-opt %s --gemm-pipeline='target=gfx1250 config=t16x64 format=asm' | FileCheck %s --check-prefix=ASSEMBLY
// ASSEMBLY: gpu.binary {{.*}}assembly = "{{.*}}v_wmma_f32_16x16x128_fp8_fp8

// An unknown format is refused.
// RUN: not gemm-opt %s --gemm-pipeline='format=elf' 2>&1 | FileCheck %s --check-prefix=FORMAT
// FORMAT: error: format is 'elf'; allowed: object, asm, llvm

func.func @matmul(%a: memref<?x256xf8E4M3FN>, %b: memref<64x256xf8E4M3FN>, %out: memref<?x64xbf16>) {
  gemm.matmul %a, %b into %out : memref<?x256xf8E4M3FN>, memref<64x256xf8E4M3FN>, memref<?x64xbf16>
  return
}
