#include "Chip.h"

#include <algorithm>

namespace tilegemm::emu {
namespace {

constexpr u64 kHalf = 0xFFFFFFFF;
constexpr u64 high(u64 lanes) { return lanes << 32; }

// The reads and the 8-byte write were measured by others. The other writes assume consecutive
// lanes that fill 32 banks.
constexpr LdsPhases kGfx950Phases[] = {
    {false, 4, 64, {~u64{0}}},
    {false, 8, 64, {kHalf, high(kHalf)}},
    {false,
     12,
     32,
     {0x00F0000F, 0x000F00F0, 0xF0000F00, 0x0F00F000, high(0x00F0000F), high(0x000F00F0),
      high(0xF0000F00), high(0x0F00F000)}},
    {false, 16, 64, {0x0FF0F00F, 0xF00F0FF0, high(0x0FF0F00F), high(0xF00F0FF0)}},
    {true, 4, 32, {kHalf, high(kHalf)}},
    {true, 8, 32, {0xFFFF, 0xFFFF0000, high(0xFFFF), high(0xFFFF0000)}},
    {true,
     16,
     32,
     {0xFF, 0xFF00, 0xFF0000, 0xFF000000, high(0xFF), high(0xFF00), high(0xFF0000),
      high(0xFF000000)}},
};

// No source gives these. They assume consecutive lanes that fill 64 banks.
constexpr LdsPhases kGfx1250Phases[] = {
    {false, 8, 64, {kHalf}},
    {false, 16, 64, {0xFFFF, 0xFFFF0000}},
    {true, 8, 64, {kHalf}},
    {true, 16, 64, {0xFFFF, 0xFFFF0000}},
};

constexpr Chip kChips[] = {
    {.name = "gfx950",
     .family = Family::Cdna4,
     .elfMachine = 0x4F,
     .lanes = 64,
     .computeUnits = 256,
     .simdsPerUnit = 4,
     .wavesPerSimd = 8,
     .vectorRegisters = 512,
     .registerGranule = 8,
     .ldsBytes = 160 * 1024,
     .ldsGranule = 1280,
     .maxClusterSize = 1,
     .clockKilohertz = 2'400'000,
     .l2Bytes = 4 << 20,
     .memoryBytes = u64{288} << 30,
     .maxVectorMemoryCount = 63,
     .maxLdsCount = 15,
     .preloadPrologueBytes = 256,
     .ldsPhases = kGfx950Phases},
    {.name = "gfx1250",
     .family = Family::Cdna5,
     .elfMachine = 0x49,
     .lanes = 32,
     .computeUnits = 256,
     .simdsPerUnit = 4,
     .wavesPerSimd = 16,
     .vectorRegisters = 1024,
     .registerGranule = 16,
     .ldsBytes = 320 * 1024,
     .ldsGranule = 2048,
     .maxClusterSize = 16,
     .clockKilohertz = 2'400'000,
     .l2Bytes = 192 << 20,
     .memoryBytes = u64{432} << 30,
     .maxVectorMemoryCount = 63,
     .maxLdsCount = 63,
     .preloadPrologueBytes = 0,
     .ldsPhases = kGfx1250Phases},
};

} // namespace

const LdsPhases &Chip::phasesFor(bool write, unsigned bytes) const {
  return *std::ranges::find_if(
      ldsPhases, [&](const LdsPhases &row) { return row.write == write && bytes <= row.maxBytes; });
}

std::span<const Chip> allChips() { return kChips; }

} // namespace tilegemm::emu
