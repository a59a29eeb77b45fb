// RUN: gemm-opt %s --convert-tile-to-nvvm --split-input-file --verify-diagnostics | FileCheck %s

#config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>

// CHECK: llvm.func @kernel(%{{.*}}: !llvm.ptr {{.*}}llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant}
// CHECK-SAME: nvvm.maxntid = array<i32: 192, 1, 1>
gpu.module @kernels attributes {tile.target = "sm_90a"} {
  gpu.func @kernel(%map: !tile.tensor_map, %p: !llvm.ptr<1>, %o: i64, %i: i32) kernel attributes {tile.config = #config} {
    // CHECK: prefetch.tensormap
    // CHECK: nvvm.barrier0
    %pipe = tile.pipe at 0 fillers 1 maps(%map)
    // CHECK: mbarrier.try_wait.parity
    %slot = tile.acquire %pipe
    // CHECK: llvm.icmp "ult"
    // CHECK: @$2 ld.global.b32
    %buffer = tile.buffer %p[%o] bound %i
    %x = tile.buffer_load %buffer[%slot] : i32
    // CHECK: nvvm.shfl.sync idx
    %y = tile.shuffle %x[%i]
    // CHECK: atom.acq_rel.gpu.global.add.u32
    %last = tile.arrive %p[%y] of %i
    // CHECK: nvvm.cluster.arrive{{$}}
    // CHECK-NEXT: nvvm.cluster.wait
    tile.barrier <cluster>
    gpu.return
  }
}

// -----

#config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>

// CHECK: llvm.func @more_waves
// CHECK-SAME: nvvm.maxntid = array<i32: 256, 1, 1>
gpu.module @kernels attributes {tile.target = "sm_90a"} {
  gpu.func @more_waves(%p: !llvm.ptr<1>, %o: i64, %i: i32, %valid: i1) kernel attributes {tile.config = #config, tile.waves = 8} {
    // CHECK: "bar.sync 1, 128;"
    tile.barrier <multipliers>
    // CHECK: %[[START:.*]] = llvm.getelementptr %arg0[%arg1]
    // CHECK: llvm.getelementptr %[[START]]
    tile.gather_lds %p[%o, %i] if %valid to %i size 4
    // CHECK: %[[OWN:.*]] = llvm.getelementptr %arg0
    // CHECK: llvm.getelementptr %[[OWN]][%arg1]
    tile.gather_lds %p[%o, %i] if %valid to %i size 4 lane_first
    // Without tile-overlap-steps too, the second product takes the registers of the first.
    // CHECK: wgmma.commit_group{{.*}}"=f,=f,=f,=f,l,l,~{memory}"
    // CHECK: wgmma.wait_group
    // CHECK: wgmma.commit_group{{.*}}"=f,=f,=f,=f,l,l,0,1,2,3,~{memory}"
    %d = tile.group_mma f8E4M3FN %i, f8E4M3FN %i k 32 : vector<4xf32>
    %e = tile.group_mma f8E4M3FN %i, f8E4M3FN %i k 32 : vector<4xf32>
    gpu.return
  }
}

// -----

#config = #tile.config<tile = [64, 64, 128], waves = [4, 1], schedule = roles>

gpu.module @kernels attributes {tile.target = "sm_90a"} {
  gpu.func @kernel() kernel attributes {tile.config = #config} {
    // expected-error @+1 {{has no instruction on sm_90a}}
    tile.priority 1
    gpu.return
  }
}
