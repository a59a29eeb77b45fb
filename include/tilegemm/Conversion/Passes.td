include "mlir/Pass/PassBase.td"

def ConvertGemmToTilePass : Pass<"convert-gemm-to-tile", "::mlir::ModuleOp"> {
  let summary = "Fills each empty kernel with the one loop nest that every variant starts from";
  let description = [{
    The nest is a work loop, views of the tensors, a K loop of loads and one `tile.mma`, and an
    epilogue. It is the same on every chip.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect",
                           "::tilegemm::tile::TileDialect"];
}

def ConvertTileToROCDLPass : Pass<"convert-tile-to-rocdl", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Lowers wave-level kernels to the LLVM and ROCDL dialects";
  let description = [{
    It rewrites each op in place, and refuses those that the chip has no instruction for. It also
    works around what LLVM 22 leaves out on gfx1250: scales are kept in vector registers, and
    device-wide fences get the waits that they lack.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
                           "::mlir::LLVM::LLVMDialect", "::mlir::ROCDL::ROCDLDialect",
                           "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"];
}

def ConvertTileToNVVMPass : Pass<"convert-tile-to-nvvm", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Lowers wave-level kernels with warp groups to the LLVM and NVVM dialects";
  let description = [{
    It rewrites each op in place, and refuses those that the chip has no instruction for. Buffers
    become pointers, and their bounds predicates.
  }];
}

def ConvertLinalgToGemmPass : Pass<"convert-linalg-to-gemm"> {
  let summary = "Turns `linalg`'s FP8 and FP4 matrix products on memrefs into `gemm.matmul`";
  let description = [{
    It takes any structured op that adds to its result the product of two widened operands and of
    up to one scale for each. A scale is a further factor or comes through `arith.scaling_extf`.
    Its indexing map gives its blocks: by `floordiv`, or by operands whose K is split in two axes.
    A `linalg.fill` of zeros just before the op is folded in; otherwise the product accumulates.

    A product that `gemm.matmul` cannot express stays as it is, with a remark that says why.
  }];
  let dependentDialects = ["::tilegemm::gemm::GemmDialect", "::mlir::arith::ArithDialect",
                           "::mlir::memref::MemRefDialect"];
}
