// gfx1250 allows a wave only so many tensor (TDM) copies in flight, counting stores and null
// descriptors. AMD's compiler waits before every copy. This pass bounds the count along all paths
// instead, so a loop whose own waits keep it low gains no instruction.
#include "MachinePasses.h"

#include "llvm/CodeGen/MachineInstrBuilder.h"

using namespace llvm;

namespace tilegemm {
namespace {

bool isCopy(const MachineInstr &instruction) { return isNamed(instruction, "TENSOR_"); }

class LimitTensorCopies : public MachineFunctionPass {
public:
  explicit LimitTensorCopies(int most) : MachineFunctionPass(id), most(most) {}

  StringRef getPassName() const override { return "Limit the tensor copies in flight"; }

  bool runOnMachineFunction(MachineFunction &function) override {
    static const auto found =
        findOpcode(*function.getSubtarget().getInstrInfo(), "S_WAIT_TENSORCNT");
    if (!found)
      return refuse(function, "it lacks s_wait_tensorcnt");
    wait = *found;
    const Bounds bounds = boundsAtBlockStarts(function);
    for (MachineBasicBlock &block : function)
      limit(block, bounds.lookup(&block));
    return true;
  }

private:
  /// The most copies that can be in flight.
  using Bounds = DenseMap<const MachineBasicBlock *, int>;

  /// It assumes the waits that `limit` will add.
  int boundAfter(const MachineInstr &instruction, int before) const {
    if (instruction.getOpcode() == wait)
      return std::min<int>(before, instruction.getOperand(0).getImm() & 0xFFFF);
    if (instruction.isCall())
      return most;
    return std::min(before + isCopy(instruction), most);
  }

  Bounds boundsAtBlockStarts(const MachineFunction &function) const {
    const bool isKernel = function.getFunction().getCallingConv() == CallingConv::AMDGPU_KERNEL;
    Bounds bounds{{&function.front(), isKernel ? 0 : most}};
    for (SmallVector<const MachineBasicBlock *> changed{&function.front()}; !changed.empty();) {
      const MachineBasicBlock *block = changed.pop_back_val();
      int bound = bounds.lookup(block);
      for (const MachineInstr &instruction : block->instrs())
        bound = boundAfter(instruction, bound);
      for (const MachineBasicBlock *next : block->successors())
        if (bounds.lookup_or(next, -1) < bound) {
          bounds[next] = bound;
          changed.push_back(next);
        }
    }
    return bounds;
  }

  /// Copies complete in order, so a wait that allows `most` or more no longer waits for anything.
  void limit(MachineBasicBlock &block, int bound) const {
    const TargetInstrInfo &info = *block.getParent()->getSubtarget().getInstrInfo();
    for (MachineInstr &instruction : make_early_inc_range(block.instrs())) {
      if (isCopy(instruction) && bound == most)
        BuildMI(block, instruction, {}, info.get(wait)).addImm(most - 1);
      bound = boundAfter(instruction, bound);
      if (instruction.getOpcode() == wait && boundAfter(instruction, most) == most)
        instruction.eraseFromBundle();
    }
  }

  static inline char id = 0;
  int most;
  unsigned wait = 0;
};

} // namespace

Pass *createLimitTensorCopiesPass(int most) { return new LimitTensorCopies(most); }

} // namespace tilegemm
