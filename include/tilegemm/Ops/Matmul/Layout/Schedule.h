// The order of copies, reads and multiplies in one K step, as data.
#pragma once

#include "tilegemm/Ops/Matmul/KernelConfig.h"

#include <span>

namespace tilegemm {

enum class Side : uint8_t { A, B };

struct ScheduleEvent {
  enum class Kind : uint8_t {
    Copy,     ///< Starts moving `part` of `side` from global to shared memory.
    Read,     ///< Moves `part` of `side` from shared memory to registers.
    Multiply, ///< Part `part` of a times part `partB` of b.
    Barrier,
    Fence, ///< Ends a phase. Only the instructions of one phase are interleaved.
  };

  Kind kind;
  Side side = Side::A;
  int part = 0;
  int partB = 0;
  /// How many steps ahead of the multiplies it runs. A copy adds the number of buffers to this.
  int ahead = 0;
};

struct Schedule {
  int parts;     ///< Each operand is read and multiplied in this many pieces of equal rows,
  int copyParts; ///< and copied in this many.
  /// Whether half of the waves run one barrier behind, so that they read while the rest multiply.
  bool staggered;
  std::span<const ScheduleEvent> events;
};

const Schedule &scheduleOf(ScheduleKind kind);

} // namespace tilegemm
