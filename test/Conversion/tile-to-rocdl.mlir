// RUN: gemm-opt %s --convert-tile-to-rocdl --split-input-file --verify-diagnostics | FileCheck %s

#config = #tile.config<tile = [32, 16, 128], waves = [2, 1]>

// CHECK: llvm.mlir.global internal @mfma.shared() {{.*}}addr_space = 3{{.*}} : !llvm.array<4096 x i8>
// CHECK: llvm.mlir.global external hidden constant @mfma.manifest("text\00") {{.*}}section = ".tilegemm.manifest"
// CHECK: llvm.func @mfma(%arg0: !llvm.ptr<1> {llvm.inreg}
// CHECK-SAME: rocdl.flat_work_group_size = "128,128"
gpu.module @gfx950 attributes {tile.target = "gfx950"} {
  gpu.func @mfma(%p: !llvm.ptr<1>, %o: i64, %i: i32) kernel attributes {
      tile.config = #config, tile.shared_bytes = 4096, tile.manifest = "text"} {
    // CHECK: %[[BASE:.*]] = llvm.getelementptr %arg0[%arg1]
    // CHECK: %[[BUFFER:.*]] = rocdl.make.buffer.rsrc %[[BASE]]
    %buffer = tile.buffer %p[%o] bound %i
    // CHECK: rocdl.raw.ptr.buffer.load.lds %[[BUFFER]], {{.*}} {alias_scopes = [#[[SCOPE:.*]]]}
    tile.buffer_load_lds %buffer[%i, %i] to %i size 16
    // vmcnt(17) lgkmcnt(0)
    // CHECK: rocdl.s.waitcnt 16497
    tile.wait_count copies 17 shared 0
    // CHECK-NOT: llvm.fence
    // CHECK: rocdl.s.barrier
    tile.barrier <workgroup>
    // CHECK: %[[B:.*]] = llvm.load {{.*}}noalias_scopes = [#[[SCOPE]]]
    %b = tile.shared_read %i + 16 : vector<4xi32>
    %a = arith.constant dense<1> : vector<8xi32>
    %c = arith.constant dense<0.0> : vector<4xf32>
    %zero = arith.constant 0 : i32
    // Constant zeros would select the unscaled instruction.
    // CHECK-COUNT-2: llvm.inline_asm
    // CHECK: rocdl.mfma.scale.f32.16x16x128.f8f6f4 %[[B]]
    %d = tile.scaled_mma f8E5M2 %a, f4E2M1FN %b, %c scales(%zero, %zero) : vector<8xi32>, vector<4xi32>, vector<4xf32>
    // CHECK: rocdl.raw.ptr.buffer.store
    tile.buffer_store %d, %buffer[%i] : vector<4xf32>
    %pair = arith.constant dense<[1.0, 2.0]> : vector<2xf32>
    // CHECK-COUNT-2: rocdl.raw.ptr.buffer.atomic.fadd {{.*}} : f32
    tile.buffer_store atomic_add %pair, %buffer[%i] : vector<2xf32>
    gpu.return
  }
}

// -----

#config = #tile.config<tile = [32, 16, 128], waves = [2, 1], cluster_m = 2, cluster_n = 2>

// CHECK: llvm.func @wmma
// CHECK-SAME: "amdgpu-cluster-dims", "4,1,1"
gpu.module @gfx1250 attributes {tile.target = "gfx1250"} {
  gpu.func @wmma(%p: !llvm.ptr<1>, %o: i64, %i: i32) kernel attributes {tile.config = #config, tile.shared_bytes = 4096} {
    // A scale that is the same in all lanes is moved to a vector register.
    // CHECK: %[[SCALE:.*]] = rocdl.update.dpp %arg2
    // CHECK: rocdl.tensor.load.to.lds.d2
    tile.tensor_copy %p[%o] stride %i extent(%i, %i) shared %i tile [16, 128] pad 16
    %due = arith.trunci %i : i32 to i1
    // CHECK: %[[VALID:.*]] = llvm.select
    // CHECK: llvm.insertelement %[[VALID]]
    // CHECK: rocdl.tensor.load.to.lds.d2
    tile.tensor_copy %p[%o] stride %i extent(%i, %i) shared %i tile [16, 16] pad 0 if %due
    // CHECK: rocdl.s.wait.tensorcnt 0
    tile.wait_count tensors 0
    // CHECK: rocdl.s.barrier.signal id = -1
    // CHECK-NEXT: rocdl.s.barrier.wait id = -1
    tile.barrier <workgroup>
    %a = arith.constant dense<1> : vector<16xi32>
    %c = arith.constant dense<0.0> : vector<8xf32>
    // CHECK: rocdl.wmma.scale.f32.16x16x128.f8f6f4 {{.*}}, %[[SCALE]], %[[SCALE]]
    %d = tile.scaled_mma f8E4M3FN %a, f8E4M3FN %a, %c scales(%i, %i) : vector<16xi32>, vector<16xi32>, vector<8xf32>
    %b = arith.constant dense<1> : vector<8xi32>
    %pair = arith.constant dense<0.0> : vector<16xf32>
    // CHECK: rocdl.wmma.scale.f32.32x16x128.f4 {{.*}} {scaleBType = 1 : i32}
    %e = tile.scaled_mma f4E2M1FN %b, f4E2M1FN %a, %pair scales(%i, %i) {a_byte = 1 : i32} : vector<8xi32>, vector<16xi32>, vector<16xf32>
    gpu.return
  }
}

// -----

gpu.module @wrong_chip attributes {tile.target = "gfx1250"} {
  gpu.func @kernel(%p: !llvm.ptr<1>, %o: i64, %i: i32) kernel attributes {
      tile.config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>, tile.shared_bytes = 1024} {
    %buffer = tile.buffer %p[%o] bound %i
    // expected-error @+1 {{has no instruction on gfx1250}}
    tile.buffer_load_lds %buffer[%i, %i] to %i size 16
    gpu.return
  }
}

// -----

gpu.module @no_shared_memory attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%i: i32) kernel attributes {tile.config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>} {
    // expected-error @+1 {{uses shared memory, but the kernel's tile.shared_bytes is 0}}
    %x = tile.shared_read %i + 0 : i32
    gpu.return
  }
}

// -----

gpu.module @too_early attributes {tile.target = "gfx950"} {
  gpu.func @kernel() kernel attributes {tile.config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>} {
    // expected-error @+1 {{is not at the wave level}}
    %x = tile.zero : <acc, 16x16xf32>
    gpu.return
  }
}

// -----

gpu.module @no_split_barrier attributes {tile.target = "gfx950"} {
  gpu.func @kernel() kernel attributes {tile.config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>} {
    // expected-error @+1 {{has no instruction on gfx950}}
    tile.barrier <signal>
    gpu.return
  }
}

// -----

// Arguments that are not preloaded are fetched at the entry, if they have a type that LLVM takes.
// CHECK-LABEL: @late_arguments
// CHECK: llvm.call_intrinsic "llvm.fake.use"(%arg7)
// CHECK-NOT: llvm.fake.use
gpu.module @late_arguments attributes {tile.target = "gfx950"} {
  gpu.func @kernel(%0: i64, %1: i64, %2: i64, %3: i64, %4: i64, %5: i64, %6: i64, %i: i32, %x: index) kernel attributes {
      tile.config = #tile.config<tile = [16, 16, 128], waves = [1, 1]>, tile.shared_bytes = 1024} {
    %word = arith.index_cast %x : index to i32
    tile.shared_write %word, %i + 0 : i32
    gpu.return
  }
}
