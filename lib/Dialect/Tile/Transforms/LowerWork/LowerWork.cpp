#include "tilegemm/Dialect/Tile/Transforms/Passes.h"

#include "Combine.h"
#include "FirstCopies.h"
#include "HalfTiles.h"
#include "TileSpace.h"
#include "tilegemm/Ops/Matmul/Layout/LoopForms.h"
#include "tilegemm/Ops/Matmul/Layout/TileOrder.h"

using namespace mlir;

namespace tilegemm::tile {

#define GEN_PASS_DEF_LOWERWORKPASS
#include "tilegemm/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// Deals `units` out to `workers` in order, as evenly as can be.
struct EvenShares {
  Int units;
  Int workers;

  Int first(Int worker) const {
    return worker * (units / workers) + worker.atMost(units % workers);
  }

  Int owner(Int unit) const {
    const Int share = units / workers, larger = units % workers;
    const Int boundary = larger * (share + 1);
    const Int inLarger = unit.isBelow(boundary);
    const Int rest = inLarger.select(unit, unit - larger);
    return (rest / inLarger.select(share + 1, share.atLeast(1))).clamp(0, workers - 1);
  }
};

class WorkLowering {
public:
  WorkLowering(ForEachWorkOp op, const Kernel &kernel)
      : builder(op), op(op), kernel(kernel), config(kernel.config), space(builder, op, kernel),
        cluster(builder.integer<WorkgroupIdOp>() / config.clusterSize()),
        rank(builder.integer<WorkgroupIdOp>() % config.clusterSize()) {}

  void run() {
    // A tile of padding among labelled rows would end an overlapped walk.
    std::optional<FirstCopies> first =
        op.getKind() == GroupKind::Indices ? std::nullopt : FirstCopies::of(op, kernel);
    if (config.isPersistent())
      lowerStream();
    else if (first)
      lowerOverlappedWalk(*first);
    else if (config.walksTiles())
      lowerWalk();
    else
      lowerGrid();
    op.erase();
  }

private:
  Int remap(Int index, Int count) {
    const Target &target = kernel.target;
    if (target.dies == 1)
      return index;
    const int run = std::max(target.computeUnits / target.dies / config.clusterSize(), 1);
    return (index < count)
        .select(builder.integer<XcdRemapOp>(index, count, target.dies, run), index);
  }

  /// One work item for each cluster. The grid is an upper bound, so some find nothing to do.
  void lowerGrid() {
    const int parts = config.splitCount;
    const Int slot = cluster / parts, part = cluster % parts;
    const bool remapped = parts == 1 && (!space.needsScan() || config.tileM >= kMinRowsToRemap);
    const TileSpace::Found found = space.find(remapped ? remap(slot, space.total()) : slot);
    builder.when(found.exists, [&] {
      const Segment segment = space.segment(found);
      const Int steps = space.steps(segment);
      emitBody(segment, found.unit, steps * part / parts, steps * (part + 1) / parts,
               {.parts = builder.i32(parts),
                .part = part,
                .counter = slot,
                .firstSlot = slot * parts,
                .otherSlots = slot * parts});
    });
  }

