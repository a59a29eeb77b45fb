// The parts of tile.group_mma, tile.await and tile.release, for schedules that interleave them.
#ifndef TILEGEMM_TILE_OVERLAP_OPS
#define TILEGEMM_TILE_OVERLAP_OPS

include "tilegemm/Dialect/Tile/IR/RoleOps.td"

def Tile_GroupMmaStartOp : Tile_Op<"group_mma_start"> {
  let summary = "Starts a `tile.group_mma`, and does not wait for it";
  let description = [{
    The matrix unit writes the result's registers in the background, so only one
    `tile.group_mma_wait`, in the same block, may use it.

    The result takes the registers of `reused`, whose contents do not matter. If that is the product
    before, this one cannot start until that one has been promoted, which bounds the registers.

    With `accumulates`, the product is added to `reused` instead. The matrix unit keeps fewer bits
    than f32 in that sum.

    ```mlir
    %pending = tile.group_mma_start f8E4M3FN %a, f8E4M3FN %b k 128 : vector<64xf32>
        reusing %previous : vector<64xf32>
    ```
  }];
  let arguments = !con(Tile_GroupMmaInputs,
    (ins Optional<Tile_GroupMmaResult>:$reused, UnitAttr:$accumulates));
  let results = (outs Tile_GroupMmaResult:$result);
  let assemblyFormat = [{
    $tall_format $tall `,` $wide_format $wide `k` $k attr-dict `:` type($result)
    (`reusing` $reused^ `:` type($reused))?
  }];
  let hasVerifier = 1;
}

def Tile_RegisterMmaStartOp : Tile_Op<"register_mma_start"> {
  let summary = "Starts a `wgmma` whose tall operand is in registers";
  let description = [{
    It is `tile.group_mma_start` for an operand that was widened. Each four words of `tall` are 32
    bytes of K: lane `l` has word `l % 4` of their first 16 bytes for its row `l / 4`, then for row
    `l / 4 + 8`, and then both again of the second 16 bytes. `wide` is in shared memory.

    It adds to `acc`, which may be the result of another such op. Without one it starts from zero,
    and with `restart` it does so in the registers of `acc`. Then it waits until no earlier
    product runs, so that their operands' registers are free for the next one's.

    ```mlir
    %pending = tile.register_mma_start bf16 %b, bf16 %a acc(%sums : vector<64xf32>)
        : vector<16xi32> -> vector<64xf32>
    ```
  }];
  let arguments = (ins TypeAttrOf<AnyTypeOf<[F8E4M3FN, F8E5M2, BF16, F16]>>:$tall_format,
    FixedVectorOfLengthAndType<[4, 8, 12, 16], [I32]>:$tall,
    TypeAttrOf<AnyTypeOf<[F8E4M3FN, F8E5M2, BF16, F16]>>:$wide_format, I32:$wide,
    Optional<Tile_GroupMmaResult>:$acc, UnitAttr:$restart);
  let results = (outs Tile_GroupMmaResult:$result);
  let assemblyFormat = [{
    $tall_format $tall `,` $wide_format $wide (`acc` `(` $acc^ `:` type($acc) `)`)?
    (`restart` $restart^)? attr-dict `:` type($tall) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_GroupMmaWaitOp : Tile_Op<"group_mma_wait", [AllTypesMatch<["pending", "result"]>]> {
  let summary = "Waits for every product that the warp group has started, and gives one's result";
  let description = [{
    ```mlir
    %d = tile.group_mma_wait %pending : vector<64xf32>
    ```
  }];
  let arguments = (ins Tile_GroupMmaResult:$pending);
  let results = (outs Tile_GroupMmaResult:$result);
  let assemblyFormat = "$pending attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_WaitFullOp : Tile_PipeUser<"wait_full"> {
  let summary = "Waits until the wave's slot is full, if a condition holds";
  let description = [{
    It is the first half of `tile.await`.

    ```mlir
    tile.wait_full %pipe if %goes_on
    ```
  }];
  let arguments = (ins Tile_PipeType:$pipe, I1:$condition);
  let assemblyFormat = "$pipe `if` $condition attr-dict";
}

def Tile_CurrentSlotOp : Tile_PipeUser<"current_slot"> {
  let summary = "The number of the wave's slot";
  let description = [{
    It is the second half of `tile.await`.

    ```mlir
    %slot = tile.current_slot %pipe
    ```
  }];
  let arguments = (ins Tile_PipeType:$pipe);
  let results = (outs I32:$slot);
  let assemblyFormat = "$pipe attr-dict";
}

def Tile_NextSlotOp : Tile_PipeUser<"next_slot"> {
  let summary = "Moves the wave on to its next slot, and keeps the one that it leaves";
  let description = [{
    It is the first half of `tile.release`.

    ```mlir
    tile.next_slot %pipe
    ```
  }];
  let arguments = (ins Tile_PipeType:$pipe);
  let assemblyFormat = "$pipe attr-dict";
}

def Tile_ReleasePreviousOp : Tile_PipeUser<"release_previous"> {
  let summary = "Gives back the slot before the wave's own, if a condition holds";
  let description = [{
    It is the second half of `tile.release`.

    ```mlir
    tile.release_previous %pipe if %holds_one
    ```
  }];
  let arguments = (ins Tile_PipeType:$pipe, I1:$condition);
  let assemblyFormat = "$pipe `if` $condition attr-dict";
}

#endif
