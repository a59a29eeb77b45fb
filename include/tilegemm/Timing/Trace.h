// What the timing model keeps of one launch. It holds no name, and nothing about the problem.
#pragma once

#include "tilegemm/Config/Machine.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

struct TilegemmEmuLaunch;

namespace tilegemm::timing {

enum class Unit : uint8_t {
  Scalar,
  Branch,
  Priority,
  Vector,
  PackedVector, ///< Cannot run in the shadow of a matrix instruction.
  Matrix,
  Lds,
  ScalarLoad,
  Load,
  Store,
  Atomic,
  CacheControl,
  Wait,
  Barrier,
  BarrierSignal,
  BarrierWait,
};

/// gfx950 has two: vmcnt is `Load` and lgkmcnt is `Lds`.
enum class Counter : uint8_t { Load, Store, Lds, Scalar, Tensor, Async };
constexpr size_t kCounters = 6;
constexpr int8_t kNoWait = -1;

struct Instruction {
  uint32_t address = 0;
  std::string text;
  Unit unit = Unit::Scalar;
  Counter counter = Counter::Load; ///< For memory instructions.
  int slots = 1;                   ///< Of the wave's issue slots.
  int matrixCycles = 0;
  int priority = 0;
  bool writesLds = false;
  bool returnsValue = false; ///< For atomics.
  /// For a wait, how many operations each counter may still have in flight.
  std::array<int8_t, kCounters> allowed{kNoWait, kNoWait, kNoWait, kNoWait, kNoWait, kNoWait};
  /// For a matrix instruction, whether its wave issues nothing until it ends, unless a mode says
  /// so.
  bool holdsWave = false;
  std::optional<bool> allowsCoIssue; ///< For an instruction that sets that mode.
};

/// Reads one line of LLVM's disassembly.
Instruction decodeInstruction(uint32_t address, std::string text, const Target &target);

/// One executed instruction.
struct Step {
  uint32_t instruction = 0; ///< In `Trace::instructions`.
  uint16_t work = 0;        ///< LDS cycles, or segments of global memory.
  uint16_t l2Lines = 0;     ///< Lines that the vector cache does not hold.
  uint16_t newLines = 0;    ///< Of those, the ones that this workgroup has never read.
  uint16_t multicast = 1;   ///< Workgroups that share one read of L2.
};

using WaveTrace = std::vector<Step>;
using WorkgroupTrace = std::vector<WaveTrace>;

/// Of the lines that workgroups running together ask for, the share that is distinct.
struct Sharing {
  double distinctInDie = 1;
  double distinctInChip = 1;
};

struct Sample {
  WorkgroupTrace waves;
  Sharing sharing;
};

struct GridSummary {
  int64_t residentPerUnit = 1;
  /// Workgroups that multiply, in all and on the die that has most. The others end early.
  int64_t busy = 0;
  int64_t busyOnFullestDie = 0;
  int64_t idleOnFullestDie = 0;
  double distinctInDie = 1; ///< As in `Sharing`, and so the next.
  double distinctInChip = 1;

  Sharing sharing() const { return {distinctInDie, distinctInChip}; }
};

struct Trace {
  const Target *target = nullptr;
  std::vector<Instruction> instructions;
  WorkgroupTrace busy; ///< The longest workgroup seen stands for all that multiply.
  WorkgroupTrace idle;
  GridSummary grid;
  /// For uneven workgroups: those that some of the fullest compute units run, in order, as places
  /// in `samples`. If none multiplies, `busy` is empty and the grid counts them all as busy.
  std::vector<std::vector<uint32_t>> queues;
  std::vector<Sample> samples;
};

/// Whether one workgroup can stand for all that have work.
enum class Workgroups : uint8_t { Alike, Uneven };

/// Runs one workgroup to its end, and the first few hundred up to their first matrix instruction.
/// Of uneven ones, it runs a few dozen to their ends.
Result<Trace> captureTrace(const TilegemmEmuLaunch &launch, const Target &target,
                           Workgroups variety = Workgroups::Alike);

/// Saved traces let a calibration be repeated without the emulator. They have no queues.
Result<> saveTrace(const Trace &trace, const std::string &path);
Result<Trace> loadTrace(const std::string &path);

} // namespace tilegemm::timing
