#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "../Distribute/Distribution.h"
#include "../Distribute/Factors.h"
#include "GroupWave.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_DISTRIBUTEGROUPSPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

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

class GroupDistribution : public Distribution {
public:
  GroupDistribution(const Kernel &kernel, DenseSet<Operation *> promoted)
      : kernel(kernel), promoted(std::move(promoted)) {}

private:
  LogicalResult expand(Operation *op) override {
    if (promoted.contains(op))
      return success();
    GroupWave wave(op, kernel, needsAnchor(op));
    auto add = dyn_cast<AddOp>(op);
    auto store = dyn_cast<StoreOp>(op);
    if (const std::optional<Promotion> promotion = add ? promotionInto(add) : std::nullopt)
      setPieces(add, kernel.widened ? promoteWidened(wave, *promotion, piecesOf(add.getAddend()))
                                    : promote(wave, *promotion, piecesOf(add.getAddend())));
    else if (isa<MmaOp>(op) && kernel.config.multipliesByWarps())
      setPieces(op->getResult(0), multiplyByWarps(wave, cast<MmaOp>(op), [&](Value fragment) {
                  return piecesOf(fragment);
                }));
    else if (auto mma = dyn_cast<MmaOp>(op))
      setPieces(mma, kernel.widened ? accumulateWidened(wave, mma) : accumulate(wave, mma));
    else if (auto send = dyn_cast<SendOp>(op))
      sendSums(wave, send, piecesOf(send.getValue()));
    else if (auto collect = dyn_cast<CollectOp>(op))
      setPieces(collect, collectSums(wave, piecesOf(collect.getValue())));
    else if (auto read = dyn_cast<ReadOp>(op))
      setPieces(read, read.getType().isFactor()
                          ? readScales(wave, read)
                          : Values{wave.slotAddress(read.getRing(), read.getStep())});
    else if (!store || !storeSums(wave, store, piecesOf(store.getValue())))
      return expandByLayout(wave, op, [&](Value fragment) { return piecesOf(fragment); });
    return success();
  }

  /// What the instruction needs that gives the accumulators from `first` on.
  struct Instruction {
    VectorType type;
    Type tallFormat, wideFormat;
    Value tallAt, wideAt;
    int first, k;
  };

  void forEachInstruction(GroupWave &wave, MmaOp mma, function_ref<void(Instruction)> emit) {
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
    for (int first = 0; first < wave.layout.accumulators(); first += wave.layout.chunk / 2) {
      const Cell corner = wave.cell(first);
      const int width = std::min(wave.layout.chunk, wave.wanted - GroupWave::wideOf(corner));
      if (width > 0)
        emit({VectorType::get(width / 2, wave.getF32Type()), tall.getType().getElementType(),
              wide.getType().getElementType(), tallStart + wave.tallOf(corner) * kBoxBytes,
              wideStart + GroupWave::wideOf(corner) * kBoxBytes, first, end - begin});
    }
  }

  Values promote(GroupWave &wave, Promotion promotion, Values sums) {
    const FragLayout layout = wave.layoutOf(promotion.mma.getType());
    Scaling scaling(wave, layout, promotion.scale, [&](Value factor) { return piecesOf(factor); });
    forEachInstruction(wave, promotion.mma, [&](Instruction next) {
      const Value product = GroupMmaOp::create(wave, next.type, next.tallFormat, next.tallAt,
                                               next.wideFormat, next.wideAt, next.k);
      for (int index = 0; index < next.type.getNumElements(); ++index) {
        const Place place = layout.pieces[next.first + index];
        Value &sum = sums[next.first + index];
        sum = addPieces(wave, scaling.apply(wave.slice(product, index, 1), place), sum);
      }
    });
    return sums;
  }

  /// The sums are the instructions' own registers, so all can start before the first is awaited.
  Values accumulate(GroupWave &wave, MmaOp mma) {
    Values sums = piecesOf(mma.getAcc());
    SmallVector<std::pair<int, Value>> pending;
    forEachInstruction(wave, mma, [&](Instruction next) {
      const Value own = wave.vectorOf(ArrayRef(sums).slice(next.first, next.type.getNumElements()));
      pending.emplace_back(next.first,
                           GroupMmaStartOp::create(wave, next.type, next.tallFormat, next.tallAt,
                                                   next.wideFormat, next.wideAt, next.k, own,
                                                   /*accumulates=*/true));
    });
    for (const auto &[first, product] : pending)
      llvm::copy(wave.elementsOf(GroupMmaWaitOp::create(wave, product)), sums.begin() + first);
    return sums;
  }

