// Finds LDS accesses that conflict and that nothing orders, whichever of them happened to run
// first, and remembers which bytes are undefined.
//
// An access is ordered before a later one once its wave has waited for it and, if the later one is
// another wave's, a barrier has followed that wait. One wave's accesses in one queue keep their
// order, except for asynchronous copies.
#pragma once

#include "Code/Instruction.h"

namespace tilegemm::emu {

class LdsRaces {
public:
  explicit LdsRaces(u32 bytes) : lines(divideUp(bytes, kLineBytes)), oldBytes(lines.size()) {}

  void reset();

  /// Adds bytes to the current instruction's footprint.
  void touch(u32 address, u32 count) {
    addToFootprint(address, count, [](u32) {});
  }
  void touchForWrite(u32 address, u32 count, const u8 *memory) {
    addToFootprint(address, count, [&](u32 line) {
      std::memcpy(&oldBytes[line], memory + size_t{line} * kLineBytes, kLineBytes);
    });
  }

  /// Checks and records the footprint. Returns whether it holds an undefined byte.
  bool finishRead(Wave &wave);
  void finishWrite(Wave &wave, const u8 *memory);

  /// Sets the wave's origin if the byte is undefined. Faults if it is so because writes raced.
  bool isUndefined(Wave &wave, u32 address) const;
  void markUndefined(u32 address);

private:
  static constexpr u32 kLineBytes = 64;

  struct Access {
    u64 bytes;
    u32 ticket;
    u32 instruction;
    u8 wave;
    Queue queue;
    bool atomic;
  };

  /// The accesses to a line that no later one has made irrelevant.
  struct Line {
    u64 touched = 0;
    u64 undefined = 0;
    std::vector<Access> writes;
    std::vector<Access> reads;
  };

  template <typename OnNewLine>
  void addToFootprint(u32 address, u32 count, OnNewLine onNewLine) {
    while (count) {
      u32 index = address / kLineBytes, offset = address % kLineBytes;
      u32 size = std::min(count, kLineBytes - offset);
      if (!lines[index].touched) {
        footprint.push_back(index);
        onNewLine(index);
      }
      lines[index].touched |= ~u64{0} >> (kLineBytes - size) << offset;
      address += size;
      count -= size;
    }
  }

  static Access currentAccess(const Wave &wave);
  static bool isOrdered(const Wave &wave, const Access &earlier, const Access &now);
  static bool outrunsCopy(const Wave &wave, const Access &read, const Access &write);
  static std::string describe(const Wave &wave, const Access &access);
  static void report(Wave &wave, const Access &earlier, bool wasWrite, u32 line, u64 bytes);

  std::vector<Line> lines;
  std::vector<u32> footprint;
  /// What the footprint's lines held before the current write.
  std::vector<std::array<u8, kLineBytes>> oldBytes;
};

} // namespace tilegemm::emu
