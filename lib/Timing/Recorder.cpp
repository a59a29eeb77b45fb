#include "Recorder.h"

#include <algorithm>

namespace tilegemm::timing {
namespace {

constexpr uint64_t kVectorCacheLines = 256;

template <typename OnStep>
bool runWorkgroup(const TilegemmEmuLaunch &launch, int64_t index, uint64_t maxSteps,
                  OnStep onStep) {
  auto forward = [](void *user, const TilegemmEmuStep *step) {
    (*static_cast<OnStep *>(user))(*step);
  };
  return launch.run(&launch, index, maxSteps, forward, &onStep) == 0;
}

/// Appends the number of each aligned block of `bytes` that the step touches.
void appendBlocks(const TilegemmEmuStep &step, uint64_t bytes, std::vector<uint64_t> &blocks) {
  for (const TilegemmEmuRange &range : std::span(step.ranges, step.rangeCount))
    for (uint64_t block = range.address / bytes; block * bytes < range.address + range.bytes;
         ++block)
      if (blocks.empty() || blocks.back() != block)
        blocks.push_back(block);
}

uint16_t saturate(size_t value) { return static_cast<uint16_t>(std::min<size_t>(value, 0xFFFF)); }

} // namespace

void sortDistinct(std::vector<uint64_t> &values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

size_t stepCount(const WorkgroupTrace &workgroup) {
  size_t count = 0;
  for (const WaveTrace &wave : workgroup)
    count += wave.size();
  return count;
}

uint32_t Recorder::intern(const TilegemmEmuStep &step) {
  auto [entry, isNew] = indexByAddress.try_emplace(step.pc, trace.instructions.size());
  if (isNew)
    trace.instructions.push_back(decodeInstruction(step.pc, step.text, *trace.target));
  return entry->second;
}

WorkgroupTrace Recorder::record(int64_t index, std::vector<uint64_t> *lines) {
  WorkgroupTrace waves(launch.waves);
  std::unordered_map<uint64_t, uint64_t> fillOfLine;
  uint64_t fills = 0;
  std::vector<uint64_t> segments;
  faulted |= !runWorkgroup(launch, index, 0, [&](const TilegemmEmuStep &event) {
    Step step{.instruction = intern(event),
              .work = saturate(event.ldsCycles),
              .multicast = saturate(std::max(event.multicast, 1U))};
    if (event.rangeCount) {
      segments.clear();
      appendBlocks(event, kSegmentBytes, segments);
      sortDistinct(segments);
      step.work = saturate(segments.size());
    }
    if (event.rangeCount && trace.instructions[step.instruction].unit == Unit::Load) {
      size_t l2Lines = 0, newLines = 0;
      for (uint64_t segment : segments) {
        auto [fill, isNew] = fillOfLine.try_emplace(segment * kSegmentBytes / kLineBytes);
        newLines += isNew;
        if (isNew || fills - fill->second >= kVectorCacheLines) {
          fill->second = ++fills;
          ++l2Lines;
        }
      }
      step.l2Lines = saturate(l2Lines);
      step.newLines = saturate(newLines);
    }
    waves[event.wave].push_back(step);
  });
  if (lines)
    for (const auto &[line, fill] : fillOfLine)
      lines->push_back(line);
  return waves;
}

Probe Recorder::probe(int64_t index, uint64_t maxSteps) {
  Probe result;
  std::vector<uint64_t> steps(launch.waves);
  faulted |= !runWorkgroup(launch, index, maxSteps, [&](const TilegemmEmuStep &event) {
    const Unit unit = trace.instructions[intern(event)].unit;
    result.busy |= unit == Unit::Matrix;
    ++steps[event.wave];
    if (unit == Unit::Load)
      appendBlocks(event, kLineBytes, result.lines);
  });
  result.hasEnded = maxSteps == 0 || std::ranges::max(steps) < maxSteps;
  sortDistinct(result.lines);
  return result;
}

} // namespace tilegemm::timing
