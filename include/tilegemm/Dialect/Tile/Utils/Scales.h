// Where a scale lies in its tensor, and what its bits mean.
#pragma once

#include "tilegemm/Abi/Format.h"
#include "tilegemm/Dialect/Tile/Utils/Builder.h"

namespace tilegemm::tile {

/// A scale's offset in bytes is the sum of these two, in every storage.
Int scaleRowOffset(Storage storage, Int row, Int rowStride);
Int scaleBlockOffset(Storage storage, Int block, llvm::function_ref<Int()> kStride);

/// The type to load a scale as, and its conversion from that type.
mlir::Type storedType(mlir::Type element);
mlir::Value storedToF32(Builder &builder, mlir::Value stored);

} // namespace tilegemm::tile
