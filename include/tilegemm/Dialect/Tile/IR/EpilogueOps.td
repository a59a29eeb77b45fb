// What can be done to accumulators before they are stored.
#ifndef TILEGEMM_TILE_EPILOGUE_OPS
#define TILEGEMM_TILE_EPILOGUE_OPS

include "tilegemm/Dialect/Tile/IR/TileBase.td"

def Tile_MapOp : Tile_Op<"map", [Pure, SingleBlock]> {
  let summary = "Applies scalar arithmetic to each element of some fragments";
  let description = [{
    The body is scalar `arith` and `math`. It takes one f32 from each input: the element of an
    accumulator, or the value for the element's row or column. The first input is an accumulator,
    and gives the result its type.

    ```mlir
    %y = tile.map %x, %w : !tile.frag<acc, 64x64xf32>,
                           !tile.frag<per_row, 64x128xbf16, column_block = 0> {
    ^bb0(%element: f32, %weight: f32):
      %squashed = math.tanh %element : f32
      %value = arith.mulf %squashed, %weight : f32
      tile.element %value
    } -> <acc, 64x64xf32>
    ```
  }];
  let arguments = (ins Variadic<Tile_FragType>:$inputs);
  let results = (outs Tile_FragType:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $inputs `:` qualified(type($inputs)) attr-dict-with-keyword $region `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_ElementOp : Tile_Op<"element", [Pure, Terminator, HasParent<"MapOp">]> {
  let summary = "Gives `tile.map` one element of its result";
  let description = "It ends the map's body.";
  let arguments = (ins F32:$value);
  let assemblyFormat = "$value attr-dict";
}

def Tile_PairColumnsOp : Tile_Op<"pair_columns", [Pure, AllTypesMatch<["gate", "up"]>]> {
  let summary = "Deals an accumulator's columns out to two of half its width";
  let description = [{
    Runs of `run` columns go to `gate` and to `up` in turn. With a run of 1, lanes trade values.
    A longer run must leave each lane with both values of its pairs, as the run of a generated
    kernel's `tile.pair_rows` does.

    ```mlir
    %gate, %up = tile.pair_columns %x run 1 : <acc, 64x128xf32> -> <acc, 64x64xf32>
    ```
  }];
  let arguments = (ins Tile_FragType:$input, IntAttr<1, 512>:$run);
  let results = (outs Tile_FragType:$gate, Tile_FragType:$up);
  let assemblyFormat = "$input `run` $run attr-dict `:` type($input) `->` type($gate)";
  let hasVerifier = 1;
}

def Tile_ScratchOp : Tile_Op<"scratch"> {
  let summary = "Reserves shared memory beside the rings, and gives its address";
  let description = [{
    `tile-allocate-shared` sets the address, which follows `at`.

    ```mlir
    %scratch = tile.scratch bytes 1024
    ```
  }];
  let arguments = (ins IntAttr<64, 0x100000>:$bytes, OptionalAttr<IntAttr<0>>:$address);
  let results = (outs I32:$result);
  let assemblyFormat = "`bytes` $bytes (`at` $address^)? attr-dict";
}

def Tile_ReduceBlocksOp : Tile_Op<"reduce_blocks", [AllTypesMatch<["input", "result"]>]> {
  let summary = "Replaces each element by the largest magnitude in its block of the row";
  let description = [{
    That is the block's amax, which is NaN if any element is. Only the first `columns` columns count.

    If a block lies in several waves, they exchange their maxima through `scratch`, between barriers.
    It takes 4 bytes for each wave's piece of each block. The `tile.combine` around such an op lets
    all waves of one workgroup finish the tile.

    ```mlir
    %amax = tile.reduce_blocks %x block 128 columns %valid scratch %address : <acc, 64x128xf32>
    ```
  }];
  let arguments = (ins Tile_FragType:$input, IntAttr<16, 1024>:$block, I32:$columns,
    Optional<I32>:$scratch);
  let results = (outs Tile_FragType:$result);
  let assemblyFormat = [{
    $input `block` $block `columns` $columns (`scratch` $scratch^)? attr-dict `:` type($input)
  }];
  let hasVerifier = 1;
}

#endif
