// A dynamic M is taken to be large, so it gets a large tile.
// RUN: gemm-opt %s --gemm-select-config | FileCheck %s

// CHECK: config = #tile.config<tile = [256, 256, 128]
func.func @experts(%a: memref<?x7168xf8E4M3FN>, %b: memref<?x4096x7168xf8E4M3FN>, %out: memref<?x4096xbf16>,
                   %offsets: memref<?xi32>) {
  gemm.matmul %a, %b into %out groups <group_offsets> (%offsets : memref<?xi32>)
      : memref<?x7168xf8E4M3FN>, memref<?x4096x7168xf8E4M3FN>, memref<?x4096xbf16>
  return
}
