// The SMs take tiles in rounds. A round lasts as long as one tile's steps and stores, or as long as
// memory needs for all of its tiles, whichever is longer.
#include "tilegemm/Ops/Matmul/Hopper/CostModel.h"

#include "tilegemm/Chips/Machine.h"
#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"
#include "tilegemm/Ops/Matmul/Layout/TileOrder.h"
#include "tilegemm/Ops/Matmul/Tuning/UnevenGroups.h"
#include "tilegemm/Support/Math.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace tilegemm {
namespace {

/// The greater of two times that overlap, but not perfectly.
double overlapped(double first, double second, double exposed) {
  return std::max(first, second) + exposed * std::min(first, second);
}

/// A cluster must fit in one of the chip's groups of about 16 units.
double usableUnits(const KernelConfig &config, const Target &target) {
  return target.computeUnits * (config.clusterK > 2 ? (16 - 16 % config.clusterK) / 17.6 : 1);
}

/// The rates are fitted to loops whose step of one product is unrolled, which needs a known K. This
/// is what weight gradients took beyond them, beside tiles of two products.
constexpr double kRolledStepCycles = 90;

/// What each element of an F32 result took more where the lanes added it to memory themselves.
constexpr double kLaneAddCycles = 0.45;

/// Copies cost more power beside a gather. It is set from whole layers, since the sweep rests
/// between its configs.
constexpr double kPowerOfGather = 2;

/// A router is about as likely to be well balanced as to be skewed. One spread between the two
/// would favour tiles that suit neither.
constexpr std::array kSpreads{kUsualSpread, 0.9};

/// The middles of the fifths of a normal distribution.
constexpr std::array kLucks{-1.28, -0.52, 0.0, 0.52, 1.28};

/// The rows of tiles of one height, over all groups.
struct RowTiles {
  double count = 0;
  double deviation = 0; ///< Of `count`, from one call to the next.
  /// Those that end a group within one warp group's rows, and within two.
  std::array<double, 2> partial{};
  double halfEmpty = 0;
};

class Model {
public:
  Model(const Problem &problem, const Target &target, const HopperRates &rates, int64_t m,
        int64_t k, UnevenGroups likely)
      : problem(problem), target(target), rates(rates), groups(std::move(likely)),
        m(static_cast<double>(m)), n(static_cast<double>(problem.n)), k(static_cast<double>(k)),
        rows(groups.tiles(1)), busyGroups(groups.busy()), aBytes(bitWidth(problem.a.type) / 8.0),
        bBytes(bitWidth(problem.b.type) / 8.0), widens(widenedType(problem, target)) {}

