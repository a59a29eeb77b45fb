// What one lane holds and one instruction does.
#ifndef TILEGEMM_TILE_WAVE_OPS
#define TILEGEMM_TILE_WAVE_OPS

include "tilegemm/Dialect/Tile/IR/TileBase.td"

def Tile_LaneData : Type<CPred<"::tilegemm::tile::isLaneData($_self)">,
    "1, 2, 4, 8 or 16 bytes of i8, i16, i32, bf16, f16 or f32">;
def Tile_Accumulator : FixedVectorOfRankAndType<[1], [F32]>;
def Tile_Registers : FixedVectorOfRankAndType<[1], [I32]>;

class Tile_IdOp<string mnemonic, string what> : Tile_Op<mnemonic, [Pure]> {
  let summary = what;
  let description = "Grids and workgroups have one dimension, and numbers start at 0.";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}
def Tile_LaneIdOp : Tile_IdOp<"lane_id", "The lane's number in its wave">;
def Tile_WaveIdOp : Tile_IdOp<"wave_id", "The wave's number in its workgroup">;
def Tile_WorkgroupIdOp : Tile_IdOp<"workgroup_id", "The workgroup's number in the grid">;

def Tile_BufferOp : Tile_Op<"buffer", [Pure]> {
  let summary = "Makes a buffer resource";
  let description = [{
    The buffer starts `offset` bytes after `base` and holds `bound` bytes, at most 2^31. Accesses
    whose lane offset is at or past the bound load zero and store nothing, so a lane offset of
    2^31 masks a lane. All operands must be the same in every lane.

    ```mlir
    %rows = tile.buffer %a[%offset] bound %bytes
    ```
  }];
  let arguments = (ins Tile_Pointer:$base, I64:$offset, I32:$bound);
  let results = (outs Tile_BufferType:$result);
  let assemblyFormat = "$base `[` $offset `]` `bound` $bound attr-dict";
}

def Tile_BufferLoadOp : Tile_Op<"buffer_load", [MemoryEffects<[MemRead]>]> {
  let summary = "Loads from a buffer, or gives zero outside it";
  let description = [{
    ```mlir
    %x = tile.buffer_load %buffer[%offset] : vector<4xi32>
    ```
  }];
  let arguments = (ins Tile_BufferType:$buffer, I32:$offset);
  let results = (outs Tile_LaneData:$result);
  let assemblyFormat = "$buffer `[` $offset `]` attr-dict `:` type($result)";
}

def Tile_BufferStoreOp : Tile_Op<"buffer_store", [MemoryEffects<[MemWrite]>]> {
  let summary = "Stores to a buffer, or does nothing outside it";
  let description = [{
    With `atomic_add`, it adds one or two f32 values instead, each atomically.

    ```mlir
    tile.buffer_store %x, %buffer[%offset] : vector<8xbf16>
    ```
  }];
  let arguments = (ins Tile_LaneData:$value, Tile_BufferType:$buffer, I32:$offset,
    UnitAttr:$atomic_add);
  let assemblyFormat = [{
    (`atomic_add` $atomic_add^)? $value `,` $buffer `[` $offset `]` attr-dict `:` type($value)
  }];
  let hasVerifier = 1;
}

def Tile_BufferLoadLdsOp : Tile_Op<"buffer_load_lds"> {
  let summary = "Starts a bounded load straight to shared memory";
  let description = [{
    Each lane loads `size` bytes (1, 2, 4 or 16) from `offset + advance`, and lane `l` writes them
    at `address + l * max(size, 4)`. `advance` and `address` are the same in all lanes. Sources
    differ on whether the bound covers `advance`, so it must never decide that test. `immediate`
    adds to both `offset` and `address`, which lets several loads share one address register.

    ```mlir
    tile.buffer_load_lds %buffer[%offset, %advance] to %address size 16
    ```
  }];
  let arguments = (ins Tile_BufferType:$buffer, I32:$offset, I32:$advance, I32:$address,
    IntAttr<1, 16>:$size, DefaultValuedAttr<IntAttr<0, 4095>, "0">:$immediate);
  let assemblyFormat = [{
    $buffer `[` $offset `,` $advance `]` `to` $address `size` $size attr-dict
  }];
  let hasVerifier = 1;
}

