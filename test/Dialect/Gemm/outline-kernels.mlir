// The kernel is named for its config, and has a labelled argument for each value that a launch passes.
// RUN: gemm-opt %s --split-input-file --gemm-outline-kernels --verify-diagnostics | FileCheck %s

// CHECK:      gemm.matmul {{.*}}kernel = @tilegemm_kernels::@[[NAME:tilegemm_t64x64x128_w2x2_b2_simple_splitk2_c1x1]]
// CHECK:      gpu.func @[[NAME]](%arg0: !llvm.ptr<1> {gemm.argument = "a"}
// CHECK-SAME:   i32 {gemm.argument = "m"}
// CHECK-SAME:   i64 {gemm.argument = "b_group_stride"}
// CHECK-SAME:   {gemm.argument = "partials"}) kernel attributes {tile.config = #tile.config<tile = [64, 64, 128]
// CHECK-NEXT:   gpu.return
func.func @grouped(%a: memref<?x256xf8E4M3FN>, %b: memref<?x64x256xf8E4M3FN>, %out: memref<?x64xbf16>,
                   %offsets: memref<?xi32>) {
  gemm.matmul %a, %b into %out groups <group_offsets> (%offsets : memref<?xi32>)
      {config = #tile.config<tile = [64, 64, 128], waves = [2, 2], split = "split-k", parts = 2>}
      : memref<?x256xf8E4M3FN>, memref<?x64x256xf8E4M3FN>, memref<?x64xbf16>
  return
}

// -----

// The arguments depend on the config, so there must be one.
func.func @no_config(%a: memref<64x256xf8E4M3FN>, %out: memref<64x64xbf16>) {
  // expected-error @+1 {{has no config; run gemm-select-config first}}
  gemm.matmul %a, %a into %out : memref<64x256xf8E4M3FN>, memref<64x256xf8E4M3FN>, memref<64x64xbf16>
  return
}
