// Rewrites one wave-level op to LLVM and ROCDL ops.
#pragma once

#include "tilegemm/Dialect/Tile/Utils/Builder.h"
#include "tilegemm/Dialect/Tile/Utils/Kernel.h"

#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

namespace tilegemm::tile {

/// What the ops of one kernel share.
struct KernelSymbols {
  mlir::LLVM::GlobalOp sharedMemory;
  /// Copies are in this alias scope and shared accesses are outside it. Without that, LLVM waits
  /// for every copy before each read.
  mlir::ArrayAttr copyScope;
};

// WmmaWorkarounds.cpp
void applyWmmaWorkarounds(const Kernel &kernel);
/// Instructions that LLVM's hazard pass does not count.
void emitHiddenNops(Builder &builder, int count);

class Lowering : public Builder {
public:
  Lowering(mlir::Operation *op, const Kernel &kernel, const KernelSymbols &symbols)
      : Builder(op), kernel(kernel), target(kernel.target), symbols(symbols) {}

  // Each gives the values that replace the op's results.

  // Memory.cpp
  Values lower(BufferOp op);
  Values lower(BufferLoadOp op);
  Values lower(BufferStoreOp op);
  Values lower(BufferLoadLdsOp op);
  Values lower(GatherLdsOp op);
  Values lower(TensorCopyOp op);
  Values lower(SharedReadOp op);
  Values lower(SharedWriteOp op);
  Values lower(IndexLoadOp op);
  // Ordering.cpp
  Values lower(WaitCountOp op);
  Values lower(BarrierOp op);
  Values lower(FenceOp op);
  Values lower(PriorityOp op);
  Values lower(ArriveOp op);
  // Lanes.cpp
  Values lower(LaneIdOp op);
  Values lower(WaveIdOp op);
  Values lower(WorkgroupIdOp op);
  Values lower(LaneSwapOp op);
  Values lower(PrefixSumOp op);
  Values lower(FirstLaneOp op);
  Values lower(ReadLaneOp op);
  Values lower(PinOp op);
  Values lower(AnchorOp op);
  Values lower(ScaledMmaOp op);

private:
  bool isMfma() const { return target.instructions == InstructionSet::Mfma; }
  mlir::Type pointerType(unsigned addressSpace);
  mlir::Value advance(mlir::Value pointer, mlir::Value bytes);
  mlir::Value sharedPointer(mlir::Value address, int offset = 0);
  mlir::Value resourceOf(mlir::Value buffer);
  mlir::Value hiddenConstant(mlir::Type type, int64_t value);
  mlir::Value ownCopy(mlir::Value word);
  mlir::Value words(llvm::ArrayRef<Int> values);
  Int threadId();
  Int waveId();
  mlir::Value tie(mlir::Value value, llvm::StringRef registerClass, bool fixed);
  void fence();
  void asVectorSlot(llvm::function_ref<void()> emit);
  void workgroupBarrier();
  mlir::Value lowerWmma(ScaledMmaOp op);

  const Kernel &kernel;
  const Target &target;
  const KernelSymbols &symbols;
};

} // namespace tilegemm::tile