def Tile_GatherLdsOp : Tile_Op<"gather_lds"> {
  let summary = "Starts an unbounded load to shared memory, with an address for each lane";
  let description = [{
    Each lane copies `size` bytes (1, 4, 8 or 16) from `base + offset + lane_offset` to its own
    `address`. Where `valid` is false the load still counts, but writes unspecified bytes and
    leaves `base` alone. `offset` and `valid` are the same in all lanes, except on a chip with warp
    groups, where each lane has its own `valid` and the bytes are zeros.

    ```mlir
    tile.gather_lds %scales[%offset, %lane_offset] if %valid to %address size 4
    ```
  }];
  let arguments = (ins Tile_Pointer:$base, I64:$offset, I32:$lane_offset, I1:$valid, I32:$address,
    IntAttr<1, 16>:$size);
  let assemblyFormat = [{
    $base `[` $offset `,` $lane_offset `]` `if` $valid `to` $address `size` $size attr-dict
  }];
  let hasVerifier = 1;
}

def Tile_TensorCopyOp : Tile_Op<"tensor_copy", [AttrSizedOperandSegments]> {
  let summary = "Starts moving a 2-D tile of bytes between global and shared memory";
  let description = [{
    The tile has `tile_lines` lines of `tile_bytes`, which lie `stride` apart in global memory and
    `tile_bytes + pad` apart in shared memory. `extent` is the lines and bytes that remain from its
    first byte; it may be negative. Beyond it a load writes zeros and a `store` writes nothing.
    `multicast` has a bit for each workgroup of the cluster that makes the same request. All
    operands are the same in every lane. Where `enabled` is false nothing moves, but it still counts.

    A load may list `other_tiles`, as lines, bytes and pad for each. `choice` then picks a tile,
    counting from 0 for the first, so that the waves can fetch different operands in one place.

    ```mlir
    tile.tensor_copy %a[%offset] stride %stride extent(%rows, %bytes) shared %address
        tile [64, 128] pad 16
    tile.tensor_copy %a_or_b[%offset] stride %stride extent(%rows, %bytes) shared %address
        tile [128, 128] pad 16 or [8, 2048, 0] by %is_b
    ```
  }];
  let arguments = (ins UnitAttr:$store, Tile_Pointer:$base, I64:$offset, I32:$stride, I32:$lines,
    I32:$bytes, I32:$address, IntAttr<1, 65535>:$tile_lines, IntAttr<1, 32768>:$tile_bytes,
    IntAttr<0, 512>:$pad, Optional<I32>:$multicast,
    OptionalAttr<DenseI32ArrayAttr>:$other_tiles, Optional<I32>:$choice, Optional<I1>:$enabled);
  let assemblyFormat = [{
    (`store` $store^)? $base `[` $offset `]` `stride` $stride `extent` `(` $lines `,` $bytes `)`
    `shared` $address `tile` ` ` `[` $tile_lines `,` $tile_bytes `]` `pad` $pad
    (`or` $other_tiles^ `by` $choice)? (`multicast` $multicast^)? (`if` $enabled^)? attr-dict
  }];
  let extraClassDeclaration = [{
    struct Shape {
      int lines, bytes, pad;
    };
    ::llvm::SmallVector<Shape> getShapes();
  }];
  let hasVerifier = 1;
}

