// The PTX holds the manifest, a cluster's TMA copies and wgmma, and spills nothing.
// RUN: gemm-compile %s --target=sm_90a --config=t256x128_b4_tiles_c1x2 -o %t.ptx
// RUN: FileCheck %s --input-file=%t.ptx --implicit-check-not=.local
// CHECK: // tilegemm.manifest {{.*}}"box":{"bytes":128,"rows":128},"name":"a_map"{{.*}}"threads":384
// CHECK: .target sm_90a
// CHECK: .param .align 64 .b8 {{.*}}[128]
// CHECK: .reqnctapercluster 2
// CHECK: mbarrier.init
// CHECK-NOT: ld.global
// CHECK: griddepcontrol.wait
// CHECK-DAG: setmaxnreg.inc.sync.aligned.u32 232
// CHECK-DAG: setmaxnreg.dec.sync.aligned.u32 40
// CHECK-DAG: cp.async.bulk.tensor.3d.shared::cluster.global{{.*}}multicast
// CHECK-DAG: cp.async.mbarrier.arrive.noinc
// CHECK-DAG: wgmma.mma_async.sync.aligned.m64n128k32.f32.e4m3.e4m3 {{.*}}, 0, 1, 1;
// CHECK-DAG: cp.async.bulk.tensor.3d.global.shared::cta
// CHECK: // tilegemm.end

// No relaxed barrier stands before the exit: the copying warp waits for each slot's last release.
// RUN: FileCheck %s --input-file=%t.ptx --check-prefix=EXIT --implicit-check-not=barrier.cluster
// EXIT: barrier.cluster.arrive.relaxed
// EXIT: barrier.cluster.wait
// EXIT: mbarrier.arrive.expect_tx.shared::cta.b64 _, [{{.*}}], 0;

// Each stage's output can be saved, and read by the next.
// RUN: gemm-opt %s --gemm-configure-pipeline=target=sm_90a | gemm-opt --gemm-tile-pipeline=target=sm_90a \
// RUN:   | gemm-opt --gemm-lower-pipeline=target=sm_90a | gemm-opt --gemm-serialize-pipeline | FileCheck %s --check-prefix=BINARY
// BINARY: gpu.binary {{.*}}#nvvm.target<{{.*}}chip = "sm_90a"{{.*}}assembly = "// tilegemm.manifest

// An AMD chip refuses the schedule.
// RUN: not gemm-opt %s --gemm-pipeline='target=gfx950 config=roles' 2>&1 | FileCheck %s --check-prefix=AMD
// AMD: the roles schedule; allowed only on a chip with warp groups, which gfx950 lacks

// No later pass may learn a K loop's length, and turn a short one into straight code.
// RUN: gemm-compile %s --target=sm_90a --config=t128x176_tiles --emit=tile | FileCheck %s --check-prefix=LOOP
// LOOP: %[[END:[0-9]+]] = tile.anchor %c56_i32
// LOOP: scf.for {{.*}} to %[[END]] step %c4_i32
// LOOP-COUNT-4: tile.group_mma
// LOOP-NOT: tile.group_mma

func.func @matmul(%a: memref<?x7168xf8E4M3FN>, %b: memref<4096x7168xf8E4M3FN>, %out: memref<?x4096xbf16>,
                  %a_scale: memref<?x56xf32>, %b_scale: memref<32x56xf32>) {
  gemm.matmul %a, %b into %out
      a_scale <rows = 1, k = 128> (%a_scale : memref<?x56xf32>)
      b_scale <rows = 128, k = 128> (%b_scale : memref<32x56xf32>)
      : memref<?x7168xf8E4M3FN>, memref<4096x7168xf8E4M3FN>, memref<?x4096xbf16>
  return
}
