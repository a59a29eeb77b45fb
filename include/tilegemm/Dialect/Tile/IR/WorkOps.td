// Which workgroup computes what.
#ifndef TILEGEMM_TILE_WORK_OPS
#define TILEGEMM_TILE_WORK_OPS

include "tilegemm/Dialect/Tile/IR/TileBase.td"

def Tile_ForEachWorkOp : Tile_Op<"for_each_work",
    [AttrSizedOperandSegments, RecursiveMemoryEffects, SingleBlock, NoTerminator]> {
  let summary = "Runs its body for each of this workgroup's work items";
  let description = [{
    The kind says how the output divides into tiles, and the kernel's config says how tiles and
    their K steps divide among workgroups. `groups` is the index tensor and its number of groups,
    or for a batch only that number.
    Stream-K and a walk need `workgroups`, the size of the grid, and a split that combines partial
    results needs `workspace`. A ragged group's tiles start at a multiple of `row_alignment`, and a
    group along K at a multiple of `k_alignment`.

    With `tile.halves`, where a workgroup walks over whole tiles, a last round that would leave half
    of the workgroups idle is dealt out in left and right halves of tiles.

    ```mlir
    tile.for_each_work <group_offsets> m %m n 4096 k %k groups(%offsets, %count : i32) {
    ^bb0(%work: !tile.work):
    }
    ```
  }];
  let arguments = (ins Tile_GroupKindAttr:$kind, I32:$m, IntAttr<1, 0x40000000>:$n, I32:$k,
    Optional<Tile_Pointer>:$groups, Optional<I32>:$group_count,
    OptionalAttr<TypeAttrOf<AnyTypeOf<[I32, I64]>>>:$index_type, Optional<I32>:$workgroups,
    Optional<Tile_Pointer>:$counters, Optional<Tile_Pointer>:$partials,
    DefaultValuedAttr<IntAttr<1, 128>, "1">:$row_alignment,
    DefaultValuedAttr<IntAttr<1, 128>, "32">:$k_alignment);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $kind `m` $m `n` $n `k` $k `` custom<Groups>($groups, $group_count, $index_type)
    (`workgroups` $workgroups^)? (`workspace` `(` $counters^ `,` $partials `)`)?
    attr-dict-with-keyword $region
  }];
  let hasVerifier = 1;
}

def Tile_LocateOp : Tile_Op<"locate", [Pure]> {
  let summary = "Says where a work item lies";
  let description = [{
    The tile starts at `row` and `column` of `group`, and `rows` by `columns` of it exist. Its
    first `skip` rows belong to the group before. Its K range is `k` elements from `k_origin`, of
    which this work item takes steps `begin` to `end`. Whatever the index tensor holds, all of
    these lie inside the tensors.

    ```mlir
    %group, %row, %rows, %skip, %column, %columns, %k_origin, %k, %begin, %end = tile.locate %work
    ```
  }];
  let arguments = (ins Tile_WorkType:$work);
  let results = (outs I32:$group, I32:$row, I32:$rows, I32:$skip, I32:$column, I32:$columns,
    I32:$k_origin, I32:$k, I32:$begin, I32:$end);
  let assemblyFormat = "$work attr-dict";
  let hasVerifier = 1;
}

def Tile_CombineOp : Tile_Op<"combine", [SingleBlock, NoTerminator]> {
  let summary = "Runs its body once for each finished tile";
  let description = [{
    The body receives the sums of the accumulators of all work items that share the tile. They are
    added in the order of K, by whichever wave arrives last, so the bits never vary and nothing
    spins. Waves may reach the body in different workgroups, so it must hold no barrier.

    ```mlir
    tile.combine %work, %acc : !tile.frag<acc, 64x64xf32> {
    ^bb0(%sum: !tile.frag<acc, 64x64xf32>):
    }
    ```
  }];
  let arguments = (ins Tile_WorkType:$work, Variadic<Tile_FragType>:$partials);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$work `,` $partials `:` qualified(type($partials)) attr-dict-with-keyword $region";
  let hasVerifier = 1;
}

