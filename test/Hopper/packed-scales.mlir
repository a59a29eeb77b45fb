// The scales of MXFP4 weights go to shared memory as bytes, and no warp waits for them on the way.
// RUN: gemm-compile %s --target=sm_90a --config=t16x128x256_w1x8_roles_tiles -o %t.ptx
// RUN: FileCheck %s --input-file=%t.ptx
// CHECK-DAG: cp.async.ca.shared.global [{{.*}}], 4, %r
// CHECK-DAG: cp.async.mbarrier.arrive.shared::cta.b64

// Under warpmma, a step takes 16 instructions for each 8 rows of a, in versions for 16 and for 8.
// K ends in the first half of the last step, which so takes half as many.
// RUN: gemm-compile %s --target=sm_90a --config=t16x128x256_w1x8_warpmma_tiles -o %t.ptx
// RUN: FileCheck %s --input-file=%t.ptx --check-prefix=WARPS --implicit-check-not=mma.sync \
// RUN:   --implicit-check-not=wgmma
// WARPS-COUNT-72: mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32

// The TMA may fill a slot only once the warps' reads of it have ended.
// RUN: gemm-compile %s --target=sm_90a --config=t16x128x256_w1x8_warpmma_tiles --emit=tile \
// RUN:   | FileCheck %s --check-prefix=FENCE --implicit-check-not=tile.release
// FENCE-COUNT-4: tile.proxy_fence{{[[:space:]]+}}tile.release

// Two workgroups of one warp group share an SM, if their rings are short enough.
// RUN: gemm-compile %s --target=sm_90a --config=t16x128x256_w1x4_b4_warpmma_tiles_c1x1 -o %t.ptx
// RUN: FileCheck %s --input-file=%t.ptx --check-prefix=PAIR
// PAIR: "workgroups_per_unit":2
// PAIR: .minnctapersm 2
// RUN: gemm-compile %s --target=sm_90a --config=t16x128x256_w1x4_b5_warpmma_tiles_c1x1 -o %t.ptx
// RUN: FileCheck %s --input-file=%t.ptx --check-prefix=ALONE --implicit-check-not=workgroups_per_unit
// ALONE: .minnctapersm 1

// RUN: not gemm-compile %s --target=sm_90a --config=t64x128x256_w1x8_warpmma_tiles -o %t.ptx 2>&1 \
// RUN:   | FileCheck %s --check-prefix=TALL
// TALL: tile M is 64 with 1 wave(s) along it; allowed under warpmma: up to 32 with 1

func.func @matmul(%a: memref<?x2880xbf16>, %b: memref<256x2880xf4E2M1FN>,
                  %b_scale: memref<256x90xf8E8M0FNU>, %out: memref<?x256xbf16>) {
  gemm.matmul %a, %b into %out b_scale <rows = 1, k = 32> (%b_scale : memref<256x90xf8E8M0FNU>)
      : memref<?x2880xbf16>, memref<256x2880xf4E2M1FN>, memref<?x256xbf16>
  return
}