  double cycles(const KernelConfig &config) {
    const RowTiles &rowTiles = rowTilesOf(config.tileM * config.clusterM);
    const double columnTiles = ceilDiv(n, config.tileN * config.clusterN);
    const double inRow = columnTiles * config.clusterSize(), tiles = rowTiles.count * inRow;
    const double tileRows = meanRows(config);
    const double elements = std::lerp(tileRows, config.tileM, rates.missingRows) * config.tileN;
    // Under warpmma, the last step leaves out what lies beyond K.
    const int unit = config.multipliesByWarps() && config.walksTiles() ? kBoxBytes : config.tileK;
    const double steps = std::max(ceilDiv(k, unit), 1.0) * unit / config.tileK;
    const double step = meanStep(config, rowTiles), ends = tileEnds(config, elements);
    const double ofA = tiles * k * aBytes * tileRows / config.clusterN;
    const double ofB = tiles * k * bBytes * config.tileN / config.clusterM, copied = ofA + ofB;
    const double inFlight = static_cast<double>(config.buffers) * config.tileK *
                            (aBytes * config.tileM + bBytes * config.tileN) / target.shared.bytes;
    const double bytes = memoryBytes(config, rowTiles.count / busyGroups, columnTiles);
    const double memory =
        overlapped(bytes * (1 + rates.crowding * inFlight) / rates.memoryBandwidth,
                   (rates.copiesOfA * ofA + ofB) / rates.l2Bandwidth, rates.exposedL2);

    double parts = config.splitCount, busy = 0;
    if (config.isPersistent()) {
      const double share = ceilDiv(tiles * steps, target.computeUnits);
      parts = ceilDiv(steps, share) + 1;
      busy = withMemory(share * step * rates.streamSlowdown + (ceilDiv(share, steps) + 1) * ends,
                        memory);
    } else {
      const bool pairs = tiles > target.computeUnits && sharesUnit(config);
      const double tile = pairs ? steps * step * rates.pairedStep + ends * rates.pairedEnds
                                : (parts > 1 ? ceilDiv(steps, parts) : steps) * step + ends;
      // A wrong guess at the number of rounds costs a whole round, so some likely counts are tried.
      for (const double luck : kLucks) {
        const double count = std::max(rowTiles.count + luck * rowTiles.deviation, 1.0);
        const double items = std::round(count) * inRow * parts;
        busy += inRounds(config, items, tile, memory / (tiles * parts)) / kLucks.size();
      }
    }
    const double slowdown = rates.slowdownPerByte * (problem.gathers() ? kPowerOfGather : 1);
    return rates.launch + busy + copied * slowdown +
           (config.clusterSize() > 1 ? rates.clusterStart : 0) +
           (config.needsWorkspace() ? rates.workspace + rates.workspacePerElement * parts * elements
                                    : 0);
  }

private:
  RowTiles countRowTiles(int height) const {
    const std::array partial{groups.endingWithin(kGroupRows, height),
                             groups.endingWithin(2 * kGroupRows, height)};
    const double halfEmpty = groups.endingWithin(height / 2, height);
    // These tiles are dealt out by their place in M, padding included.
    if (problem.kind == GroupKind::Indices)
      return {std::max(ceilDiv(m, height), 1.0), 0, partial, halfEmpty};
    return {groups.tiles(height), groups.deviationOfTiles(height), partial, halfEmpty};
  }

  const RowTiles &rowTilesOf(int height) {
    const auto [entry, isNew] = byHeight.try_emplace(height);
    if (isNew)
      entry->second = countRowTiles(height);
    return entry->second;
  }

  /// With so many warp groups at work.
  double stepCycles(const KernelConfig &config, int warpGroups) const {
    const GroupLayout layout = groupLayout(config);
    const double boxes = static_cast<double>(config.tileK) / kBoxBytes;
    const double products = 2.0 * layout.accumulators() / layout.chunk * boxes;
    const double product = std::max(layout.chunk * rates.multiplyPerColumn,
                                    (kGroupRows + layout.chunk) * rates.readPerRow);
    const double promotion = config.accumulatesFast() ? 0 : layout.chunk * rates.promotePerColumn;
    const double scales = problem.hasScalesAlongK() ? factorRegisters(problem, config) : 0;
    const double oneGroup =
        products * (product + rates.productLatency + promotion) + scales * rates.perScale;
    const bool staysRolled = hasLaunchK(problem.kind) && layout.chunk == 2 * layout.accumulators();
    return withCopies(config, overlapped(products * product * warpGroups, oneGroup,
                                         rates.exposedPromotion * warpGroups) +
                                  (staysRolled ? kRolledStepCycles : 0));
  }

  double withCopies(const KernelConfig &config, double multiplying) const {
    const double gather = problem.gathers() ? config.tileM * config.tileK * aBytes / kBoxBytes : 0;
    const double bytes = config.tileK * (aBytes * meanRows(config) + bBytes * config.tileN);
    return rates.stepOverhead +
           std::max({multiplying + gather * rates.gatherPerRow, bytes / rates.unitBandwidth,
                     rates.copyLatency / (config.buffers - 1)});
  }

  bool sharesUnit(const KernelConfig &config) const {
    return sharedBytesInPair(config, target) != 0 &&
           workgroupsOnUnit(config, target, roleMemory(problem, config, target).total()) > 1;
  }