def Tile_GroupScanOp : Tile_Op<"group_scan",
    [Tile_Convergent, RecursiveMemoryEffects, SingleBlock]> {
  let summary = "Finds the group that holds a unit of work";
  let description = [{
    The body yields the weight of one group, such as its number of tiles. `group` is the first
    whose running total exceeds `target`, and `before` the total of those before it. If there is
    none, `group` is `count` and `before` is the total of all. Values are unsigned and the same
    in all lanes. The lanes of a wave weigh groups in parallel, so all must be active.

    The body may yield more values, and `details` are those of the group found. An `unclamped` body
    may also be run for groups past the last, so it must keep its own loads in bounds.
    `most_groups` is a bound on `count`.

    ```mlir
    %group, %before = tile.group_scan %tile in %count {
    ^bb0(%g: i32):
      tile.yield %weight
    }
    ```
  }];
  let arguments = (ins I32:$target, I32:$count, UnitAttr:$unclamped,
    OptionalAttr<IntAttr<1>>:$most_groups);
  let results = (outs I32:$group, I32:$before, Variadic<I32>:$details);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`unclamped` $unclamped^)? $target `in` $count (`->` type($details)^)?
    attr-dict-with-keyword $region
  }];
  let hasVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, Terminator, HasParent<"GroupScanOp">]> {
  let summary = "Gives a group's weight to `tile.group_scan`";
  let description = "It ends the scan's body.";
  let arguments = (ins I32:$weight, Variadic<I32>:$details);
  let assemblyFormat = "$weight (`,` $details^)? attr-dict";
}

def Tile_IndexLoadOp : Tile_Op<"index_load", [NoMemoryEffect]> {
  let summary = "Reads one entry of an index tensor";
  let description = [{
    An i32 result is the entry's low half. The tensor must not change while the kernel runs.

    ```mlir
    %first = tile.index_load %offsets[%g] : i64 -> i32
    ```
  }];
  let arguments = (ins Tile_Pointer:$base, I32:$index,
    TypeAttrOf<AnyTypeOf<[I32, I64]>>:$index_type);
  let results = (outs AnyTypeOf<[I32, I64]>:$result);
  let assemblyFormat = "$base `[` $index `]` attr-dict `:` $index_type `->` type($result)";
  let hasVerifier = 1;
}

def Tile_XcdRemapOp : Tile_Op<"xcd_remap", [Pure]> {
  let summary = "Gives the workgroups of each die neighbouring tiles";
  let description = [{
    The hardware deals workgroups to its dies in turn. Within each run of `dies * run` indices,
    this permutation hands each die `run` consecutive ones, so that they share operands in its L2.
    `index` must be below `count`.

    ```mlir
    %tile = tile.xcd_remap %workgroup in %tiles dies 8 run 32
    ```
  }];
  let arguments = (ins I32:$index, I32:$count, IntAttr<1, 64>:$dies, IntAttr<1, 65536>:$run);
  let results = (outs I32:$result);
  let assemblyFormat = "$index `in` $count `dies` $dies `run` $run attr-dict";
}

def Tile_TileOrderOp : Tile_Op<"tile_order", [Pure]> {
  let summary = "Walks a grid of tiles in bands, for reuse in the L2";
  let description = [{
    Tiles are numbered down each column of a band of `band` rows, then along the band.

    ```mlir
    %row, %column = tile.tile_order %tile in %rows, %columns band 4
    ```
  }];
  let arguments = (ins I32:$index, I32:$rows, I32:$columns, IntAttr<1, 64>:$band);
  let results = (outs I32:$row, I32:$column);
  let assemblyFormat = "$index `in` $rows `,` $columns `band` $band attr-dict";
}

def Tile_ArriveOp : Tile_Op<"arrive"> {
  let summary = "Counts a wave in, and says whether it is the last";
  let description = [{
    Releases the wave's stores to the whole device and adds 1 to an i32 counter that started at 0.
    The wave that brings it to `expected` gets true, and sees what the others stored.

    ```mlir
    %last = tile.arrive %counters[%index] of %parts
    ```
  }];
  let arguments = (ins Tile_Pointer:$counters, I32:$index, I32:$expected);
  let results = (outs I1:$last);
  let assemblyFormat = "$counters `[` $index `]` `of` $expected attr-dict";
}

#endif
