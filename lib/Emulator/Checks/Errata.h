// Rules that the silicon sets beyond the ISA guides. docs/errata.md gives their sources.
#pragma once

#include "Code/Instruction.h"

namespace tilegemm::emu {

class Errata {
public:
  /// Call it once the instruction is issued and before it runs.
  void check(Wave &wave, const Instruction &instruction, bool isFirst) {
    if (isFirst)
      checkEntry(wave, instruction);
    if (instruction.queue == Queue::Tensor)
      checkTensorCopies(wave);
    if (instruction.timing.packedFloat)
      checkPackedFma(wave, instruction);
  }

private:
  void checkEntry(Wave &wave, const Instruction &first);
  void checkTensorCopies(Wave &wave);
  void checkPackedFma(Wave &wave, const Instruction &instruction);

  /// A rule is reported once, since a loop would break it in every step.
  bool reportedEntry = false;
  bool reportedTensorCopies = false;
  bool reportedPackedFma = false;
};

} // namespace tilegemm::emu
