#include "tilegemm/Ops/Matmul/Layout/Swizzle.h"

#include <algorithm>
#include <array>
#include <bit>

namespace tilegemm {
namespace {

struct Place {
  int line = 0;
  int chunk = 0;
  int byte = 0;
};

Place firstRead(const StagedTile &tile, const Target &target, int lane) {
  const int row = lane % target.atom.rows;
  const int group = lane / target.atom.rows;
  if (tile.storage == Storage::Tiled16)
    return {.chunk = lane};
  if (tile.storage == Storage::Rows)
    return {.line = row, .chunk = group};
  const int halfBit = target.shared.transposeHalfBit;
  const int k = (row >> (halfBit + 1) << halfBit) | (row & ((1 << halfBit) - 1));
  return {.line = group * kChunkBytes + k, .byte = (row >> halfBit & 1) * 8};
}

} // namespace

int applySwizzle(const Swizzle &swizzle, int chunk, int line) {
  for (size_t bit = 0; bit < swizzle.size(); ++bit)
    if (swizzle[bit] >= 0)
      chunk ^= (line >> swizzle[bit] & 1) << bit;
  return chunk;
}

int countReadConflicts(const StagedTile &tile, const Target &target, const Swizzle &swizzle) {
  const bool transposing = tile.storage == Storage::Columns;
  const int laneBytes = transposing ? 8 : kChunkBytes;
  const int pitch = operandSlot(tile, target, 1).pitch;
  int conflicts = 0;
  std::vector<int> hits;
  for (uint64_t phase : transposing ? target.shared.phases8 : target.shared.phases16) {
    hits.assign(target.shared.banks * 4 / laneBytes, 0);
    for (; phase != 0; phase &= phase - 1) {
      const Place place = firstRead(tile, target, std::countr_zero(phase));
      const int address = place.line * pitch + place.byte +
                          applySwizzle(swizzle, place.chunk, place.line) * kChunkBytes;
      ++hits[address / laneBytes % hits.size()];
    }
    conflicts += *std::ranges::max_element(hits) - 1;
  }
  return conflicts;
}

Swizzle chooseSwizzle(const StagedTile &tile, const Target &target) {
  if (target.copyEngine != CopyEngine::LaneLoads || tile.storage == Storage::Tiled16)
    return {};
  // Only line bits that come from the lane number, so that a wave's other reads are a constant
  // offset away.
  const std::array<int, 5> choices{-1, 0, 1, 2, tile.storage == Storage::Columns ? 4 : 3};
  const auto chunks = static_cast<unsigned>(operandSlot(tile, target, 1).lineBytes / kChunkBytes);
  const int bits = std::min(std::countr_zero(chunks), 4);

  Swizzle best;
  int fewest = countReadConflicts(tile, target, best);
  // The count runs through the low bits first: each flipped bit may cost an address register.
  for (size_t count = 1; fewest > 0; ++count) {
    Swizzle candidate;
    for (size_t digits = count; digits != 0; digits /= choices.size())
      candidate.push_back(choices[digits % choices.size()]);
    if (std::ssize(candidate) > bits)
      break;
    if (const int conflicts = countReadConflicts(tile, target, candidate); conflicts < fewest) {
      fewest = conflicts;
      best = candidate;
    }
  }
  return best;
}

} // namespace tilegemm
