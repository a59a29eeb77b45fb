// Conversions to and from the formats of 8 and 4 bits.
#ifndef TILEGEMM_TILE_PACK_OPS
#define TILEGEMM_TILE_PACK_OPS

include "tilegemm/Dialect/Tile/IR/TileBase.td"

def Tile_PackedFormat : TypeAttrOf<AnyTypeOf<[F8E4M3FN, F8E5M2, F4E2M1FN]>>;

def Tile_PackOp : Tile_Op<"pack", [Pure]> {
  let summary = "Rounds f32 values to FP8 or FP4, and packs them into an integer";
  let description = [{
    The result has exactly the elements' bits, 8 to 32 of them, with the first element lowest.

    Values round to nearest even, and zero keeps its sign. Unlike `arith.truncf`, it saturates:
    anything beyond the format's range, infinity included, becomes its largest finite value of that
    sign. NaN becomes a NaN of either sign. FP4 has no NaN, so there it becomes 6 or -6.

    ```mlir
    %word = tile.pack %x : vector<4xf32> as f8E4M3FN -> i32
    ```
  }];
  let arguments = (ins FixedVectorOfRankAndType<[1], [F32]>:$value, Tile_PackedFormat:$format);
  let results = (outs AnySignlessInteger:$result);
  let assemblyFormat = "$value attr-dict `:` type($value) `as` $format `->` type($result)";
  let builders = [OpBuilder<(ins "::mlir::Value":$value, "::mlir::Type":$format)>];
  let hasVerifier = 1;
}

def Tile_UnpackOp : Tile_Op<"unpack", [Pure]> {
  let summary = "Widens the FP8 or FP4 values in an integer to f32";
  let description = [{
    It is the inverse of `tile.pack`, and exact.

    ```mlir
    %x = tile.unpack %word : i32 as f4E2M1FN -> vector<8xf32>
    ```
  }];
  let arguments = (ins AnySignlessInteger:$value, Tile_PackedFormat:$format);
  let results = (outs FixedVectorOfRankAndType<[1], [F32]>:$result);
  let assemblyFormat = "$value attr-dict `:` type($value) `as` $format `->` type($result)";
  let builders = [OpBuilder<(ins "::mlir::Value":$value, "::mlir::Type":$format)>];
  let hasVerifier = 1;
}

def Tile_WidenOp : Tile_Op<"widen", [Tile_Convergent, AttrSizedOperandSegments]> {
  let summary = "Widens packed FP8 or FP4 values to a type that the matrix instruction takes";
  let description = [{
    It takes as many of the lowest elements of `words` as the result holds: 2, 4 or 8. They become
    bf16 or f16, or on sm_90a FP4 becomes f8E4M3FN. Nothing is rounded, but zero may lose its sign.

    A result in bf16 may be multiplied by `power`, a power of two. That too is exact from 2^-126 to
    2^111, and an infinite power gives NaN on sm_90a. On gfx1250 lanes `l` and `l + 16` must be
    active, and give the same power.

    ```mlir
    %x = tile.widen %word from f4E2M1FN to bf16 power %scale : vector<4xi32>
    ```
  }];
  let arguments = (ins Variadic<I32>:$words, Tile_PackedFormat:$from,
    TypeAttrOf<AnyTypeOf<[BF16, F16, F8E4M3FN]>>:$to, Optional<F32>:$power);
  let results = (outs AnyTypeOf<[I32, FixedVectorOfLengthAndType<[2, 4], [I32]>]>:$result);
  let assemblyFormat = [{
    $words `from` $from `to` $to (`power` $power^)? attr-dict `:` type($result)
  }];
  let extraClassDeclaration = "int getCount();";
  let hasVerifier = 1;
}

def Tile_PickBytesOp : Tile_Op<"pick_bytes", [Pure]> {
  let summary = "Picks four of the eight bytes of two words";
  let description = [{
    It is `prmt`, on sm_90a. Hexadecimal digit `i` of `choice` names byte `i` of the result: 0 to 3
    are the bytes of `low`, and 4 to 7 those of `high`. With 8 added, it gives eight copies of
    that byte's top bit.

    ```mlir
    %word = tile.pick_bytes %low, %high by %choice
    ```
  }];
  let arguments = (ins I32:$low, I32:$high, I32:$choice);
  let results = (outs I32:$result);
  let assemblyFormat = "$low `,` $high `by` $choice attr-dict";
}

#endif
