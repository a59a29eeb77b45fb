// Rewrites one wave-level op to LLVM and ROCDL ops.
#pragma once

#include "../TileToLLVM/ConvertModule.h"

#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

namespace tilegemm::tile::rocdl {

constexpr unsigned kConstantSpace = 4;
constexpr unsigned kResourceSpace = 8;
/// Four of E8M0's 1.
constexpr int kUnitScales = 0x7F7F7F7F;

// WmmaWorkarounds.cpp
/// Does for a whole kernel, at less cost, what lowering each WMMA by itself would have to do.
void applyWmmaWorkarounds(const Kernel &kernel);
/// Instructions that LLVM's hazard pass does not count.
void emitHiddenNops(Builder &builder, int count);

class Lowering : public WaveLowering {
public:
  using WaveLowering::lower;
  using WaveLowering::WaveLowering;

  // TileToROCDL.cpp
  std::string refusalOf(mlir::Operation *op) const;
  // Memory.cpp
  mlir::LLVM::GlobalOp sharedMemory();
  Values lower(BufferOp op);
  Values lower(BufferLoadOp op);
  Values lower(BufferStoreOp op);
  Values lower(BufferLoadLdsOp op);
  Values lower(GatherLdsOp op);
  Values lower(SharedReadOp op);
  Values lower(SharedWriteOp op);
  Values lower(IndexLoadOp op);
  // TensorCopies.cpp
  Values lower(TensorCopyOp op);
  // Ordering.cpp
  Values lower(WaitCountOp op);
  Values lower(BarrierOp op);
  Values lower(FenceOp op);
  Values lower(AwaitPreviousKernelOp op);
  Values lower(PriorityOp op);
  Values lower(ArriveOp op);
  // Lanes.cpp
  Values lower(LaneIdOp op);
  Values lower(WaveIdOp op);
  Values lower(WorkgroupIdOp op);
  Values lower(mlir::gpu::BlockDimOp op);
  Values lower(mlir::gpu::GridDimOp op);
  Values lower(ShuffleOp op);
  Values lower(LaneSwapOp op);
  Values lower(PrefixSumOp op);
  Values lower(FirstLaneOp op);
  Values lower(ReadLaneOp op);
  Values lower(PinOp op);
  Values lower(AnchorOp op);
  // Matrix.cpp
  Values lower(ScaledMmaOp op);
  // Packing.cpp
  Values lower(PackOp op);
  Values lower(UnpackOp op);
  Values lower(WidenOp op);

private:
  bool isMfma() const { return target.instructions == InstructionSet::Mfma; }

  mlir::Value sharedPointer(mlir::Value address, int offset = 0);
  mlir::Value resourceOf(mlir::Value buffer);
  mlir::ArrayAttr copyScope();
  mlir::Value hiddenConstant(mlir::Type type, int64_t value);
  mlir::Value ownCopy(mlir::Value word);

  mlir::Value words(llvm::ArrayRef<Int> values);
  mlir::Value addressGroup(TensorCopyOp op);
  mlir::Value shapeGroup(TensorCopyOp op);

  void fence();
  void asVectorSlot(llvm::function_ref<void()> emit);
  void workgroupBarrier();

  Int threadId();
  Int laneId();
  Int waveId();
  mlir::Value hiddenArgument(int offset, mlir::Type type);
  mlir::Value dpp(mlir::Value value, int control);
  Values swapRows(mlir::Value first, mlir::Value second, int distance);
  mlir::Value butterflyInRow(mlir::Value value, int mask);
  mlir::Value butterfly(mlir::Value value, int mask);
  mlir::Value tie(mlir::Value value, llvm::StringRef registerClass, bool fixed);

  mlir::Value lowerMfma(ScaledMmaOp op);
  mlir::Value lowerWmma(ScaledMmaOp op);
  mlir::Value lowerInBlocksOf16(ScaledMmaOp op, const Values &scales);
  mlir::Value lowerWide(ScaledMmaOp op);
  // WmmaWorkarounds.cpp
  Values wmmaScales(ScaledMmaOp op);
  void padWmma(ScaledMmaOp op);

  mlir::Value packFp8(Values values, mlir::Type format);
  mlir::Value packFp4(Values values);
  mlir::Value unpackPair(mlir::Value word, mlir::Type format, int pair);
};

} // namespace tilegemm::tile::rocdl
