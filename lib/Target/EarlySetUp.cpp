// LLVM clears the accumulators at the very end of the block before the loop, behind the wait for
// the first copies. That wait is long enough to hide it.
#include "MachinePasses.h"

#include "llvm/CodeGen/LiveRegUnits.h"

using namespace llvm;

namespace tilegemm {
namespace {

bool isPlainArithmetic(const MachineInstr &instruction) {
  return isNamed(instruction, "V_") && !isMultiply(instruction) && !instruction.mayLoadOrStore() &&
         !instruction.hasUnmodeledSideEffects();
}

bool hoistAboveLastWait(MachineBasicBlock &block) {
  MachineInstr *wait = nullptr;
  for (MachineInstr &instruction : block)
    if (isNamed(instruction, "S_WAIT_TENSORCNT"))
      wait = &instruction;
  if (!wait)
    return false;

  const TargetRegisterInfo &info = *block.getParent()->getSubtarget().getRegisterInfo();
  LiveRegUnits written(info), read(info);
  auto staysBehind = [&](const MachineOperand &operand) {
    return operand.isReg() && operand.getReg() &&
           (!written.available(operand.getReg()) ||
            (operand.isDef() && !read.available(operand.getReg())));
  };
  for (MachineInstr &instruction :
       make_early_inc_range(make_range(MachineBasicBlock::iterator(wait), block.end()))) {
    if (!isPlainArithmetic(instruction) || any_of(instruction.operands(), staysBehind)) {
      LiveRegUnits::accumulateUsedDefed(instruction, written, read, &info);
      continue;
    }
    instruction.clearKillInfo();
    block.splice(wait, &block, &instruction);
  }
  return true;
}

class EarlySetUp : public MachineFunctionPass {
public:
  EarlySetUp() : MachineFunctionPass(id) {}

  StringRef getPassName() const override { return "Hoist the loop's set-up"; }

  bool runOnMachineFunction(MachineFunction &function) override {
    bool changed = false;
    for (MachineBasicBlock &block : function)
      if (!block.isSuccessor(&block) &&
          any_of(block.successors(), [](MachineBasicBlock *next) { return isMultiplyLoop(*next); }))
        changed |= hoistAboveLastWait(block);
    return changed;
  }

private:
  static inline char id = 0;
};

} // namespace

Pass *createEarlySetUpPass() { return new EarlySetUp(); }

} // namespace tilegemm
