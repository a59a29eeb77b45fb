include "mlir/Pass/PassBase.td"

def BufferizePass : Pass<"gemm-bufferize", "::mlir::ModuleOp"> {
  let summary = "Gives the tensors of a module buffers, and frees them";
  let description = [{
    It runs one-shot bufferization with dense memrefs at the functions' boundaries. A public function
    leaves its arguments as they are, unless they are `bufferization.writable`, and its caller owns
    the results. Buffers that the input allocates itself stay the input's to free.
  }];
}

def CreateLaunchesPass : Pass<"gemm-create-launches", "::mlir::ModuleOp"> {
  let summary = "Turns each op that has a compiled kernel into a `gemm.launch`";
  let description = [{
    A kernel that splits K gets its workspace from a `memref.alloc`, which is freed behind the
    launch, so that a memory planner can move or share it. Its size is static for split-K with static
    shapes. Otherwise `gemm.workspace_size` gives it.
  }];
  let options = [Option<"target", "target", "std::string", "\"gfx950\"", "The chip">];
}

def PlaceBuffersPass : Pass<"gemm-place-buffers", "::mlir::ModuleOp"> {
  let summary = "Takes all buffers to be device memory, if that is asked for";
  let description = [{
    With `memory=device`, allocations and copies become ops of the `gpu` dialect. Each function that
    has arguments or results in buffers gains a last argument, the stream. The others use the null
    stream.

    Any other op that reads or writes a buffer works on a copy in host memory. That waits for the
    stream, so it gets a remark.
  }];
  let options = [Option<"memory", "memory", "std::string", "\"host\"", "host or device">];
}

def ExpandNarrowFloatsPass : Pass<"gemm-expand-narrow-floats", "::mlir::ModuleOp"> {
  let summary = "Rewrites the host's arithmetic in FP8, FP4 and bf16 with f32 and integers";
  let description = [{
    LLVM has no such floats of at most 8 bits, and would call a library for bf16. Each op works in
    f32 and rounds its result to nearest even, as MLIR's constant folding does.
  }];
}

def ConvertGemmToRuntimePass : Pass<"convert-gemm-to-runtime", "::mlir::ModuleOp"> {
  let summary = "Lowers launches and device memory to calls of `tilegemm-c/Runner.h`";
  let description = [{
    Each `gpu.binary` of ours becomes a constant, which is loaded at its first launch. The host's
    own accesses to FP4 memrefs become those of packed bytes. Public functions get MLIR's C interface.
    Upstream's passes can then take the rest to the LLVM dialect.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"gfx950\"", "The chip">,
    Option<"memory", "memory", "std::string", "\"host\"", "As for gemm-place-buffers">,
  ];
}
