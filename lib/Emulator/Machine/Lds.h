// A workgroup's LDS. An instruction calls read() or write() for each piece, and then finish().
#pragma once

#include "Checks/LdsRaces.h"

namespace tilegemm::emu {

class Lds {
public:
  Lds(u32 size, u32 granule, bool checks)
      : races(checks ? roundUp(size, granule) : 0), bytes(roundUp(size, granule)), size(size),
        checks(checks) {}

  void reset();

  void read(Wave &wave, u32 address, void *target, u32 count) {
    if (!isInside(address, count))
      return readOutside(wave, address, target, count);
    if (checks)
      races.touch(address, count);
    std::memcpy(target, &bytes[address], count);
  }
  void write(Wave &wave, u32 address, const void *source, u32 count) {
    if (!isInside(address, count) && !mayTouchOutside(wave, address, count))
      return;
    if (checks)
      races.touchForWrite(address, count, bytes.data());
    std::memcpy(&bytes[address], source, count);
  }

  /// Returns whether any byte that was read is undefined.
  bool finishRead(Wave &wave) {
    used = true;
    return checks && races.finishRead(wave);
  }
  void finishWrite(Wave &wave) {
    used = true;
    if (checks)
      races.finishWrite(wave, bytes.data());
  }

  LdsRaces races;

private:
  bool isInside(u32 address, u32 count) const { return u64{address} + count <= size; }
  bool mayTouchOutside(Wave &wave, u32 address, u32 count) const;
  void readOutside(Wave &wave, u32 address, void *target, u32 count);

  /// The allocation, which is `size` rounded up.
  std::vector<u8> bytes;
  u32 size;
  bool checks;
  bool used = true;
};

/// Adds the cycles and the bank conflicts of one access by each lane of `mask` to the statistics.
void countBankConflicts(Wave &wave, const Lanes &addresses, u64 mask, unsigned bytes, bool write);

} // namespace tilegemm::emu