  double meanRows(const KernelConfig &config) const {
    return std::min<double>(config.tileM, rows / busyGroups);
  }

  bool narrows(const KernelConfig &config) const {
    return hasNarrowVersion(config, widens, problem.epilogue.reshapes());
  }

  double meanStep(const KernelConfig &config, const RowTiles &rowTiles) const {
    if (widens) {
      auto stepOf = [&](int height) {
        return withCopies(config, widenedStepCycles(problem, config, target, rates, height));
      };
      const bool mayHalve = narrows(config) && config.clusterM == 1;
      return std::lerp(stepOf(config.tileM), stepOf(config.tileM / 2),
                       mayHalve ? rowTiles.halfEmpty / rowTiles.count : 0);
    }
    const int warpGroups = config.waves() / kGroupWaves;
    double step = stepCycles(config, warpGroups);
    if (skipsIdleGroups(problem.kind, config))
      for (int active = 1; active < warpGroups; ++active)
        step -= rowTiles.partial[active - 1] / rowTiles.count *
                (stepCycles(config, active + 1) - stepCycles(config, active));
    return step;
  }

  /// The share of a tile's result that must wait for an earlier part to leave shared memory.
  double unbuffered(const KernelConfig &config) const {
    const double panels = roleMemory(problem, config, target).panels;
    const int bytes = config.tileM * config.tileN * bitWidth(problem.outType) / 8;
    return panels == 0 ? 0 : 1 - panels / bytes;
  }

  double tileEnds(const KernelConfig &config, double elements) const {
    const bool addsByLanes =
        problem.accumulate && problem.outType == ElementType::F32 && !storesBoxes(problem, config);
    const double perElement = rates.storePerElement +
                              (groupLayout(config).tall == Side::B
                                   ? rates.transposePerElement
                                   : rates.boxPerElement * kBoxBytes / resultBox(config).bytes) +
                              rates.stallPerElement * unbuffered(config) +
                              (problem.epilogue.activation ? rates.activatePerElement : 0) +
                              (addsByLanes ? kLaneAddCycles : 0);
    const double exchange =
        rates.exchange + rates.exchangePerPart * config.clusterK +
        rates.exchangePerElement * config.tileM * config.tileN * (1 - 1.0 / config.clusterK);
    return rates.tileOverhead + (hasIndexTensor(problem.kind) ? rates.groupScan : 0) +
           perElement * elements + (config.clusterK > 1 ? exchange : 0);
  }

  /// What passes L2, given one group's tiles. Those in flight together share their operands there,
  /// unless they drift too far apart. Under stream-K, neighbours are never in step at all.
  double memoryBytes(const KernelConfig &config, double rowTiles, double columnTiles) const {
    const double clusters = static_cast<double>(target.computeUnits) / config.clusterSize();
    const int height = config.tileM * config.clusterM, width = config.tileN * config.clusterN;
    const double down = std::clamp<double>(oneCacheBandRows(height), 1, std::max(rowTiles, 1.0));
    const double across = std::clamp(clusters / down, 1.0, columnTiles);
    const double a = aBytes * rows * k, b = bBytes * busyGroups * n * k;
    const double inFlight = std::min(clusters * k * (height / across + width / down), a + b);
    const double pressure = inFlight / (inFlight + rates.cacheBytes);

    const double rereadsOfA = columnTiles - 1, rereadsOfB = std::max(rowTiles - 1, 0.0);
    // A tile that falls behind still serves those near it, so misses grow slower than sharers do.
    auto apart = [](double rereads) { return std::min(rereads, std::sqrt(rereads)); };
    // The first round's tiles start together.
    const double later = std::max(1 - clusters / (busyGroups * rowTiles * columnTiles), 0.0);
    // A group's last tile is quicker than the others if it skips products, or gathers fewer rows.
    const bool isUneven = problem.gathers() || skipsIdleGroups(problem.kind, config);
    const double share = later * (isUneven ? rates.unevenMisses : rates.evenMisses);
    const double missed =
        config.isPersistent()
            ? rates.streamMisses * (a * rereadsOfA + b * rereadsOfB)
            : (problem.gathers() ? rates.gatherMisses : share) * a * apart(rereadsOfA) +
                  share * b * apart(rereadsOfB);
    const double out =
        rows * static_cast<double>(problem.outColumns()) * bitWidth(problem.outType) / 8;
    return a + b * (1 + straddled(config)) + pressure * missed + rates.writeCost * out;
  }

