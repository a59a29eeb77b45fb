#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "GroupWave.h"
#include "tilegemm/Dialect/Tile/Utils/Expansion.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_DISTRIBUTEGROUPSPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

Int GroupWave::slotAddress(TypedValue<RingType> ring, Value slot) {
  return (*this)(slot)*roleSlotBytes(ring.getType().getStagedTile()) + ringAddressOf(ring);
}

bool stagesStores(const Kernel &kernel) {
  return llvm::any_of(kernel.all<StoreOp>(),
                      [](StoreOp store) { return store.getMode() == StoreMode::Staged; });
}

RoleMemory memoryOf(const Kernel &kernel) {
  int rings = 0;
  for (RingOp ring : kernel.all<RingOp>())
    rings += ring.getType().getDepth() * roleSlotBytes(ring.getType().getStagedTile());
  return roleMemory(kernel.config, kernel.target, rings, stagesStores(kernel));
}

namespace {

constexpr auto kMayFuse = arith::FastMathFlags::contract;

/// What tile-place-scales makes of a product: a fresh one, perhaps scaled, then added to the sum.
/// These are distributed together, one instruction at a time, to bound the registers they take.
struct Promotion {
  MmaOp mma;
  ScaleOp scale;
};

std::optional<Promotion> promotionInto(AddOp add) {
  auto scale = add.getInput().getDefiningOp<ScaleOp>();
  auto mma = (scale ? scale.getInput() : add.getInput()).getDefiningOp<MmaOp>();
  if (!mma || !mma->hasOneUse() || (scale && !scale->hasOneUse()) || mma.getAScale() ||
      mma.getBScale() || !mma.getAcc().getDefiningOp<ZeroOp>() ||
      add.getAddend().getType().isFactor() || mma->getBlock() != add->getBlock())
    return std::nullopt;
  return Promotion{mma, scale};
}

std::pair<int, int> rangeOf(MmaOp mma) {
  if (const std::optional<ArrayRef<int>> range = mma.getKRange())
    return {range->front(), range->back()};
  return {0, mma.getA().getType().getColumns()};
}

class Scaling {
public:
  /// `scale` may be absent.
  Scaling(GroupWave &wave, ScaleOp scale, PiecesOf piecesOf)
      : wave(wave),
        a(wave, scale ? scale.getAScale() : nullptr, piecesOf, scale ? scale.getK() : 0),
        b(wave, scale ? scale.getBScale() : nullptr, piecesOf, scale ? scale.getK() : 0) {}

  Value apply(Value sum, int index) {
    const Value first = a.at(wave.cell(index)), second = b.at(wave.cell(index));
    Value &factor = products[{first, second}];
    if (!factor)
      factor =
          first && second ? arith::MulFOp::create(wave, first, second) : (first ? first : second);
    return factor ? arith::MulFOp::create(wave, sum, factor, kMayFuse) : sum;
  }

private:
  GroupWave &wave;
  FactorLookup a;
  FactorLookup b;
  DenseMap<std::pair<Value, Value>, Value> products;
};

class Distribution : public Expansion {
public:
  Distribution(const Kernel &kernel, DenseSet<Operation *> promoted)
      : kernel(kernel), promoted(std::move(promoted)) {}

private:
  LogicalResult expand(Operation *op) override {
    if (promoted.contains(op))
      return success();
    GroupWave wave(op, kernel, /*anchored=*/isa<LoadOp, StoreOp>(op));
    if (auto store = dyn_cast<StoreOp>(op))
      storeSums(wave, store, piecesOf(store.getValue()));
    else if (auto send = dyn_cast<SendOp>(op))
      sendSums(wave, send, piecesOf(send.getValue()));
    else
      setPieces(op->getResult(0), resultOf(wave, op));
    return success();
  }

  Values resultOf(GroupWave &wave, Operation *op) {
    return TypeSwitch<Operation *, Values>(op)
        .Case([&](ZeroOp) {
          return Values(wave.layout.accumulators(), wave.zero(wave.getF32Type()));
        })
        .Case([&](ScaleOp scale) { return scaled(wave, scale); })
        .Case([&](AddOp add) { return added(wave, add); })
        .Case([&](CollectOp collect) { return collectSums(wave, piecesOf(collect.getValue())); })
        .Case([&](ReadOp read) {
          return read.getType().isFactor()
                     ? readFactors(wave, read)
                     : Values{wave.slotAddress(read.getRing(), read.getStep())};
        })
        .Case([&](LoadOp load) {
          return load.getType().isFactor() ? loadFactors(wave, load) : loadSums(wave, load);
        });
  }

