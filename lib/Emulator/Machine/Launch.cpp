#include "Machine/Launch.h"

#include <algorithm>

namespace tilegemm::emu {
namespace {

constexpr size_t kPacketBytes = 64;
constexpr u32 kMaxScratchBytes = 128 * 1024;

/// The value of an argument that the runtime supplies. The rest, such as hostcall buffers, are 0.
u32 hiddenArgument(const LaunchRequest &request, std::string_view kind) {
  size_t axis = kind.back() - 'x';
  if (kind.starts_with("hidden_block_count_") && axis < 3)
    return request.grid[axis];
  if (kind.starts_with("hidden_group_size_") && axis < 3)
    return request.block[axis];
  if (kind == "hidden_dynamic_lds_size")
    return request.dynamicLdsBytes;
  if (kind == "hidden_grid_dims")
    return request.grid[2] * request.block[2] > 1 ? 3
                                                  : 1 + (request.grid[1] * request.block[1] > 1);
  return 0;
}

std::vector<u8> layOutConstants(const LaunchRequest &request) {
  const Kernel &kernel = *request.kernel;
  std::vector<u8> bytes = request.arguments;
  u64 used = std::max<u64>(
      {bytes.size(), kernel.kernargBytes, kernel.preloadOffset + kernel.preloadWords * 4});
  // Wide scalar loads may read past the last argument.
  bytes.resize(roundUp(used, 64) + kPacketBytes);
  auto put = [&](size_t offset, u32 value, size_t size) {
    std::memcpy(bytes.data() + offset, &value, std::min(size, sizeof(value)));
  };
  for (const KernelArgument &argument : kernel.arguments)
    if (argument.isHidden())
      put(argument.offset, hiddenArgument(request, argument.kind), argument.size);

  size_t packet = bytes.size() - kPacketBytes;
  for (size_t axis = 0; axis < 3; ++axis) {
    put(packet + 4 + 2 * axis, request.block[axis], 2);
    put(packet + 12 + 4 * axis, request.grid[axis] * request.block[axis], 4);
  }
  put(packet + 24, kernel.scratchBytes, 4);
  put(packet + 28, request.ldsBytes(), 4);
  return bytes;
}

void validateShape(const LaunchRequest &request) {
  const Kernel &kernel = *request.kernel;
  auto reject = [&](const auto &...parts) {
    refuse(Status::InvalidConfiguration, "cannot launch ", kernel.name, ": ", parts...);
  };
  for (size_t axis = 0; axis < 3; ++axis) {
    u64 threads = u64{request.grid[axis]} * request.block[axis];
    if (threads == 0 || threads >> 32 || request.block[axis] > 1024)
      reject("a grid of ", request.grid, " workgroups of ", request.block,
             " threads; each axis needs 1 to 1024 threads in a workgroup and below 2^32 in all");
    u32 members = request.cluster[axis];
    if (members == 0 || members > request.chip().maxClusterSize ||
        volume(request.cluster) > request.chip().maxClusterSize)
      reject("a cluster of ", request.cluster, " workgroups; ", request.chip().name,
             " allows 1 to ", request.chip().maxClusterSize);
    if (request.grid[axis] % members)
      reject("a grid of ", request.grid, " is not made of whole clusters of ", request.cluster);
  }
  if (std::max(request.grid[1], request.grid[2]) > 0xFFFF * volume(request.cluster) &&
      !request.chip().isCdna4())
    reject("a grid of ", request.grid, "; y and z may be at most 65535");
  if (u32 most = std::min(kernel.maxThreads, 1024U); volume(request.block) > most)
    reject("a workgroup of ", volume(request.block), " threads; the kernel allows ", most);
  if (kernel.requiredBlock && request.block != *kernel.requiredBlock)
    reject("a workgroup of ", request.block, " threads; the kernel needs ", *kernel.requiredBlock);
  if (kernel.requiredCluster && request.cluster != *kernel.requiredCluster)
    reject("a cluster of ", request.cluster, "; the kernel needs ", *kernel.requiredCluster);
}

} // namespace

Occupancy LaunchRequest::occupancy() const {
  const Chip &target = chip();
  auto fitting = [&](unsigned perSimd) { return perSimd * target.simdsPerUnit / waves(); };
  Occupancy result{fitting(target.wavesPerSimd), 0, "waves"};
  auto limit = [&](u64 workgroups, std::string_view cause) {
    if (workgroups < result.workgroupsPerUnit)
      result = {static_cast<unsigned>(workgroups), 0, cause};
  };
  limit(fitting(target.vectorRegisters / (kernel->vgprs + kernel->agprs)), "registers");
  if (ldsBytes())
    limit(target.ldsBytes / roundUp(ldsBytes(), target.ldsGranule), "lds");
  result.wavesPerSimd = divideUp(u64{result.workgroupsPerUnit} * waves(), target.simdsPerUnit);
  return result;
}

void LaunchRequest::validate() const {
  validateShape(*this);
  auto reject = [&](const auto &...parts) {
    refuse(Status::LaunchOutOfResources, "cannot launch ", kernel->name, ": it needs ", parts...);
  };
  if (ldsBytes() > chip().ldsBytes)
    reject(ldsBytes(), " bytes of LDS (", kernel->ldsBytes, " static and ", dynamicLdsBytes,
           " dynamic), and ", chip().name, " has ", chip().ldsBytes);
  if (occupancy().workgroupsPerUnit == 0)
    reject(kernel->vgprs + kernel->agprs, " vector registers in each of ", waves(), " waves, and ",
           chip().name, " has ", chip().vectorRegisters, " on each of ", chip().simdsPerUnit,
           " SIMDs");
  if (kernel->scratchBytes > kMaxScratchBytes)
    reject(kernel->scratchBytes, " bytes of scratch per lane, and the limit is ", kMaxScratchBytes);
}

void Statistics::add(const Statistics &other) {
  for (size_t i = 0; i < runs.size(); ++i) {
    runs[i] += other.runs[i];
    conflictCycles[i] += other.conflictCycles[i];
  }
  ldsCycles += other.ldsCycles;
  bytesRead += other.bytesRead;
  bytesWritten += other.bytesWritten;
  activeWorkgroups += other.activeWorkgroups;
  fewestMatrix = std::min(fewestMatrix, other.fewestMatrix);
  mostMatrix = std::max(mostMatrix, other.mostMatrix);
}

Launch::Launch(LaunchRequest asked, std::vector<Range> ranges)
    : request(std::move(asked)), chip(request.chip()), kernel(*request.kernel),
      program(request.object->program), checks(request.options.checks),
      strict(request.options.disputed == Disputed::Auto
                 ? request.object->hasManifest
                 : request.options.disputed == Disputed::Error),
      constants(layOutConstants(request)), memory(withOwnRanges(std::move(ranges))) {}

std::vector<Range> Launch::withOwnRanges(std::vector<Range> ranges) const {
  ranges.push_back({kernargAddress(), constants.size(), false});
  ranges.push_back({imageAddress(), kernel.object->image.size(), false});
  return ranges;
}

u64 Launch::packetAddress() const { return kernargAddress() + constants.size() - kPacketBytes; }

void Launch::warn(const Instruction &instruction, const std::string &text) {
  std::lock_guard lock(warningsMutex);
  warningByInstruction.try_emplace(instruction.index, text);
}

std::vector<std::string> Launch::warnings() {
  std::lock_guard lock(warningsMutex);
  std::vector<std::string> all;
  all.reserve(warningByInstruction.size());
  for (const auto &[index, text] : warningByInstruction)
    all.push_back(text);
  return all;
}

} // namespace tilegemm::emu
