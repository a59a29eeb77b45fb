// v_pk_fma_f32 computes two results, and op_sel lets the low one take the high half of a source.
// With op_sel:[0,1,0], gfx950 sometimes drops the low result. The multiplicands commute and the
// other forms are untried, so every such source is copied to a pair with its halves swapped.
#include "MachinePasses.h"

#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

using namespace llvm;

namespace tilegemm {
namespace {

// Each source follows an operand with its modifiers. These bits say which result takes its high
// half.
constexpr int64_t kLowTakesHigh = 1 << 2;
constexpr int64_t kHighTakesHigh = 1 << 3;
constexpr std::array<unsigned, 3> kSources{2, 4, 6};

std::optional<unsigned> findSubRegister(const TargetRegisterInfo &info, StringRef name) {
  return findNamed(name, info.getNumSubRegIndices(),
                   [&](unsigned index) { return info.getSubRegIndexName(index); });
}

/// The pair is in vector registers, since an instruction may read only one scalar pair.
void swapHalves(MachineInstr &fma, unsigned position, unsigned low, unsigned high) {
  MachineOperand &source = fma.getOperand(position), &modifiers = fma.getOperand(position - 1);
  MachineRegisterInfo &registers = fma.getMF()->getRegInfo();
  const TargetSubtargetInfo &chip = fma.getMF()->getSubtarget();
  auto half = [&](unsigned index) {
    return chip.getRegisterInfo()->composeSubRegIndices(source.getSubReg(), index);
  };
  const Register pair = registers.cloneVirtualRegister(fma.getOperand(0).getReg());
  const MachineInstrBuilder swap =
      BuildMI(*fma.getParent(), fma, {}, chip.getInstrInfo()->get(TargetOpcode::REG_SEQUENCE), pair)
          .addReg(source.getReg(), getUndefRegState(source.isUndef()), half(high))
          .addImm(low);
  if ((modifiers.getImm() & kHighTakesHigh) == 0)
    swap.addReg(source.getReg(), getUndefRegState(source.isUndef()), half(low)).addImm(high);
  registers.clearKillFlags(source.getReg());
  source.ChangeToRegister(pair, /*isDef=*/false);
  modifiers.setImm(modifiers.getImm() ^ (kLowTakesHigh | kHighTakesHigh));
}

class StraightenPackedFma : public MachineFunctionPass {
public:
  StraightenPackedFma() : MachineFunctionPass(id) {}

  StringRef getPassName() const override { return "Straighten packed FMAs"; }

  bool runOnMachineFunction(MachineFunction &function) override {
    const TargetSubtargetInfo &chip = function.getSubtarget();
    static const auto fma = findOpcode(*chip.getInstrInfo(), "V_PK_FMA_F32"),
                      low = findSubRegister(*chip.getRegisterInfo(), "sub0"),
                      high = findSubRegister(*chip.getRegisterInfo(), "sub1");
    if (!fma || !low || !high)
      return refuse(function, "it lacks v_pk_fma_f32, or the halves of a register pair");
    for (MachineBasicBlock &block : function)
      for (MachineInstr &instruction : block)
        if (instruction.getOpcode() == *fma)
          straighten(instruction, *low, *high);
    return true;
  }

private:
  static void straighten(MachineInstr &fma, unsigned low, unsigned high) {
    for (const unsigned position : kSources) {
      const MachineOperand &source = fma.getOperand(position);
      if ((fma.getOperand(position - 1).getImm() & kLowTakesHigh) == 0)
        continue;
      if (source.isReg() && source.getReg().isVirtual())
        swapHalves(fma, position, low, high);
      else
        refuse(*fma.getMF(),
               "a v_pk_fma_f32 takes the high half of a source that cannot be copied");
    }
  }

  static inline char id = 0;
};

} // namespace

Pass *createStraightenPackedFmaPass() { return new StraightenPackedFma(); }

} // namespace tilegemm