  Values scaled(GroupWave &wave, ScaleOp scale) {
    Scaling scaling(wave, scale, [&](Value factor) { return piecesOf(factor); });
    Values sums = piecesOf(scale.getInput());
    for (int index = 0; index < std::ssize(sums); ++index)
      sums[index] = scaling.apply(sums[index], index);
    return sums;
  }

  Values added(GroupWave &wave, AddOp add) {
    if (const std::optional<Promotion> promotion = promotionInto(add))
      return promote(wave, *promotion, piecesOf(add.getAddend()));
    const bool isFactor = add.getAddend().getType().isFactor();
    FactorLookup factors(
        wave, isFactor ? add.getAddend() : nullptr, [&](Value factor) { return piecesOf(factor); },
        0);
    const Values addends = piecesOf(add.getAddend());
    Values sums = piecesOf(add.getInput());
    for (int index = 0; index < std::ssize(sums); ++index)
      sums[index] = arith::AddFOp::create(
          wave, sums[index], isFactor ? factors.at(wave.cell(index)) : addends[index], kMayFuse);
    return sums;
  }

  Values promote(GroupWave &wave, Promotion promotion, Values sums) {
    MmaOp mma = promotion.mma;
    const bool swapped = wave.layout.tall == Side::B;
    const TypedValue<FragType> tall = swapped ? mma.getB() : mma.getA();
    const TypedValue<FragType> wide = swapped ? mma.getA() : mma.getB();
    const auto [begin, end] = rangeOf(mma);
    auto addressOf = [&, k = begin](TypedValue<FragType> operand, Int row) {
      const int box = k / kBoxBytes * operand.getType().getRows() * kBoxBytes;
      return wave(piecesOf(operand).front()) + row * kBoxBytes + (box + k % kBoxBytes);
    };
    const Int tallStart = addressOf(tall, wave.firstTall().roundDown(kGroupRows));
    const Int wideStart = addressOf(wide, wave.firstWide());

    Scaling scaling(wave, promotion.scale, [&](Value factor) { return piecesOf(factor); });
    const int count = wave.layout.chunk / 2;
    for (int first = 0; first < std::ssize(sums); first += count) {
      const Cell corner = wave.cell(first);
      const Int tallAt = tallStart + wave.tallOf(corner) * kBoxBytes;
      const Int wideAt = wideStart + GroupWave::wideOf(corner) * kBoxBytes;
      const Value product = GroupMmaOp::create(
          wave, VectorType::get(count, wave.getF32Type()), tall.getType().getElementType(), tallAt,
          wide.getType().getElementType(), wideAt, end - begin);
      for (int index = first; index < first + count; ++index)
        sums[index] =
            arith::AddFOp::create(wave, scaling.apply(wave.slice(product, index - first, 1), index),
                                  sums[index], kMayFuse);
    }
    return sums;
  }

