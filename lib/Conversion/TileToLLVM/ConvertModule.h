// The steps of convert-tile-to-rocdl and convert-tile-to-nvvm, which differ only in a back end.
#pragma once

#include "Functions.h"
#include "WaveLowering.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"

namespace tilegemm::tile {

struct LoweringBackend {
  using Populate = void (*)(mlir::LLVMTypeConverter &, mlir::RewritePatternSet &, const Target &);

  Vendor vendor;
  /// The vendor's own dialect, which the conversion produces.
  llvm::StringRef dialect;
  Estimates estimates;
  /// Why the chip cannot run an op, or nothing. LLVM would end the process instead.
  std::string (*refusalOf)(mlir::Operation *, const Target &);
  /// Does what concerns a kernel as a whole, before its ops are rewritten.
  mlir::LogicalResult (*prepare)(const Kernel &);
  Populate populateTilePatterns;
  /// For the `gpu` dialect.
  Populate populateGpuPatterns;
};

/// Takes a module to the LLVM dialect, or with `tileOpsOnly` rewrites just its tile ops. A module
/// that has no target, or another vendor's, is left alone.
mlir::LogicalResult convertModule(mlir::gpu::GPUModuleOp module, const LoweringBackend &backend,
                                  bool tileOpsOnly);

/// Those that both back ends build with.
void insertCommonDialects(mlir::DialectRegistry &registry);

/// Whether the function says itself how it is launched. Any other belongs to someone else's
/// program, whose arguments and launch must stay as they are.
bool isOwnKernel(mlir::Operation *function);

// ScalarPatterns.cpp
/// Whether it is an op of `arith` or `math` that does more than move bits.
bool computesOnValues(mlir::OperationName name);
void populateScalarPatterns(const mlir::LLVMTypeConverter &converter,
                            mlir::RewritePatternSet &patterns, const Estimates &estimates);

} // namespace tilegemm::tile
