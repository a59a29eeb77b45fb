#include "Verifiers.h"

using namespace mlir;

namespace tilegemm::tile {

LogicalResult MapOp::verify() {
  if (getInputs().empty() || getInputs().front().getType() != getType())
    return emitOpError() << "needs " << getType() << " as its first input";
  if (failed(verifyRole(*this, "a result", getType(), Role::Acc)))
    return failure();
  for (const Value input : getInputs()) {
    const auto type = cast<FragType>(input.getType());
    if (type.isFactor() && type.getColumnBlock() == kWholeAxis) {
      if (failed(verifyFactor(*this, "an input", input, type.getRole(), getType())))
        return failure();
    } else if (type != getType()) {
      return emitOpError() << "maps " << type << "; allowed: " << getType()
                           << ", or a value for each row or column with column_block = 0";
    }
  }
  Block *body = getBody();
  const SmallVector<Type> scalars(getInputs().size(), getType().getElementType());
  if (TypeRange(body->getArgumentTypes()) != TypeRange(scalars))
    return emitOpError() << "has a body that takes (" << body->getArgumentTypes() << "); allowed: ("
                         << scalars << ")";
  if (body->empty() || !isa<ElementOp>(body->back()))
    return emitOpError("must end its body with tile.element");
  return success(llvm::all_of(body->without_terminator(),
                              [](Operation &op) { return succeeded(verifyScalarOp(&op)); }));
}

LogicalResult PairColumnsOp::verify() {
  const FragType input = getInput().getType(), half = getGate().getType();
  if (failed(verifyRole(*this, "an input", input, Role::Acc)) ||
      failed(verifyRole(*this, "results", half, Role::Acc)) ||
      failed(verifyEqual(*this, "rows in each result", half.getRows(), input.getRows())) ||
      failed(
          verifyEqual(*this, "columns in both results", 2 * half.getColumns(), input.getColumns())))
    return failure();
  if (half.getColumns() % getRun() != 0)
    return emitOpError() << "has run " << getRun() << "; allowed: a divisor of "
                         << half.getColumns();
  return success();
}

LogicalResult ReduceBlocksOp::verify() {
  if (getBlock() % 16 != 0 || getType().getColumns() % getBlock() != 0)
    return emitOpError() << "has block " << getBlock()
                         << "; allowed: a multiple of 16 that divides " << getType().getColumns();
  if (getScratch() && !getScratch().getDefiningOp<ScratchOp>())
    return emitOpError("takes its scratch from elsewhere; allowed: the result of tile.scratch");
  return verifyRole(*this, "an input", getType(), Role::Acc);
}

} // namespace tilegemm::tile
