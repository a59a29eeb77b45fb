#include "TileSpace.h"

#include "tilegemm/Ops/Matmul/Layout/TileOrder.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// The 32 units of a die then work on 4 by 8 tiles.
constexpr int kBandRows = 4;
constexpr int64_t kNoTarget = -1;

} // namespace

TileSpace::TileSpace(Builder &builder, ForEachWorkOp op, const Kernel &kernel)
    : builder(builder), op(op), config(kernel.config), clusterRows(config.tileM * config.clusterM),
      columnTiles(llvm::divideCeilSigned(op.getN(), config.tileN * config.clusterN)),
      bandRows(kernel.target.dies == 1 ? oneCacheBandRows(clusterRows) : kBandRows),
      hasCopyingWaves(kernel.launchedWaves() > config.waves()) {}

Int TileSpace::lastEntry() {
  const Int groups = builder(op.getGroupCount());
  switch (op.getKind()) {
  case GroupKind::Indices:
    return builder(op.getM()) - 1;
  case GroupKind::Masked:
    return groups - 1;
  case GroupKind::Table:
    return groups * kTableFields - 1;
  default:
    return groups;
  }
}

/// Clamping the entry and not the group lets neighbouring groups share their loads.
Int TileSpace::entry(Int index) {
  return builder.integer<IndexLoadOp>(builder.getI32Type(), op.getGroups(),
                                      index.atMost(lastEntry()), op.getIndexTypeAttr());
}

GroupScanOp TileSpace::scan(Int target, Int count, int details,
                            function_ref<Builder::Values(Int)> weigh) {
  // A kernel with a work loop would keep a shared first round in registers all through its K loop.
  // A wave that only copies has too few registers for one at all.
  auto scan = GroupScanOp::create(builder, builder.getI32Type(), builder.getI32Type(),
                                  SmallVector<Type>(details, builder.getI32Type()), target, count,
                                  /*unclamped=*/!op.getWorkgroups() && !hasCopyingWaves, nullptr);
  const OpBuilder::InsertionGuard guard(builder);
  Block *body = builder.createBlock(&scan.getRegion(), {}, builder.getI32Type(), builder.getLoc());
  const Builder::Values yielded = weigh(builder(body->getArgument(0)));
  YieldOp::create(builder, yielded.front(), ArrayRef(yielded).drop_front());
  return scan;
}

bool TileSpace::needsScan() const {
  const GroupKind kind = op.getKind();
  // Padding and short groups along K cost an even share nothing, so they must be counted out.
  return kind == GroupKind::Offsets || kind == GroupKind::Masked || kind == GroupKind::Table ||
         (hasIndexTensor(kind) && config.isPersistent());
}

Int TileSpace::segmentCount() {
  if (op.getKind() == GroupKind::Indices && needsScan())
    return builder(op.getM()).ceilDiv(clusterRows);
  const bool whole = op.getKind() == GroupKind::Dense || op.getKind() == GroupKind::Indices;
  return whole ? builder.i32(1) : builder(op.getGroupCount());
}

TileSpace::Entries TileSpace::entriesOf(Int index) {
  switch (op.getKind()) {
  case GroupKind::Offsets:
  case GroupKind::KOffsets:
    return {entry(index), entry(index + 1)};
  case GroupKind::Masked:
    return {entry(index)};
  case GroupKind::Table:
    return {entry(index * kTableFields + static_cast<int>(TableField::M)),
            entry(index * kTableFields + static_cast<int>(TableField::K))};
  default:
    return needsScan() ? Entries{entry(index * clusterRows)} : Entries();
  }
}

Segment TileSpace::segment(Int index) { return segment(index, entriesOf(index)); }

Segment TileSpace::segment(const Found &found) {
  return found.entries.empty() ? segment(found.segment) : segment(found.segment, found.entries);
}

Segment TileSpace::segment(Int index, const Entries &entries) {
  const Int m = builder(op.getM()), k = builder(op.getK()), zero = builder.i32(0);
  Segment result{
      .group = index, .begin = zero, .end = m, .rowTiles = zero, .kOrigin = zero, .k = k};
  switch (op.getKind()) {
  case GroupKind::Dense:
  case GroupKind::Batch:
    break;
  case GroupKind::Offsets:
    result.begin = builder(entries[0]).clamp(0, m);
    result.end = builder(entries[1]).atMost(m).atLeast(result.begin);
    break;
  case GroupKind::Indices:
    if (needsScan()) {
      result.begin = index * clusterRows;
      result.end = builder(entries[0])
                       .isBelow(builder(op.getGroupCount()))
                       .select((result.begin + clusterRows).atMost(m), result.begin);
    }
    break;
  case GroupKind::Table:
    result.k = builder(entries[1]).clamp(0, k);
    [[fallthrough]];
  case GroupKind::Masked:
    result.end = builder(entries[0]).clamp(0, m);
    break;
  case GroupKind::KOffsets: {
    const Int first = builder(entries[0]).clamp(0, k);
    result.kOrigin = first.roundDown(op.getKAlignment());
    result.k = builder(entries[1]).atMost(k).atLeast(first) - first;
    break;
  }
  }
  const Int span = result.end - result.begin.roundDown(op.getRowAlignment());
  result.rowTiles = span.ceilDiv(clusterRows);
  if (op.getRowAlignment() > 1)
    result.rowTiles = (result.end > result.begin).select(result.rowTiles, 0);
  return result;
}

