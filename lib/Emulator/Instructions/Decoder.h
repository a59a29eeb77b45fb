// Turns an instruction's text into a list of register uses and a function that runs it.
#pragma once

#include "Chip.h"
#include "Code/Syntax.h"

#include <unordered_map>

namespace tilegemm::emu {

/// Fills in `instruction` from its text. What the emulator lacks faults only if it is run.
void decode(const Chip &chip, u32 firstWord, Instruction &instruction);
void makeFaulting(Instruction &instruction, const std::string &reason);

struct Decoder {
  const Chip &chip;
  u32 firstWord;
  Syntax syntax;
  Instruction &instruction;

  /// Each records a use, if the operand is a register, and returns the operand with its slot.
  Operand read(Operand operand, Slot slot = Slot::Fixed, Role role = Role::Plain);
  Operand write(Operand operand, Slot slot = Slot::Result);

  Operand laneMask(unsigned index) const { return Operand::scalar(index, chip.lanes / 32); }
  u16 immediate() const { return firstWord; }
};

// One for each family. Each sets the class, or returns false if the mnemonic is not its own.
bool decodeControl(Decoder &decoder);
bool decodeScalarAlu(Decoder &decoder);
bool decodeScalarMemory(Decoder &decoder);
bool decodeMatrix(Decoder &decoder);
bool decodeCrossLane(Decoder &decoder);
bool decodeVectorAlu(Decoder &decoder);
bool decodeVectorMemory(Decoder &decoder);
bool decodeLds(Decoder &decoder);
bool decodeTensor(Decoder &decoder);

/// Rows by mnemonic. The chips often spell one operation differently, so a row's `names` is a list
/// that is separated by spaces.
template <typename Row>
class MnemonicTable {
public:
  MnemonicTable(std::span<const Row> rows) {
    for (const Row &row : rows)
      for (std::string_view name : splitWords(row.names))
        byName.emplace(name, &row);
  }

  const Row *find(std::string_view name) const {
    auto found = byName.find(name);
    return found == byName.end() ? nullptr : found->second;
  }

private:
  std::unordered_map<std::string_view, const Row *> byName;
};

} // namespace tilegemm::emu
