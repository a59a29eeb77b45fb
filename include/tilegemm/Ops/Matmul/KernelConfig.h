// How a kernel computes its problem: tile, waves, pipeline and work split.
#pragma once

#include "tilegemm/Support/Result.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tilegemm {

/// The order of copies, reads and multiplies in the K loop. See Schedule.h. Under `Roles`, some
/// waves only copy and the others only multiply; see WarpGroups.h. `FastAccum` is `Roles` with
/// all of K summed inside the matrix unit, which keeps fewer bits than f32. It is never a default.
/// `WarpMma` is `Roles` for FP4 weights and few rows, with each warp multiplying on its own.
enum class ScheduleKind : uint8_t {
  Simple,
  Lookahead,
  Interleave,
  PingPong,
  Roles,
  FastAccum,
  WarpMma
};

/// `StreamKAtomic` adds partial results into an f32 output that the caller zeroed. It is the one
/// split whose bits may differ between runs.
enum class WorkSplit : uint8_t { Tiles, SplitK, StreamK, StreamKAtomic, Walk };

struct KernelConfig {
  int tileM = 0;
  int tileN = 0;
  int tileK = 0;
  int wavesM = 1;
  int wavesN = 1;
  int buffers = 2;
  ScheduleKind schedule = ScheduleKind::Simple;
  WorkSplit split = WorkSplit::Tiles;
  int splitCount = 1; ///< Parts of K under `SplitK`; otherwise 1.
  int clusterM = 1;
  int clusterN = 1;
  /// 1, or `splitCount` if the parts of K form a cluster and combine through its shared memory.
  int clusterK = 1;

  int waves() const { return wavesM * wavesN; }
  int clusterSize() const { return clusterM * clusterN; }
  bool isPersistent() const {
    return split == WorkSplit::StreamK || split == WorkSplit::StreamKAtomic;
  }
  bool needsWorkspace() const {
    return (split == WorkSplit::SplitK && clusterK == 1) || split == WorkSplit::StreamK;
  }
  bool accumulatesFast() const { return schedule == ScheduleKind::FastAccum; }
  bool multipliesByWarps() const { return schedule == ScheduleKind::WarpMma; }
  bool hasRoles() const {
    return schedule == ScheduleKind::Roles || accumulatesFast() || multipliesByWarps();
  }
  /// Whether each workgroup takes one whole tile after another.
  bool walksTiles() const { return split == (hasRoles() ? WorkSplit::Tiles : WorkSplit::Walk); }
  /// Whether the grid is sized by the chip, and a workgroup loops over its work.
  bool loopsOverWork() const { return isPersistent() || walksTiles(); }

  bool operator==(const KernelConfig &) const = default;
};

/// The parts of a config that the user fixed. The cost model chooses the rest.
struct ConfigRequest {
  std::optional<int> tileM, tileN, tileK, wavesM, wavesN, buffers;
  std::optional<ScheduleKind> schedule;
  std::optional<WorkSplit> split;
  std::optional<int> splitCount, clusterM, clusterN, clusterK;

  static ConfigRequest exactly(const KernelConfig &config);
  /// `config` with the parts that this fixes replaced. It meets the request if that is no change.
  KernelConfig appliedTo(const KernelConfig &config) const;
  /// The config, if nothing is left to choose.
  std::optional<KernelConfig> complete() const;

  bool operator==(const ConfigRequest &) const = default;
};

/// For example `t256x256x128_w2x2_b2_interleave_tiles_c1x1` or
/// `t16x64x256_w1x4_b4_simple_splitk4_c1x1`.
std::string configName(const KernelConfig &config);

/// Reads the fields of a config name or kernel name. Any may be left out, and `,` may stand for
/// `_`.
Result<ConfigRequest> parseConfigRequest(std::string_view text);

/// Reads `--config` and `--work-split` together. An empty string or `auto` leaves either open.
Result<ConfigRequest> parseConfigRequest(std::string_view config, std::string_view workSplit);

/// `tilegemm_` followed by the config's name.
std::string kernelName(const KernelConfig &config);

} // namespace tilegemm
