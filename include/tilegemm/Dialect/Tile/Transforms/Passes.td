include "mlir/Pass/PassBase.td"

class TilePass<string name> : Pass<name, "::mlir::gpu::GPUModuleOp"> {
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect", "::tilegemm::tile::TileDialect"];
}

def AttachTargetPass : TilePass<"tile-attach-target"> {
  let summary = "Names the chip on each GPU module that holds a tile kernel";
  let description = [{
    That is a module with a `tile.config`, a `tile.waves` or any op of the dialect in it. The other
    passes leave alone any module that has no `tile.target`. A module that names another chip is an
    error.
  }];
  let options = [Option<"target", "target", "std::string", "\"gfx950\"", "The chip">];
}

def CutProductsPass : TilePass<"tile-cut-products"> {
  let summary = "Cuts fragments into the parts that the schedule multiplies";
  let description = [{
    With two parts, each operand becomes two halves and each accumulator four quarters. The
    epilogue finishes one quarter before it starts the next, which bounds the registers it needs.
  }];
}

def PlaceScalesPass : TilePass<"tile-place-scales"> {
  let summary = "Applies each scale in the epilogue, in the instruction or by promotion";
  let description = [{
    A scale that is constant along K applies behind the loop. One that the matrix instruction can
    take stays on `tile.mma`. For any other, each block is multiplied into a fresh accumulator,
    which is then scaled and added.
  }];
}

def StageOperandsPass : TilePass<"tile-stage-operands"> {
  let summary = "Sends the K loop's loads through rings in shared memory";
  let description = [{
    Each `tile.load` that has a step becomes a `tile.copy` and a `tile.read`, with one ring for each
    part that the schedule copies. Where the target has a tensor mover, stores become `staged`, and
    one that accumulates gets a load and a sum in front of it. They stay direct if the kernel loads
    from their view, or stores to a part twice.

    On gfx950, a ring of unshuffled MX scales becomes `whole_row` if shared memory has room for that.
  }];
}

def PipelinePass : TilePass<"tile-pipeline"> {
  let summary = "Orders the K loop as its schedule's table says, with copies and reads run ahead";
  let description = [{
    A prologue starts the first copies and reads. No epilogue is peeled: copies past the end fetch
    nothing, so the same loop serves any number of steps, zero included.
  }];
}

def JoinCopiesPass : TilePass<"tile-join-copies"> {
  let summary = "Lets the tensor copies of one step share an instruction";
  let description = [{
    Copies that no barrier divides move up to the first of them and become `joined`, up to one for
    each wave. Each wave then keeps a single descriptor. A chip without a tensor mover is left alone.
  }];
}

def InsertWaitsPass : TilePass<"tile-insert-waits"> {
  let summary = "Derives the wait that each barrier of a pipelined loop needs";
  let description = [{
    It steps through the prologue and the loop. Each read needs its copy, and each copy the last
    reads of its slot, to be waited for before a barrier that all waves have passed. The wait goes
    before the latest such barrier, with the largest count that is safe. If there is none, the
    schedule has a race and the pass fails.
  }];
}

def AssignRolesPass : TilePass<"tile-assign-roles"> {
  let summary = "Moves the K loop's copies to waves of their own";
  let description = [{
    For the `roles` schedule, it takes the place of `tile-pipeline` and `tile-insert-waits`. One
    wave copies operands, one gathers scales, and the config's waves multiply. Each runs its own
    copy of the work loop, and a `tile.pipe` orders them. Since the pipe's position carries from
    one work item to the next, the next tile's copies overlap this one's epilogue.
  }];
}

def LowerWorkPass : TilePass<"tile-lower-work"> {
  let summary = "Expands the work loop for the kernel's work split";
  let description = [{
    `tile.for_each_work` and `tile.locate` become scans, swizzles and arithmetic. `tile.combine`
    becomes its body alone, or stores of partial results, a counter and an ordered sum.

    On AMD chips, a pipelined loop that has its waits may change in two ways. Under `walk`, the copies
    in front of it start during the tile before, unless a store is staged. On gfx950, a tall tile of
    a group gets a second loop for when its lower half has no rows.
  }];
}

def AllocateSharedPass : TilePass<"tile-allocate-shared"> {
  let summary = "Gives each ring an address, and the kernel its size of shared memory";
  let description = [{
    Staged stores reuse the rings' memory. Too much is an error that lists each ring.
  }];
}

def DistributePass : TilePass<"tile-distribute"> {
  let summary = "Lowers the workgroup level to the wave level";
  let description = [{
    Fragments become lists of per-lane vectors, and each op on them one op for each instruction.
  }];
}

def DistributeGroupsPass : TilePass<"tile-distribute-groups"> {
  let summary = "Lowers the workgroup level to the wave level, for warp groups";
  let description = [{
    For the `roles` schedule, it takes the place of `tile-distribute`. An operand stays in its
    slot, so reading it only computes an address. An accumulator becomes a list of f32 values.
  }];
}

def UnrollStepsPass : TilePass<"tile-unroll-steps"> {
  let summary = "Unrolls the K loops whose step is one wide `tile.group_mma`";
  let description = [{
    Each takes four steps at a time, so that a step's addresses are ready before it starts. Only a
    loop of more than four steps, whose number is known, is unrolled. Its bound stays behind a
    `tile.anchor`. The pass changes only the speed.
  }];
}

def OverlapStepsPass : TilePass<"tile-overlap-steps"> {
  let summary = "Works a K loop's mbarriers while its matrix instructions run";
  let description = [{
    Each `tile.group_mma` becomes a start and a wait. Two warp groups take turns on the matrix units,
    so whatever one does between two of its products must fit into one product of the other, and the
    promotion nearly fills that time. So where a step has two products and the ring can spare a
    slot, the step's other work moves between a start and its wait:

    | During | The wave |
    | --- | --- |
    | The first product | reads its scales, and gives back the slot of the step before |
    | The last product | waits for the next step's slot |

    The pass changes only the speed. It goes last, since `tile-tidy` would move what it has placed.
  }];
}

def TidyPass : TilePass<"tile-tidy"> {
  let summary = "Merges equal ops and hoists invariant ones out of loops";
  let description = [{
    It also carries a shared-memory address from the step that reads ahead into the next one.
    Unlike upstream's passes, it leaves other kernels as they are.
  }];
}

def InterleavePass : TilePass<"tile-interleave"> {
  let summary = "Spreads each phase's memory instructions among its matrix instructions";
  let description = [{
    A phase is what lies between barriers and fences in a loop. Arithmetic on a matrix instruction's
    result follows a few such instructions later, so that it never stalls. Fences pin the order.

    Where the loop spans banks of registers, reads go in runs, scalar arithmetic moves to the first
    phase, and a barrier is split into `signal` and `wait` with matrix instructions between them.
  }];
}

def ExpandIndexingPass : TilePass<"tile-expand-indexing"> {
  let summary = "Expands scans and swizzles into arithmetic and cross-lane ops";
  let description = [{
    It removes `tile.group_scan`, `tile.xcd_remap`, `tile.tile_order` and `tile.swizzle`.
  }];
}
