// Turns a trace into a time.
#pragma once

#include "tilegemm/Config/Machine.h"
#include "tilegemm/Timing/Trace.h"

namespace tilegemm::timing {

/// What held a wave up.
enum class Stall : uint8_t { Issue, Matrix, Vector, Lds, MemoryQueue, MemoryWait, Barrier, Fetch };
constexpr std::array kStallNames{"issue",        "matrix_pipe", "vector_pipe", "lds",
                                 "memory_queue", "memory_wait", "barrier",     "fetch"};

/// The life of the first workgroups on one compute unit, or of a whole queue, in cycles.
struct Profile {
  double cycles = 0;
  double firstMatrix = 0;
  double lastMatrix = 0;
  double matrixBusy = 0; ///< Of the mean SIMD.
  /// Of the mean wave, from its first matrix instruction to its last.
  std::array<double, kStallNames.size()> loopStalls{};
  /// Of the mean wave, over all its life.
  std::array<double, kStallNames.size()> stalls{};
};

struct Estimate {
  double microseconds = 0;
  double clockGHz = 0;
  double rounds = 0; ///< Busy workgroups over the number that the chip holds at once.
  Profile profile;
};

/// `clearedBytes` is the size of a fill that the launcher puts before the kernel, or 0.
Estimate estimateTime(const Trace &trace, const Machine &machine, int64_t clearedBytes = 0);

/// For launches that each wait for the one before, as on a stream.
double sequenceMicroseconds(std::span<const double> launchMicroseconds, const Machine &machine);

/// The estimate and the reasons for it, as a JSON object.
std::string toJson(const Estimate &estimate, const Trace &trace);

} // namespace tilegemm::timing
