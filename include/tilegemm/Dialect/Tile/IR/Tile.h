// The tile dialect.
#pragma once

#include "tilegemm/Dialect/Tile/IR/Keywords.h"
#include "tilegemm/Dialect/Tile/IR/Segments.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace tilegemm::tile {

constexpr llvm::StringLiteral kTargetAttr = "tile.target";
constexpr llvm::StringLiteral kConfigAttr = "tile.config";
constexpr llvm::StringLiteral kWavesAttr = "tile.waves";
constexpr llvm::StringLiteral kSharedBytesAttr = "tile.shared_bytes";
/// On a `tile.for_each_work`, which describes it.
constexpr llvm::StringLiteral kHalvesAttr = "tile.halves";
/// On a kernel's argument that is a tensor map. `tile.fill` describes it.
constexpr llvm::StringLiteral kBoxRowsAttr = "tile.box_rows";
constexpr llvm::StringLiteral kManifestAttr = "tile.manifest";

/// The mask of a wave's active lanes, which an op reads if it involves other lanes.
struct ActiveLanes : mlir::SideEffects::Resource::Base<ActiveLanes> {
  llvm::StringRef getName() final { return "<ActiveLanes>"; }
};

/// Whether the op has no effect but to read `ActiveLanes`. All of a block runs in the same lanes,
/// so there it is as free to move as an op with no effect.
bool readsOnlyActiveLanes(mlir::Operation *op);

/// Succeeds for an `arith` or `math` op on scalars that every target lowers. Otherwise it reports,
/// at the op, what is allowed.
mlir::LogicalResult verifyScalarOp(mlir::Operation *op);
/// The same, but vectors of a fixed size are allowed too.
mlir::LogicalResult verifyElementwiseOp(mlir::Operation *op);

bool isGlobalPointer(mlir::Type type);
bool isLaneData(mlir::Type type);
/// The size of a scalar or vector.
int byteSize(mlir::Type type);

mlir::Type toMlirType(mlir::MLIRContext *context, ElementType type);
std::optional<ElementType> toElementType(mlir::Type type);

} // namespace tilegemm::tile

#include "tilegemm/Dialect/Tile/IR/TileDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "tilegemm/Dialect/Tile/IR/TileAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "tilegemm/Dialect/Tile/IR/TileTypes.h.inc"
#define GET_OP_CLASSES
#include "tilegemm/Dialect/Tile/IR/TileOps.h.inc"

namespace tilegemm::tile {

/// The `tile.view` behind a view whose rows may have been gathered or paired. Null if there is
/// none.
ViewOp matrixOf(mlir::Value view);
RowOrder rowOrderOf(mlir::Value view);

} // namespace tilegemm::tile
