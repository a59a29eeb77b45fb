// RUN: gemm-compile %s --target=sm_90a --config=t256x128_fastaccum_tiles_c1x1 --emit=asm | FileCheck %s
// RUN: not gemm-compile %s --target=gfx950 --config=fastaccum --emit=asm 2>&1 | FileCheck %s --check-prefix=AMD

// Every instruction adds to its own registers, and both atoms start before either is awaited.
// CHECK-NOT: wgmma.mma_async{{.*}}, 0, 1, 1;
// CHECK-COUNT-8: wgmma.mma_async{{.*}}m64n128k32{{.*}}, 1, 1, 1;
// CHECK: wgmma.wait_group
// CHECK-NOT: {{wgmma.mma_async|add.rn.f32|fma.rn.f32}}

// AMD: the config has the fastaccum schedule; allowed only on a chip with warp groups
func.func @matmul(%a: memref<?x7168xf8E4M3FN>, %b: memref<4096x7168xf8E4M3FN>, %out: memref<?x4096xbf16>) {
  gemm.matmul %a, %b into %out
      : memref<?x7168xf8E4M3FN>, memref<4096x7168xf8E4M3FN>, memref<?x4096xbf16>
  return
}
