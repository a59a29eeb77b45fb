// Warp-specialised kernels, whose waves either copy or multiply, on chips with warp groups.
#ifndef TILEGEMM_TILE_ROLE_OPS
#define TILEGEMM_TILE_ROLE_OPS

include "tilegemm/Dialect/Tile/IR/TileBase.td"

def Tile_FourWords : FixedVectorOfLengthAndType<[4], [I32, F32]>;

def Tile_PipeOp : Tile_Op<"pipe"> {
  let summary = "Sets up the mbarriers between the waves that copy and those that multiply";
  let description = [{
    An mbarrier is a counter in shared memory that waves arrive at and wait on. Each slot of the
    kernel's rings gets one that says it is full, after `fillers` arrivals, and one that says it is
    empty, after each multiplying wave of the cluster has released it. `tile-allocate-shared` sets
    their address. The kernel needs a `tile.config`, which gives the number of slots.

    A kernel may start while the one before it on the stream still runs (programmatic dependent
    launch). This op waits for that kernel, so every wave must run it once, before it touches
    global memory. It also lets the next kernel start, unless a `tile.start_next_kernel` does. A
    kernel with no pipe does both at its entry.

    ```mlir
    %pipe = tile.pipe at 65536 fillers 33 maps(%a_map, %b_map)
    ```
  }];
  let arguments = (ins OptionalAttr<IntAttr<0>>:$address, IntAttr<1, 1024>:$fillers,
    Variadic<Tile_TensorMapType>:$maps);
  let results = (outs Tile_PipeType:$result);
  let assemblyFormat = "(`at` $address^)? `fillers` $fillers (`maps` `(` $maps^ `)`)? attr-dict";
}

class Tile_PipeUser<string mnemonic> : Tile_Op<mnemonic, [PredOpTrait<
    "the pipe is the result of tile.pipe",
    CPred<"$pipe.getDefiningOp<::tilegemm::tile::PipeOp>()">>]>;

def Tile_AcquireOp : Tile_PipeUser<"acquire"> {
  let summary = "Waits until the wave's next slot is empty, and gives its number";
  let description = [{
    ```mlir
    %slot = tile.acquire %pipe
    ```
  }];
  let arguments = (ins Tile_PipeType:$pipe);
  let results = (outs I32:$slot);
  let assemblyFormat = "$pipe attr-dict";
}

def Tile_CommitOp : Tile_PipeUser<"commit"> {
  let summary = "Reports the acquired slot as filled, and moves on";
  let description = [{
    With `bytes`, the wave arrives once and the slot also waits for so many bytes of TMA loads.
    Otherwise each lane arrives: with `gathers` when its `tile.gather_lds` ops have landed, and
    else at once, after its writes.

    ```mlir
    tile.commit %pipe bytes 49152
    ```
  }];
  let arguments = (ins Tile_PipeType:$pipe, OptionalAttr<IntAttr<0, 1048575>>:$bytes,
    UnitAttr:$gathers);
  let assemblyFormat = "$pipe (`bytes` $bytes^)? (`gathers` $gathers^)? attr-dict";
  let hasVerifier = 1;
}

def Tile_ExpectBytesOp : Tile_PipeUser<"expect_bytes"> {
  let summary = "Makes the acquired slot also wait for so many bytes of TMA loads";
  let description = [{
    It is for loads whose number only the running kernel knows. It comes before the `tile.commit`.

    ```mlir
    tile.expect_bytes %pipe, %bytes
    ```
  }];
  let arguments = (ins Tile_PipeType:$pipe, I32:$bytes);
  let assemblyFormat = "$pipe `,` $bytes attr-dict";
}

def Tile_ExpectGathersOp : Tile_PipeUser<"expect_gathers"> {
  let summary = "Makes the acquired slot also wait for the gathers that each lane has started";
  let description = [{
    It is for a wave that fills a slot by both gathers and writes. A plain `tile.commit` follows.

    ```mlir
    tile.expect_gathers %pipe
    ```
  }];
  let arguments = (ins Tile_PipeType:$pipe);
  let assemblyFormat = "$pipe attr-dict";
}

def Tile_AwaitOp : Tile_PipeUser<"await"> {
  let summary = "Waits until the wave's next slot is full, and gives its number";
  let description = [{
    A `tile.read` takes that number as its step.

    ```mlir
    %slot = tile.await %pipe
    ```
  }];
  let arguments = (ins Tile_PipeType:$pipe);
  let results = (outs I32:$slot);
  let assemblyFormat = "$pipe attr-dict";
}

