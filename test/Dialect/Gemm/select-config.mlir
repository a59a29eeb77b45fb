// RUN: gemm-opt %s --gemm-select-config=target=gfx1250 | FileCheck %s --check-prefix=DECODE
// DECODE: config = #tile.config<tile = [16,

// RUN: gemm-opt %s --gemm-select-config='config=t32x64_b3 work-split=stream-k' | FileCheck %s --check-prefix=ASKED
// ASKED: tile = [32, 64, {{.*}}buffers = 3{{.*}}split = "stream-k"

// RUN: not gemm-opt %s --gemm-select-config=config=t24x64 2>&1 | FileCheck %s --check-prefix=TILE
// TILE: error: tile M is 24; allowed {{.*}} a multiple of 16

// RUN: not gemm-opt %s --gemm-select-config=config=t256x256x128_w2x2_b3_interleave 2>&1 | FileCheck %s --check-prefix=LDS
// LDS: error: the config needs 196608 bytes of LDS (a: 3 x 32768, b: 3 x 32768); gfx950 allows 163840

// RUN: not gemm-opt %s --gemm-select-config=config=c2x1 2>&1 | FileCheck %s --check-prefix=CLUSTER
// CLUSTER: error: cluster M on gfx950 is 2; allowed: 1 to 1

// RUN: gemm-opt %s --gemm-select-config=work-split=tiles | not gemm-opt --gemm-select-config=work-split=split-k 2>&1 | FileCheck %s --check-prefix=FIXED
// FIXED: error: the config in the IR is t{{.*}}_tiles_c1x1; allowed: one that agrees

// RUN: not gemm-opt %s --gemm-select-config='target=sm_90a work-split=walk' 2>&1 | FileCheck %s --check-prefix=NO_WALK
// NO_WALK: the work split is walk; allowed on sm_90a: tiles

func.func @decode(%a: memref<1x7168xf8E4M3FN>, %b: memref<2112x7168xf8E4M3FN>, %out: memref<1x2112xbf16>) {
  gemm.matmul %a, %b into %out : memref<1x7168xf8E4M3FN>, memref<2112x7168xf8E4M3FN>, memref<1x2112xbf16>
  return
}
