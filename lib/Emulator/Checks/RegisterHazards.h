// Finds uses of a register that come too soon: before the wait that covers its load, or without
// the wait states that the hardware leaves to software.
#pragma once

#include "Code/Instruction.h"

namespace tilegemm::emu {

class RegisterHazards {
public:
  explicit RegisterHazards(unsigned registers) : history(registers) {}

  void reset();
  /// Call it once the instruction is issued and before it runs.
  void check(Wave &wave, const Instruction &instruction);

private:
  /// Time counts wait states on CDNA4 and VALU instructions on CDNA5.
  struct History {
    const Instruction *writer = nullptr;
    /// The last instruction that goes on reading the register after it has issued.
    const Instruction *reader = nullptr;
    u32 writtenAt = 0;
    u32 readAt = 0;
    u32 ticket = 0;

    /// Neighbours that the same instructions last touched have the same history.
    std::array<u32, 2> steps{};
  };

  void checkRegister(Wave &wave, const Instruction &instruction, const RegisterUse &use,
                     unsigned index) const;
  void stallForMatrixUnit(const Instruction &instruction);
  void record(const Wave &wave, const Instruction &instruction);

  std::vector<History> history;
  u32 now = 0;
  u32 matrixUnitFreeAt = 0;
};

} // namespace tilegemm::emu