def Tile_ReleaseOp : Tile_PipeUser<"release"> {
  let summary = "Gives the awaited slot back to those who fill it, and moves on";
  let description = [{
    ```mlir
    tile.release %pipe
    ```
  }];
  let arguments = (ins Tile_PipeType:$pipe);
  let assemblyFormat = "$pipe attr-dict";
}

def Tile_RegistersOp : Tile_Op<"registers"> {
  let summary = "Gives up or takes registers, so that each lane has `count`";
  let description = [{
    It is `setmaxnreg`. All four waves of a warp group must run it. Taking waits until enough have
    been given up.

    ```mlir
    tile.registers take 232
    ```
  }];
  let arguments = (ins UnitAttr:$take, IntAttr<24, 256>:$count);
  let assemblyFormat = "(`take` $take^)? $count attr-dict";
  let hasVerifier = 1;
}

def Tile_StartNextKernelOp : Tile_Op<"start_next_kernel"> {
  let summary = "Lets the next kernel on the stream start, once every workgroup has done so or ended";
  let description = [{
    One wave of the workgroup is enough, after the `tile.pipe`. The next kernel still waits for the
    end of this one before it reads what this one writes.
  }];
  let assemblyFormat = "attr-dict";
}

// The workgroup level.

def Tile_FillOp : Tile_Op<"fill"> {
  let summary = "Copies one step's tile into an acquired slot";
  let description = [{
    It is `tile.copy` for a wave that does nothing else. An operand's view needs a tensor map, and
    rows beyond the view's may come from the rest of the tensor.

    If the kernel's argument for that map has `tile.box_rows`, a box has so many rows, and those
    that lie wholly beyond the view's are not loaded. The last box may move up to end with the
    view, so the slot's rows beyond it hold anything. The `tile.commit` must then not count the tile.

    ```mlir
    tile.fill %view step %k to %ring[%slot] of %pipe
        : <f8E4M3FN, rows>, <4 x <a, 128x128xf8E4M3FN>, rows>
    ```
  }];
  let arguments = (ins Tile_ViewType:$view, I32:$step, Tile_RingType:$ring, I32:$slot,
    Tile_PipeType:$pipe);
  let assemblyFormat = [{
    $view `step` $step `to` $ring `[` $slot `]` `of` $pipe attr-dict `:` type($view) `,` type($ring)
  }];
  let hasVerifier = 1;
}

def Tile_NarrowOp : Tile_Op<"narrow"> {
  let summary = "Says that its block needs only the first `width` rows of the wide operand";
  let description = [{
    The products in the block, and in those inside it, then take narrower instructions, and leave
    the sums of the other rows as they are. Staged stores leave those sums out. The config must
    have one wave along the wide operand.

    ```mlir
    tile.narrow 128
    ```
  }];
  let arguments = (ins IntAttr<8, 256>:$width);
  let assemblyFormat = "$width attr-dict";
  let hasVerifier = 1;
}

def Tile_ClearTailOp : Tile_Op<"clear_tail"> {
  let summary = "Zeroes what awaited slots hold from element `k` of each row on";
  let description = [{
    A tensor map cannot end where a group's K does, so the group's last tile holds the start of the
    next group. `k` is a multiple of 32, unless the tensor ends there. If it is not below the
    tile's K, nothing happens. All multiplying waves must run it, with the same `k`.

    ```mlir
    tile.clear_tail %a, %b slot %slot from %k
        : !tile.ring<4 x <a, 128x128xf8E4M3FN>, rows>, !tile.ring<4 x <b, 128x128xf8E4M3FN>, rows>
    ```
  }];
  let arguments = (ins Variadic<Tile_RingType>:$rings, I32:$slot, I32:$k);
  let assemblyFormat = "$rings `slot` $slot `from` $k attr-dict `:` qualified(type($rings))";
  let hasVerifier = 1;
}

def Tile_SendOp : Tile_Op<"send"> {
  let summary = "Sends a wave's partial sums to its twin in another workgroup of the cluster";
  let description = [{
    They become part number `index` of those that the twin collects. A wave may send or collect
    only once in a kernel.

    ```mlir
    tile.send %acc to %rank as %index : <acc, 64x64xf32>
    ```
  }];
  let arguments = (ins Tile_FragType:$value, I32:$rank, I32:$index);
  let assemblyFormat = "$value `to` $rank `as` $index attr-dict `:` type($value)";
  let hasVerifier = 1;
}

