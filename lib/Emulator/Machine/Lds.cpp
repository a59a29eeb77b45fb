#include "Machine/Lds.h"

#include "Machine/Wave.h"

#include <algorithm>
#include <utility>

namespace tilegemm::emu {

Lds::Lds(u32 size, u32 granule, bool checks)
    : size(size), allocated(roundUp(size, granule)), checks(checks), bytes(allocated),
      undefined(divideUp(allocated, 64)) {}

void Lds::reset() {
  races = {};
  if (!std::exchange(written, false))
    return;
  std::ranges::fill(bytes, kJunkByte);
  std::ranges::fill(undefined, ~u64{0});
  racedBytes.clear();
}

template <typename Visit>
void Lds::forEachMarkWord(const Footprint &footprint, Visit visit) {
  for (Span span : *footprint.spans) {
    u32 end = std::min(footprint.base + span.end, allocated);
    for (u32 address = footprint.base + span.begin; address < end;) {
      u32 count = std::min(end - address, 64 - address % 64);
      visit(undefined[address / 64], ~u64{0} >> (64 - count) << address % 64);
      address += count;
    }
  }
}

void Lds::checkRange(Wave &wave, const Footprint &footprint) const {
  if (u32 end = footprint.bounds().end; end > size)
    wave.dispute("LDS out of range: the access reaches byte ", Hex{end - 1},
                 ", and the workgroup has ", size, " bytes");
}

bool Lds::beginRead(Wave &wave, const Footprint &footprint) {
  if (!checks)
    return false;
  checkRange(wave, footprint);
  races.addRead(wave, footprint);
  u64 found = 0;
  forEachMarkWord(footprint, [&](u64 marks, u64 mask) { found |= marks & mask; });
  return found != 0;
}

void Lds::beginWrite(Wave &wave, const Footprint &footprint) {
  written = true;
  if (!checks)
    return;
  checkRange(wave, footprint);
  contested.clear();
  for (const LdsRaces::Overlap &overlap : races.addWrite(wave, footprint)) {
    for (u32 address = overlap.bytes.begin; address < std::min(overlap.bytes.end, allocated);
         ++address) {
      auto earlier = racedBytes.find(address);
      contested.push_back({address, bytes[address], isMarked(address),
                           earlier == racedBytes.end() ? overlap.rivals : earlier->second});
    }
  }
  forEachMarkWord(footprint, [](u64 &marks, u64 mask) { marks &= ~mask; });
  if (!racedBytes.empty())
    for (Span span : *footprint.spans)
      racedBytes.erase(racedBytes.lower_bound(footprint.base + span.begin),
                       racedBytes.lower_bound(footprint.base + span.end));
}

/// Writes that race are harmless if they agree, or if nothing reads the result.
void Lds::endWrite() {
  for (const Contested &byte : contested) {
    if (byte.wasUndefined || byte.oldValue != bytes[byte.address]) {
      markUndefined(byte.address);
      racedBytes[byte.address] = byte.rivals;
    }
  }
}

bool Lds::isUndefined(Wave &wave, u32 address) const {
  if (!isMarked(address))
    return false;
  if (auto raced = racedBytes.find(address); raced != racedBytes.end())
    LdsRaces::reportRivals(wave, address, raced->second);
  wave.origin = {Origin::Kind::Lds, address, wave.current};
  return true;
}

void Lds::markUndefined(u32 address) {
  if (address < allocated)
    undefined[address / 64] |= u64{1} << address % 64;
}

} // namespace tilegemm::emu
