// The grid and the workspace of one launch.
#pragma once

#include "tilegemm/Abi/LaunchPlan.h"
#include "tilegemm/Ops/Matmul/Manifest.h"

namespace tilegemm {

/// Registers for partial results in flight. Loading several at once hides their latency.
constexpr int kRegistersForPartials = 64;

/// With CM = tileM * clusterM, CN = tileN * clusterN and C = clusterSize():
///
///   row tiles <= dense, m_indices      ceil(M / CM)
///                masked_m, k_offsets   G * ceil(M / CM), and so for group_table and batch
///                group_offsets         (M + min(G, M) * (CM - 1 + rowAlignment - 1)) / CM
///   tiles      = row tiles * ceil(N / CN) * C
///   workgroups = tiles * splitCount, or for stream-K the compute units rounded down to whole
///                clusters (at least one); a kernel that walks its tiles takes the lesser
///
/// The workspace holds counters, then partials at the next multiple of 256 bytes. A counter is an
/// i32 for each wave; a slot is tileM * tileN f32 values. Split-K takes `tiles` counters and
/// `tiles * splitCount` slots, stream-K `workgroups` counters and twice as many slots.
///
/// `computeUnits` is the device's count (under `walk`, times the workgroups that fit on each), or
/// the caller's cap if that is lower. Refuses sizes whose workgroups, threads or (under stream-K) K
/// steps do not fit the kernel's 32-bit arithmetic.
Result<LaunchPlan> planLaunch(const MatmulKernel &kernel, int threads, const Sizes &sizes,
                              int computeUnits);

/// The row tiles above.
int64_t rowTileBound(GroupKind kind, const KernelConfig &config, int rowAlignment,
                     const Sizes &sizes);

} // namespace tilegemm
