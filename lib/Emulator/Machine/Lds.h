// A workgroup's LDS.
#pragma once

#include "Checks/LdsRaces.h"

#include <map>

namespace tilegemm::emu {

class Lds {
public:
  Lds(u32 size, u32 granule, bool checks);

  void reset();

  /// An instruction brackets its copies with these. The first returns whether any of the bytes is
  /// undefined.
  bool beginRead(Wave &wave, const Footprint &footprint);
  void beginWrite(Wave &wave, const Footprint &footprint);
  void endWrite();

  /// Outside the allocation, reads give zeros and writes vanish.
  void read(u32 address, void *target, u32 count) const {
    if (u64{address} + count <= allocated)
      std::memcpy(target, &bytes[address], count);
    else
      std::memset(target, 0, count);
  }
  void write(u32 address, const void *source, u32 count) {
    if (u64{address} + count <= allocated)
      std::memcpy(&bytes[address], source, count);
  }

  /// Sets the wave's origin if the byte is undefined. Faults if it is so because writes raced.
  bool isUndefined(Wave &wave, u32 address) const;
  void markUndefined(u32 address);

  PatternCache patterns;

private:
  /// A byte that the current write and an unordered one both cover.
  struct Contested {
    u32 address;
    u8 oldValue;
    bool wasUndefined;
    LdsRaces::Rivals rivals;
  };

  void checkRange(Wave &wave, const Footprint &footprint) const;
  bool isMarked(u32 address) const {
    return address < allocated && bitField(undefined[address / 64], address % 64, 1);
  }
  template <typename Visit>
  void forEachMarkWord(const Footprint &footprint, Visit visit);

  const u32 size;
  const u32 allocated;
  const bool checks;
  bool written = true;
  std::vector<u8> bytes;
  /// A bit for each byte.
  std::vector<u64> undefined;
  LdsRaces races;
  std::vector<Contested> contested;
  /// The bytes that are undefined because two writes raced.
  std::map<u32, LdsRaces::Rivals> racedBytes;
};

} // namespace tilegemm::emu
