// The tiles of a problem, numbered. No other tile pass knows the kinds of groups.
#pragma once

#include "tilegemm/Dialect/Tile/Utils/Builder.h"
#include "tilegemm/Dialect/Tile/Utils/Kernel.h"

namespace tilegemm::tile {

/// A run of rows whose tiles share a group and a K range. A cluster takes its tiles together, so
/// tiles are counted in clusters.
struct Segment {
  Int group;
  Int begin;
  Int end;
  Int rowTiles;
  Int kOrigin;
  Int k;
};

/// The results of `tile.locate` that do not depend on the work split.
struct TilePlace {
  Int exists;
  Int group;
  Int row;
  Int rows;
  Int skip;
  Int column;
  Int columns;
};

/// Work is counted in tiles or, for a persistent kernel, in their K steps.
class TileSpace {
public:
  TileSpace(Builder &builder, ForEachWorkOp op, const Kernel &kernel);

  struct Found {
    Int exists;
    Int segment;
    Int unit; ///< Counted from the segment's first.
    /// What a scan has read about the segment, which saves another trip to memory.
    Builder::Values entries;
  };

  /// A segment, and the number of units before it.
  struct Mark {
    Int segment;
    Int before;
  };

  /// Whether `total` and `find` have to read the index tensor.
  bool needsScan() const;
  Int total();
  /// With a mark that lies at or before `unit`, the scan starts there.
  Found find(Int unit, std::optional<Mark> from = std::nullopt);

  Segment segment(const Found &found);
  Int steps(const Segment &segment) const;
  /// Even a tile with no K steps is one unit, so that someone writes its zeros.
  Int unitsPerTile(const Segment &segment) const;
  TilePlace place(const Segment &segment, Int tile, Int rankInCluster);

private:
  /// What the index tensor says about one segment.
  using Entries = Builder::Values;

  Int lastEntry();
  Int entry(Int index);
  Entries entriesOf(Int index);
  Int segmentCount();
  Segment segment(Int index);
  Segment segment(Int index, const Entries &entries);
  Int weight(const Segment &segment) const;
  GroupScanOp scan(Int target, Int count, int details,
                   llvm::function_ref<Builder::Values(Int)> weigh);

  Builder &builder;
  mutable ForEachWorkOp op;
  const KernelConfig &config;
  int clusterRows;
  int columnTiles;
  int bandRows;
  bool hasCopyingWaves;
};

} // namespace tilegemm::tile
