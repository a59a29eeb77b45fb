// LLVM 22 does not keep a transcendental away from the registers of a WMMA before it. The lowering
// pads the WMMAs, but LLVM may sink a transcendental in front of that padding, such as the
// reciprocal of a division that is only needed behind the K loop.
#include "MachinePasses.h"

#include "llvm/CodeGen/MachineInstrBuilder.h"

using namespace llvm;

namespace tilegemm {
namespace {

/// In vector instructions.
constexpr int kLongestHazard = 8;

bool isTranscendental(const MachineInstr &instruction) {
  constexpr std::array kNames{"V_RCP", "V_RSQ", "V_SQRT", "V_EXP", "V_LOG",
                              "V_SIN", "V_COS", "V_TANH", "V_S_"};
  return any_of(kNames, [&](StringRef name) { return isNamed(instruction, name); });
}

int slotsOf(const MachineInstr &instruction) {
  if (instruction.isInlineAsm())
    return static_cast<int>(StringRef(instruction.getOperand(0).getSymbolName()).count("v_nop"));
  return isNamed(instruction, "V_");
}

/// The slots that must still pass behind the latest WMMA.
int owedAfter(const MachineInstr &instruction, int owed) {
  if (isMultiply(instruction))
    return kLongestHazard;
  return owed == 0 || isTranscendental(instruction) ? 0 : std::max(owed - slotsOf(instruction), 0);
}

class PadTranscendentals : public MachineFunctionPass {
public:
  PadTranscendentals() : MachineFunctionPass(id) {}

  StringRef getPassName() const override { return "Pad transcendentals behind WMMAs"; }

  bool runOnMachineFunction(MachineFunction &function) override {
    const TargetInstrInfo &info = *function.getSubtarget().getInstrInfo();
    static const auto nop = findOpcode(info, "V_NOP_e32");
    if (!nop)
      return refuse(function, "it lacks v_nop");
    const Debts debts = debtsAtBlockStarts(function);
    for (MachineBasicBlock &block : function) {
      int owed = debts.lookup(&block);
      for (MachineInstr &instruction : block.instrs()) {
        for (; owed > 0 && isTranscendental(instruction); --owed)
          BuildMI(block, instruction, {}, info.get(*nop));
        owed = owedAfter(instruction, owed);
      }
    }
    return true;
  }

private:
  using Debts = DenseMap<const MachineBasicBlock *, int>;

  static Debts debtsAtBlockStarts(const MachineFunction &function) {
    Debts debts{{&function.front(), 0}};
    for (SmallVector<const MachineBasicBlock *> changed{&function.front()}; !changed.empty();) {
      const MachineBasicBlock *block = changed.pop_back_val();
      int owed = debts.lookup(block);
      for (const MachineInstr &instruction : block->instrs())
        owed = owedAfter(instruction, owed);
      for (const MachineBasicBlock *next : block->successors())
        if (debts.lookup_or(next, -1) < owed) {
          debts[next] = owed;
          changed.push_back(next);
        }
    }
    return debts;
  }

  static inline char id = 0;
};

} // namespace

Pass *createPadTranscendentalsPass() { return new PadTranscendentals(); }

} // namespace tilegemm
