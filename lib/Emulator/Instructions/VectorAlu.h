// A decoded VALU instruction. Packed and dual instructions and conversions have several parts,
// which all read before any writes.
#pragma once

#include "Instructions/LaneOperation.h"

#include <optional>

namespace tilegemm::emu {

/// Some bits of a register.
struct Field {
  u8 offset = 0;
  u8 width = 32;

  static Field half(bool high) { return {static_cast<u8>(high ? 16 : 0), 16}; }
  bool isWhole() const { return width == 32; }
};

struct LaneSource {
  enum class Widening : u8 { None, Sign, FromHalf, FromBf16 };

  /// Its `negate` and `absolute` apply last. A constant holds its final bits.
  Operand operand;
  LaneType type;
  Field field;
  Widening widening = Widening::None;
  bool takesDpp = false;
};

/// Data-parallel primitives: a source, most often the first, comes from another lane.
struct Dpp {
  static constexpr u8 kNoLane = 0xFF;

  std::array<u8, kMaxLanes> sourceLanes;
  u64 writableLanes;
  /// What a lane with no valid source does: read zero, or leave its result alone.
  bool readsZero;
  bool readsInactive;
};

struct LanePart {
  /// What becomes of the result register's bits outside `field`.
  enum class Rest : u8 { Zero, Sign, Keep };

  const LaneOperation *operation;
  std::array<LaneSource, kMaxSources> sources;
  /// If it is a scalar register, one lane is computed, whatever EXEC holds.
  Operand result;
  Field field;
  Rest rest = Rest::Zero;
  /// Where the lanes' carries or comparisons go.
  Operand mask;
  Operand exec;
  bool clamp = false;
  float multiplier = 1;
};

struct VectorOperation {
  static constexpr unsigned kMaxParts = 8;

  std::vector<LanePart> parts;
  std::optional<Dpp> dpp;

  void operator()(Wave &wave) const;
};

class Syntax;
std::optional<Dpp> decodeDpp(Syntax &syntax, unsigned lanes);
Field sdwaField(Syntax &syntax, std::string_view name, Field absent);
/// Null if the mnemonic is no conversion to or from FP8 or FP4.
std::optional<VectorOperation> decodeConversion(Syntax &syntax);

} // namespace tilegemm::emu
