// Rewrites one wave-level op to LLVM and NVVM ops.
#pragma once

#include "../TileToLLVM/ConvertModule.h"

namespace tilegemm::tile::nvvm {

/// What a `!tile.buffer` becomes: its base, offset and bound.
mlir::Type loweredBufferType(mlir::MLIRContext *context);

class Lowering : public WaveLowering {
public:
  using WaveLowering::lower;
  using WaveLowering::WaveLowering;

  // TileToNVVM.cpp
  std::string refusalOf(mlir::Operation *op) const;
  // Memory.cpp
  Values lower(BufferOp op);
  Values lower(BufferLoadOp op);
  Values lower(BufferStoreOp op);
  Values lower(GatherLdsOp op);
  Values lower(GatherWordOp op);
  Values lower(SharedReadOp op);
  Values lower(SharedWriteOp op);
  Values lower(IndexLoadOp op);
  Values lower(MatrixWriteOp op);
  Values lower(BoxLoadOp op);
  Values lower(BoxPrefetchOp op);
  Values lower(BoxStoreOp op);
  // Matrix.cpp
  Values lower(GroupMmaOp op);
  Values lower(GroupMmaStartOp op);
  Values lower(RegisterMmaStartOp op);
  Values lower(GroupMmaWaitOp op);
  Values lower(WarpMmaOp op);
  // Pipe.cpp
  Values lower(PipeOp op);
  Values lower(AcquireOp op);
  Values lower(CommitOp op);
  Values lower(ExpectBytesOp op);
  Values lower(ExpectGathersOp op);
  Values lower(AwaitOp op);
  Values lower(ReleaseOp op);
  Values lower(WaitFullOp op);
  Values lower(CurrentSlotOp op);
  Values lower(NextSlotOp op);
  Values lower(ReleasePreviousOp op);
  Values lower(InboxWriteOp op);
  Values lower(InboxWaitOp op);
  // Ordering.cpp
  void awaitPreviousKernel();
  Values lower(WaitCountOp op);
  Values lower(BarrierOp op);
  Values lower(FenceOp op);
  Values lower(ProxyFenceOp op);
  Values lower(AwaitPreviousKernelOp op);
  Values lower(StartNextKernelOp op);
  Values lower(RegistersOp op);
  Values lower(ArriveOp op);
  // Lanes.cpp
  Values lower(LaneIdOp op);
  Values lower(WaveIdOp op);
  Values lower(WorkgroupIdOp op);
  Values lower(ShuffleOp op);
  Values lower(LaneSwapOp op);
  Values lower(PrefixSumOp op);
  Values lower(FirstLaneOp op);
  Values lower(ReadLaneOp op);
  Values lower(TransposeOp op);
  Values lower(PinOp op);
  Values lower(AnchorOp op);
  // Packing.cpp
  Values lower(PackOp op);
  Values lower(UnpackOp op);
  Values lower(WidenOp op);
  Values lower(PickBytesOp op);

private:
  /// Inline assembly. The NVVM dialect has no predicated form of most instructions, and a branch
  /// would split the K loop's block. In `text`, `$n` counts the results and then the operands. The
  /// results take the registers of `overwritten`, if that is given.
  Values ptx(llvm::StringRef text, mlir::ValueRange operands, mlir::TypeRange results = {},
             mlir::ValueRange overwritten = {});
  /// `instruction`, in one lane of the wave.
  void ptxOnce(llvm::StringRef instruction, mlir::ValueRange operands);
  /// `{$first, ...}`
  static std::string listOf(size_t first, size_t count);
  /// A value as the words, or the one half word, that a load or a store names.
  Values toWords(mlir::Value value);

  mlir::Value sharedMemory();
  Int shared(mlir::Value address);
  mlir::Value addressIn(mlir::Value buffer, mlir::Value offset);
  Int isInside(mlir::Value buffer, mlir::Value offset);
  mlir::Value bufferField(mlir::Value buffer, int64_t index);

  Int descriptorOf(mlir::Value address, int byte);
  template <typename Op>
  Values startProduct(Op op, mlir::ValueRange reused, bool accumulates);
  Values awaitProduct(mlir::VectorType type, mlir::ValueRange pending);

  /// What a `!tile.pipe` becomes is a pointer to these i32 variables, which LLVM puts in registers.
  enum class PipeField : uint8_t { IsKnownFull, Phase, Slot, Address };
  mlir::Value fieldOf(mlir::Value pipe, PipeField field);
  Int get(mlir::Value pipe, PipeField field);
  void set(mlir::Value pipe, PipeField field, Int value);
  Int mbarrier(mlir::Value pipe, Int number);
  Int fullBarrier(mlir::Value pipe);
  Int emptyBarrier(mlir::Value pipe);
  Int inbox(mlir::Value pipe, mlir::Value number);
  void initializeBarriers(PipeOp op, mlir::Value pipe);
  void waitFor(Int mbarrier, Int parity, Int needed, llvm::StringRef order = "");
  void moveOn(mlir::Value pipe);
  void giveBack(Int emptyBarrier, Int needed);

  void syncWave();
  void syncWorkgroups(bool wholeCluster);

  Int threadId();
  Int lane();
  Int waveId();
  Int shuffle(mlir::Value value, mlir::Value lane);
  Int butterfly(mlir::Value value, int mask);

  const KernelConfig &config = kernel.config;
};

/// A shuffle's or a vote's mask of the lanes that take part.
constexpr int kAllLanes = -1;

} // namespace tilegemm::tile::nvvm
