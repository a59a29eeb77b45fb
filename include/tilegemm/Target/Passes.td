include "mlir/Pass/PassBase.td"

def SerializePass : Pass<"tile-serialize", "::mlir::ModuleOp"> {
  let summary = "Replaces each lowered `gpu.module` by a `gpu.binary`";
  let description = [{
    It optimises, generates code and links in this process, so it needs no ROCm. It touches only
    modules that have a `tile.target`.
  }];
  let options = [
    Option<"format", "format", "std::string", "\"object\"", "object, asm or llvm">,
    Option<"debugInfo", "debug-info", "bool", "false",
           "Add line tables from the ops' locations, so that the emulator's faults name a line">,
  ];
  let dependentDialects = ["::mlir::gpu::GPUDialect", "::mlir::ROCDL::ROCDLDialect"];
}

def CheckResourcesPass : Pass<"gemm-check-resources", "::mlir::ModuleOp"> {
  let summary = "Refuses a code object that spills to scratch memory";
  let description = [{
    A spill would slow the kernel down, and its loads and stores would share the counter that the
    pipeline's waits rely on. It looks only at binaries that `tile-serialize` made.
  }];
}
