#include "FirstCopies.h"

#include "tilegemm/Ops/Matmul/Layout/LoopForms.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// Whether the op needs the memory of the rings, or might.
bool mayUseRings(Operation *op) {
  auto store = dyn_cast<StoreOp>(op);
  return isa<CopyOp, ReadOp, RingOp>(op) || (store && store.getMode() == StoreMode::Staged);
}

/// A ring that was placed by hand may share its memory with anything.
bool hasPlacedRings(const Kernel &kernel) {
  return llvm::any_of(kernel.all<RingOp>(), [](RingOp ring) { return ring.getAddressAttr(); });
}

bool restarts(CopyOp copy, const Kernel &kernel) {
  return restartsBehindLoop(copy.getRing().getType().getStagedTile(), kernel.config, kernel.target);
}

} // namespace

std::optional<FirstCopies> FirstCopies::of(ForEachWorkOp op, const Kernel &kernel) {
  Block *body = op.getBody();
  if (!overlapsTiles(kernel.config) || hasPlacedRings(kernel) ||
      !llvm::hasSingleElement(body->getOps<scf::ForOp>()))
    return std::nullopt;
  FirstCopies first(op, kernel);
  first.loop = *body->getOps<scf::ForOp>().begin();

  Operation *inner = &body->front();
  for (; inner != first.loop; inner = inner->getNextNode()) {
    if (auto copy = dyn_cast<CopyOp>(inner))
      first.copies.push_back(copy);
    else if (!isa<LoadOp, FenceOp>(inner) && !isMemoryEffectFree(inner))
      break;
  }
  for (; inner != first.loop; inner = inner->getNextNode())
    if (!isa<WaitCountOp, BarrierOp, ReadOp>(inner) && !isMemoryEffectFree(inner))
      return std::nullopt;

  do
    inner = inner->getNextNode();
  while (isa_and_nonnull<BarrierOp>(inner));
  first.lastWait = dyn_cast_or_null<WaitCountOp>(inner);
  first.lastBarrier = dyn_cast_or_null<BarrierOp>(inner ? inner->getNextNode() : nullptr);
  auto isDrained = [](std::optional<uint32_t> count) { return count.value_or(0) == 0; };
  if (first.copies.empty() || !first.lastWait || !first.lastBarrier ||
      first.lastBarrier.getScope() != BarrierScope::Workgroup ||
      !isDrained(first.lastWait.getCopies()) || !isDrained(first.lastWait.getTensors()))
    return std::nullopt;
  for (; inner; inner = inner->getNextNode())
    if (inner
            ->walk([](Operation *nested) {
              return mayUseRings(nested) ? WalkResult::interrupt() : WalkResult::advance();
            })
            .wasInterrupted())
      return std::nullopt;

  for (const CopyOp copy : first.copies)
    for (const Value operand : copy->getOperands())
      if (!first.collectSources(operand))
        return std::nullopt;
  return first;
}

bool FirstCopies::collectSources(Value value) {
  Operation *source = value.getDefiningOp();
  if (value.getParentBlock() != op.getBody() || isa_and_nonnull<LocateOp>(source) ||
      sources.contains(source))
    return true;
  if (!source || source->getNumRegions() != 0 || !isMemoryEffectFree(source) ||
      !llvm::all_of(source->getOperands(), [&](Value operand) { return collectSources(operand); }))
    return false;
  sources.insert(source);
  return true;
}

IRMapping FirstCopies::cloneSources(Builder &builder, ValueRange tile) {
  IRMapping mapping;
  for (LocateOp locate : op.getBody()->getOps<LocateOp>())
    mapping.map(locate.getResults(), tile);
  for (Operation *source : sources) {
    Operation *clone = builder.clone(*source, mapping);
    // Later passes look for constants, such as the width of a full tile.
    SmallVector<Value> folded;
    if (isa<arith::ArithDialect>(clone->getDialect()) &&
        succeeded(builder.tryFold(clone, folded)) && !folded.empty()) {
      mapping.map(source->getResults(), folded);
      clone->erase();
    }
  }
  return mapping;
}

void FirstCopies::start(Builder &builder, ValueRange tile, Value exists) {
  builder.when(exists, [&] {
    IRMapping mapping = cloneSources(builder, tile);
    // Multicast serves only the requests that arrive together.
    if (kernel.config.clusterSize() > 1)
      BarrierOp::create(builder, BarrierScope::Cluster);
    for (const CopyOp copy : copies)
      builder.clone(*copy, mapping);
  });
}

