// The instructions of a code object, disassembled with LLVM MC and decoded once.
#pragma once

#include "Chip.h"
#include "Code/Instruction.h"

#include <span>

namespace tilegemm::emu {

class Program {
public:
  Program() = default;
  /// `address` is where `code` starts in the code object's own address space.
  Program(const Chip &chip, std::span<const u8> code, u64 address);

  /// The instruction that starts at `address`, or null.
  const Instruction *find(u64 address) const;

  /// In address order. The last one faults, for a wave that runs off the end.
  std::vector<Instruction> instructions;

private:
  u64 start = 0;
  std::vector<u32> indexOfWord;
};

} // namespace tilegemm::emu
