#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "tilegemm/Dialect/Tile/Utils/Builder.h"
#include "tilegemm/Dialect/Tile/Utils/Products.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_PLACESCALESPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

using Factor = TypedValue<FragType>;

/// Takes the scale off the multiply if it belongs in `place`.
Factor takeScale(MutableOperandRange operand, ScalePlace place, const Kernel &kernel) {
  if (operand.empty())
    return nullptr;
  auto scale = cast<Factor>(operand[0].get());
  if (placeOf(scale.getType(), kernel.target, kernel.widened) != place)
    return nullptr;
  operand.clear();
  return scale;
}

/// The first point after the loop at which the whole sum is known.
Value finishedSum(Builder &builder, Value loopResult) {
  if (loopResult.hasOneUse()) {
    OpOperand &use = *loopResult.use_begin();
    if (auto combine = dyn_cast<CombineOp>(use.getOwner()))
      loopResult = combine.getBody()->getArgument(use.getOperandNumber() - 1);
  }
  builder.setInsertionPointAfterValue(loopResult);
  Block *block = builder.getInsertionBlock();
  Operation *first = nullptr;
  for (Operation *user : loopResult.getUsers())
    if (user = block->findAncestorOpInBlock(*user); !first || user->isBeforeInBlock(first))
      first = user;
  if (first)
    builder.setInsertionPoint(first);
  return loopResult;
}

LogicalResult moveToEpilogue(MmaOp mma, const Kernel &kernel) {
  const Factor a = takeScale(mma.getAScaleMutable(), ScalePlace::Epilogue, kernel);
  const Factor b = takeScale(mma.getBScaleMutable(), ScalePlace::Epilogue, kernel);
  if (!a && !b)
    return success();
  auto loop = dyn_cast<scf::ForOp>(mma->getParentOp());
  auto carried = dyn_cast<BlockArgument>(mma.getAcc());
  OpOperand *initial = loop && carried ? loop.getTiedLoopInit(carried) : nullptr;
  auto isInvariant = [&](Factor scale) { return !scale || loop.isDefinedOutsideOfLoop(scale); };
  if (!initial || !initial->get().getDefiningOp<ZeroOp>() || !isInvariant(a) || !isInvariant(b) ||
      loop.getTiedLoopYieldedValue(carried)->get() != mma.getResult())
    return mma.emitOpError("has a scale that is constant along K; allowed: in a loop that sums "
                           "only this op from tile.zero, with the scale loaded before it");

  Builder builder(mma);
  Value sum = finishedSum(builder, loop.getTiedLoopResult(carried));
  auto scaled = ScaleOp::create(builder, sum, a, b, 0);
  sum.replaceAllUsesExcept(scaled, scaled);
  // Loaded here, the scales take no registers from the loop. A small kernel's loop hides the load
  // instead, unless a conversion would wait for it at once.
  for (const Factor scale : {a, b})
    if (auto load = scale ? scale.getDefiningOp<LoadOp>() : nullptr;
        load && scale.hasOneUse() &&
        !(kernel.isSmall() && scale.getType().getElementType().isF32()))
      load->moveBefore(scaled);
  return success();
}

void promote(MmaOp mma, const Kernel &kernel) {
  const Factor a = takeScale(mma.getAScaleMutable(), ScalePlace::Promote, kernel);
  const Factor b = takeScale(mma.getBScaleMutable(), ScalePlace::Promote, kernel);
  const int limit = has16Bits(kernel.widened) ? 0 : kernel.target.atom.promoteEvery;
  if (!a && !b && limit == 0)
    return;
  const int k = mma.getA().getType().getColumns();
  int interval = limit != 0 ? limit : k;
  for (const Factor scale : {a, b})
    if (scale)
      interval = std::min(interval, scale.getType().getColumnBlock());

  Builder builder(mma);
  const auto [begin, last] = rangeOf(mma);
  const bool staysInUnit = kernel.config.accumulatesFast() && !a && !b;
  Value sum = mma.getAcc();
  for (int first = begin, end = 0; first < last; first = end) {
    end = std::min(first - first % interval + interval, last);
    const Value block = MmaOp::create(
        builder, mma.getA(), mma.getB(), staysInUnit ? sum : ZeroOp::create(builder, mma.getType()),
        mma.getAScale(), mma.getBScale(),
        end - first == k ? nullptr : builder.getDenseI32ArrayAttr({first, end}));
    const Value scaled = a || b ? ScaleOp::create(builder, block, a, b, first) : block;
    sum = staysInUnit ? block : AddOp::create(builder, scaled, sum);
  }
  mma.replaceAllUsesWith(sum);
  mma.erase();
}

LogicalResult placeScales(const Kernel &kernel) {
  for (const MmaOp mma : kernel.all<MmaOp>()) {
    if (failed(moveToEpilogue(mma, kernel)))
      return failure();
    promote(mma, kernel);
  }
  return success();
}

struct PlaceScales : impl::PlaceScalesPassBase<PlaceScales> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), placeScales)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
