// Conversions between f32 and the formats of 8 and 4 bits.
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

#endif
