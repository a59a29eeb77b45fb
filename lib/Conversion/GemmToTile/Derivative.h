// Differentiates an activation's scalar ops, so that its formula is written only once.
#pragma once

#include "tilegemm/Dialect/Tile/Utils/Builder.h"

namespace tilegemm::tile {

/// The gradient of each of `arguments`, given that of `result`. All are f32, and the ops between
/// them are in one block and of the kinds that the library of activations uses.
Builder::Values differentiate(Builder &builder, mlir::ValueRange arguments, mlir::Value result,
                              mlir::Value gradient);

} // namespace tilegemm::tile
