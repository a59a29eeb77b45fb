// From a scalar register or a constant, WMMA takes one byte for all four blocks, and LLVM picks
// those forms for any value that it finds the same in all lanes.
#include "Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

constexpr int kUnitScales = 0x7F7F7F7F;
constexpr int kMaxSearchDepth = 8;

/// Whether LLVM has to assume that the value differs between lanes.
bool looksDivergent(Value value, int depth = 0) {
  if (depth++ > kMaxSearchDepth)
    return false;
  if (auto carried = dyn_cast<BlockArgument>(value)) {
    auto loop = dyn_cast<scf::ForOp>(carried.getOwner()->getParentOp());
    OpOperand *initial = loop ? loop.getTiedLoopInit(carried) : nullptr;
    return initial && looksDivergent(initial->get(), depth) &&
           looksDivergent(loop.getTiedLoopYieldedValue(carried)->get(), depth);
  }
  Operation *op = value.getDefiningOp();
  APInt factor;
  const bool keepsFirstOperand =
      isa<SharedReadOp, arith::ExtUIOp, arith::AddIOp>(op) ||
      (isa<arith::MulIOp>(op) && matchPattern(op->getOperand(1), m_ConstantInt(&factor)) &&
       factor[0]);
  return isa<PinOp, AnchorOp>(op) ||
         (keepsFirstOperand && looksDivergent(op->getOperand(0), depth));
}

} // namespace

void pinScales(const Kernel &kernel) {
  Builder builder(kernel.function);
  builder.setInsertionPointToStart(&kernel.function.front());
  const Value unit = builder.i32(kUnitScales);
  DenseMap<Value, Value> pinned;
  for (ScaledMmaOp mma : kernel.all<ScaledMmaOp>()) {
    // LLVM has no unscaled form for FP4.
    if (mma.getScales().empty() &&
        (isa<Float4E2M1FNType>(mma.getAFormat()) || isa<Float4E2M1FNType>(mma.getBFormat())))
      mma.getScalesMutable().append({unit, unit});
    for (OpOperand &scale : mma.getScalesMutable()) {
      if (looksDivergent(scale.get()))
        continue;
      Value &replacement = pinned[scale.get()];
      if (!replacement) {
        builder.setInsertionPointAfterValue(scale.get());
        replacement = PinOp::create(builder, scale.get());
      }
      scale.set(replacement);
    }
  }
}

} // namespace tilegemm::tile
