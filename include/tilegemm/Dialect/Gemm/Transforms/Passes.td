include "mlir/Pass/PassBase.td"

def ExpandMoePass : Pass<"gemm-expand-moe", "::mlir::ModuleOp"> {
  let summary = "Turns each `gemm.fused_moe` into the ops of its kernels";
  let description = [{
    They are `gemm.moe_stage` and `gemm.matmul` ops, with a `memref.alloc` for each tensor between
    them. A layer with a static, small number of tokens takes the decode path.
  }];
  let options = [Option<"target", "target", "std::string", "\"gfx950\"", "The chip">];
}

def SelectConfigPass : Pass<"gemm-select-config", "::mlir::ModuleOp"> {
  let summary = "Gives each `gemm.matmul` a legal config";
  let description = [{
    A config that is already there is checked, against the target and against the options.
    Otherwise the cost model chooses whatever the options leave open. If they leave all of it open,
    an entry in the file that `TILEGEMM_TUNING_FILE` names comes first.

    The likely M is an op's static one, else its `expected_m`, else the option `expected-m`, else
    4096. With groups, it counts the rows of one group.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"gfx950\"", "The chip">,
    Option<"config", "config", "std::string", "\"\"", "A config's name, whole or in part">,
    Option<"workSplit", "work-split", "std::string", "\"auto\"",
           "auto, tiles, walk, split-k, stream-k or stream-k-atomic">,
    Option<"expectedM", "expected-m", "int64_t", "0", "The likely M, where only a launch knows it">,
    Option<"remarks", "remarks", "bool", "false",
           "Say which config each op gets, why, and which came next">,
  ];
}

def OutlineKernelsPass : Pass<"gemm-outline-kernels", "::mlir::ModuleOp"> {
  let summary = "Creates an empty kernel for each `gemm.matmul` that names none";
  let description = [{
    Each goes in a `gpu.module` of its own, and takes the arguments that its problem needs. Ops
    with equal problems and configs share one.

    A `stream-k-atomic` kernel can only add to `out`. An op that overwrites `out` therefore becomes
    a `linalg.fill` of zeros and an op that accumulates. With groups of rows it is refused, since
    the rows of no group must keep their contents.
  }];
  let options = [
    Option<"launcherZeroes", "launcher-zeroes", "bool", "false",
           "Only the kernel is kept, so whoever launches it zeroes `out` for atomics">,
  ];
}

def AttachManifestPass : Pass<"gemm-attach-manifest", "::mlir::ModuleOp"> {
  let summary = "Writes on each kernel what a launcher must know";
  let description = [{
    It runs after `tile-allocate-shared`, and serves hand-written kernels as well: those that a
    `gemm.matmul` names, and those that have a `gemm.signature`.
  }];
}
