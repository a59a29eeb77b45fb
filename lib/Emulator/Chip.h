// What the emulator knows about each chip. It shares no table with the compiler, on purpose.
#pragma once

#include "Basics.h"

#include <span>

namespace tilegemm::emu {

/// The lanes that LDS serves together, for one kind of access.
struct LdsPhases {
  bool write;
  unsigned maxBytes;
  unsigned banks;
  std::array<u64, 8> lanes;
};

/// The two instruction sets differ in encodings, counters, descriptors and hazards all at once.
enum class Family : u8 { Cdna4, Cdna5 };

struct Chip {
  std::string_view name;
  Family family;
  unsigned elfMachine;
  unsigned lanes;
  unsigned computeUnits;
  unsigned simdsPerUnit;
  unsigned wavesPerSimd;
  unsigned vectorRegisters;
  unsigned registerGranule;
  unsigned ldsBytes;
  unsigned ldsGranule;
  unsigned maxClusterSize;
  unsigned clockKilohertz;
  unsigned l2Bytes;
  u64 memoryBytes;
  /// A full counter stalls issue, which completes the oldest access as a wait would.
  unsigned maxVectorMemoryCount;
  unsigned maxLdsCount;
  /// Firmware that preloads kernel arguments skips this much code, which would load them.
  unsigned preloadPrologueBytes;
  std::span<const LdsPhases> ldsPhases;

  bool isCdna4() const { return family == Family::Cdna4; }
  const LdsPhases &phasesFor(bool write, unsigned bytes) const;
};

std::span<const Chip> allChips();

} // namespace tilegemm::emu
