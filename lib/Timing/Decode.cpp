// Sorts instructions by the unit that runs them.
#include "tilegemm/Timing/Trace.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace tilegemm::timing {
namespace {

class Decoder {
public:
  Decoder(Instruction &instruction, const Target &target)
      : result(instruction), target(target), text(instruction.text),
        mnemonic(text.substr(0, text.find_first_of(" \t"))) {}

  void decode() {
    if (is("v_mfma") || is("v_wmma"))
      decodeMatrix();
    else if (is("v_"))
      decodeVector();
    else if (is("ds_"))
      setMemory(Unit::Lds, Counter::Lds);
    else if (is("s_wait"))
      decodeWait();
    else if (is("s_"))
      decodeScalar();
    else
      decodeGlobal();
  }

private:
  bool is(std::string_view prefix) const { return mnemonic.starts_with(prefix); }
  bool has(std::string_view part) const { return text.find(part) != std::string_view::npos; }
  bool isWmmaChip() const { return target.instructions == InstructionSet::Wmma; }

  int numberAfter(std::string_view label, int otherwise) const {
    size_t at = text.find(label);
    if (at == std::string_view::npos)
      return otherwise;
    return static_cast<int>(std::strtol(result.text.c_str() + at + label.size(), nullptr, 0));
  }
  int immediate() const { return numberAfter(mnemonic, 0); }

  void setMemory(Unit unit, Counter counter) {
    result.unit = unit;
    result.counter = counter;
  }

  void decodeMatrix() {
    int m = 0, n = 0, k = 0;
    size_t shape = mnemonic.rfind('_', mnemonic.find('x')) + 1;
    std::sscanf(std::string(mnemonic.substr(shape)).c_str(), "%dx%dx%d", &m, &n, &k);
    const MmaAtom &atom = target.atom;
    int cycles = atom.cycles8Bit;
    if (mnemonic.ends_with("_f4") ||
        (numberAfter("cbsz:", 0) >= 2 && numberAfter("blgp:", 0) >= 2) ||
        (has("a_fmt:MATRIX_FMT_FP4") && has("b_fmt:MATRIX_FMT_FP4")))
      cycles = atom.cycles4Bit;
    else if (mnemonic.ends_with("16") || (!isWmmaChip() && !mnemonic.ends_with("f8f6f4")))
      cycles *= 2; // 16-bit types, and the FP8 instructions that gfx950 inherited.
    result.unit = Unit::Matrix;
    result.matrixCycles = cycles * m * n * k / (atom.rows * atom.rows * atom.k);
    result.holdsWave = isWmmaChip();
    result.slots = has("_scale") ? 2 : 1; // The scales are an instruction of their own.
  }

  void decodeVector() {
    bool packed = !isWmmaChip() && is("v_pk_") && mnemonic.ends_with("_f32");
    result.unit = packed ? Unit::PackedVector : Unit::Vector;
    if (isTranscendental() || is("v_mul_lo") || is("v_mul_hi") || is("v_mad_u64"))
      result.slots = 4;
    else if (has("_pk8_"))
      result.slots = 4; // Assumed: two values in each slot, as in the other packed conversions.
  }

  bool isTranscendental() const {
    constexpr std::array kPrefixes{"v_rcp", "v_exp", "v_log",  "v_rsq", "v_sqrt",
                                   "v_sin", "v_cos", "v_tanh", "v_s_"};
    return std::ranges::any_of(kPrefixes, [&](const char *prefix) { return is(prefix); });
  }

  void allow(Counter counter, int count) {
    result.allowed[static_cast<size_t>(counter)] = static_cast<int8_t>(count);
  }

  void decodeWait() {
    result.unit = Unit::Wait;
    if (mnemonic == "s_waitcnt") {
      allow(Counter::Load, numberAfter("vmcnt(", kNoWait));
      allow(Counter::Lds, numberAfter("lgkmcnt(", kNoWait));
      return;
    }
    if (mnemonic.ends_with("cnt_dscnt")) {
      allow(is("s_wait_load") ? Counter::Load : Counter::Store, immediate() >> 8 & 63);
      allow(Counter::Lds, immediate() & 63);
      return;
    }
    constexpr std::array<std::string_view, kCounters> kWaits{"s_wait_loadcnt",   "s_wait_storecnt",
                                                             "s_wait_dscnt",     "s_wait_kmcnt",
                                                             "s_wait_tensorcnt", "s_wait_asynccnt"};
    for (size_t index = 0; index < kCounters; ++index)
      if (mnemonic == kWaits[index])
        allow(static_cast<Counter>(index), immediate() & 63);
  }

  /// The operand is `hwreg(NAME)`, or `hwreg(NAME, first bit, bits)`.
  void decodeSchedulingMode() {
    constexpr int kCoIssueBit = 2;
    const size_t name = text.find("SCHED_MODE");
    if (name == std::string_view::npos)
      return;
    int first = 0, bits = 32;
    std::sscanf(result.text.c_str() + name, "SCHED_MODE, %d, %d", &first, &bits);
    if (first <= kCoIssueBit && kCoIssueBit < first + bits)
      result.allowsCoIssue = (numberAfter("), ", 0) >> (kCoIssueBit - first) & 1) != 0;
  }

  void decodeScalar() {
    bool isWorkgroupBarrier = static_cast<int16_t>(immediate()) == -1;
    if (is("s_load") || is("s_buffer_load")) {
      setMemory(Unit::ScalarLoad, isWmmaChip() ? Counter::Scalar : Counter::Lds);
    } else if (is("s_branch") || is("s_cbranch") || is("s_setpc") || is("s_set_pc")) {
      result.unit = Unit::Branch;
    } else if (mnemonic == "s_barrier") {
      result.unit = Unit::Barrier;
    } else if (is("s_barrier_") && isWorkgroupBarrier) {
      result.unit = is("s_barrier_signal") ? Unit::BarrierSignal : Unit::BarrierWait;
    } else if (is("s_setprio")) {
      result.unit = Unit::Priority;
      result.priority = immediate();
    } else if (is("s_setreg_imm32")) {
      decodeSchedulingMode();
    } else if (is("s_nop")) {
      result.slots = immediate() + 1;
    }
  }

  void decodeGlobal() {
    Counter stores = isWmmaChip() ? Counter::Store : Counter::Load;
    if (is("tensor_")) {
      setMemory(is("tensor_load") ? Unit::Load : Unit::Store, Counter::Tensor);
    } else if (has("_async_")) {
      setMemory(has("_load_") ? Unit::Load : Unit::Store, Counter::Async);
    } else if (has("_atomic_")) {
      result.returnsValue = has(" sc0") || has("_RETURN");
      setMemory(Unit::Atomic, result.returnsValue ? Counter::Load : stores);
    } else if (has("_load_")) {
      setMemory(Unit::Load, Counter::Load);
    } else if (has("_store_")) {
      setMemory(Unit::Store, stores);
    } else if (has("_wb") || has("_inv")) {
      setMemory(Unit::CacheControl, has("_wb") ? stores : Counter::Load);
    }
    result.writesLds = result.unit == Unit::Load && has("lds");
  }

  Instruction &result;
  const Target &target;
  std::string_view text, mnemonic;
};

} // namespace

Instruction decodeInstruction(uint32_t address, std::string text, const Target &target) {
  text.erase(0, text.find_first_not_of(" \t"));
  Instruction instruction{.address = address, .text = std::move(text)};
  Decoder(instruction, target).decode();
  return instruction;
}

} // namespace tilegemm::timing