def Tile_SharedReadOp : Tile_Op<"shared_read", [MemoryEffects<[MemRead]>]> {
  let summary = "Reads shared memory";
  let description = [{
    `address + offset` must be a multiple of the size. A `transposed` read takes 8 bytes a lane;
    each 16 lanes name an 8 by 16 matrix of bytes, and each gets one of its columns.

    ```mlir
    %x = tile.shared_read %address + 2048 : vector<4xi32>
    ```
  }];
  let arguments = (ins I32:$address, IntAttr<0>:$offset, UnitAttr:$transposed);
  let results = (outs Tile_LaneData:$result);
  let assemblyFormat = [{
    (`transposed` $transposed^)? $address `+` $offset attr-dict `:` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_SharedWriteOp : Tile_Op<"shared_write", [MemoryEffects<[MemWrite]>]> {
  let summary = "Writes shared memory";
  let description = [{
    `address + offset` must be a multiple of the size.

    ```mlir
    tile.shared_write %x, %address + 32 : vector<8xbf16>
    ```
  }];
  let arguments = (ins Tile_LaneData:$value, I32:$address, IntAttr<0>:$offset);
  let assemblyFormat = "$value `,` $address `+` $offset attr-dict `:` type($value)";
}

def Tile_SwizzleOp : Tile_Op<"swizzle", [Pure]> {
  let summary = "Permutes the 16-byte chunks of a line, to avoid bank conflicts";
  let description = [{
    Bit `i` of `chunk` is flipped by bit `bits[i]` of `line`, or by none where that is -1. It is its
    own inverse, so the same op serves the copy's global offsets and the read's shared addresses.

    ```mlir
    %place = tile.swizzle %chunk by %row bits [0, 1, 2]
    ```
  }];
  let arguments = (ins I32:$chunk, I32:$line, DenseI32ArrayAttr:$bits);
  let results = (outs I32:$result);
  let assemblyFormat = "$chunk `by` $line `bits` $bits attr-dict";
  let hasVerifier = 1;
}

def Tile_ScaledMmaOp : Tile_Op<"scaled_mma",
    [Tile_Convergent, AllTypesMatch<["acc", "result"]>]> {
  let summary = "One 16x16x128 matrix instruction, MFMA or WMMA";
  let description = [{
    Lane `l` holds row `l % 16` of `a`, of `b` and of the result. With `g = l / 16` and `G` such
    groups in a wave, its `j`th 16 bytes of `a` and `b` are those at `16 * (j * G + g)` in the row,
    and it holds the `g`th run of `16 / G` columns of the result. All lanes must be active.

    The optional scales are E8M0, one for each 32 elements of K. With 64 lanes, group `g` gives
    block `g`'s scale, in the byte that `a_byte` or `b_byte` names. With 32 lanes, a word holds
    all four, and `a_byte` or `b_byte` names the lane group that gives it.

    With 32 lanes and two FP4 operands, `b` and the result may hold two atoms, one after the other.
    Group 0 then gives the scales of the first, and group 1 those of the second.

    ```mlir
    %d = tile.scaled_mma f8E4M3FN %a, f4E2M1FN %b, %c scales(%sa, %sb)
        : vector<8xi32>, vector<4xi32>, vector<4xf32>
    ```
  }];
  let arguments = (ins TypeAttrOf<AnyTypeOf<[F8E4M3FN, F8E5M2, F4E2M1FN]>>:$a_format,
    Tile_Registers:$a, TypeAttrOf<AnyTypeOf<[F8E4M3FN, F8E5M2, F4E2M1FN]>>:$b_format,
    Tile_Registers:$b, Tile_Accumulator:$acc, Variadic<I32>:$scales,
    DefaultValuedAttr<IntAttr<0, 3>, "0">:$a_byte, DefaultValuedAttr<IntAttr<0, 3>, "0">:$b_byte);
  let results = (outs Tile_Accumulator:$result);
  let assemblyFormat = [{
    $a_format $a `,` $b_format $b `,` $acc (`scales` `(` $scales^ `)`)? attr-dict
    `:` type($a) `,` type($b) `,` type($acc)
  }];
  let hasVerifier = 1;
}

def Tile_LaneSwapOp : Tile_Op<"lane_swap", [Tile_Convergent]> {
  let summary = "Trades words between neighbouring groups of 16 lanes";
  let description = [{
    Each odd group's `first` trades places with the `second` of the even group below it. Two
    accumulators then give each lane twice as many consecutive columns to store. All lanes must be
    active.

    ```mlir
    %low, %high = tile.lane_swap %x, %y
    ```
  }];
  let arguments = (ins I32:$first, I32:$second);
  let results = (outs I32:$new_first, I32:$new_second);
  let assemblyFormat = "$first `,` $second attr-dict";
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

def Tile_PinOp : Tile_Op<"pin", [Pure]> {
  let summary = "Keeps a word in a vector register, as it is";
  let description = [{
    LLVM cannot see through it, so it cannot take an address apart or move a value to a scalar
    register. It costs no instruction.
  }];
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}

def Tile_AnchorOp : Tile_Op<"anchor", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Makes a value anew at this point";
  let description = [{
    Like `tile.pin`, but it is never moved or merged, so nothing computed from it is hoisted
    into the K loop's registers. An i32 must be the same in all lanes. A vector goes to the
    accumulator registers, if the chip has any.

    ```mlir
    %acc = tile.anchor %zero : vector<4xf32>
    ```
  }];
  let arguments = (ins AnyTypeOf<[I32, FixedVectorOfLengthAndType<[4, 8], [F32]>]>:$value);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

#endif
