// The wave level's memory accesses and matrix instruction. Each op is about one instruction.
#ifndef TILEGEMM_TILE_WAVE_OPS
#define TILEGEMM_TILE_WAVE_OPS

include "tilegemm/Dialect/Tile/IR/TileBase.td"

def Tile_LaneData : Type<CPred<"::tilegemm::tile::isLaneData($_self)">,
    "1, 2, 4, 8 or 16 bytes of i8, i16, i32, bf16, f16 or f32">;
def Tile_Accumulator : FixedVectorOfRankAndType<[1], [F32]>;
def Tile_Registers : FixedVectorOfRankAndType<[1], [I32]>;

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

def Tile_ZerosOp : Tile_Op<"zeros", [Pure]> {
  let summary = "Points to 16 constant bytes of zeros";
  let description = [{
    They lie in the code object, at a multiple of 16. A lane of `tile.gather_lds` that has no row to
    fetch can read them in its place.

    ```mlir
    %zeros = tile.zeros
    ```
  }];
  let results = (outs Tile_Pointer:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_GatherLdsOp : Tile_Op<"gather_lds"> {
  let summary = "Starts an unbounded load to shared memory, with an address for each lane";
  let description = [{
    It is `global_load_async_to_lds` on gfx1250 and `cp.async` on sm_90a. Each lane copies `size`
    bytes (1, 4, 8 or 16) from `base + offset + lane_offset` to its own `address`.

    Where `valid` is false the load still counts, but leaves `base` alone. On sm_90a it then writes
    zeros, and every operand may differ between lanes. On gfx1250 it writes unspecified bytes, and
    `valid` is the same in all lanes. So are `base` and `offset`, unless `valid` is the constant
    true.

    With `lane_first`, sm_90a adds `lane_offset` to `base` before it adds `offset`. A loop in which
    only `offset` changes then adds less in each step, but keeps that sum in two more registers.

    ```mlir
    tile.gather_lds %scales[%offset, %lane_offset] if %valid to %address size 4
    ```
  }];
  let arguments = (ins Tile_Pointer:$base, I64:$offset, I32:$lane_offset, I1:$valid, I32:$address,
    IntAttr<1, 16>:$size, UnitAttr:$lane_first);
  let assemblyFormat = [{
    $base `[` $offset `,` $lane_offset `]` `if` $valid `to` $address `size` $size
    (`lane_first` $lane_first^)? attr-dict
  }];
  let hasVerifier = 1;
}

// Builds a tile.tensor_copy that has no planes, from attributes or from their values.
class Tile_FlatCopyBuilder<dag results, string unit, string number> : OpBuilder<
    !con(results, (ins unit:$store, "::mlir::Value":$base, "::mlir::Value":$offset,
      "::mlir::Value":$stride, "::mlir::Value":$lines, "::mlir::Value":$bytes,
      "::mlir::Value":$address, number:$tileLines, number:$tileBytes, number:$pad,
      "::mlir::Value":$multicast, "::mlir::DenseI32ArrayAttr":$otherTiles, "::mlir::Value":$choice,
      "::mlir::Value":$enabled)), [{
  build($_builder, $_state, store, base, offset, stride, lines, bytes, address, tileLines,
        tileBytes, pad, multicast, otherTiles, choice, enabled, {}, {}, {});
}]>;

def Tile_TensorCopyOp : Tile_Op<"tensor_copy", [AttrSizedOperandSegments]> {
  let summary = "Starts a TDM copy of a tile of bytes between global and shared memory";
  let description = [{
    The TDM is gfx1250's Tensor Data Mover, which copies a whole tile for one instruction.

    The tile has `tile_lines` lines of `tile_bytes`, which lie `stride` apart in global memory and
    `tile_bytes + pad` apart in shared memory. `extent` is the lines and bytes that remain from its
    first byte; it may be negative. Beyond it a load writes zeros and a `store` writes nothing.
    `multicast` has a bit for each workgroup of the cluster that makes the same request. All
    operands are the same in every lane. Where `enabled` is false nothing moves, but it still counts.

    A load may list `other_tiles`, as lines, bytes and pad for each. `choice` then picks a tile,
    counting from 0 for the first, so that the waves can fetch different operands in one place.

    With `planes(%in_tile, %remaining, %stride)`, a load fetches `in_tile` such tiles, 1 to 65535.
    They start `stride` bytes apart in global memory (0 to 2^48 - 1), and follow each other in
    shared memory. Those from number `remaining` on are zeros; it may be negative too.

    ```mlir
    tile.tensor_copy %a[%offset] stride %stride extent(%rows, %bytes) shared %address
        tile [64, 128] pad 16
    tile.tensor_copy %a_or_b[%offset] stride %stride extent(%rows, %bytes) shared %address
        tile [128, 128] pad 16 or [8, 2048, 0] by %is_b
    tile.tensor_copy %b[%offset] stride %stride extent(%rows, %bytes) shared %address
        tile [16, 128] pad 16 planes(%two, %two, %gate_to_up)
    ```
  }];
  let arguments = (ins UnitAttr:$store, Tile_Pointer:$base, I64:$offset, I32:$stride, I32:$lines,
    I32:$bytes, I32:$address, IntAttr<1, 65535>:$tile_lines, IntAttr<1, 32768>:$tile_bytes,
    IntAttr<0, 512>:$pad, Optional<I32>:$multicast,
    OptionalAttr<DenseI32ArrayAttr>:$other_tiles, Optional<I32>:$choice, Optional<I1>:$enabled,
    Optional<I32>:$planes_in_tile, Optional<I32>:$planes_remaining, Optional<I64>:$plane_stride);
  let assemblyFormat = [{
    (`store` $store^)? $base `[` $offset `]` `stride` $stride `extent` `(` $lines `,` $bytes `)`
    `shared` $address `tile` ` ` `[` $tile_lines `,` $tile_bytes `]` `pad` $pad
    (`or` $other_tiles^ `by` $choice)? (`multicast` $multicast^)? (`if` $enabled^)?
    (`planes` `(` $planes_in_tile^ `,` $planes_remaining `,` $plane_stride `)`)? attr-dict
  }];
  let builders = [
    Tile_FlatCopyBuilder<(ins), "bool", "int">,
    Tile_FlatCopyBuilder<(ins), "::mlir::UnitAttr", "::mlir::IntegerAttr">,
    Tile_FlatCopyBuilder<(ins "::mlir::TypeRange":$resultTypes), "bool", "int">,
    Tile_FlatCopyBuilder<(ins "::mlir::TypeRange":$resultTypes), "::mlir::UnitAttr",
                         "::mlir::IntegerAttr">];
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
  let summary = "One matrix instruction of 16x16 results, MFMA or WMMA";
  let description = [{
    Lane `l` holds row `l % 16` of `a`, of `b` and of the result. With `g = l / 16` and `G` such
    groups in a wave, its `j`th 16 bytes of `a` and `b` are those at `16 * (j * G + g)` in the row,
    and it holds the `g`th run of `16 / G` columns of the result. All lanes must be active.
    K is 128, or 32 for two bf16 or two f16 operands, which take no scales.

    The optional scales are E8M0, one for each 32 elements of K. With 64 lanes, group `g` gives
    block `g`'s scale, in the byte that `a_byte` or `b_byte` names. With 32 lanes, a word holds
    all four, and `a_byte` or `b_byte` names the lane group that gives it.

    A chip may also take a block format. Four scales have one byte for 16 elements: two words for
    `a`, and then two for `b`. `scale_format` is their type, which by default is f8E4M3FN for four
    scales and f8E8M0FNU for two.

    With 32 lanes and two FP4 operands, `b` and the result may hold two atoms, one after the other.
    Group 0 then gives the scales of the first, and group 1 those of the second.

    ```mlir
    %d = tile.scaled_mma f8E4M3FN %a, f4E2M1FN %b, %c scales(%sa, %sb)
        : vector<8xi32>, vector<4xi32>, vector<4xf32>
    ```
  }];
  let arguments = (ins TypeAttrOf<AnyTypeOf<[F8E4M3FN, F8E5M2, F4E2M1FN, BF16, F16]>>:$a_format,
    Tile_Registers:$a, TypeAttrOf<AnyTypeOf<[F8E4M3FN, F8E5M2, F4E2M1FN, BF16, F16]>>:$b_format,
    Tile_Registers:$b, Tile_Accumulator:$acc, Variadic<I32>:$scales,
    DefaultValuedAttr<IntAttr<0, 3>, "0">:$a_byte, DefaultValuedAttr<IntAttr<0, 3>, "0">:$b_byte,
    OptionalAttr<TypeAttrOf<AnyTypeOf<[F8E8M0FNU, F8E4M3FN]>>>:$scale_format);
  let results = (outs Tile_Accumulator:$result);
  // These leave out `scale_format`.
  defvar asAttributes = (ins "::mlir::TypeAttr":$a_format, "::mlir::Value":$a,
    "::mlir::TypeAttr":$b_format, "::mlir::Value":$b, "::mlir::Value":$acc,
    "::mlir::ValueRange":$scales, CArg<"::mlir::IntegerAttr", "nullptr">:$a_byte,
    CArg<"::mlir::IntegerAttr", "nullptr">:$b_byte);
  defvar asValues = (ins "::mlir::Type":$a_format, "::mlir::Value":$a, "::mlir::Type":$b_format,
    "::mlir::Value":$b, "::mlir::Value":$acc, "::mlir::ValueRange":$scales,
    CArg<"int", "0">:$a_byte, CArg<"int", "0">:$b_byte);
  let builders = !listflatten(!foreach(first, [(ins), (ins "::mlir::Type":$result),
                                               (ins "::mlir::TypeRange":$resultTypes)],
    !foreach(rest, [asAttributes, asValues], OpBuilder<!con(first, rest), [{
      build($_builder, $_state, acc.getType(), a_format, a, b_format, b, acc, scales, a_byte, b_byte,
            ::mlir::TypeAttr());
    }]>)));
  let extraClassDeclaration = [{
    /// None if its scales are MX's, or if it has none.
    std::optional<::tilegemm::BlockFormat> getBlockFormat();
  }];
  let assemblyFormat = [{
    $a_format $a `,` $b_format $b `,` $acc (`scales` `(` $scales^ `)`)? attr-dict
    `:` type($a) `,` type($b) `,` type($acc)
  }];
  let hasVerifier = 1;
}

def Tile_PinOp : Tile_Op<"pin", [Pure]> {
  let summary = "Keeps a word in a vector register, as it is";
  let description = [{
    LLVM cannot see through it, so it cannot take an address apart or move a value to a scalar
    register. It costs no instruction, except for a move on gfx1250. On sm_90a it does nothing.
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
