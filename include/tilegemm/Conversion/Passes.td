include "mlir/Pass/PassBase.td"

def ConvertGemmToTilePass : Pass<"convert-gemm-to-tile", "::mlir::ModuleOp"> {
  let summary = "Fills each empty kernel with the one loop nest that every variant starts from";
  let description = [{
    The nest is a work loop, views of the tensors, a K loop of loads and one `tile.mma`, and an
    epilogue. Chips differ only in its arguments: on sm_90a the views also get TMA tensor maps.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect",
                           "::tilegemm::tile::TileDialect"];
}

// The dependent dialects are named in C++, since this file's header would be slow to compile with them.
class WaveConversionPass<string name> : Pass<name, "::mlir::gpu::GPUModuleOp"> {
  let options = [
    Option<"tileOpsOnly", "tile-ops-only", "bool", "false",
           "Rewrite only the tile ops, and leave the functions and all other ops to later passes">,
  ];
}

def ConvertQuantizeToTilePass : Pass<"convert-quantize-to-tile", "::mlir::ModuleOp"> {
  let summary = "Creates a wave-level kernel, with its manifest, for each `gemm.quantize`";
  let description = [{
    A workgroup loads a tile of `x` into registers, finds the largest magnitude of each block with
    shuffles and shared memory, and writes every output from those registers. Of the chip, only the
    size of a wave matters.
  }];
  let options = [Option<"target", "target", "std::string", "\"gfx950\"", "The chip">];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
                           "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect", "::tilegemm::tile::TileDialect"];
}

def ConvertMoeToTilePass : Pass<"convert-moe-to-tile", "::mlir::ModuleOp"> {
  let summary = "Creates a wave-level kernel, with its manifest, for each `gemm.moe_stage`";
  let description = "Of the chip, only the size of a wave matters.";
  let options = [Option<"target", "target", "std::string", "\"gfx950\"", "The chip">];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
                           "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect", "::tilegemm::tile::TileDialect"];
}

def ConvertTileToROCDLPass : WaveConversionPass<"convert-tile-to-rocdl"> {
  let summary = "Lowers wave-level kernels for AMD's chips to the LLVM and ROCDL dialects";
  let description = [{
    It rewrites each op in place, and refuses those that the chip has no instruction for. With them
    go the ops of `arith`, `math`, `scf`, `cf` and `vector`, and in a kernel that has no config
    those of `gpu`, `memref`, `index`, `affine` and `func`. Nothing needs a device library.

    It also works around what LLVM 22 leaves out on gfx1250: scales are kept in vector registers,
    and device-wide fences get the waits that they lack.
  }];
}

def ConvertTileToNVVMPass : WaveConversionPass<"convert-tile-to-nvvm"> {
  let summary = "Lowers wave-level kernels for NVIDIA's chips to the LLVM and NVVM dialects";
  let description = [{
    It takes the same dialects as `convert-tile-to-rocdl`, rewrites each op in place, and refuses
    those that the chip has no instruction for. Buffers become pointers, and their bounds
    predicates. A kernel with no `tile.pipe` first waits for the kernel before it on the stream.
  }];
}

def ConvertLinalgToGemmPass : Pass<"convert-linalg-to-gemm"> {
  let summary = "Turns `linalg`'s FP8 and FP4 matrix products into `gemm.matmul`";
  let description = [{
    It takes any structured op that sums the products of two widened operands and their scales. A
    scale's indices give its blocks.

    On tensors it also takes in what surrounds the product. Before it, those are transposes,
    reshapes, slices, widening and dequantisation. Behind it, they are any elementwise ops and
    broadcasts, which become scales, a bias, an activation or the epilogue's region. Small private
    functions in between are inlined. On memrefs it takes the product alone, and a fill of zeros
    just before it.

    A product that would not run on the target stays as it is, with a remark that says why.
  }];
  let options = [Option<"target", "target", "std::string", "\"gfx950\"", "The chip">];
}