  /// Each cluster takes every so-manyth tile. A chip with one die needs no remap, and so no count
  /// of the tiles: it goes on until it finds none. Its tiles also come in order, so each scan
  /// starts at the last tile's group. A tile of short K is over sooner than a scan of all groups.
  void lowerWalk() {
    const Int clusters = builder(op.getWorkgroups()) / config.clusterSize();
    const std::optional<Int> total =
        kernel.target.dies > 1 ? std::optional(space.total()) : std::nullopt;
    const bool resumes = !total && space.needsScan();
    const std::optional<Int> firstHalved =
        op->hasAttr(kHalvesAttr) ? std::optional(firstTileToHalve(clusters)) : std::nullopt;
    Builder::Values start{cluster};
    if (resumes)
      start.append(2, builder.i32(0));
    builder.loopWhile(
        start,
        [&](ValueRange state) {
          return total ? builder(state[0]).isBelow(*total) : builder(state[0]) > -1;
        },
        [&](ValueRange state) {
          const Int index = builder(state[0]);
          Int tile = index;
          if (firstHalved) {
            half = index - *firstHalved;
            tile = (*half < 0).select(index, *firstHalved + *half / 2);
          }
          const TileSpace::Found found =
              resumes ? space.find(tile, {{builder(state[1]), builder(state[2])}})
                      : space.find(total ? remap(tile, *total) : tile);
          Builder::Values next;
          if (resumes)
            next = {found.segment, tile - found.unit};
          builder.when(found.exists, [&] {
            const Segment segment = space.segment(found);
            emitBody(segment, found.unit, builder.i32(0), space.steps(segment), {});
          });
          const Int following = resumes ? inNextRound(index, clusters) : index + clusters;
          next.insert(next.begin(), found.exists.select(following, -1));
          return next;
        });
  }

  /// A walk that finds each tile one round early, and starts its copies before the stores of the
  /// tile before. Memory then has work while the results are rounded, and the matrix units while
  /// they are written.
  void lowerOverlappedWalk(FirstCopies &first) {
    const Int clusters = builder(op.getWorkgroups()) / config.clusterSize(), total = space.total();
    auto locate = [&](Int index) {
      const TileSpace::Found found = space.find(remap(index, total));
      const Segment segment = space.segment(found);
      const TilePlace place = space.place(segment, found.unit, rank);
      return std::pair(index.isBelow(total) & found.exists & place.exists,
                       locatedAt(segment, place, builder.i32(0), space.steps(segment)));
    };
    auto [exists, tile] = locate(cluster);
    first.start(builder, tile, exists);

    // Constants are not carried, so that later passes still see them.
    const auto varying = llvm::filter_to_vector(llvm::seq(tile.size()), [&tile = tile](size_t at) {
      return !getConstantIntValue(tile[at]);
    });
    auto carried = [&](Int more, Int index, ArrayRef<Value> located) {
      Builder::Values state{more, index};
      for (const size_t at : varying)
        state.push_back(located[at]);
      return state;
    };
    builder.loopWhile(
        carried(exists, cluster, tile), [](ValueRange state) { return state[0]; },
        [&, current = tile](ValueRange state) mutable {
          const Int following = builder(state[1]) + clusters;
          auto [more, next] = locate(following);
          // Behind the last tile, the views must still be those of a real one.
          for (auto [at, value] : llvm::zip_equal(varying, state.drop_front(2))) {
            current[at] = value;
            next[at] = more.select(builder(next[at]), builder(value));
          }
          first.startEarly(next, more, op);
          bindWork(current, /*rows=*/nullptr, {});
          spliceBody();
          return carried(more, following, next);
        });
  }

  /// The first of the last round, if there are two clusters for each of its tiles.
  Int firstTileToHalve(Int clusters) {
    const Int tiles = space.total(), last = tiles % clusters;
    return (last > clusters / 2).select(tiles, tiles - last);
  }

  void takeHalf(TilePlace &place) const {
    const int width = config.tileN / 2;
    const Int skipped = (*half < 0).select(0, *half % 2 * width);
    place.column = place.column + skipped;
    place.columns = (*half < 0).select(place.columns, (place.columns - skipped).clamp(0, width));
  }

  /// A cluster moves one place along in each round. Otherwise the same ones would get all the
  /// groups' last tiles, which are partly empty, and would be done long before the others.
  static Int inNextRound(Int index, Int clusters) {
    return index + 1 + ((index + 1) % clusters).equals(0).select(0, clusters);
  }

  void lowerStream() {
    const EvenShares shares{.units = space.total(),
                            .workers = builder(op.getWorkgroups()) / config.clusterSize()};
    const Int worker = remap(cluster, shares.workers);
    const Int end = shares.first(worker + 1);
    builder.loopWhile(
        static_cast<Value>(shares.first(worker)),
        [&](ValueRange unit) { return builder(unit[0]) < end; },
        [&](ValueRange unit) {
          return Builder::Values{emitStreamItem(shares, worker, builder(unit[0]), end)};
        });
  }

