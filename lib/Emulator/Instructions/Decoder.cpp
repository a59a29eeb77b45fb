#include "Instructions/Decoder.h"

namespace tilegemm::emu {
namespace {

Operand addUse(Decoder &decoder, Operand operand, Slot slot, bool write, Role role) {
  if (!operand.isRegister())
    return operand;
  // s_set_gpr_idx_on moves only VALU operands; s_set_vgpr_msb moves all.
  if (operand.isVector() && (!decoder.chip.isCdna4() || decoder.instruction.kind == Class::Valu))
    operand.slot = slot;
  decoder.instruction.uses.push_back(
      {operand.index, operand.count, operand.slot, operand.accumulator, write, role});
  return operand;
}

} // namespace

Operand Decoder::read(Operand operand, Slot slot, Role role) {
  return addUse(*this, operand, slot, false, role);
}

Operand Decoder::write(Operand operand, Slot slot) {
  return addUse(*this, operand, slot, true, Role::Plain);
}

void makeFaulting(Instruction &instruction, const std::string &reason) {
  instruction.uses.clear();
  instruction.queue = Queue::None;
  instruction.execute = [reason](Wave &) { fault(reason); };
}

void decode(const Chip &chip, u32 firstWord, Instruction &instruction) {
  Decoder decoder{chip, firstWord, Syntax(instruction.text), instruction};
  instruction.mnemonic = decoder.syntax.mnemonic;
  try {
    for (auto family :
         {decodeControl, decodeScalarAlu, decodeScalarMemory, decodeMatrix, decodeCrossLane,
          decodeVectorAlu, decodeVectorMemory, decodeLds, decodeTensor}) {
      if (family(decoder)) {
        decoder.syntax.requireModifiersConsumed();
        return;
      }
    }
    makeFaulting(instruction,
                 join("unknown instruction: the emulator does not have ", instruction.mnemonic));
  } catch (const Unsupported &what) {
    makeFaulting(instruction, join("unknown instruction: the emulator has ", instruction.mnemonic,
                                   ", but not ", what.what()));
  }
}

} // namespace tilegemm::emu
