// The `roles` schedule: its layouts, memory, legality and costs.
//
// A warp group is four waves. Its matrix instruction multiplies 64 rows of the *tall* operand, 16
// for each wave, by up to 256 rows of the *wide* one, and takes both from shared memory. The tall
// operand is the one along which the config has a multiple of four waves, so `w1x4` swaps a and b.
#pragma once

#include "tilegemm/Chips/HopperRates.h"
#include "tilegemm/Ops/Matmul/Layout/Staging.h"
#include "tilegemm/Ops/Matmul/Manifest.h"
#include "tilegemm/Ops/Matmul/Tuning/UnevenGroups.h"

namespace tilegemm {

constexpr int kGroupWaves = 4;
constexpr int kRowsPerWave = 16;
constexpr int kGroupRows = kGroupWaves * kRowsPerWave;
/// The bytes of K in one box of an operand.
constexpr int kBoxBytes = 128;
constexpr int kBarrierBytes = 8;
/// TMA cannot gather rows, so these waves do. They follow the wave that issues TMA copies and the
/// one that fetches scales.
constexpr int kGatherWaves = 2;

/// On a kernel's argument that is a stride of scales: the value at which they are quick to fetch.
constexpr std::string_view kQuickStrideAttr = "tile.quick_stride";

/// Wave `w` is number `w % tallWaves` along the tall side. It holds `atoms` runs of 16 tall rows,
/// `16 * tallWaves` apart, by `width` wide rows.
struct GroupLayout {
  Side tall = Side::A;
  int tallWaves = 0;
  int wideWaves = 0;
  int atoms = 0;
  int width = 0;
  int chunk = 0; ///< The wide rows of one instruction.

  /// In each lane.
  int accumulators() const { return atoms * width / 2; }
};

GroupLayout groupLayout(const KernelConfig &config);

/// The config's waves and, with roles, those that copy. Those come last.
int launchedWaves(const KernelConfig &config);
/// The same where operands are gathered.
int launchedWavesWithGather(const KernelConfig &config);

/// The registers of a lane in each role. `copying` is 0 if all waves keep an even share.
struct RoleRegisters {
  int multiplying = 0;
  int copying = 0;
};
RoleRegisters roleRegisters(const KernelConfig &config);

/// The workgroups of a cluster that need the same tile of an operand. Each copies a share for all.
int sharersOf(Side side, const KernelConfig &config);
/// What one TMA copy moves of an operand, and of the result.
Box operandBox(Side side, const KernelConfig &config, int elementBits = 8);
/// With gate and up in halves, a box of b stays inside a run of either.
Box pairedBox(const KernelConfig &config, int pairRun, int elementBits = 8);
Box resultBox(const KernelConfig &config, int elementBytes = 2);

/// Whether results leave through shared memory and a tensor map.
bool storesBoxes(const KernelConfig &config, int elementBytes, int alignment);
bool storesBoxes(const Problem &problem, const KernelConfig &config);

/// Scales lie in their slot as f32: the entries of one block of K, then those of the next.
struct FactorSlot {
  int rowsPerEntry = 1;
  int entries = 0;
  int blocks = 0;
  int pitch = 0;
};
FactorSlot factorSlot(const StagedTile &tile);
int roleSlotBytes(const StagedTile &tile);

/// A panel is one box of the output for each wave.
int panelBytes(const KernelConfig &config, int elementBytes = 2);
/// A full and an empty barrier for each slot, then one for each inbox.
int pipeBytes(const KernelConfig &config);

/// Shared memory, in this order. An inbox takes one wave's partial sums from the other parts of K.
struct RoleMemory {
  int inboxes = 0;
  int panels = 0;
  int rings = 0;
  int pipe = 0;
  int reduction = 0;

  int total() const { return inboxes + panels + rings + pipe + reduction; }
};

/// Gives panels what the rings leave, up to a whole tile.
RoleMemory roleMemory(const KernelConfig &config, const Target &target, int ringBytes, bool boxes,
                      int elementBytes = 2);
RoleMemory roleMemory(const Problem &problem, const KernelConfig &config, const Target &target);

/// What each of two workgroups on one SM may have of its shared memory, or 0 if the config is to
/// have its SM alone. Two of one warp group each have finer tiles than one of two, and each
/// multiplies while the other is between tiles.
int sharedBytesInPair(const KernelConfig &config, const Target &target);
/// 1 or 2.
int workgroupsOnUnit(const KernelConfig &config, const Target &target, int sharedBytes);

/// What the scales of a lane take: those of one step, or those that wait for the epilogue.
int factorRegisters(const Problem &problem, const KernelConfig &config);

/// Whether each warp group has rows of its own, so that one with none in a tile can skip it.
bool skipsIdleGroups(GroupKind kind, const KernelConfig &config);

/// Whether a tile with half of its wide operand takes about half the time, in a version of its own.
bool hasNarrowVersion(const KernelConfig &config, bool widens, bool reshapes);

// Widening.cpp. A widened b goes through registers, where only the tall operand can be.
Result<> verifyRoleFormats(const Problem &problem, const Target &target);
Result<> verifyRoleWidening(const Problem &problem, const KernelConfig &config,
                            const Target &target);
/// What a lane needs for the products, beside its accumulators.
int widenedProductRegisters(const Problem &problem, const KernelConfig &config,
                            const Target &target);
/// For a tile with so many rows of a.
double widenedStepCycles(const Problem &problem, const KernelConfig &config, const Target &target,
                         const HopperRates &rates, int rows);

// The answers of `hopperBackend`.
ResultPart roleResultPart(const Epilogue &epilogue, const KernelConfig &config);
Result<> verifyRoleProblem(const Problem &problem, const Target &target);
Result<> verifyRoleShape(const KernelConfig &config, const Target &target);
Result<> verifyRoleResources(const Problem &problem, const KernelConfig &config,
                             const Target &target);
Result<std::vector<KernelConfig>> roleCandidates(const Problem &problem, const Target &target,
                                                 const ConfigRequest &request);

} // namespace tilegemm
