// A decoded instruction: what it reads and writes, how it is counted, and how it runs.
#pragma once

#include "Basics.h"

#include <functional>
#include <vector>

namespace tilegemm::emu {

class Wave;

// One numbering for all registers: the scalar ones by their encoding, then the vector file.
inline constexpr unsigned kVcc = 106;
inline constexpr unsigned kTtmp = 108;
inline constexpr unsigned kM0 = 124;
inline constexpr unsigned kExec = 126;
inline constexpr unsigned kScc = 128;
inline constexpr unsigned kFirstVector = 130;
inline constexpr unsigned kFirstAccumulator = kFirstVector + 256;

std::string registerName(unsigned index, bool hasAccumulators);

/// The operand positions to which s_set_vgpr_msb and s_set_gpr_idx_on add an offset.
enum class Slot : u8 { Source0, Source1, Source2, Result, Fixed };

struct Operand {
  enum class Kind : u8 { None, Scalar, Vector, Integer, Float };

  Kind kind = Kind::None;
  Slot slot = Slot::Fixed;
  u8 count = 0;
  u16 index = 0;
  bool accumulator = false;
  bool negate = false;
  bool absolute = false;
  bool signExtended = false;
  bool highHalf = false;
  /// An integer, or the bits of a double.
  u64 value = 0;

  static Operand scalar(unsigned index, unsigned count = 1) {
    return {
        .kind = Kind::Scalar, .count = static_cast<u8>(count), .index = static_cast<u16>(index)};
  }
  static Operand integer(u64 value) { return {.kind = Kind::Integer, .value = value}; }

  bool isPresent() const { return kind != Kind::None; }
  bool isScalar() const { return kind == Kind::Scalar; }
  bool isVector() const { return kind == Kind::Vector; }
  bool isRegister() const { return isScalar() || isVector(); }

  /// One register of a tuple.
  Operand word(unsigned offset) const {
    Operand part = *this;
    if (isRegister()) {
      part.index += offset;
      part.count = 1;
    }
    return part;
  }
};

/// Why a register is used, where that changes the wait states it needs.
enum class Role : u8 { Plain, MatrixInput, MatrixAddend, WideStoreData, LaneSelect, Mask, LdsBase };

struct RegisterUse {
  u16 index;
  u8 count;
  Slot slot;
  bool accumulator;
  bool write;
  Role role;
};

enum class Class : u8 { Matrix, Valu, Salu, Smem, Lds, Vmem, Tensor, Branch, Wait, Barrier, Other };

std::string_view className(Class kind);

/// The streams of memory accesses that waits count. All but Scalar complete in order. CDNA4 sends
/// its stores through Load too.
enum class Queue : u8 { Load, Store, Lds, Scalar, AsyncLoad, AsyncStore, Tensor, None };

/// A number of accesses in each queue. An access's ticket is the count once it has been issued.
struct QueueCounts {
  std::array<u32, 8> counts{};

  u32 &operator[](Queue queue) { return counts[static_cast<size_t>(queue)]; }
  u32 operator[](Queue queue) const { return counts[static_cast<size_t>(queue)]; }
  bool operator==(const QueueCounts &) const = default;
  void lowerTo(const QueueCounts &other) {
    for (size_t i = 0; i < counts.size(); ++i)
      counts[i] = std::min(counts[i], other.counts[i]);
  }
  void raiseTo(const QueueCounts &other) {
    for (size_t i = 0; i < counts.size(); ++i)
      counts[i] = std::max(counts[i], other.counts[i]);
  }
};

/// What the hazard checks need to know beyond the class.
struct Timing {
  u8 waitStates = 1;
  /// MFMA passes; for WMMA, the VALU slots that must follow on stepping B0.
  u8 matrixPasses = 0;
  /// The WMMA slots that LLVM 22 counts, which are the earlier stepping's.
  u8 cautiousPasses = 0;
  bool crossLane = false;
  bool readsLane = false;
  bool transcendental = false;
  bool packedFloat = false;
  /// A matrix instruction on f32 elements, which does not run beside the VALU as the others do.
  bool sharesValu = false;
};

struct Instruction {
  std::function<void(Wave &)> execute;
  std::vector<RegisterUse> uses;
  Class kind = Class::Other;
  Queue queue = Queue::None;
  Timing timing;
  bool isLdsAtomic = false;
  u32 index = 0;
  u32 size = 4;
  u32 flops = 0;
  u64 address = 0;
  std::string mnemonic;
  std::string text;
  /// `file:line`, if the code object has line tables.
  std::string source;

  /// The text, the address and the source, as reports give them.
  std::string describe() const;
};

} // namespace tilegemm::emu
