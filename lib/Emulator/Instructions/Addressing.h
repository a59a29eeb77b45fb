// How buffer, global and scratch instructions find each lane's bytes.
#pragma once

#include "Machine/Wave.h"

namespace tilegemm::emu {

struct LaneAddresses {
  std::array<u64, kMaxLanes> address;
  /// How many of the lane's bytes, from the first, are in range.
  std::array<u8, kMaxLanes> inRange;
};

struct Addressing {
  enum class Space : u8 { Buffer, Global, Scratch };

  Space space = Space::Global;
  /// A buffer's resource or a scalar base.
  Operand base;
  Operand laneOffset;
  Operand laneIndex;
  Operand scalarOffset;
  i32 immediate = 0;
  u8 bytes = 4;
  bool scalesOffset = false;
  /// An atomic is in range whole or not at all; anything else is checked dword by dword.
  bool isAtomic = false;

  void locate(Wave &wave, u64 mask, LaneAddresses &lanes) const;
};

} // namespace tilegemm::emu
