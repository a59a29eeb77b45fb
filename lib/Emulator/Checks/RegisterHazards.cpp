#include "Checks/RegisterHazards.h"

#include "Machine/Wave.h"

#include <algorithm>

namespace tilegemm::emu {
namespace {

/// No rule asks for more.
constexpr u32 kLongestHazard = 20;

bool isVectorAlu(const Instruction &instruction) {
  return instruction.kind == Class::Valu || instruction.kind == Class::Matrix;
}

/// One dependence between two instructions through a register.
struct Dependence {
  const Instruction &first;
  const Instruction &second;
  const RegisterUse &use;
  unsigned index;
};

bool isSameTuple(const Dependence &pair) {
  return std::ranges::any_of(pair.first.uses, [&](const RegisterUse &result) {
    return result.write && result.index == pair.use.index && result.count == pair.use.count;
  });
}

// The wait states of the CDNA4 ISA guide, sections 4.5 and 7.6.

unsigned cdna4AfterMatrixWrite(const Dependence &pair) {
  unsigned passes = pair.first.timing.matrixPasses - (pair.first.timing.sharesValu ? 2 : 0);
  if (pair.use.role == Role::MatrixAddend)
    return isSameTuple(pair) ? 0 : passes + 2;
  return pair.use.write && pair.second.kind != Class::Valu ? 0 : passes + 4;
}

unsigned cdna4AfterValuWrite(const Dependence &pair) {
  const Instruction &second = pair.second;
  if (pair.use.write)
    return 0;
  if (pair.index >= kFirstVector) {
    if (second.kind == Class::Matrix || second.timing.crossLane)
      return 2;
    bool afterTranscendental = pair.first.timing.transcendental && second.kind == Class::Valu &&
                               !second.timing.transcendental;
    return second.timing.readsLane || afterTranscendental;
  }
  if (second.kind == Class::Vmem)
    return 5;
  if (pair.use.role == Role::LaneSelect)
    return 4;
  return isVectorAlu(second) && pair.use.role != Role::Mask ? 2 : 0;
}

unsigned cdna4AfterWrite(const Dependence &pair, bool strict) {
  if (pair.first.kind == Class::Matrix)
    return cdna4AfterMatrixWrite(pair);
  if (pair.first.kind == Class::Valu)
    return cdna4AfterValuWrite(pair);
  // LLVM pads between M0 and a buffer load to LDS. The guide and AMD's kernels do not.
  return strict && pair.first.kind == Class::Salu && pair.use.role == Role::LdsBase;
}

unsigned cdna4AfterRead(const Dependence &pair) {
  if (pair.second.kind != Class::Valu || pair.first.timing.sharesValu)
    return 0;
  return pair.first.kind == Class::Matrix ? pair.first.timing.matrixPasses - 1 : 2;
}

/// The VALU instructions that must follow a WMMA, whether it wrote or read the register, or a
/// transcendental. AMD's own kernels follow the latter with s_nop alone.
unsigned cdna5After(const Dependence &pair, bool strict) {
  if (pair.first.kind != Class::Matrix)
    return strict && pair.first.timing.transcendental && !pair.use.write &&
           pair.second.kind == Class::Valu && !pair.second.timing.transcendental;
  if (pair.first.timing.sharesValu)
    return 0;
  unsigned slots = strict ? pair.first.timing.cautiousPasses : pair.first.timing.matrixPasses;
  if (pair.second.kind == Class::Valu)
    return slots;
  return pair.use.role == Role::MatrixInput ? slots + 1 : 0;
}

[[gnu::noinline]] void reportHazard(Wave &wave, const Dependence &pair, std::string_view verb,
                                    unsigned needed, unsigned found) {
  std::string text =
      join("missing wait states: ", wave.nameOf(pair.index), " is ",
           pair.use.write ? "written" : "read", " with ", found,
           wave.launch.chip.isCdna4() ? " wait states" : " VALU instructions", " since it was ",
           verb, ", and ", needed, " are needed\n  other party: ", pair.first.describe());
  // Only the rules for matrix instructions have a second source.
  if (pair.first.kind == Class::Matrix || pair.second.kind == Class::Matrix)
    fault(text);
  wave.dispute(text);
}

} // namespace

void RegisterHazards::reset() {
  std::ranges::fill(history, History());
  now = matrixUnitFreeAt = 0;
}

[[gnu::always_inline]] inline void RegisterHazards::checkRegister(Wave &wave,
                                                                  const Instruction &instruction,
                                                                  const RegisterUse &use,
                                                                  unsigned index) const {
  const History &past = history[index];
  bool cdna4 = wave.launch.chip.isCdna4();
  if (const Instruction *writer = past.writer) {
    if (writer->queue != Queue::None) {
      bool followsInOrder =
          use.write && instruction.queue == writer->queue && writer->queue != Queue::Scalar;
      if (past.ticket > wave.completed[writer->queue] && !followsInOrder)
        fault("missing wait: ", wave.nameOf(index), " is ", use.write ? "written" : "read",
              " before the wait that covers its load\n  other party: ", writer->describe());
    } else if (u32 gap = now - past.writtenAt; gap < kLongestHazard) {
      Dependence pair{*writer, instruction, use, index};
      unsigned needed =
          cdna4 ? cdna4AfterWrite(pair, wave.launch.strict) : cdna5After(pair, wave.launch.strict);
      if (gap < needed)
        reportHazard(wave, pair, "written", needed, gap);
    }
  }
  if (u32 gap = now - past.readAt; use.write && past.reader && gap < kLongestHazard) {
    Dependence pair{*past.reader, instruction, use, index};
    unsigned needed = cdna4 ? cdna4AfterRead(pair) : cdna5After(pair, wave.launch.strict);
    if (gap < needed)
      reportHazard(wave, pair, "read", needed, gap);
  }
}

void RegisterHazards::record(const Wave &wave, const Instruction &instruction) {
  u32 step = wave.executed + 1;
  bool cdna4 = wave.launch.chip.isCdna4();
  for (const RegisterUse &use : instruction.uses) {
    bool readsLate = cdna4 ? use.role == Role::MatrixAddend || use.role == Role::WideStoreData
                           : use.role == Role::MatrixInput;
    if (!use.write && !readsLate)
      continue;
    for (History &past : std::span(history).subspan(wave.resolve(use), use.count)) {
      past.steps[use.write] = step;
      if (use.write) {
        past.writer = &instruction;
        past.writtenAt = now;
        past.ticket = wave.issued[instruction.queue];
      } else {
        past.reader = &instruction;
        past.readAt = now;
      }
    }
  }
}

/// Hand-written code counts on two stalls that LLVM does not: an MFMA waits for the passes of the
/// one before, and packed float arithmetic, which cannot run beside an MFMA, for its result.
void RegisterHazards::stallForMatrixUnit(const Instruction &instruction) {
  constexpr u32 kResultDelay = 5;
  if (instruction.timing.packedFloat)
    now = std::max(now, matrixUnitFreeAt + kResultDelay);
  if (instruction.kind == Class::Matrix) {
    now = std::max(now, matrixUnitFreeAt);
    matrixUnitFreeAt = now + instruction.timing.matrixPasses;
  }
}

void RegisterHazards::check(Wave &wave, const Instruction &instruction) {
  bool cdna4 = wave.launch.chip.isCdna4();
  if (cdna4 && !wave.launch.strict)
    stallForMatrixUnit(instruction);
  for (const RegisterUse &use : instruction.uses) {
    unsigned first = wave.resolve(use);
    for (unsigned index = first; index < first + use.count; ++index)
      if (index == first || history[index].steps != history[index - 1].steps)
        checkRegister(wave, instruction, use, index);
  }
  now += cdna4 ? instruction.timing.waitStates : isVectorAlu(instruction);
  record(wave, instruction);
}

} // namespace tilegemm::emu
