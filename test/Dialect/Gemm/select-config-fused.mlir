// A block of out_scale must lie in one tile, so even a single row gets a tile of 128 columns or more.
// RUN: gemm-opt %s --gemm-select-config=target=gfx950 | FileCheck %s
// RUN: gemm-opt %s --gemm-select-config=target=gfx1250 | FileCheck %s
// RUN: gemm-opt %s --gemm-select-config=target=sm_90a | FileCheck %s
// CHECK: config = #tile.config<tile = [{{[0-9]+}}, {{128|256|512}},

// Partial sums cannot be quantised.
// RUN: not gemm-opt %s --gemm-select-config=work-split=stream-k-atomic 2>&1 | FileCheck %s --check-prefix=ATOMIC
// ATOMIC: error: the work split is stream-k-atomic, which runs the epilogue on each partial sum; allowed with an activation, a gate or a quantised result: any other

// On sm_90a, workgroups cannot share gathered rows.
// RUN: not gemm-opt %s --gemm-select-config='target=sm_90a config=t64x128_c1x2' 2>&1 | FileCheck %s --check-prefix=CLUSTER
// CLUSTER: error: cluster N is 2; allowed with a_rows, since only TMA can multicast: 1

func.func @decode(%a: memref<?x7168xf8E4M3FN>, %b: memref<2048x7168xf8E4M3FN>, %out: memref<1x2048xf8E4M3FN>,
                  %rows: memref<1xi32>, %scale: memref<1x16xf32>) {
  gemm.matmul %a, %b into %out with(a_rows = %rows : memref<1xi32>, out_scale = %scale : memref<1x16xf32>)
      {out_block = 128 : i32}
      : memref<?x7168xf8E4M3FN>, memref<2048x7168xf8E4M3FN>, memref<1x2048xf8E4M3FN>
  return
}