def Tile_CollectOp : Tile_Op<"collect", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Waits for what the wave's twins sent, and adds it in order";
  let description = [{
    ```mlir
    %sum = tile.collect %acc : <acc, 64x64xf32>
    ```
  }];
  let arguments = (ins Tile_FragType:$value);
  let results = (outs Tile_FragType:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
  let hasVerifier = 1;
}

// The wave level.

def Tile_BoxLoadOp : Tile_PipeUser<"box_load"> {
  let summary = "Starts a TMA load of a box of a tensor into the acquired slot";
  let description = [{
    The TMA is Hopper's Tensor Memory Accelerator, and a box is the tile that a tensor map names.

    The box starts at `[byte, row, plane]` and is zero outside the tensor. With `multicast`, it goes
    to the same place in each workgroup of the cluster. Operands are the same in every lane.

    ```mlir
    tile.box_load %map[%byte, %row, %plane] to %address of %pipe
    ```
  }];
  let arguments = (ins Tile_TensorMapType:$map, I32:$byte, I32:$row, I32:$plane, I32:$address,
    Tile_PipeType:$pipe, UnitAttr:$multicast);
  let assemblyFormat = [{
    (`multicast` $multicast^)? $map `[` $byte `,` $row `,` $plane `]` `to` $address `of` $pipe
    attr-dict
  }];
}

def Tile_BoxPrefetchOp : Tile_Op<"box_prefetch"> {
  let summary = "Asks L2 for a box of a tensor";
  let description = [{
    What lies outside the tensor is ignored. Operands are the same in every lane.

    ```mlir
    tile.box_prefetch %map[%byte, %row, %plane]
    ```
  }];
  let arguments = (ins Tile_TensorMapType:$map, I32:$byte, I32:$row, I32:$plane);
  let assemblyFormat = "$map `[` $byte `,` $row `,` $plane `]` attr-dict";
}

def Tile_GatherWordOp : Tile_Op<"gather_word"> {
  let summary = "Starts a load of the first bytes of a word to shared memory, and zeroes the others";
  let description = [{
    It is a `tile.gather_lds` of 4 bytes that reads only `bytes` of them, from 0 to 4. With 0 it
    leaves `base` alone.

    ```mlir
    tile.gather_word %scales[%offset] bytes %count to %address
    ```
  }];
  let arguments = (ins Tile_Pointer:$base, I64:$offset, I32:$bytes, I32:$address);
  let assemblyFormat = "$base `[` $offset `]` `bytes` $bytes `to` $address attr-dict";
}

def Tile_BoxStoreOp : Tile_Op<"box_store"> {
  let summary = "Starts a TMA store of a box that the wave wrote to shared memory";
  let description = [{
    Nothing is written outside the tensor, or at all unless `valid`. Either way it counts as one
    of the `tensors` of `tile.wait_count`, until it has read the box. With `atomic_add`, the box
    holds f32 values that are added to the tensor's, and the map must be one of f32 elements.

    ```mlir
    tile.box_store %address to %map[%byte, %row, %plane] if %valid
    ```
  }];
  let arguments = (ins I32:$address, Tile_TensorMapType:$map, I32:$byte, I32:$row, I32:$plane,
    I1:$valid, UnitAttr:$atomic_add);
  let assemblyFormat = "$address `to` $map `[` $byte `,` $row `,` $plane `]` `if` $valid attr-dict";
}

defvar Tile_GroupMmaInputs = (ins TypeAttrOf<AnyTypeOf<[F8E4M3FN, F8E5M2]>>:$tall_format, I32:$tall,
  TypeAttrOf<AnyTypeOf<[F8E4M3FN, F8E5M2]>>:$wide_format, I32:$wide, IntAttr<32, 128>:$k);
def Tile_GroupMmaResult : FixedVectorOfRankAndType<[1], [F32]>;

