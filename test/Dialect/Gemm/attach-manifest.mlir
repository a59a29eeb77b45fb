// The manifest says where the kernel's arguments lie, what it computes, and how to launch it.
// RUN: gemm-opt %s --gemm-attach-manifest | sed 's/\\22//g' | FileCheck %s

// CHECK:      tile.manifest =
// CHECK-SAME: {name:a,offset:0,size:8},{name:b,offset:8,size:8},{name:groups,offset:16,size:8},{name:m,offset:24,size:4}
// CHECK-SAME: kind:group_offsets
// CHECK-SAME: shared_bytes:32768,target:gfx950,threads:256,version:1

#config = #tile.config<tile = [64, 64, 128], waves = [2, 2]>

module attributes {gpu.container_module} {
  func.func @grouped(%a: memref<?x256xf8E4M3FN>, %b: memref<?x64x256xf8E4M3FN>, %out: memref<?x64xbf16>,
                     %offsets: memref<?xi32>) {
    gemm.matmul %a, %b into %out groups <group_offsets> (%offsets : memref<?xi32>)
        {config = #config, kernel = @kernels::@kernel}
        : memref<?x256xf8E4M3FN>, memref<?x64x256xf8E4M3FN>, memref<?x64xbf16>
    return
  }

  gpu.module @kernels attributes {tile.target = "gfx950"} {
    gpu.func @kernel(%a: !llvm.ptr<1> {gemm.argument = "a"}, %b: !llvm.ptr<1> {gemm.argument = "b"},
                     %offsets: !llvm.ptr<1> {gemm.argument = "groups"}, %m: i32 {gemm.argument = "m"},
                     %out: !llvm.ptr<1> {gemm.argument = "out"})
        kernel attributes {tile.config = #config, tile.shared_bytes = 32768} {
      gpu.return
    }
  }
}