  /// Gives the next item's first unit.
  Int emitStreamItem(const EvenShares &shares, Int worker, Int unit, Int end) {
    const TileSpace::Found found = space.find(unit);
    const Segment segment = space.segment(found);
    const Int perTile = space.unitsPerTile(segment);
    const Int begin = found.unit % perTile;
    const Int taken = (perTile - begin).atMost(end - unit);
    const Int firstOwner = shares.owner(unit - begin).atMost(worker);
    const Int lastOwner = shares.owner(unit - begin + perTile - 1).atLeast(worker);
    // A worker starts at most one shared tile and continues at most one, so two slots suffice.
    const Sharing sharing{.parts = lastOwner - firstOwner + 1,
                          .part = worker - firstOwner,
                          .counter = firstOwner,
                          .firstSlot = shares.workers + firstOwner,
                          .otherSlots = firstOwner};
    builder.when(found.exists, [&] {
      emitBody(segment, found.unit / perTile, begin, (begin + taken).atMost(space.steps(segment)),
               sharing);
    });
    return unit + taken;
  }

  /// The results of `tile.locate`.
  static Builder::Values locatedAt(const Segment &segment, const TilePlace &place, Int begin,
                                   Int end) {
    return {place.group,   place.row,       place.rows, place.skip, place.column,
            place.columns, segment.kOrigin, segment.k,  begin,      end};
  }

  /// Lowers the body's uses of its work item.
  void bindWork(ValueRange located, Value rows, const Sharing &sharing) {
    for (Operation *user : llvm::to_vector(op.getBody()->getArgument(0).getUsers())) {
      if (isa<LocateOp>(user)) {
        user->replaceAllUsesWith(located);
        user->erase();
      } else if (config.clusterK > 1) {
        lowerCombineInCluster(cast<CombineOp>(user), sharing.part, kernel);
      } else if (config.needsWorkspace()) {
        lowerCombine(cast<CombineOp>(user), op, sharing, rank, rows, kernel);
      } else {
        inlineCombine(cast<CombineOp>(user));
      }
    }
    foldArithmetic();
  }

  void spliceBody() {
    // Until its waits are known, a loop may still be scheduled, and its twin would be too.
    if (auto loops = op.getBody()->getOps<scf::ForOp>();
        skipsEmptyHalves(op.getKind(), config, kernel.target) && !loops.empty() &&
        !(*loops.begin()).getOps<WaitCountOp>().empty())
      skipEmptyHalf(*loops.begin(), kernel);
    builder.getInsertionBlock()->getOperations().splice(builder.getInsertionPoint(),
                                                        op.getBody()->getOperations());
  }

  void emitBody(const Segment &segment, Int tile, Int begin, Int end, const Sharing &sharing) {
    TilePlace place = space.place(segment, tile, rank);
    if (half)
      takeHalf(place);
    bindWork(locatedAt(segment, place, begin, end), place.rows, sharing);
    const bool stagesStores = llvm::any_of(
        kernel.all<StoreOp>(), [](StoreOp store) { return store.getMode() == StoreMode::Staged; });
    // Where waves of their own copy, the mbarriers between the roles do what these barriers do.
    const bool copiesInBody = kernel.all<PipeOp>().empty();
    builder.when(place.exists, [&] {
      // Multicast serves only the requests that arrive together.
      if (config.clusterSize() > 1 && copiesInBody)
        BarrierOp::create(builder, BarrierScope::Cluster);
      spliceBody();
      // The next item's copies overwrite what the other waves are storing from.
      if (config.loopsOverWork() && stagesStores && copiesInBody)
        BarrierOp::create(builder, BarrierScope::Workgroup);
    });
  }