  /// With 16 bits the matrix unit sums in f32, so its results need no promotion.
  Values accumulateWidened(GroupWave &wave, MmaOp mma) {
    Values sums = piecesOf(mma.getAcc()), atoms;
    const size_t pitch = wave.layout.width / 2;
    for (size_t first = 0; first < sums.size(); first += pitch)
      atoms.push_back(wave.vectorOf(ArrayRef(sums).slice(first, wave.wanted / 2)));
    auto pieces = [&](Value fragment) { return piecesOf(fragment); };
    atoms = multiplyWidened(wave, mma, pieces, atoms, /*restart=*/false);
    for (auto [atom, sum] : llvm::enumerate(atoms))
      llvm::copy(wave.elementsOf(sum), &sums[atom * pitch]);
    return sums;
  }

  Values promoteWidened(GroupWave &wave, Promotion promotion, Values sums) {
    auto pieces = [&](Value fragment) { return piecesOf(fragment); };
    Values &last = lastProducts[promotion.mma->getBlock()];
    last = multiplyWidened(wave, promotion.mma, pieces, last, /*restart=*/true);
    const FragLayout layout = wave.layoutOf(promotion.mma.getType());
    Scaling scaling(wave, layout, promotion.scale, pieces);
    for (auto [atom, products] : llvm::enumerate(last)) {
      for (auto [index, product] : llvm::enumerate(wave.elementsOf(products))) {
        const size_t cell = atom * wave.layout.width / 2 + index;
        sums[cell] = addPieces(wave, scaling.apply(product, layout.pieces[cell]), sums[cell]);
      }
    }
    return sums;
  }

  const Kernel &kernel;
  DenseSet<Operation *> promoted;
  /// A product takes the registers of the one before it, as in `splitProducts`.
  DenseMap<Block *, Values> lastProducts;
};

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

/// Behind a pairing of gate with up, a tile has half its columns.
bool isWhole(FragType type, const KernelConfig &config, bool mayBePaired) {
  const GroupLayout layout = groupLayout(config);
  const bool canHalve = mayBePaired && (layout.tall == Side::A || layout.atoms % 2 == 0);
  auto isTileN = [&](int columns) {
    return columns == config.tileN || (canHalve && 2 * columns == config.tileN);
  };
  if (type.getSide() == Side::B)
    return isTileN(type.getRows());
  return type.getRows() == config.tileM &&
         (type.getRole() != Role::Acc || isTileN(type.getColumns()));
}

bool boxesFit(Value view, TypedValue<RingType> ring, const KernelConfig &config) {
  const FragType tile = ring.getType().getTile();
  const int rows = shortBoxRowsOf(view);
  return rows == 0 ||
         (rows > 0 && rows % kSwizzleRows == 0 && rowOrderOf(view) == RowOrder::Plain &&
          tile.getRows() / sharersOf(tile.getSide(), config) % rows == 0);
}

bool suitsWarps(Operation *op, const Kernel &kernel, const DenseSet<Operation *> &promoted) {
  if (auto read = dyn_cast<ReadOp>(op); read && read.getType().isFactor())
    return staysPacked(read.getType(), kernel) &&
           llvm::all_of(op->getUsers(), llvm::IsaPred<MmaOp>);
  auto mma = dyn_cast<MmaOp>(op);
  return !mma ||
         (has16Bits(kernel.widened) && kernel.config.wavesM == 1 &&
          rangeOf(mma).first % kBoxBytes == 0 && rangeOf(mma).second % kBoxBytes == 0 &&
          isa<Float4E2M1FNType>(mma.getB().getType().getElementType()) && !promoted.contains(op));
}

