// Waits, barriers and scheduling hints. Both levels use them.
#ifndef TILEGEMM_TILE_ORDER_OPS
#define TILEGEMM_TILE_ORDER_OPS

include "tilegemm/Dialect/Tile/IR/TileBase.td"

def Tile_WaitCountOp : Tile_Op<"wait_count"> {
  let summary = "Waits until at most so many of the wave's accesses are outstanding";
  let description = [{
    `copies` counts `tile.buffer_load_lds` and `tile.gather_lds`, `tensors` counts
    `tile.tensor_copy`, and `shared` counts reads and writes of shared memory. Each kind completes
    in order. The compiler adds no waits of its own for copies.

    On sm_90a, `tensors` counts `tile.box_store`, and any count of `copies` waits for all of them.
    Shared memory needs no wait there, so `shared` only keeps the active lanes' accesses in order.

    ```mlir
    tile.wait_count copies 16 shared 0
    ```
  }];
  let arguments = (ins OptionalAttr<IntAttr<0>>:$copies, OptionalAttr<IntAttr<0>>:$tensors,
    OptionalAttr<IntAttr<0>>:$shared);
  let assemblyFormat = [{
    (`copies` $copies^)? (`tensors` $tensors^)? (`shared` $shared^)? attr-dict
  }];
  let hasVerifier = 1;
}

def Tile_BarrierOp : Tile_Op<"barrier"> {
  let summary = "Waits for the other waves, and for no memory access";
  let description = [{
    Only one half of the waves takes an `early_half` or `late_half` barrier. A `late_half` one puts
    that half one barrier behind, until an `early_half` one lets it catch up. A `cluster` barrier
    waits for the workgroups of the cluster. On a chip with WMMA, `signal` and `wait` are the two
    halves of a `workgroup` barrier, between which the wave may go on working.

    A `multipliers` barrier is for the config's waves alone, and leaves out the copying waves that
    sm_90a launches behind them. It is a named barrier there, and a `workgroup` barrier on AMD.

    On sm_90a, those two also order the waves' accesses to shared memory. On AMD that takes a
    `tile.wait_count shared 0` before the barrier.

    ```mlir
    tile.barrier <workgroup>
    ```
  }];
  let arguments = (ins Tile_BarrierScopeAttr:$scope);
  let assemblyFormat = "$scope attr-dict";
}

def Tile_FenceOp : Tile_Op<"fence"> {
  let summary = "Keeps instructions from being scheduled across this point";
  let description = [{
    It costs no instruction and orders nothing between waves. On sm_90a it does nothing, since
    NVIDIA's assembler makes the schedule.
  }];
  let assemblyFormat = "attr-dict";
}

def Tile_AwaitPreviousKernelOp : Tile_Op<"await_previous_kernel"> {
  let summary = "Waits for the kernel before this one on the stream";
  let description = [{
    On sm_90a a kernel may start while the one before it ends, and by default waits for that one at
    its entry. A kernel that has this op waits here instead, so every thread must reach it. Before
    it, the kernel may only read, and only what that one kernel does not write. On AMD it does
    nothing.
  }];
  let assemblyFormat = "attr-dict";
}

def Tile_PriorityOp : Tile_Op<"priority"> {
  let summary = "Sets the wave's issue priority";
  let description = "Among the waves of a SIMD, the one with the highest level issues first.";
  let arguments = (ins IntAttr<0, 3>:$level);
  let assemblyFormat = "$level attr-dict";
}

#endif
