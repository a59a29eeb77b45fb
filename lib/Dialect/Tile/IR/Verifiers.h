// Checks that the verifiers of several kinds of ops share.
#pragma once

#include "tilegemm/Dialect/Tile/IR/Tile.h"

namespace tilegemm::tile {

mlir::LogicalResult verifyRole(mlir::Operation *op, llvm::StringRef name, FragType type, Role role);
mlir::LogicalResult verifyEqual(mlir::Operation *op, const llvm::Twine &what, int found,
                                int allowed);
/// Whether `factor`, which may be absent, has a value for each of the rows or columns of `acc`.
mlir::LogicalResult verifyFactor(mlir::Operation *op, llvm::StringRef name, mlir::Value factor,
                                 Role role, FragType acc);
/// Whether a step's tile of `view` fits the slots of `ring`.
mlir::LogicalResult verifyFills(mlir::Operation *op, mlir::TypedValue<ViewType> view,
                                RingType ring);

} // namespace tilegemm::tile