void FirstCopies::startEarly(ValueRange next, Value exists, Operation *walkEnd) {
  auto placeOf = [&](Value value) {
    auto result = dyn_cast<OpResult>(value);
    return result && isa<LocateOp>(result.getOwner()) ? next[result.getResultNumber()] : value;
  };
  const std::optional<int64_t> steps = getConstantIntValue(placeOf(loop.getUpperBound()));
  if (steps && isZeroInteger(placeOf(loop.getLowerBound())) && ringsRunOn(*steps)) {
    startInLastSteps(next, exists, *steps);
    Builder(walkEnd).clone(*lastWait);
    lastWait.removeCopiesAttr();
    lastWait.removeTensorsAttr();
  } else {
    Builder builder(lastBarrier);
    builder.setInsertionPointAfter(lastBarrier);
    start(builder, next, exists);
  }
  for (const CopyOp copy : copies)
    copy->erase();
}

/// The loop's copies must be those in front of it, only further ahead.
bool FirstCopies::ringsRunOn(int64_t steps) {
  auto inLoop = loop.getOps<CopyOp>();
  const int ahead = inLoop.empty() ? 0 : (*inLoop.begin()).getAhead();
  return std::ssize(copies) == ahead * std::distance(inLoop.begin(), inLoop.end()) &&
         isOneInteger(loop.getStep()) && llvm::all_of(inLoop, [&](CopyOp copy) {
           return copy.getAhead() == ahead && copy.getStep() == loop.getInductionVar() &&
                  copy.getUntil() == loop.getUpperBound() &&
                  llvm::any_of(copies, [&](CopyOp it) { return it.getView() == copy.getView(); }) &&
                  ringRunsOn(copy.getRing().getType().getStagedTile(), kernel.config, kernel.target,
                             steps);
         });
}

/// The last steps have nothing of their own left to fetch. They become a second loop, whose copies
/// are the next tile's. The copies keep their order, and so the waits still hold.
void FirstCopies::startInLastSteps(ValueRange next, Value exists, int64_t steps) {
  Builder builder(loop);
  const int64_t ahead = (*loop.getOps<CopyOp>().begin()).getAhead();
  const Int split = builder.i32(steps - ahead);
  builder.setInsertionPointAfter(loop);
  IRMapping views = cloneSources(builder, next);
  const Int until = builder(exists).select(steps, 0);
  auto last = cast<scf::ForOp>(builder.clone(*loop));
  loop.replaceAllUsesWith(last);
  last.getInitArgsMutable().assign(loop.getResults());
  loop.setUpperBound(split);
  last.setLowerBound(split);

  builder.setInsertionPointToStart(last.getBody());
  // With `ahead 0`, each of these copies would count as a loop's first.
  const Int step = builder(last.getInductionVar()) - (steps - ahead + 1);
  for (CopyOp copy : last.getOps<CopyOp>()) {
    if (restarts(copy, kernel))
      continue;
    copy.getViewMutable().assign(views.lookupOrDefault(copy.getView()));
    copy.getStepMutable().assign(step);
    copy.getUntilMutable().assign(until);
    copy.setAhead(1);
  }
  dropIdleSpans(last);
  startBehindLoop(views, until);
}

/// In the last steps, copies of spans would only write zeros, perhaps over the next tile's scales.
/// Without them, a wait may have fewer copies behind the one that it is for.
void FirstCopies::dropIdleSpans(scf::ForOp last) {
  int dropped = 0;
  for (CopyOp copy : llvm::make_early_inc_range(last.getOps<CopyOp>())) {
    const StagedTile tile = copy.getRing().getType().getStagedTile();
    if (!restarts(copy, kernel) || tile.wholeRow != 0)
      continue;
    dropped += copy.getAhead() * copyInstructions(tile, kernel.target, kernel.config.waves());
    copy.erase();
  }
  for (WaitCountOp wait : last.getOps<WaitCountOp>())
    if (const std::optional<uint32_t> count = wait.getCopies())
      wait.setCopiesAttr(
          Builder(wait).getI32IntegerAttr(std::max(static_cast<int>(*count) - dropped, 0)));
}

/// These come later than the waits in front of the next loop assume, so they get a wait of their
/// own. Behind the first store it costs least: memory has had work all along, and soon gets more.
void FirstCopies::startBehindLoop(IRMapping &views, Value until) {
  if (llvm::none_of(copies, [&](CopyOp copy) { return restarts(copy, kernel); }))
    return;
  Builder builder(lastBarrier);
  builder.setInsertionPointAfter(lastBarrier);
  for (CopyOp copy : copies)
    if (restarts(copy, kernel))
      cast<CopyOp>(builder.clone(*copy, views)).getUntilMutable().assign(until);
  op.walk([&](StoreOp store) {
    if (!isa<ForEachWorkOp, CombineOp>(store->getParentOp()) ||
        op.getBody()->findAncestorOpInBlock(*store)->isBeforeInBlock(lastBarrier))
      return WalkResult::advance();
    builder.setInsertionPointAfter(store);
    return WalkResult::interrupt();
  });
  WaitCountOp::create(builder, builder.getI32IntegerAttr(0), nullptr, nullptr);
}

} // namespace tilegemm::tile