/// What `op` lacks to be distributed, if anything.
StringRef lackOf(Operation *op, const Kernel &kernel, const DenseSet<Operation *> &promoted) {
  const KernelConfig &config = kernel.config;
  if (auto read = dyn_cast<ReadOp>(op);
      isa<CopyOp>(op) || (read && (!read.getStep().getDefiningOp<AwaitOp>() || read.getAhead())))
    return "tile-assign-roles first";
  if (config.multipliesByWarps() && !suitsWarps(op, kernel, promoted))
    return "16 bits by FP4 under warpmma, with one wave along M and no promotion";
  if (auto mma = dyn_cast<MmaOp>(op); mma && kernel.widened) {
    if (mma.getA().getType().getElementType().getIntOrFloatBitWidth() !=
            static_cast<unsigned>(bitWidth(*kernel.widened)) ||
        groupLayout(config).tall != Side::B)
      return "an a that needs no widening, and b as the tall operand";
    const TypedValue<FragType> scale = mma.getBScale();
    if (mma.getAScale() || (!has16Bits(kernel.widened) && !promoted.contains(op)) ||
        (scale &&
         placeOf(scale.getType(), kernel.target, kernel.widened) != ScalePlace::Instruction))
      return "tile-place-scales first";
  } else if (mma) {
    const bool staysInUnit = config.accumulatesFast() && !mma.getAScale() && !mma.getBScale();
    if (!(promoted.contains(op) || staysInUnit) ||
        rangeOf(mma).first / kBoxBytes != (rangeOf(mma).second - 1) / kBoxBytes)
      return "tile-place-scales first";
  }
  if (isa<SendOp, CollectOp>(op) && (config.clusterK == 1 || kernel.all<PipeOp>().empty()))
    return "a pipe and a cluster along K";
  if (isa<NarrowOp>(op) && groupLayout(config).wideWaves != 1)
    return "one wave along the wide operand";
  if (auto fill = dyn_cast<FillOp>(op); fill && !boxesFit(fill.getView(), fill.getRing(), config))
    return "a tile.box_rows that is a multiple of 8, and divides each workgroup's share of plain "
           "rows";
  if (auto store = dyn_cast<StoreOp>(op)) {
    auto view = store.getView().getDefiningOp<ViewOp>();
    if (view.getSkip() || (store.getMode() == StoreMode::Staged && !view.getMap()))
      return "a view with no skip and, if it is staged, a tensor map";
  }
  for (const StringRef name : {"row", "column"})
    if (auto place = op->getAttrOfType<IntegerAttr>(name); place && place.getInt() != 0)
      return "whole tiles";
  const bool wholeResults = llvm::all_of(op->getResultTypes(), [&](Type type) {
    auto frag = dyn_cast<FragType>(type);
    return !frag || isWhole(frag, config, /*mayBePaired=*/!isa<MmaOp, ReadOp, CollectOp>(op));
  });
  auto send = dyn_cast<SendOp>(op);
  return wholeResults && (!send || isWhole(send.getValue().getType(), config, false))
             ? ""
             : "whole tiles";
}

LogicalResult distribute(const Kernel &kernel) {
  if (failed(verifyLowered(kernel)))
    return failure();
  DenseSet<Operation *> promoted;
  for (const AddOp add : kernel.all<AddOp>()) {
    if (const std::optional<Promotion> promotion = promotionInto(add)) {
      promoted.insert(promotion->mma);
      promoted.insert(promotion->scale ? promotion->scale : promotion->mma.operator->());
    }
  }
  for (Operation *op : kernel.all<Operation *>())
    if (const StringRef lack = lackOf(op, kernel, promoted); !lack.empty())
      return emitLacks(op, lack);

  // The scan that finds a tile's group leaves no registers for a gather's own part of its address.
  const bool scansGroups = !kernel.all<IndexLoadOp>().empty();
  fillScales(kernel);
  for (GatherLdsOp gather : kernel.all<GatherLdsOp>())
    gather.setLaneFirst(!scansGroups);
  for (FillOp fill : kernel.all<FillOp>()) {
    if (fill.getRing().getType().getTile().isFactor())
      continue;
    GroupWave wave(fill, kernel);
    fillOperand(wave, fill);
  }
  for (ClearTailOp clear : kernel.all<ClearTailOp>()) {
    GroupWave wave(clear, kernel);
    clearTail(wave, clear);
    clear.erase();
  }
  if (failed(GroupDistribution(kernel, std::move(promoted)).distribute(kernel)))
    return failure();
  for (NarrowOp narrow : kernel.all<NarrowOp>())
    narrow.erase();
  for (const ReleaseOp release : kernel.all<ReleaseOp>())
    releaseEarly(release);
  for (scf::ForOp loop : kernel.all<scf::ForOp>())
    if (llvm::any_of(loop.getOps(),
                     [](Operation &op) {
                       return isa<GroupMmaOp, GroupMmaStartOp, RegisterMmaStartOp, WarpMmaOp>(op);
                     }) &&
        loop.getUpperBound().getType().isInteger(32))
      hideLength(loop);
  return success();
}

struct DistributeGroups : impl::DistributeGroupsPassBase<DistributeGroups> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), Vendor::Nvidia, distribute)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
