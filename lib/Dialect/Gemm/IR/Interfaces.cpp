// What MLIR's generic passes ask of the ops: effects, destinations, shapes and symbols.
#include "Operands.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilegemm::gemm {
namespace {

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

void addEffects(OpOperand &operand, bool reads, bool writes, Effects &effects) {
  if (!isa<MemRefType>(operand.get().getType()))
    return;
  if (reads)
    effects.emplace_back(MemoryEffects::Read::get(), &operand);
  if (writes)
    effects.emplace_back(MemoryEffects::Write::get(), &operand);
}

void addDestinationEffects(DestinationStyleOpInterface op, Effects &effects) {
  for (OpOperand &operand : op->getOpOperands())
    addEffects(operand, !op.isDpsInit(&operand), op.isDpsInit(&operand), effects);
}

LogicalResult reifyFromDestinations(DestinationStyleOpInterface op, OpBuilder &builder,
                                    ReifiedRankedShapedTypeDims &shapes) {
  for (const OpResult result : op->getResults())
    shapes.push_back(
        tensor::getMixedSizes(builder, op.getLoc(), op.getTiedOpOperand(result)->get()));
  return success();
}

/// A `gpu.binary` keeps no symbols for its kernels.
LogicalResult verifyKernel(Operation *op, SymbolRefAttr kernel, SymbolTableCollection &symbols) {
  if (!kernel || symbols.lookupNearestSymbolFrom<gpu::BinaryOp>(op, kernel.getRootReference()))
    return success();
  Operation *found = symbols.lookupNearestSymbolFrom(op, kernel);
  if (found && isa<FunctionOpInterface>(found) && isa<gpu::GPUModuleOp>(found->getParentOp()))
    return success();
  return op->emitOpError() << "names " << kernel
                           << "; allowed: a kernel in a gpu.module or in a gpu.binary";
}

LogicalResult verifyBinary(auto op, SymbolTableCollection &symbols) {
  if (symbols.lookupNearestSymbolFrom<gpu::BinaryOp>(op, op.getKernelAttr()))
    return success();
  return op.emitOpError() << "names " << op.getKernelAttr() << "; allowed: a gpu.binary";
}

LogicalResult verifyNames(auto op) {
  llvm::SmallDenseSet<StringRef> names;
  for (const auto &[name, tensor] : op.getTensors())
    names.insert(name);
  if (names.size() != op.getNamed().size())
    return op.emitOpError("needs a name of its own for each tensor behind `with`");
  return success();
}

} // namespace

// A split may leave some rows as they are, so results count as read too.
void MatmulOp::getEffects(Effects &effects) {
  for (const auto [named, operand] : llvm::zip(getTensors(), (*this)->getOpOperands()))
    addEffects(operand, true, named.first == "out" || named.first == "out_scale", effects);
}

void QuantizeOp::getEffects(Effects &effects) { addDestinationEffects(*this, effects); }
void FusedMoeOp::getEffects(Effects &effects) { addDestinationEffects(*this, effects); }

void MoeStageOp::getEffects(Effects &effects) {
  for (const auto [named, operand] : llvm::zip(getTensors(), (*this)->getOpOperands())) {
    const bool writes = writesTensor(getStage(), named.first);
    addEffects(operand, !writes, writes, effects);
  }
}

bool MatmulOp::readsDestination() {
  const GroupKind kind = getKind().value_or(GroupKind::Dense);
  return getAccumulate() || (hasIndexTensor(kind) && kind != GroupKind::KOffsets);
}

MutableOperandRange QuantizeOp::getDpsInitsMutable() {
  // A global scale is found from an amax, or else it is given.
  const bool readsLast = getAmax() ? getOut() || getColumnOut() : bool(getGlobalScale());
  const unsigned first = 1 + getGroupOffsetsMutable().size() + getXRowsMutable().size() +
                         getRowWeightsMutable().size() + getGradientMutable().size();
  return {*this, first, getNumOperands() - first - (readsLast ? 1 : 0)};
}

MutableOperandRange FusedMoeOp::getDpsInitsMutable() {
  for (const auto [named, operand] : llvm::zip(getTensors(), (*this)->getOpOperands()))
    if (named.first == "out")
      return {operand};
  return {*this, 0, 0};
}

LogicalResult MatmulOp::reifyResultShapes(OpBuilder &builder, ReifiedRankedShapedTypeDims &shapes) {
  return reifyFromDestinations(*this, builder, shapes);
}

LogicalResult QuantizeOp::reifyResultShapes(OpBuilder &builder,
                                            ReifiedRankedShapedTypeDims &shapes) {
  return reifyFromDestinations(*this, builder, shapes);
}

LogicalResult FusedMoeOp::reifyResultShapes(OpBuilder &builder,
                                            ReifiedRankedShapedTypeDims &shapes) {
  return reifyFromDestinations(*this, builder, shapes);
}

LogicalResult MatmulOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyKernel(*this, getKernelAttr(), symbols);
}

LogicalResult QuantizeOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyKernel(*this, getKernelAttr(), symbols);
}

LogicalResult MoeStageOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyKernel(*this, getKernelAttr(), symbols);
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyBinary(*this, symbols);
}

LogicalResult WorkspaceSizeOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyBinary(*this, symbols);
}

NamedTensors LaunchOp::getTensors() { return namedTensorsOf(getNamesAttr(), getNamed()); }
NamedTensors WorkspaceSizeOp::getTensors() { return namedTensorsOf(getNamesAttr(), getNamed()); }

LogicalResult LaunchOp::verify() {
  if (getWorkspace() && !bufferTypeOf(getWorkspace()).getLayout().isIdentity())
    return emitOpError() << "has a workspace of type " << getWorkspace().getType()
                         << "; allowed: one without a layout";
  return verifyNames(*this);
}

LogicalResult WorkspaceSizeOp::verify() { return verifyNames(*this); }

} // namespace tilegemm::gemm
