// The order of mbarriers and matrix instructions once the whole pipeline has run.
// DEFINE: %{compile} = gemm-compile %s --target=sm_90a --emit=mlir

// A large tile awaits its first slot before the loop and gives back its last one after it. Inside, it
// reads scales and gives back a slot during the first product, and awaits a slot during the last.
// RUN: %{compile} --config=t256x128_b4_tiles_c1x1 | FileCheck %s --check-prefix=HIDDEN --implicit-check-not=test_wait
// HIDDEN: mbarrier.try_wait
// HIDDEN: llvm.cond_br
// HIDDEN-NOT: mbarrier
// HIDDEN: wgmma.commit_group
// HIDDEN-NOT: wgmma
// HIDDEN: llvm.load {{.*}} -> f32
// HIDDEN-NOT: wgmma
// HIDDEN: mbarrier.arrive
// HIDDEN-NOT: mbarrier
// HIDDEN: wgmma.wait_group
// HIDDEN-NOT: mbarrier
// HIDDEN: wgmma.commit_group
// HIDDEN-NOT: wgmma
// HIDDEN: mbarrier.try_wait
// HIDDEN-NOT: mbarrier
// HIDDEN: wgmma.wait_group
// With scales that are slow to fetch, this arrival is taken in the place of the others.
// HIDDEN: mbarrier.arrive
// HIDDEN-NOT: mbarrier
// HIDDEN: llvm.br
// HIDDEN: mbarrier.arrive

// A short ring cannot spare the slot that this holds.
// RUN: %{compile} --config=t256x128_b3_tiles_c1x1 | FileCheck %s --check-prefix=PLAIN
// PLAIN: mbarrier.try_wait
// PLAIN-NOT: mbarrier
// PLAIN: wgmma.wait_group
// PLAIN-NOT: mbarrier
// PLAIN: wgmma.wait_group
// PLAIN: mbarrier.arrive
// PLAIN: mbarrier.test_wait

func.func @matmul(%a: memref<?x7168xf8E4M3FN>, %b: memref<4096x7168xf8E4M3FN>, %out: memref<?x4096xbf16>,
                  %a_scale: memref<?x56xf32>, %b_scale: memref<32x56xf32>) {
  gemm.matmul %a, %b into %out
      a_scale <rows = 1, k = 128> (%a_scale : memref<?x56xf32>)
      b_scale <rows = 128, k = 128> (%b_scale : memref<32x56xf32>)
      : memref<?x7168xf8E4M3FN>, memref<4096x7168xf8E4M3FN>, memref<?x4096xbf16>
  return
}
