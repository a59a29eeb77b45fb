#include "tilegemm/Chips/Target.h"

#include <array>

namespace tilegemm {
namespace {

// Measured by HipKittens: lanes {0-3, 12-15, 20-27} and {4-11, 16-19, 28-31}, then both plus 32.
constexpr std::array<uint64_t, 4> kWave64Phases16{0x0FF0F00F, 0xF00F0FF0, 0x0FF0F00FULL << 32,
                                                  0xF00F0FF0ULL << 32};
constexpr std::array<uint64_t, 2> kWave64Phases8{0xFFFFFFFF, 0xFFFFFFFFULL << 32};

// Unpublished: these assume 256 bytes a clock to consecutive lanes.
constexpr std::array<uint64_t, 2> kWave32Phases16{0x0000FFFF, 0xFFFF0000};
constexpr std::array<uint64_t, 1> kWave32Phases8{0xFFFFFFFF};

// Otherwise LLVM merges narrow reads into wide ones that only one mode of the hardware can do.
constexpr std::string_view kAlignedAccessesOnly = "-unaligned-access-mode";
// Also, LLVM 22 gives packed bf16 arithmetic the wrong half of an inline constant, and takes the
// bf16 estimate of a square root for a correctly rounded one. When it selects v_fma_mixlo_bf16, it
// drops the conversion of an f16 operand. Without these instructions it computes in f32.
constexpr std::string_view kWithoutBf16Arithmetic =
    "-unaligned-access-mode,-bf16-pk-insts,-bf16-trans-insts,-fma-mix-bf16-insts";

constexpr std::array kWmmaBlockFormats{
    BlockFormat{.element = ElementType::E2M1, .scale = ElementType::E4M3, .block = 16}, // NVFP4
};

constexpr std::array kTargets{
    Target{.name = "gfx950",
           .features = kAlignedAccessesOnly,
           .instructions = InstructionSet::Mfma,
           .copyEngine = CopyEngine::LaneLoads,
           .waveSize = 64,
           .computeUnits = 256,
           .dies = 8,
           .simdsPerUnit = 4,
           .registersPerSimdLane = 512,
           .addressableRegisters = 256,
           .maxClusterSize = 1,
           .maxMulticast = 1,
           .maxCopiesInFlight = 63,
           .maxReadsInFlight = 15,
           .packedMathOverlapsMatrix = false,
           .deviceScopeAtomicBits = 0,
           .preloadedArgumentBytes = 56,
           .atom = {.rows = 16,
                    .k = 128,
                    .scaleBlock = 32,
                    .scalesShareRegister = false,
                    .cycles8Bit = 32,
                    .cycles4Bit = 16},
           .shared = {.bytes = 160 * 1024,
                      .banks = 64,
                      .bytesPerCycle = 256,
                      .phases16 = kWave64Phases16,
                      .phases8 = kWave64Phases8,
                      .transposeHalfBit = 0},
           .nativeScaleOrder = ScaleOrder::N32K8,
           .clockGHz = 2.4,
           .memoryBytesPerNs = 8000,
           .wideLoadAlignment = 4,
           // An instruction takes four cycles here, so the quantising weighs more. Half of the
           // units are enough to keep the memory busy.
           .decode = {.usualWaves = 16, .enoughForGateUp = 144, .enoughForDown = 128},
           .errata = {.dropsPackedFma = true}},
    Target{.name = "gfx1250",
           .features = kWithoutBf16Arithmetic,
           .instructions = InstructionSet::Wmma,
           .copyEngine = CopyEngine::TensorMover,
           .waveSize = 32,
           .computeUnits = 256,
           .dies = 8,
           .simdsPerUnit = 4,
           .registersPerSimdLane = 1024,
           .addressableRegisters = 1024,
           .bankRegisters = 256,
           .maxClusterSize = 16,
           .maxMulticast = 5,
           .maxCopiesInFlight = 63,
           .maxReadsInFlight = 63,
           .packedMathOverlapsMatrix = true,
           .deviceScopeAtomicBits = 2 << 3,
           .preloadedArgumentBytes = 96,
           .atom = {.rows = 16,
                    .k = 128,
                    .scaleBlock = 32,
                    .scalesShareRegister = true,
                    .cycles8Bit = 8,
                    .cycles4Bit = 4,
                    .pairs4Bit = true,
                    .blockFormats = kWmmaBlockFormats},
           .shared = {.bytes = 320 * 1024,
                      .banks = 64,
                      .bytesPerCycle = 512,
                      .phases16 = kWave32Phases16,
                      .phases8 = kWave32Phases8,
                      .transposeHalfBit = 2},
           .nativeScaleOrder = ScaleOrder::N32K4,
           .clockGHz = 2.4,
           .memoryBytesPerNs = 23300,
           .errata = {.needsEntrySequence = true,
                      .maxTensorCopies = 11,
                      .stallsOnUnusedSources = true}},
    // The H100 SXM.
    Target{
        .name = "sm_90a",
        .features = "+ptx83",
        .instructions = InstructionSet::Wgmma,
        .copyEngine = CopyEngine::TensorMaps,
        .waveSize = 32,
        .computeUnits = 132,
        .dies = 1,
        .simdsPerUnit = 4,
        .registersPerSimdLane = 512,
        .addressableRegisters = 255,
        .maxClusterSize = 8,
        .maxMulticast = 2,
        .atom = {.rows = 16, .k = 128, .cycles8Bit = 32, .promoteEvery = 128},
        .shared = {.bytes = 227 * 1024, .banks = 32, .bytesPerCycle = 128, .reservedBytes = 1024},
        .nativeScaleOrder = ScaleOrder::Strided,
        .clockGHz = 1.98,
        .memoryBytesPerNs = 3350,
        .vendor = Vendor::Nvidia,
        .triple = "nvptx64-nvidia-cuda",
        .storeSegmentBytes = 32,
        .hasVirtualIsa = true,
        .nativeWeightOrder = WeightOrder::Plain,
        .packedFloats = 1,
        .loadsReturnInOrder = false,
        .decode = {.wideLoss = 0},
        .l2Bytes = 50e6},
};

} // namespace

std::span<const Target> allTargets() { return kTargets; }

Result<const Target *> findTarget(std::string_view name) {
  std::string allowed;
  for (const Target &target : kTargets) {
    if (target.name == name)
      return &target;
    allowed += concat(allowed.empty() ? "" : ", ", target.name);
  }
  return fail("target is '", name, "'; allowed: ", allowed);
}

} // namespace tilegemm
