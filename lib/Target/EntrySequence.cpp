// On gfx1250, a wave's first vector memory instruction must be outside a clause, and its first VALU
// instruction must be one of a safe set. AMD's compiler meets both with this, behind the write of
// MODE. The hardware initialises nothing in s[64:65], and a prefetch of a low address does no harm.
//
//   s_mov_b64 s[64:65], 0
//   v_nop
//   global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE
//
// By default a wave also issues nothing while its own WMMA runs. Our K loops hide their reads and
// copies there, so a kernel that multiplies then sets the bit of SCHED_MODE that allows it.
#include "MachinePasses.h"

#include "llvm/CodeGen/MachineInstrBuilder.h"

using namespace llvm;

namespace tilegemm {
namespace {

/// Bits 4:3 of the cache policy hold the scope.
constexpr int kShaderEngineScope = 1 << 3;
/// The operand of s_setreg for bit 2 of hardware register 26, SCHED_MODE.
constexpr int kIssueDuringWmma = 26 | 2 << 6;

std::optional<unsigned> findRegister(const TargetRegisterInfo &info, StringRef name) {
  return findNamed(name, info.getNumRegs(), [&](unsigned number) { return info.getName(number); });
}

class EntrySequence : public MachineFunctionPass {
public:
  EntrySequence() : MachineFunctionPass(id) {}

  StringRef getPassName() const override { return "Insert the entry sequence"; }

  bool runOnMachineFunction(MachineFunction &function) override {
    if (function.getFunction().getCallingConv() != CallingConv::AMDGPU_KERNEL)
      return false;
    const TargetInstrInfo &info = *function.getSubtarget().getInstrInfo();
    const TargetRegisterInfo &registers = *function.getSubtarget().getRegisterInfo();
    static const auto move = findOpcode(info, "S_MOV_B64"), nop = findOpcode(info, "V_NOP_e32"),
                      prefetch = findOpcode(info, "GLOBAL_PREFETCH_B8_SADDR"),
                      setRegister = findOpcode(info, "S_SETREG_IMM32_B32"),
                      base = findRegister(registers, "SGPR64_SGPR65"),
                      offset = findRegister(registers, "VGPR0");
    if (!move || !nop || !prefetch || !setRegister || !base || !offset)
      return refuse(function, "it lacks an instruction or a register of the entry sequence");

    MachineBasicBlock &entry = function.front();
    auto place = find_if(entry, [](MachineInstr &first) { return !first.isMetaInstruction(); });
    if (place != entry.end() && isNamed(*place, "S_SETREG"))
      ++place;
    BuildMI(entry, place, {}, info.get(*move), *base).addImm(0);
    BuildMI(entry, place, {}, info.get(*nop));
    BuildMI(entry, place, {}, info.get(*prefetch))
        .addReg(*base)
        .addReg(*offset, RegState::Undef)
        .addImm(0)
        .addImm(kShaderEngineScope);
    if (any_of(function, [](const MachineBasicBlock &block) { return any_of(block, isMultiply); }))
      BuildMI(entry, place, {}, info.get(*setRegister)).addImm(1).addImm(kIssueDuringWmma);
    return true;
  }

private:
  static inline char id = 0;
};

} // namespace

Pass *createEntrySequencePass() { return new EntrySequence(); }

} // namespace tilegemm
