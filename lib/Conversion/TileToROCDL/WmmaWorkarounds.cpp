// What LLVM 22 gets wrong on chips that have WMMA.
#include "Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilegemm::tile::rocdl {
namespace {

constexpr int kMaxSearchDepth = 8;
constexpr int kLongestHazard = 8;
/// On a WMMA whose hazard is covered behind its loop.
constexpr StringLiteral kPaddedAttr = "padded";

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
      isa<SharedReadOp, arith::ExtUIOp, arith::AddIOp, vector::ExtractOp>(op) ||
      (isa<arith::MulIOp>(op) && matchPattern(op->getOperand(1), m_ConstantInt(&factor)) &&
       factor[0]);
  return isa<PinOp, AnchorOp>(op) ||
         (keepsFirstOperand && looksDivergent(op->getOperand(0), depth));
}

/// LLVM has no unscaled form for FP4.
bool needsUnitScales(ScaledMmaOp mma) {
  return mma.getScales().empty() &&
         (isa<Float4E2M1FNType>(mma.getAFormat()) || isa<Float4E2M1FNType>(mma.getBFormat()));
}

/// From a scalar register or a constant, WMMA takes one byte for all four blocks, and LLVM picks
/// those forms for any value that it finds the same in all lanes.
void pinScales(const Kernel &kernel) {
  Builder builder(kernel.function);
  builder.setInsertionPointToStart(&kernel.function.front());
  const Value unit = builder.i32(kUnitScales);
  DenseMap<Value, Value> pinned;
  for (ScaledMmaOp mma : kernel.all<ScaledMmaOp>()) {
    if (needsUnitScales(mma))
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

/// Each division has a reciprocal, unless the divisor is a constant integer. What an op of another
/// dialect becomes is not known.
bool mayBeTranscendental(Operation *op) {
  if (isa<arith::DivUIOp, arith::DivSIOp, arith::RemUIOp, arith::RemSIOp, arith::CeilDivUIOp,
          arith::CeilDivSIOp, arith::FloorDivSIOp>(op))
    return !matchPattern(op->getOperand(1), m_Constant());
  return isa<arith::DivFOp, arith::ScalingTruncFOp>(op) ||
         !(isa<LLVM::BitcastOp>(op) ||
           llvm::is_contained({"tile", "arith", "scf", "vector", "memref", "ub"},
                              op->getName().getDialectNamespace()));
}

/// A loop that has no transcendental needs `padWmma`'s instructions only behind it.
void padMultiplyLoops(const Kernel &kernel) {
  for (scf::ForOp loop : kernel.all<scf::ForOp>()) {
    const WalkResult search = loop.walk([](Operation *op) {
      return mayBeTranscendental(op) ? WalkResult::interrupt() : WalkResult::advance();
    });
    if (loop.getOps<ScaledMmaOp>().empty() || search.wasInterrupted())
      continue;
    for (const ScaledMmaOp mma : loop.getOps<ScaledMmaOp>())
      mma->setAttr(kPaddedAttr, UnitAttr::get(loop.getContext()));
    Builder builder(loop->getNextNode());
    emitHiddenNops(builder, kLongestHazard);
    FenceOp::create(builder);
  }
}

/// LLVM folds the first change of register banks into the write of MODE that starts each kernel,
/// whose effect on them is disputed. Assembly that names a vector register keeps the two apart.
void settleBanks(const Kernel &kernel) {
  Builder builder(&kernel.function.front().front());
  LLVM::InlineAsmOp::create(builder, builder.getI32Type(), ValueRange(), "", "=v", true, false,
                            LLVM::TailCallKind::None, nullptr, nullptr);
  FenceOp::create(builder);
}

} // namespace

void emitHiddenNops(Builder &builder, int count) {
  LLVM::InlineAsmOp::create(builder, TypeRange(), ValueRange(),
                            llvm::join(SmallVector<StringRef>(count, "v_nop"), "\n\t"), "", true,
                            false, LLVM::TailCallKind::None, nullptr, nullptr);
}

/// As `pinScales` leaves them, which has not run where only the patterns are used.
Lowering::Values Lowering::wmmaScales(ScaledMmaOp op) {
  Values scales = needsUnitScales(op) ? Values(2, i32(kUnitScales)) : Values(op.getScales());
  for (Value &scale : scales)
    if (!looksDivergent(scale))
      scale = PinOp::create(*this, scale);
  return scales;
}

/// An instruction that touches a WMMA's registers must wait for it, and LLVM inserts the `v_nop`s
/// for that, but not before a transcendental.
void Lowering::padWmma(ScaledMmaOp op) {
  if (op->hasAttr(kPaddedAttr) || isa_and_nonnull<ScaledMmaOp>(op->getNextNode()))
    return;
  fence();
  emitHiddenNops(*this, kLongestHazard);
  fence();
}

void applyWmmaWorkarounds(const Kernel &kernel) {
  pinScales(kernel);
  padMultiplyLoops(kernel);
  settleBanks(kernel);
}

} // namespace tilegemm::tile::rocdl
