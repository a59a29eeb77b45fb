// A mode supplies the bank of each operand position, and changing it takes an instruction. LLVM's
// allocator knows nothing of that, and scatters the fragments.
//
// Here the matrix instructions of the loop are divided into one run for each bank. A run's
// accumulators go to its bank, and so does whatever is read from shared memory during it. A read's
// address has the position of the first matrix operand, and goes to that operand's bank. One mode
// then serves a whole run.
#include "MachinePasses.h"

#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/LiveRegMatrix.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/VirtRegMap.h"

#include <bit>

using namespace llvm;

namespace tilegemm {
namespace {

constexpr unsigned kRegisterNumberMask = 0x3FF;
/// In registers. Smaller reads are of scales, which must stay in bank 0.
constexpr int kSmallestOperand = 8;
/// For addresses, scales and the like.
constexpr int kSpareRegisters = 24;

bool isSharedRead(const MachineInstr &instruction) {
  return isNamed(instruction, "DS_READ") || isNamed(instruction, "DS_LOAD");
}

/// A product that goes on to other arithmetic changes the mode at every instruction, wherever it
/// is.
bool isPromoted(const MachineInstr &instruction) {
  return isMultiply(instruction) &&
         !instruction.readsRegister(instruction.getOperand(0).getReg(), nullptr);
}

class BankAssignment {
public:
  BankAssignment(MachineBasicBlock &loop, const Target &target, LiveIntervals &intervals,
                 LiveRegMatrix &matrix, VirtRegMap &assigned)
      : loop(loop), target(target), registers(loop.getParent()->getRegInfo()),
        info(*registers.getTargetRegisterInfo()), intervals(intervals), matrix(matrix),
        assigned(assigned) {}

  void run() {
    findWrites();
    const int banks = banksNeeded();
    if (banks < 2)
      return;
    // The last run gets bank 0, which is the mode that LLVM restores at the end of a block.
    for (const auto [writer, multiply, number] : writes)
      place(writer->getOperand(0).getReg(), (number * banks / multiplies + 1) % banks);
    for (const auto [writer, multiply, number] : writes)
      if (const Register first = multiply->getOperand(1).getReg();
          isSharedRead(*writer) && first.isVirtual() && assigned.hasPhys(first))
        place(writer->getOperand(1).getReg(), bankOf(assigned.getPhys(first)));
  }

private:
  /// A write of an accumulator or an operand, with the latest multiply and that one's number.
  struct Write {
    const MachineInstr *writer, *multiply;
    int64_t number;
  };

  int sizeOf(Register reg) const {
    if (!reg.isVirtual())
      return 0;
    return static_cast<int>(info.getRegSizeInBits(*registers.getRegClass(reg))) / 32;
  }
  int64_t numberOf(MCRegister reg) const {
    return info.getEncodingValue(reg) & kRegisterNumberMask;
  }
  int64_t bankOf(MCRegister reg) const { return numberOf(reg) / target.bankRegisters; }

  void findWrites() {
    const MachineInstr *multiply = nullptr;
    for (const MachineInstr &instruction : loop) {
      if (isMultiply(instruction)) {
        multiply = &instruction;
        ++multiplies;
      }
      if (multiply && (multiply == &instruction ||
                       (isSharedRead(instruction) &&
                        sizeOf(instruction.getOperand(0).getReg()) >= kSmallestOperand)))
        writes.push_back({&instruction, multiply, multiplies - 1});
    }
  }

  /// The banks to spread over, or 0 if spreading would leave room for fewer waves.
  int banksNeeded() {
    DenseSet<Register> counted;
    int demand = 0;
    for (const Write &write : writes) {
      const Register reg = write.writer->getOperand(0).getReg();
      demand += counted.insert(reg).second ? sizeOf(reg) : 0;
    }
    const int banks = static_cast<int>(
        std::bit_ceil(divideCeil<unsigned>(demand + kSpareRegisters, target.bankRegisters)));
    const int spread = (banks - 1) * target.bankRegisters + demand / banks;
    const int all = target.registersPerSimdLane;
    return all / spread == all / (demand + kSpareRegisters) ? banks : 0;
  }

  /// A value that finds no room is left to LLVM.
  void place(Register reg, int64_t bank) {
    if (!reg.isVirtual() || assigned.hasPhys(reg))
      return;
    const LiveInterval &interval = intervals.getInterval(reg);
    for (const MCRegister candidate : *registers.getRegClass(reg)) {
      if (bankOf(candidate) != bank || registers.isReserved(candidate) ||
          matrix.checkInterference(interval, candidate) != LiveRegMatrix::IK_Free)
        continue;
      matrix.assign(interval, candidate);
      return;
    }
  }

  MachineBasicBlock &loop;
  const Target &target;
  const MachineRegisterInfo &registers;
  const TargetRegisterInfo &info;
  LiveIntervals &intervals;
  LiveRegMatrix &matrix;
  VirtRegMap &assigned;
  SmallVector<Write> writes;
  int64_t multiplies = 0;
};

class RegisterBanks : public MachineFunctionPass {
public:
  explicit RegisterBanks(const Target &target) : MachineFunctionPass(id), target(target) {}

  StringRef getPassName() const override { return "Assign register banks"; }

  void getAnalysisUsage(AnalysisUsage &usage) const override {
    usage.addRequired<LiveIntervalsWrapperPass>();
    usage.addRequired<VirtRegMapWrapperLegacy>();
    usage.addRequired<LiveRegMatrixWrapperLegacy>();
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(MachineFunction &function) override {
    for (MachineBasicBlock &block : function)
      if (isMultiplyLoop(block) && none_of(block, isPromoted))
        BankAssignment(block, target, getAnalysis<LiveIntervalsWrapperPass>().getLIS(),
                       getAnalysis<LiveRegMatrixWrapperLegacy>().getLRM(),
                       getAnalysis<VirtRegMapWrapperLegacy>().getVRM())
            .run();
    return false;
  }

private:
  static inline char id = 0;
  const Target &target;
};

} // namespace

Pass *createRegisterBanksPass(const Target &target) { return new RegisterBanks(target); }

} // namespace tilegemm
