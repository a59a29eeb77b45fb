// A wave's registers, and which of their bits are undefined.
//
// A bit is undefined if it comes from a register or from LDS that was never written. Copying and
// computing with such bits is allowed, since compilers do both; it is a fault only when they reach
// global memory, an address or a branch.
#pragma once

#include "Code/Instruction.h"

namespace tilegemm::emu {

/// A value, and a mask of its undefined bits.
struct Tracked {
  u64 value = 0;
  u64 undefined = 0;
};

/// Where undefined bits first came from.
struct Origin {
  enum class Kind : u8 { Register, Lds, Scratch };

  Kind kind = Kind::Register;
  u32 place = 0;
  const Instruction *reader = nullptr;
};

/// Junk for what was never written: NaN in the float formats that have one.
inline constexpr u8 kJunkByte = 0xFF;

class Registers {
public:
  Registers(unsigned lanes, unsigned vgprs, unsigned agprs);

  const unsigned lanes;
  /// The instruction being run.
  const Instruction *current = nullptr;
  /// Of the undefined bits that were read last. Writes of undefined bits inherit it.
  Origin origin;

  /// Fills everything with junk, which is undefined if `track` is set.
  void resetRegisters(bool track);

  u64 allLanes() const { return lowBits(lanes); }
  u64 exec() const { return joinWords(scalars[kExec], scalars[kExec + 1]) & allLanes(); }
  const std::array<u32, kFirstVector> &scalarFile() const { return scalars; }
  u64 hashVectors() const;

  /// The register that an operand's first word names now.
  template <typename Named>
  unsigned resolve(const Named &operand) const {
    return operand.index + slotOffsets[static_cast<size_t>(operand.slot)];
  }
  std::array<u16, 5> slotOffsets{};

  /// One or two scalar registers, a constant, or 0 for no operand.
  Tracked readScalar(const Operand &operand) {
    if (!operand.isScalar())
      return {operand.value};
    unsigned index = operand.index;
    Tracked result{scalars[index], undefinedScalars[index]};
    if (operand.count > 1) {
      result.value |= u64{scalars[index + 1]} << 32;
      result.undefined |= u64{undefinedScalars[index + 1]} << 32;
    }
    if (result.undefined)
      noteUndefined(static_cast<u32>(result.undefined) ? index : index + 1);
    return result;
  }
  void writeScalar(const Operand &operand, Tracked value);
  /// Faults if the operand has undefined bits among `used`. `use` completes "used as".
  u64 requireScalar(const Operand &operand, std::string_view use, u64 used = ~u64{0});

  const u32 *vector(unsigned index) const {
    return &vectors[(index - kFirstVector) * size_t{lanes}];
  }
  /// Null if every bit is defined.
  const u32 *undefinedBits(unsigned index) {
    return states[index] == State::Defined ? nullptr : findUndefinedBits(index);
  }
  /// The lanes of `count` registers that have any undefined bit.
  u64 undefinedLanes(unsigned index, unsigned count = 1);
  /// Writes the `bits` of the lanes in `mask`. `undefined` may be null.
  void writeVector(unsigned index, const u32 *values, const u32 *undefined, u64 mask,
                   u32 bits = ~0U);
  /// For a write of defined values to every lane.
  u32 *overwriteVector(unsigned index) {
    states[index] = State::Defined;
    return &vectors[(index - kFirstVector) * size_t{lanes}];
  }

  /// Reports the undefined bits that were read last.
  [[noreturn]] void faultUndefined(std::string_view use) const;
  std::string nameOf(unsigned index) const { return registerName(index, agprs != 0); }

protected:
  const unsigned vgprs;
  const unsigned agprs;
  /// One past the highest register.
  const unsigned registerEnd;

private:
  enum class State : u8 { Defined, Unwritten, Mixed };

  void noteUndefined(unsigned index);
  const u32 *findUndefinedBits(unsigned index);

  std::array<u32, kFirstVector> scalars{};
  std::array<u32, kFirstVector> undefinedScalars{};
  std::vector<u32> vectors;
  /// Valid for the registers that are Mixed.
  std::vector<u32> undefinedVectors;
  std::vector<State> states;
  std::vector<Origin> origins;
};

/// Finds the bits of a pure function's result that depend on undefined inputs: it is run again
/// with each of these patterns in their place. Unlike rules of propagation, this never blames a
/// bit that cannot change.
inline constexpr unsigned kTrials = 4;
constexpr u64 trialValue(Tracked input, unsigned trial) {
  constexpr u64 kPatterns[kTrials] = {0, ~u64{0}, 0x4141414141414141, 0xBEBEBEBEBEBEBEBE};
  return (input.value & ~input.undefined) | (kPatterns[trial] & input.undefined);
}

} // namespace tilegemm::emu