Int TileSpace::steps(const Segment &segment) const { return segment.k.ceilDiv(config.tileK); }

Int TileSpace::unitsPerTile(const Segment &segment) const {
  return config.isPersistent() ? steps(segment).atLeast(1) : builder.i32(1);
}

Int TileSpace::weight(const Segment &segment) const {
  return segment.rowTiles * (unitsPerTile(segment) * columnTiles);
}

Int TileSpace::total() {
  if (!needsScan())
    return segmentCount() * weight(segment(builder.i32(0)));
  auto weigh = [&](Int index) { return Builder::Values{weight(segment(index))}; };
  return builder(scan(builder.i32(kNoTarget), segmentCount(), 0, weigh).getBefore()).atLeast(0);
}

TileSpace::Found TileSpace::find(Int unit, std::optional<Mark> from) {
  const Int count = segmentCount();
  if (needsScan()) {
    const bool oneEntry = op.getKind() == GroupKind::Masked || op.getKind() == GroupKind::Indices;
    const Int target = from ? unit - from->before : unit;
    const Int left = from ? count - from->segment : count;
    auto segmentAt = [&](Int step) { return from ? step + from->segment : step; };
    GroupScanOp found = scan(target, left, oneEntry ? 1 : 2, [&](Int step) {
      const Int index = segmentAt(step);
      Entries yielded = entriesOf(index);
      yielded.insert(yielded.begin(), weight(segment(index, yielded)));
      return yielded;
    });
    const Int index = segmentAt(builder(found.getGroup()));
    return {index < count, index, target - builder(found.getBefore()), Entries(found.getDetails())};
  }
  const Int each = weight(segment(builder.i32(0)));
  if (op.getKind() != GroupKind::KOffsets && op.getKind() != GroupKind::Batch)
    return {unit < each, builder.i32(0), unit};
  return {unit < each * count, unit / each.atLeast(1), unit % each.atLeast(1)};
}

TilePlace TileSpace::place(const Segment &segment, Int tile, Int rankInCluster) {
  // Only index values that are garbage can put the tile outside its segment.
  Int exists = (tile / columnTiles).isBelow(segment.rowTiles);
  auto order = TileOrderOp::create(builder, exists.select(tile, 0), segment.rowTiles.atLeast(1),
                                   builder.i32(columnTiles), bandRows);
  const Int clusterRow =
      segment.begin.roundDown(op.getRowAlignment()) + builder(order.getRow()) * clusterRows;
  const Int row = clusterRow + rankInCluster % config.clusterM * config.tileM;
  const Int column =
      (builder(order.getColumn()) * config.clusterN + rankInCluster / config.clusterM) *
      config.tileN;
  const bool fullColumns = op.getN() % (config.tileN * config.clusterN) == 0;

  Int group = segment.group;
  Int rows = (segment.end - row).clamp(0, config.tileM);
  if (op.getKind() == GroupKind::Indices) {
    group = entry(clusterRow);
    exists = exists & group.isBelow(builder(op.getGroupCount()));
    // Padding comes last, so counting the rows that have a label finds where it starts.
    GroupScanOp labelled = scan(builder.i32(kNoTarget), rows, 0, [&](Int index) {
      return Builder::Values{(entry(row + index) < 0).select(0, 1)};
    });
    labelled.setUnclamped(true);
    labelled.setMostGroupsAttr(builder.getI32IntegerAttr(config.tileM));
    rows = builder(labelled.getBefore());
  }
  return {.exists = exists,
          .group = group,
          .row = row,
          .rows = rows,
          .skip = op.getRowAlignment() > 1 ? (segment.begin - row).atLeast(0) : builder.i32(0),
          .column = column,
          .columns = fullColumns ? builder.i32(config.tileN)
                                 : (builder.i32(op.getN()) - column).clamp(0, config.tileN)};
}

} // namespace tilegemm::tile
