// RUN: gemm-opt %s --split-input-file --verify-diagnostics --gemm-create-launches \
// RUN:     --gemm-place-buffers=memory=device --convert-gemm-to-runtime=memory=device

!a = memref<8x32xf8E4M3FN>
func.func @not_compiled(%a: !a, %out: memref<8x8xf32>) {
  // expected-error @below {{names no gpu.binary; run gemm-pipeline first}}
  gemm.matmul %a, %a into %out : !a, !a, memref<8x8xf32>
  return
}

// -----

gpu.binary @kernels [#gpu.object<#rocdl.target, "">]
!a = memref<8x32xf8E4M3FN, strided<[16, 1]>>
func.func @overlapping_rows(%a: !a, %out: memref<8x8xf32>) {
  // expected-error @below {{cannot be launched: b has a stride of 16; allowed: 32 to 4194304}}
  gemm.matmul %a, %a into %out {kernel = @kernels::@k} : !a, !a, memref<8x8xf32>
  return
}

// -----

func.func @stack() {
  // expected-error @below {{gives host memory; allowed with memory=device: memref.alloc}}
  %0 = memref.alloca() : memref<8xf32>
  return
}

// -----

memref.global "private" @weights : memref<16x32xf8E4M3FN, #gemm.shuffled<tiled16>>
func.func @shuffled() {
  // expected-error @below {{works on a shuffled memref; allowed for one: to pass from function to function, and to a kernel}}
  %0 = memref.get_global @weights : memref<16x32xf8E4M3FN, #gemm.shuffled<tiled16>>
  return
}
