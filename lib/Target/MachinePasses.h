// Passes on AMD machine code. LLVM exports no opcodes, so they know instructions by name.
#pragma once

#include "tilegemm/Chips/Target.h"

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Function.h"

namespace tilegemm {

/// Gives the K loop's fragments their registers. It runs right before LLVM allocates the others.
llvm::Pass *createRegisterBanksPass(const Target &target);

/// Moves the K loop's set-up in front of the wait for its first copies. It runs before LLVM adds
/// its own waits and pads hazards.
llvm::Pass *createEarlySetUpPass();

/// Starts each kernel with the instructions that gfx1250 requires, and sets its scheduling mode. It
/// runs after LLVM has formed clauses, so that they join none.
llvm::Pass *createEntrySequencePass();

/// Adds a wait wherever a tensor copy could make more than `most` in flight. It runs once the
/// order of instructions is final.
llvm::Pass *createLimitTensorCopiesPass(int most);

/// Adds `v_nop`s wherever a transcendental follows a WMMA too closely. It runs once the order of
/// instructions is final.
llvm::Pass *createPadTranscendentalsPass();

/// Keeps the low result of each v_pk_fma_f32 on the low halves of its sources. It runs in SSA form.
llvm::Pass *createStraightenPackedFmaPass();

/// The number below `count` that has the name. Opcodes and registers are looked up this way.
template <typename NameOf>
std::optional<unsigned> findNamed(llvm::StringRef name, unsigned count, NameOf nameOf) {
  for (unsigned number = 1; number < count; ++number)
    if (name == nameOf(number))
      return number;
  return std::nullopt;
}

inline std::optional<unsigned> findOpcode(const llvm::TargetInstrInfo &info, llvm::StringRef name) {
  return findNamed(name, info.getNumOpcodes(),
                   [&](unsigned opcode) { return info.getName(opcode); });
}

/// Fails the compilation, and gives false for the pass to return.
inline bool refuse(const llvm::MachineFunction &function, const llvm::Twine &reason) {
  function.getFunction().getContext().emitError(reason);
  return false;
}

inline bool isNamed(const llvm::MachineInstr &instruction, llvm::StringRef prefix) {
  const llvm::TargetInstrInfo *info = instruction.getMF()->getSubtarget().getInstrInfo();
  return info->getName(instruction.getOpcode()).starts_with(prefix);
}

inline bool isMultiply(const llvm::MachineInstr &instruction) {
  return isNamed(instruction, "V_WMMA");
}

inline bool isMultiplyLoop(const llvm::MachineBasicBlock &block) {
  return block.isSuccessor(&block) && llvm::any_of(block, isMultiply);
}

} // namespace tilegemm
