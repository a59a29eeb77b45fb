// One run of a kernel: what was asked for, and the state that its workgroups share.
#pragma once

#include "Checks/GlobalRaces.h"
#include "Code/CodeObject.h"
#include "Options.h"

#include <map>

namespace tilegemm::emu {

struct Occupancy {
  unsigned workgroupsPerUnit;
  unsigned wavesPerSimd;
  std::string_view limitedBy;
};

/// A launch as the caller described it. A graph runs one request many times.
struct LaunchRequest {
  std::shared_ptr<const CodeObject> object;
  const Kernel *kernel;
  /// In workgroups.
  Dim3 grid;
  Dim3 block;
  Dim3 cluster;
  u32 dynamicLdsBytes;
  std::vector<u8> arguments;
  Options options;

  const Chip &chip() const { return object->chip; }
  unsigned waves() const { return divideUp(volume(block), chip().lanes); }
  u64 ldsBytes() const { return u64{kernel->ldsBytes} + dynamicLdsBytes; }
  Occupancy occupancy() const;
  /// Refuses what the kernel or the chip does not allow.
  void validate() const;
};

/// What some of a launch's workgroups did.
struct Statistics {
  /// For each instruction of the program.
  std::vector<u64> runs;
  std::vector<u64> conflictCycles;
  u64 ldsCycles = 0;
  u64 bytesRead = 0;
  u64 bytesWritten = 0;
  /// Over the workgroups that ran a matrix instruction.
  u64 activeWorkgroups = 0;
  u64 fewestMatrix = ~u64{0};
  u64 mostMatrix = 0;

  explicit Statistics(size_t instructions) : runs(instructions), conflictCycles(instructions) {}
  void add(const Statistics &other);
};

class Launch {
public:
  Launch(LaunchRequest request, std::vector<Range> memory);

  const LaunchRequest request;
  const Chip &chip;
  const Kernel &kernel;
  const Program &program;
  const bool checks;
  /// Whether to hold the kernel to the most cautious source, and make disputes faults.
  const bool strict;
  /// The kernel's arguments, and after them the dispatch packet.
  const std::vector<u8> constants;
  AddressSpace memory;
  GlobalRaces globalRaces;
  /// Set by the first fault, so that other workgroups stop.
  std::atomic<bool> abandoned = false;

  u64 kernargAddress() const { return addressOf(constants.data()); }
  u64 packetAddress() const;
  u64 imageAddress() const { return addressOf(kernel.object->image.data()); }
  u64 clusterCount() const { return volume(request.grid) / volume(request.cluster); }

  /// Keeps the first warning about each instruction.
  void warn(const Instruction &instruction, const std::string &text);
  std::vector<std::string> warnings();

private:
  std::vector<Range> withOwnRanges(std::vector<Range> memory) const;

  std::mutex warningsMutex;
  std::map<u32, std::string> warningByInstruction;
};

/// The JSON text that tilegemmEmuLastReport documents.
std::string writeReport(Launch &launch, const Statistics &statistics, double seconds);

} // namespace tilegemm::emu
