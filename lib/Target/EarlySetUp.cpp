// LLVM clears the accumulators at the very end of the block before the loop, behind the wait for
// the first copies. That wait is long enough to hide it.
#include "MachinePasses.h"

#include "llvm/CodeGen/LivePhysRegs.h"
#include "llvm/CodeGen/LiveRegUnits.h"

using namespace llvm;

namespace tilegemm {
namespace {

bool isPlainArithmetic(const MachineInstr &instruction) {
  return isNamed(instruction, "V_") && !isMultiply(instruction) && !instruction.mayLoadOrStore() &&
         !instruction.hasUnmodeledSideEffects();
}

MachineInstr *lastWaitIn(MachineBasicBlock &block) {
  for (MachineInstr &instruction : reverse(block))
    if (isNamed(instruction, "S_WAIT_TENSORCNT"))
      return &instruction;
  return nullptr;
}

class Hoister {
public:
  explicit Hoister(MachineInstr &wait)
      : wait(wait), info(*wait.getMF()->getSubtarget().getRegisterInfo()), written(info),
        read(info) {}

  /// `last` is the wait's own block, or one that only that block leads to.
  void hoistThrough(MachineBasicBlock &last) {
    MachineBasicBlock &first = *wait.getParent();
    hoistFrom(make_range(MachineBasicBlock::iterator(wait), first.end()));
    if (&last == &first)
      return;
    // What the way around the loop needs must stay as it is.
    for (const MachineBasicBlock *other : first.successors())
      if (other != &last)
        read.addLiveIns(*other);
    hoistFrom(last);
    recomputeLiveIns(last);
  }

private:
  bool staysBehind(const MachineOperand &operand) const {
    return operand.isReg() && operand.getReg() &&
           (!written.available(operand.getReg()) ||
            (operand.isDef() && !read.available(operand.getReg())));
  }

  void hoistFrom(iterator_range<MachineBasicBlock::iterator> instructions) {
    for (MachineInstr &instruction : make_early_inc_range(instructions)) {
      if (!isPlainArithmetic(instruction) ||
          any_of(instruction.operands(), [&](auto &operand) { return staysBehind(operand); })) {
        LiveRegUnits::accumulateUsedDefed(instruction, written, read, &info);
        continue;
      }
      instruction.clearKillInfo();
      wait.getParent()->splice(&wait, instruction.getParent(), &instruction);
    }
  }

  MachineInstr &wait;
  const TargetRegisterInfo &info;
  /// By the instructions that have been passed over.
  LiveRegUnits written, read;
};

/// Where the loop may have no steps, a branch stands between the wait and the block before it.
bool hoistSetUp(MachineBasicBlock &beforeLoop) {
  MachineInstr *wait = lastWaitIn(beforeLoop);
  if (!wait && beforeLoop.pred_size() == 1)
    wait = lastWaitIn(**beforeLoop.pred_begin());
  if (wait)
    Hoister(*wait).hoistThrough(beforeLoop);
  return wait != nullptr;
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
        changed |= hoistSetUp(block);
    return changed;
  }

private:
  static inline char id = 0;
};

} // namespace

Pass *createEarlySetUpPass() { return new EarlySetUp(); }

} // namespace tilegemm