def Tile_GroupMmaOp : Tile_Op<"group_mma"> {
  let summary = "Multiplies two tiles in shared memory by `wgmma`, with the rest of the warp group";
  let description = [{
    It multiplies `k` elements of 64 rows at `tall` by those of `2 * n` rows at `wide`, starting
    from zero, and waits for the `n` results. Wave `w` of the four gets tall rows `16 * w` on.
    Result `4 * j + 2 * h + e` of lane `l` is that of its row `l / 4 + 8 * h` and of wide row
    `8 * j + 2 * (l % 4) + e`.

    ```mlir
    %d = tile.group_mma f8E4M3FN %a, f8E5M2 %b k 128 : vector<64xf32>
    ```
  }];
  let arguments = Tile_GroupMmaInputs;
  let results = (outs Tile_GroupMmaResult:$result);
  let assemblyFormat = [{
    $tall_format $tall `,` $wide_format $wide `k` $k attr-dict `:` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_WarpMmaOp : Tile_Op<"warp_mma", [Tile_Convergent, AllTypesMatch<["acc", "result"]>]> {
  let summary = "Multiplies 16 rows by 8, over 16 elements of 16 bits, by one warp's `mma`";
  let description = [{
    `tall` is as for one instruction of `tile.register_mma_start`, and the sums as for
    `tile.group_mma`. In `wide`, lane `l` has words `l % 4` and `l % 4 + 4` of row `l / 4`.

    ```mlir
    %sums = tile.warp_mma bf16 %b, %a, %before : vector<4xi32>, vector<2xi32>, vector<4xf32>
    ```
  }];
  let arguments = (ins TypeAttrOf<AnyTypeOf<[BF16, F16]>>:$format,
    FixedVectorOfLengthAndType<[4], [I32]>:$tall, FixedVectorOfLengthAndType<[2], [I32]>:$wide,
    FixedVectorOfLengthAndType<[4], [F32]>:$acc);
  let results = (outs FixedVectorOfLengthAndType<[4], [F32]>:$result);
  let assemblyFormat = [{
    $format $tall `,` $wide `,` $acc attr-dict `:` type($tall) `,` type($wide) `,` type($result)
  }];
}

def Tile_ProxyFenceOp : Tile_Op<"proxy_fence"> {
  let summary = "Lets `wgmma` and the TMA see what this thread wrote to shared memory";
  let description = [{
    It is `fence.proxy.async`. Another thread's instructions see the writes after a barrier.
  }];
  let assemblyFormat = "attr-dict";
}

def Tile_MatrixWriteOp : Tile_Op<"matrix_write", [MemoryEffects<[MemWrite]>]> {
  let summary = "Writes four 8x8 matrices of 16-bit elements to shared memory";
  let description = [{
    It is `stmatrix`. Word `i` of lane `l` is two elements of row `l / 4` of matrix `i`. That row
    goes to the `address` of lane `8 * i + l / 4`.

    ```mlir
    tile.matrix_write %words, %address : vector<4xi32>
    ```
  }];
  let arguments = (ins Tile_FourWords:$value, I32:$address);
  let assemblyFormat = "$value `,` $address attr-dict `:` type($value)";
}

def Tile_TransposeOp : Tile_Op<"transpose", [Tile_Convergent]> {
  let summary = "Transposes an 8x8 matrix of 16-bit elements across the lanes";
  let description = [{
    It is `movmatrix`. Lane `l` holds elements `2 * (l % 4)` and the next of row `l / 4`. All lanes
    must be active.
  }];
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}

def Tile_InboxWriteOp : Tile_PipeUser<"inbox_write"> {
  let summary = "Writes to the shared memory of another workgroup of the cluster";
  let description = [{
    It is `st.async` to distributed shared memory. An inbox is an mbarrier of the workgroup `rank`,
    and the bytes count towards the `tile.inbox_wait` on it.

    ```mlir
    tile.inbox_write %x, %address in %rank to %pipe[%inbox] : vector<4xf32>
    ```
  }];
  let arguments = (ins Tile_FourWords:$value, I32:$address, I32:$rank, Tile_PipeType:$pipe,
    I32:$inbox);
  let assemblyFormat = [{
    $value `,` $address `in` $rank `to` $pipe `[` $inbox `]` attr-dict `:` type($value)
  }];
}

def Tile_InboxWaitOp : Tile_PipeUser<"inbox_wait"> {
  let summary = "Waits until so many bytes have arrived at an inbox, which is an mbarrier";
  let description = [{
    One wave may do so, once.

    ```mlir
    tile.inbox_wait %pipe[%inbox] bytes 12288
    ```
  }];
  let arguments = (ins Tile_PipeType:$pipe, I32:$inbox, IntAttr<1, 1048575>:$bytes);
  let assemblyFormat = "$pipe `[` $inbox `]` `bytes` $bytes attr-dict";
}

#endif
