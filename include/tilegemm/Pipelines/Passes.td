include "mlir/Pass/PassBase.td"

def AvoidSpillsPass : Pass<"gemm-avoid-spills", "::mlir::ModuleOp"> {
  let summary = "Gives a `gemm.matmul` the next best config if the best one spills";
  let description = [{
    It runs before `gemm-select-config`, with the same options, and looks only at ops that have no
    config yet. The cost model can only estimate registers, so this pass compiles its choice on
    trial, once for equal products. It does nothing on a chip whose driver allocates the registers.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"gfx950\"", "The chip">,
    Option<"config", "config", "std::string", "\"\"", "A config's name, whole or in part">,
    Option<"workSplit", "work-split", "std::string", "\"auto\"", "As for gemm-select-config">,
    Option<"expectedM", "expected-m", "int64_t", "0", "As for gemm-select-config">,
    Option<"remarks", "remarks", "bool", "false", "As for gemm-select-config">,
  ];
}
