// Whole tiles: their movement and their arithmetic.
#ifndef TILEGEMM_TILE_FRAGMENT_OPS
#define TILEGEMM_TILE_FRAGMENT_OPS

include "tilegemm/Dialect/Tile/IR/TileBase.td"

def Tile_ViewOp : Tile_Op<"view", [Pure, AttrSizedOperandSegments]> {
  let summary = "Describes a window of a matrix in global memory";
  let description = [{
    The matrix starts `offset` bytes after `base`. The window starts at `origin` and holds `extent`
    rows and columns, counted in elements. Stores leave out its first `skip` rows. Strides are in
    bytes: `strided` storage has one for rows and one for columns, and the others have one, for
    the axis that is not contiguous. The origin goes into 64-bit addresses, so only offsets within
    one tile need to fit 31 bits. `map` describes the same tensor to a copy engine, in which the
    matrix is the given plane.

    ```mlir
    %a = tile.view %base[%offset] origin(%row, %c0) extent(%rows, %k) strides(%stride)
        : !tile.view<f8E4M3FN, rows>
    ```
  }];
  let arguments = (ins Tile_Pointer:$base, I64:$offset, I32:$row, I32:$column, I32:$rows,
    I32:$columns, Variadic<I32>:$strides, Optional<I32>:$skip, Optional<Tile_TensorMapType>:$map,
    Optional<I32>:$plane);
  let results = (outs Tile_ViewType:$result);
  let builders = [OpBuilder<(ins "::mlir::Type":$type, "::mlir::Value":$base,
    "::mlir::Value":$offset, "::mlir::Value":$row, "::mlir::Value":$column, "::mlir::Value":$rows,
    "::mlir::Value":$columns, "::mlir::ValueRange":$strides, "::mlir::Value":$skip), [{
    build($_builder, $_state, type, base, offset, row, column, rows, columns, strides, skip, {}, {});
  }]>];
  let assemblyFormat = [{
    $base `[` $offset `]` `origin` `(` $row `,` $column `)` `extent` `(` $rows `,` $columns `)`
    `strides` `(` $strides `)` (`skip` $skip^)? (`map` $map^ `[` $plane `]`)? attr-dict
    `:` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_GatherRowsOp : Tile_Op<"gather_rows", [Pure, AllTypesMatch<["view", "result"]>]> {
  let summary = "Picks rows of a view by an index tensor";
  let description = [{
    Row `r` of the result is row `index[first + r]` of the view. It is zeros if `r` is not below
    `count`, or if the view has no such row. Nothing is copied: loads of the result do the gather.
    The view holds `a` by rows, or its scales unshuffled, and spans less than 2047 MiB.

    ```mlir
    %tokens = tile.gather_rows %all by %rows[%first] count %count : i32, <f8E4M3FN, rows>
    ```
  }];
  let arguments = (ins Tile_ViewType:$view, Tile_Pointer:$index, I32:$first, I32:$count,
    TypeAttrOf<AnyTypeOf<[I32, I64]>>:$index_type);
  let results = (outs Tile_ViewType:$result);
  let assemblyFormat = [{
    $view `by` $index `[` $first `]` `count` $count attr-dict `:` $index_type `,` type($view)
  }];
  let hasVerifier = 1;
}

def Tile_PairRowsOp : Tile_Op<"pair_rows", [Pure, AllTypesMatch<["view", "result"]>]> {
  let summary = "Alternates runs of a view's rows with the runs that lie `distance` rows further";
  let description = [{
    It brings gate rows and their up rows into one tile. With a run of 2:

    ```
    result row    0  1  2    3    4  5  6    7
    view row      0  1  d+0  d+1  2  3  d+2  d+3
    ```

    The view's extent counts the gate rows, and bounds the up rows alike. A scale's fragment may
    have a smaller `row_block` than the view, since the up rows may start inside a block.

    ```mlir
    %both = tile.pair_rows %gates distance 2048 run 128 : <f8E4M3FN, rows>
    ```
  }];
  let arguments = (ins Tile_ViewType:$view, IntAttr<1, 0x40000000>:$distance, IntAttr<8, 512>:$run);
  let results = (outs Tile_ViewType:$result);
  let assemblyFormat = "$view `distance` $distance `run` $run attr-dict `:` type($view)";
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_Op<"load", [MemoryEffects<[MemRead]>]> {
  let summary = "Loads a fragment from a view";
  let description = [{
    The fragment starts at `[row, column]` of the view. Operands, and scales that vary along K,
    take a `step` instead of a column: it counts whole fragments along K.

    ```mlir
    %a = tile.load %view[0, 0] step %k : <f8E4M3FN, rows> -> <a, 256x128xf8E4M3FN>
    ```
  }];
  let arguments = (ins Tile_ViewType:$view, Tile_Index:$row, Tile_Index:$column,
    Optional<I32>:$step);
  let results = (outs Tile_FragType:$result);
  let assemblyFormat = [{
    $view `[` $row `,` $column `]` (`step` $step^)? attr-dict `:` type($view) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Rounds an accumulator once and stores it";
  let description = [{
    `accumulate` adds what the view holds before it rounds, and `atomic` adds atomically to f32.
    `staged` overwrites by way of shared memory, which no copy or read may still be using.

    To FP8 or FP4 it rounds as `tile.pack` does. To a view of scales with a `column_block`, it stores
    the first element of each block of a row; E8M0 takes that element's exponent. Both only overwrite.

    ```mlir
    tile.store <overwrite> %acc, %out[0, 0] : <acc, 64x64xf32>, <bf16, rows>
    ```
  }];
  let arguments = (ins Tile_StoreModeAttr:$mode, Tile_FragType:$value, Tile_ViewType:$view,
    Tile_Index:$row, Tile_Index:$column);
  let assemblyFormat = [{
    $mode $value `,` $view `[` $row `,` $column `]` attr-dict `:` type($value) `,` type($view)
  }];
  let hasVerifier = 1;
}

def Tile_RingOp : Tile_Op<"ring"> {
  let summary = "Reserves a ring in shared memory";
  let description = [{
    `tile-allocate-shared` sets the address, which follows `at`.

    ```mlir
    %ring = tile.ring at 0 : !tile.ring<2 x <a, 128x128xf8E4M3FN>, rows>
    ```
  }];
  let arguments = (ins OptionalAttr<IntAttr<0>>:$address);
  let results = (outs Res<Tile_RingType, "", [MemAlloc]>:$result);
  let assemblyFormat = "(`at` $address^)? attr-dict `:` qualified(type($result))";
}

def Tile_CopyOp : Tile_Op<"copy"> {
  let summary = "Starts copying one step's tile into its slot";
  let description = [{
    The step is `step + ahead` and the slot is that number modulo the ring's depth. From step
    `until` on nothing is fetched, but the copy still counts, so waits need no special last case.
    The slot can be read after a `tile.wait_count` that covers the copy, and a barrier.

    Scales stored by rows may be fetched several steps at a time. So their copies must go through the
    steps in order, and one with `ahead 0` counts as the first and fetches all that its step needs.

    A `joined` copy shares one tensor instruction with the copy right before it: the waves are dealt
    out between them, and together they count once.

    ```mlir
    tile.copy %view[128] step %k ahead 2 until %end to %ring
        : <f8E4M3FN, rows>, <2 x <a, 128x128xf8E4M3FN>, rows>
    ```
  }];
  let arguments = (ins Tile_ViewType:$view, Tile_Index:$row, I32:$step, Tile_Index:$ahead,
    I32:$until, Tile_RingType:$ring, UnitAttr:$joined);
  let assemblyFormat = [{
    (`joined` $joined^)? $view `[` $row `]` `step` $step `ahead` $ahead `until` $until `to` $ring attr-dict
    `:` type($view) `,` type($ring)
  }];
  let extraClassDeclaration = [{
    bool canJoin(CopyOp earlier);
    /// The copies that share this one's instruction, itself included.
    std::vector<CopyOp> getGroup();
  }];
  let hasVerifier = 1;
}

def Tile_ReadOp : Tile_Op<"read", [MemoryEffects<[MemRead]>]> {
  let summary = "Reads a fragment from a slot";
  let description = [{
    It reads from row `row` of the tile of step `step + ahead`, and transposes if need be.

    ```mlir
    %a = tile.read %ring[0] step %k ahead 1
        : <2 x <a, 128x128xf8E4M3FN>, rows> -> <a, 128x128xf8E4M3FN>
    ```
  }];
  let arguments = (ins Tile_RingType:$ring, Tile_Index:$row, I32:$step, Tile_Index:$ahead);
  let results = (outs Tile_FragType:$result);
  let assemblyFormat = [{
    $ring `[` $row `]` `step` $step `ahead` $ahead attr-dict `:` type($ring) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_ZeroOp : Tile_Op<"zero", [Pure]> {
  let summary = "An accumulator of zeros";
  let description = [{
    ```mlir
    %acc = tile.zero : <acc, 256x256xf32>
    ```
  }];
  let results = (outs Tile_FragType:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_MmaOp : Tile_Op<"mma",
    [Pure, AttrSizedOperandSegments, AllTypesMatch<["acc", "result"]>]> {
  let summary = "Multiplies two scaled fragments into an accumulator";
  let description = [{
    `result = acc + (a * a_scale) @ (b * b_scale)^T`, over elements `k_range` of K, or all of them.
    After `tile-place-scales`, only scales that the matrix instruction takes remain here.

    ```mlir
    %d = tile.mma %a, %b, %c : <a, 64x128xf8E4M3FN>, <b, 64x128xf8E5M2>, <acc, 64x64xf32>
    ```
  }];
  let arguments = (ins Tile_FragType:$a, Tile_FragType:$b, Tile_FragType:$acc,
    Optional<Tile_FragType>:$a_scale, Optional<Tile_FragType>:$b_scale,
    OptionalAttr<DenseI32ArrayAttr>:$k_range);
  let results = (outs Tile_FragType:$result);
  let assemblyFormat = [{
    $a `,` $b `,` $acc (`a_scale` `(` $a_scale^ `:` type($a_scale) `)`)?
    (`b_scale` `(` $b_scale^ `:` type($b_scale) `)`)? (`k_range` $k_range^)? attr-dict
    `:` type($a) `,` type($b) `,` type($acc)
  }];
  let hasVerifier = 1;
}

def Tile_ScaleOp : Tile_Op<"scale",
    [Pure, AttrSizedOperandSegments, AllTypesMatch<["input", "result"]>]> {
  let summary = "Multiplies an accumulator by row and column factors";
  let description = [{
    Of factors that vary along K, it takes those of the block that holds element `k`.

    ```mlir
    %y = tile.scale %x a_scale(%s : !tile.frag<per_row, 64x128xf32, column_block = 128>) k 0
        : <acc, 64x64xf32>
    ```
  }];
  let arguments = (ins Tile_FragType:$input, Optional<Tile_FragType>:$a_scale,
    Optional<Tile_FragType>:$b_scale, Tile_Index:$k);
  let results = (outs Tile_FragType:$result);
  let assemblyFormat = [{
    $input (`a_scale` `(` $a_scale^ `:` type($a_scale) `)`)?
    (`b_scale` `(` $b_scale^ `:` type($b_scale) `)`)? `k` $k attr-dict `:` type($input)
  }];
  let hasVerifier = 1;
}

def Tile_AddOp : Tile_Op<"add", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Adds an accumulator, or a value for each row or column, to an accumulator";
  let description = [{
    An addition and a `tile.scale` that feeds it may round once, as a fused multiply-add.

    ```mlir
    %y = tile.add %x, %bias : <acc, 64x64xf32>, <per_column, 64x128xbf16, column_block = 0>
    ```
  }];
  let arguments = (ins Tile_FragType:$input, Tile_FragType:$addend);
  let results = (outs Tile_FragType:$result);
  let assemblyFormat = "$input `,` $addend attr-dict `:` type($input) `,` type($addend)";
  let hasVerifier = 1;
}

#endif
