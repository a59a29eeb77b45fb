// Each input takes up to three of the kernel's arguments, so their number is limited. The script
// repeats the input below under 65 names.
// RUN: %python -c "import sys; one = 'gain = %%gain : memref<f32>'; \
// RUN:   print(sys.stdin.read().replace(one, ', '.join(f'x{i}_{one}' for i in range(65))))" < %s \
// RUN:   | not gemm-opt 2>&1 | FileCheck %s

// CHECK: the epilogue has 65 inputs; allowed: at most 64
func.func @matmul(%a: memref<64x256xf8E4M3FN>, %out: memref<64x64xf32>, %gain: memref<f32>) {
  gemm.matmul %a, %a into %out with(gain = %gain : memref<f32>)
      : memref<64x256xf8E4M3FN>, memref<64x256xf8E4M3FN>, memref<64x64xf32> epilogue {
  ^bb0(%x: f32, %factor: f32):
    gemm.yield %x : f32
  }
  return
}