  const Kernel &kernel;
  DenseSet<Operation *> promoted;
};

/// The workgroups that share a tile each copy some of its rows, for all.
void fillOperand(GroupWave &wave, FillOp fill) {
  const KernelConfig &config = wave.kernel.config;
  const FragType tile = fill.getRing().getType().getTile();
  auto view = fill.getView().getDefiningOp<ViewOp>();
  const int sharers = sharersOf(tile.getSide(), config), share = tile.getRows() / sharers;
  const Box box = operandBox(tile.getSide(), config);
  const Int firstRow = wave.integer<WorkgroupIdOp>() % sharers * share;
  const Int address = wave.slotAddress(fill.getRing(), fill.getSlot()) + firstRow * box.bytes;
  const Int firstByte = wave(view.getColumn()) + wave(fill.getStep()) * tile.getColumns();
  for (int byte = 0; byte < tile.getColumns(); byte += box.bytes) {
    for (int row = 0; row < share; row += box.rows) {
      const Int x = firstByte + byte, y = wave(view.getRow()) + firstRow + row;
      BoxLoadOp::create(wave, view.getMap(), x, y, view.getPlane(),
                        address + (byte * tile.getRows() + row * box.bytes), fill.getPipe(),
                        sharers > 1);
    }
  }
}

/// A slot is free once the last instruction has read it, before its results are promoted.
void releaseEarly(ReleaseOp release) {
  Operation *last = release->getPrevNode();
  while (last && isPure(last))
    last = last->getPrevNode();
  if (last)
    release->moveAfter(last);
}

/// A K loop must stay a loop, however short it is. In straight code, promotions sink past the later
/// products. They then spill, and ptxas 13.0 gives wrong results or drops some of the products.
void hideLength(scf::ForOp loop) {
  Builder builder(loop);
  loop.setUpperBound(AnchorOp::create(builder, loop.getUpperBound()));
}

/// What `op` lacks to be distributed, if anything.
StringRef lackOf(Operation *op, const Kernel &kernel, const DenseSet<Operation *> &promoted) {
  const KernelConfig &config = kernel.config;
  if (auto load = dyn_cast<LoadOp>(op); load && load.getStep())
    return "tile-stage-operands first";
  if (auto read = dyn_cast<ReadOp>(op);
      isa<CopyOp>(op) || (read && (!read.getStep().getDefiningOp<AwaitOp>() || read.getAhead())))
    return "tile-assign-roles first";
  if (auto ring = dyn_cast<RingOp>(op); ring && !ring.getAddress())
    return "tile-allocate-shared first";
  if (auto mma = dyn_cast<MmaOp>(op);
      mma && (!promoted.contains(op) ||
              rangeOf(mma).first / kBoxBytes != (rangeOf(mma).second - 1) / kBoxBytes))
    return "tile-place-scales first";
  if (isa<ForEachWorkOp>(op))
    return "tile-lower-work first";
  if (isa<SendOp, CollectOp>(op) && (config.clusterK == 1 || kernel.all<PipeOp>().empty()))
    return "a pipe and a cluster along K";
  if (auto store = dyn_cast<StoreOp>(op)) {
    auto view = store.getView().getDefiningOp<ViewOp>();
    if (view.getSkip() || (store.getMode() == StoreMode::Staged && !view.getMap()))
      return "a view with no skip and, if it is staged, a tensor map";
  }
  for (const StringRef name : {"row", "column"})
    if (auto place = op->getAttrOfType<IntegerAttr>(name); place && place.getInt() != 0)
      return "whole tiles";
  for (const Type type : op->getResultTypes())
    if (auto frag = dyn_cast<FragType>(type);
        frag && (frag.getRows() != (frag.getSide() == Side::A ? config.tileM : config.tileN) ||
                 (frag.getRole() == Role::Acc && frag.getColumns() != config.tileN)))
      return "whole tiles";
  return "";
}

LogicalResult distribute(const Kernel &kernel) {
  if (!kernel.config.hasRoles())
    return success();
  DenseSet<Operation *> promoted;
  for (const AddOp add : kernel.all<AddOp>()) {
    if (const std::optional<Promotion> promotion = promotionInto(add)) {
      promoted.insert(promotion->mma);
      promoted.insert(promotion->scale ? promotion->scale : promotion->mma.operator->());
    }
  }
  for (Operation *op : kernel.all<Operation *>())
    if (const StringRef lack = lackOf(op, kernel, promoted); !lack.empty())
      return op->emitOpError() << "cannot be distributed; it needs " << lack;

  // The scan that finds a tile's group leaves no registers for a gather's own part of its address.
  const bool scansGroups = !kernel.all<IndexLoadOp>().empty();
  fillFactors(kernel);
  for (GatherLdsOp gather : kernel.all<GatherLdsOp>())
    gather.setLaneFirst(!scansGroups);
  for (FillOp fill : kernel.all<FillOp>()) {
    GroupWave wave(fill, kernel);
    fillOperand(wave, fill);
    fill.erase();
  }
  if (failed(Distribution(kernel, std::move(promoted)).run(kernel)))
    return failure();
  for (const ReleaseOp release : kernel.all<ReleaseOp>())
    releaseEarly(release);
  for (scf::ForOp loop : kernel.all<scf::ForOp>())
    if (!loop.getOps<GroupMmaOp>().empty() && loop.getUpperBound().getType().isInteger(32))
      hideLength(loop);
  kernel.function.walk([](Operation *op) {
    if (isa<ViewOp, RingOp>(op) && op->use_empty())
      op->erase();
  });
  return success();
}

struct DistributeGroups : impl::DistributeGroupsPassBase<DistributeGroups> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), distribute)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
