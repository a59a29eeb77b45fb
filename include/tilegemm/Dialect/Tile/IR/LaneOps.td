// The numbers of lanes and waves, and the ops that move values between the lanes of a wave.
#ifndef TILEGEMM_TILE_LANE_OPS
#define TILEGEMM_TILE_LANE_OPS

include "tilegemm/Dialect/Tile/IR/TileBase.td"

class Tile_IdOp<string mnemonic, string what, string text> : Tile_Op<mnemonic, [Pure]> {
  let summary = what;
  let description = text;
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}
def Tile_LaneIdOp : Tile_IdOp<"lane_id", "The lane's number in its wave",
    "Numbers start at 0. NVIDIA calls a wave a warp.">;
def Tile_WaveIdOp : Tile_IdOp<"wave_id", "The wave's number in its workgroup",
    "Numbers start at 0. Threads fill the waves along x first, then along y and z.">;
def Tile_WorkgroupIdOp : Tile_IdOp<"workgroup_id", "The workgroup's number in the grid",
    "Numbers start at 0, and count along x. NVIDIA calls a workgroup a thread block, or CTA.">;

def Tile_ShuffleOp : Tile_Op<"shuffle", [Tile_Convergent]> {
  let summary = "Gives each lane the value of the lane that it names";
  let description = [{
    `lane` is taken modulo the wave's size, and all lanes must be active.

    Where `lane` works out to `tile.lane_id` xor a constant, as in a butterfly reduction, this is
    `shfl.bfly` on NVIDIA, and DPP or `v_permlane` instructions on AMD. Any other shuffle on AMD is
    the slower `ds_bpermute`, which counts among the `shared` accesses of `tile.wait_count`.

    ```mlir
    %theirs = tile.shuffle %mine[%partner]
    ```
  }];
  let arguments = (ins I32:$value, I32:$lane);
  let results = (outs I32:$result);
  let assemblyFormat = "$value `[` $lane `]` attr-dict";
}

def Tile_LaneSwapOp : Tile_Op<"lane_swap", [Tile_Convergent]> {
  let summary = "Trades words between lanes that are `distance` apart";
  let description = [{
    `distance` is a power of two below the wave's size, and 16 if it is left out. Each lane whose
    number has that bit trades its `first` for the `second` of the lane `distance` below. All lanes
    must be active.

    | | Before | After |
    | --- | --- | --- |
    | Lane `l` | `a0`, `b0` | `a0`, `a1` |
    | Lane `l + distance` | `a1`, `b1` | `b0`, `b1` |

    If `a` and `b` are two accumulators, each lane then has twice as many consecutive columns to
    store.

    ```mlir
    %low, %high = tile.lane_swap %a, %b distance 2
    ```
  }];
  let arguments = (ins I32:$first, I32:$second, DefaultValuedAttr<IntAttr<1, 32>, "16">:$distance);
  let results = (outs I32:$new_first, I32:$new_second);
  let assemblyFormat = "$first `,` $second (`distance` $distance^)? attr-dict";
  let hasVerifier = 1;
}

def Tile_PrefixSumOp : Tile_Op<"prefix_sum", [Tile_Convergent]> {
  let summary = "Sums a value over this lane and those below it";
  let description = "All lanes must be active.";
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}

def Tile_FirstLaneOp : Tile_Op<"first_lane", [Tile_Convergent]> {
  let summary = "Finds the lowest active lane in which a condition holds";
  let description = [{
    It gives the wave's size if there is none. On a chip with warp groups, all lanes must be active.
  }];
  let arguments = (ins I1:$condition);
  let results = (outs I32:$result);
  let assemblyFormat = "$condition attr-dict";
}

def Tile_ReadLaneOp : Tile_Op<"read_lane", [Tile_Convergent]> {
  let summary = "Gives every lane one lane's value";
  let description = [{
    `lane` is the same in all lanes, and names an active one. On a chip with warp groups, all lanes
    must be active.
  }];
  let arguments = (ins I32:$value, I32:$lane);
  let results = (outs I32:$result);
  let assemblyFormat = "$value `[` $lane `]` attr-dict";
}

#endif