  /// The share of b that is read twice. A line of L2 that two rows have in common is wanted in a
  /// tile's first step and in its last, and all tiles in flight pass through L2 in between.
  double straddled(const KernelConfig &config) const {
    const double rowBytes = k * bBytes;
    if (hasLaunchK(problem.kind) || std::fmod(rowBytes, kLineBytes) == 0)
      return 0;
    const double rowsInFlight = target.computeUnits * config.tileN * (sharesUnit(config) ? 2 : 1);
    return std::min(kLineBytes / rowBytes, rowsInFlight * kLineBytes / target.l2Bytes);
  }

  /// Loading and computing hold each other up only where they take about equally long.
  double withMemory(double computing, double loading) const {
    const auto [shorter, longer] = std::minmax(computing, loading);
    return longer * (1 + rates.exposedMemory * std::pow(shorter / longer, rates.memoryFalloff));
  }

  double inRounds(const KernelConfig &config, double items, double each, double memoryEach) const {
    const double units = usableUnits(config, target);
    const double earlier = ceilDiv(items, units) - 1, last = items - earlier * units;
    // The grid has no workgroups to spare for one round of tiles, unless it had to guess at them.
    const bool halves =
        narrows(config) && !widens && 2 * last <= units &&
        (earlier > 0 || (hasUnevenRows(problem.kind) && problem.kind != GroupKind::Indices));
    // It takes most of the SMs to keep memory busy.
    const double fetching = earlier > 0 ? last
                                        : std::clamp(rates.memoryBandwidth / rates.unitFetch, last,
                                                     last * (1 + rates.fewUnitsLoss));
    // Split-K starts new workgroups for each round.
    return earlier * (withMemory(each, units * memoryEach) +
                      (config.splitCount > 1 ? rates.launch / 2 : 0)) +
           withMemory(halves ? each * rates.halfTile : each, fetching * memoryEach);
  }

  const Problem &problem;
  const Target &target;
  const HopperRates &rates;
  UnevenGroups groups;
  double m, n, k, rows, busyGroups, aBytes, bBytes;
  bool widens;
  std::map<int, RowTiles> byHeight;
};

} // namespace

std::vector<double> roleCycles(const Problem &problem, const Target &target, const Sizes &sizes,
                               std::span<const KernelConfig> configs, const HopperRates &rates) {
  // Groups along K each have all rows, as full masked groups do.
  const bool alongK = hasLaunchK(problem.kind);
  const int64_t k =
      alongK ? std::max<int64_t>(sizes.k / std::max<int64_t>(sizes.groups, 1), 1) : problem.k;
  std::vector<double> cycles(configs.size());
  auto add = [&](UnevenGroups groups, double chance) {
    Model model(problem, target, rates, sizes.m, k, std::move(groups));
    for (size_t index = 0; index < configs.size(); ++index)
      cycles[index] += chance * model.cycles(configs[index]);
  };
  const std::optional<int64_t> each = rowsIfBalanced(problem.kind, sizes);
  if (each)
    add(UnevenGroups::equal(*each, sizes.groups), kChanceOfBalance);
  const auto spreads = std::span(kSpreads).first(hasUnevenRows(problem.kind) ? kSpreads.size() : 1);
  for (const double spread : spreads)
    add(likelyGroups(alongK ? GroupKind::Masked : problem.kind, sizes, spread),
        (each ? 1 - kChanceOfBalance : 1) / static_cast<double>(spreads.size()));
  return cycles;
}

} // namespace tilegemm
