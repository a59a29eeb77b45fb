// Passes on AMD machine code. LLVM exports no opcodes, so they know instructions by name.
#pragma once

#include "tilegemm/Config/Target.h"

#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

namespace tilegemm {

/// Gives the K loop's fragments their registers. It runs right before LLVM allocates the others.
llvm::Pass *createRegisterBanksPass(const Target &target);

/// Moves the K loop's set-up in front of the wait for its first copies. It runs before LLVM adds
/// its own waits and pads hazards.
llvm::Pass *createEarlySetUpPass();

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