  /// Whether a tile is full may now be known, and later passes look for that as a constant.
  void foldArithmetic() {
    op.walk([](Operation *inner) {
      SmallVector<Value> folded;
      if (isa<arith::DivUIOp, arith::SubIOp>(inner) &&
          succeeded(OpBuilder(inner).tryFold(inner, folded)) && !folded.empty())
        inner->replaceAllUsesWith(folded);
    });
  }

  Builder builder;
  ForEachWorkOp op;
  const Kernel &kernel;
  const KernelConfig &config;
  TileSpace space;
  Int cluster;
  Int rank;
  /// The work item's number among the halves of tiles. It is negative for a whole tile.
  std::optional<Int> half;
};

/// Tiles and steps are counted by the config, so fragments of another size would leave gaps.
LogicalResult verifyFragmentsFit(ForEachWorkOp op, const KernelConfig &config) {
  int k = config.tileK, rows = 0, columns = 0;
  bool pairs = false;
  op.walk([&](Operation *inner) {
    pairs |= isa<PairColumnsOp, PairRowsOp>(inner);
    if (auto mma = dyn_cast<MmaOp>(inner); mma && k == config.tileK)
      k = mma.getA().getType().getColumns();
    if (auto store = dyn_cast<StoreOp>(inner)) {
      rows = std::max(rows, store.getRow() + store.getValue().getType().getRows());
      columns = std::max(columns, store.getColumn() + store.getValue().getType().getColumns());
    }
  });
  if (k != config.tileK)
    return op.emitOpError() << "multiplies " << k
                            << " elements of K in a step; allowed by the config: " << config.tileK;
  const int wanted = pairs && columns != config.tileN ? config.tileN / 2 : config.tileN;
  if (rows != 0 && (rows != config.tileM || columns != wanted))
    return op.emitOpError() << "stores a tile of " << rows << "x" << columns
                            << "; allowed by the config: " << config.tileM << "x" << wanted;
  return success();
}

LogicalResult verifyFitsConfig(ForEachWorkOp op, const KernelConfig &config) {
  if (failed(verifyFragmentsFit(op, config)))
    return failure();
  if (config.loopsOverWork() && !op.getWorkgroups())
    return op.emitOpError() << "needs workgroups under " << nameOf(config.split);
  if (config.needsWorkspace() && !op.getCounters())
    return op.emitOpError() << "needs a workspace under " << nameOf(config.split);
  if (op->hasAttr(kHalvesAttr) && !config.hasRoles())
    return op.emitOpError() << "has " << kHalvesAttr << " under the schedule "
                            << nameOf(config.schedule) << "; allowed: roles, fastaccum, warpmma";
  int combines = 0;
  for (Operation *user : op.getBody()->getArgument(0).getUsers()) {
    if (!isa<LocateOp, CombineOp>(user))
      return user->emitOpError("takes a work item; allowed: only tile.locate and tile.combine");
    auto combine = dyn_cast<CombineOp>(user);
    if (combine && config.clusterK > 1 && sharedScratchOf(combine))
      return combine.emitOpError(
          "holds a reduction over several waves; allowed: no cluster along K");
    if (!combine || !config.needsWorkspace())
      continue;
    auto part = cast<FragType>(combine.getPartials().front().getType());
    if (++combines > 1 || config.tileM % part.getRows() != 0 ||
        config.tileN % part.getColumns() != 0 ||
        std::ssize(combine.getPartials()) * part.getRows() * part.getColumns() !=
            int64_t{config.tileM} * config.tileN)
      return combine.emitOpError() << "does not fit the workspace; allowed: one combine, of "
                                   << config.tileM << "x" << config.tileN << " values in all";
  }
  return success();
}

LogicalResult lowerWork(const Kernel &kernel) {
  for (const ForEachWorkOp op : kernel.all<ForEachWorkOp>()) {
    if (failed(verifyFitsConfig(op, kernel.config)))
      return failure();
    WorkLowering(op, kernel).run();
  }
  return success();
}

struct LowerWork : impl::LowerWorkPassBase<LowerWork> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), lowerWork)))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm::tile
