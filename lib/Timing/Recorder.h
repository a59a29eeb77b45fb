// Runs single workgroups of a launch through the emulator's trace hook.
#pragma once

#include "tilegemm-c/Emulator.h"
#include "tilegemm/Timing/Trace.h"

#include <unordered_map>

namespace tilegemm::timing {

/// The start of a workgroup.
struct Probe {
  bool busy = false; ///< Whether it has reached a matrix instruction.
  bool hasEnded = false;
  std::vector<uint64_t> lines; ///< That it reads, in order and each once.
};

void sortDistinct(std::vector<uint64_t> &values);
size_t stepCount(const WorkgroupTrace &workgroup);

class Recorder {
public:
  /// The instructions that it meets are added to `trace`.
  Recorder(const TilegemmEmuLaunch &launch, Trace &trace) : launch(launch), trace(trace) {}

  /// `lines`, if given, gets the lines that the workgroup reads.
  WorkgroupTrace record(int64_t index, std::vector<uint64_t> *lines = nullptr);
  /// Stops once a wave has run `maxSteps` instructions, unless that is 0.
  Probe probe(int64_t index, uint64_t maxSteps);

  bool faulted = false;

private:
  uint32_t intern(const TilegemmEmuStep &step);

  const TilegemmEmuLaunch &launch;
  Trace &trace;
  std::unordered_map<uint32_t, uint32_t> indexByAddress;
};

} // namespace tilegemm::timing
