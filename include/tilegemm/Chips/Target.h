// Facts about each chip. Passes ask these tables and never test a chip's name.
#pragma once

#include "tilegemm/Abi/Format.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

namespace tilegemm {

/// Whose back end compiles for a chip, and whose driver launches on it.
enum class Vendor : uint8_t { Amd, Nvidia };

/// How tiles travel from global to shared memory.
enum class CopyEngine : uint8_t {
  LaneLoads,   ///< Each lane loads 16 bytes through a buffer; shared memory is swizzled.
  TensorMover, ///< AMD's TDM: one instruction moves a 2-D tile; shared memory is padded.
  TensorMaps,  ///< NVIDIA's TMA: likewise, from a map that the host encodes; it is swizzled.
};

/// The family of matrix, wait and barrier instructions.
enum class InstructionSet : uint8_t { Mfma, Wmma, Wgmma };

/// The matrix instruction. Lane `l` holds row `l % rows` of each operand; `l / rows` is its lane
/// group. Run `j` of lane group `g` is the 16 bytes at `16 * (j * laneGroups + g)` in that row.
struct MmaAtom {
  int rows;
  int k;
  int scaleBlock; ///< Elements of K under one of the instruction's E8M0 scales.
  /// Whether a lane holds all of its row's scales, one to a byte, rather than one for each group.
  bool scalesShareRegister;
  int cycles8Bit;
  int cycles4Bit;
  /// The most elements of K that it may sum before an f32 addition takes over, or 0 for any.
  int promoteEvery = 0;
  /// Whether one instruction can take two atoms of b, if both operands have 4 bits.
  bool pairs4Bit = false;
  /// It takes two operands that are in the same one of these, with their scales.
  std::span<const BlockFormat> blockFormats = {};

  bool takes(const BlockFormat &format) const {
    return std::ranges::count(blockFormats, format) != 0;
  }
  bool takes4Bit() const { return cycles4Bit != 0; }
};

struct SharedMemory {
  int bytes;
  int banks;
  int bytesPerCycle;
  /// Masks of the lanes that a 16-byte or an 8-byte read serves together.
  std::span<const uint64_t> phases16;
  std::span<const uint64_t> phases8;
  /// In a transposing read, the bit of the lane number that picks the upper 8 of 16 rows.
  int transposeHalfBit;
  /// What the driver keeps for each workgroup. `bytes` allows for that of one.
  int reservedBytes = 0;
};

/// Rules that the silicon sets and LLVM 22 does not know. docs/errata.md gives their sources.
struct Errata {
  /// Whether a kernel must start with a fixed VALU and a fixed vector memory instruction.
  bool needsEntrySequence = false;
  /// How many tensor (TDM) copies a wave may have in flight, or 0 for any number.
  int maxTensorCopies = 0;
  /// Whether v_pk_fma_f32 may drop its low result when that takes the high half of a source.
  bool dropsPackedFma = false;
  /// Whether an instruction waits for the register that an unused source field names.
  bool stallsOnUnusedSources = false;
};

/// A code object has this section if it was compiled to keep those rules.
constexpr std::string_view kErrataSection = ".tilegemm.errata";

/// How a chip's vector units take to the expert layer's decode kernels.
struct DecodeLimits {
  int usualWaves = 8;
  /// For one token. Fewer workgroups would leave too many compute units with nothing to load.
  int enoughForGateUp = 256, enoughForDown = 256;
  /// How much longer than a matmul they take for each byte, beside 16-bit activations.
  double wideLoss = 0.25;
};

struct Target {
  std::string_view name;
  std::string_view features; ///< For LLVM.
  InstructionSet instructions;
  CopyEngine copyEngine;
  int waveSize;
  int computeUnits;
  int dies; ///< Workgroups go to these in turn, and each has an L2 of its own.
  int simdsPerUnit;
  int registersPerSimdLane;
  int addressableRegisters; ///< Of those, how many ordinary vector instructions can name.
  /// How many of those an operand can name, if a mode has to supply the rest of the number; or 0.
  int bankRegisters = 0;
  int maxClusterSize;
  int maxMulticast;
  int maxCopiesInFlight; ///< The largest count that a wait can hold.
  int maxReadsInFlight;
  bool packedMathOverlapsMatrix; ///< Whether packed f32 can issue while a matrix op runs.
  int deviceScopeAtomicBits;     ///< In the cache policy of a buffer atomic.
  int preloadedArgumentBytes;    ///< What a wave finds in its scalar registers as it starts.
  MmaAtom atom;
  SharedMemory shared;
  ScaleOrder nativeScaleOrder;
  // Published peaks, for the cost model.
  double clockGHz;
  double memoryBytesPerNs;
  Vendor vendor = Vendor::Amd;
  std::string_view triple = "amdgcn-amd-amdhsa"; ///< For LLVM.
  /// The bytes of one row that a store must cover so as to fill a request to the cache.
  int storeSegmentBytes = 64;
  /// Whether the driver compiles LLVM's output again, and only then orders loads and allots
  /// registers, as with PTX.
  bool hasVirtualIsa = false;
  /// The order of weights that its copy engine reads fastest.
  WeightOrder nativeWeightOrder = WeightOrder::Tiled16;
  int packedFloats = 2;       ///< The f32 values that a lane multiplies with one instruction.
  int wideLoadAlignment = 16; ///< What the address of a load of 16 bytes must be a multiple of.
  bool loadsReturnInOrder = true;
  DecodeLimits decode = {};
  Errata errata = {};
  double l2Bytes = 0; ///< For a cost model that needs it.

  /// Whether four waves multiply together, straight from shared memory. See WarpGroups.h.
  bool hasWarpGroups() const { return instructions == InstructionSet::Wgmma; }
  int laneGroups() const { return waveSize / atom.rows; }
  bool hasAccumulatorFile() const { return addressableRegisters < registersPerSimdLane; }
};

std::span<const Target> allTargets();
Result<const Target *> findTarget(std::string_view name);

} // namespace tilegemm
