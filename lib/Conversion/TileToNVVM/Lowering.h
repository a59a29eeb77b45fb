// Rewrites one wave-level op to LLVM and NVVM ops.
#pragma once

#include "Overlap.h"
#include "tilegemm/Dialect/Tile/Utils/Builder.h"
#include "tilegemm/Dialect/Tile/Utils/Kernel.h"

namespace tilegemm::tile::nvvm {

/// What the ops of one kernel share. All are defined at its start.
struct KernelValues {
  mlir::Value shared;        ///< A pointer to shared memory,
  mlir::Value sharedAddress; ///< and the same as an i32.
  mlir::Value thread;
  mlir::Value wave;
  mlir::Value workgroup;
  /// The wave's place in the pipe, in variables that LLVM turns into registers.
  mlir::Value slot;
  mlir::Value phase;
  mlir::Value knownFull;
  OverlappedSteps overlapped;
  /// Whether those steps give a slot back a step late. Scales that are slow to fetch need it
  /// sooner.
  mlir::Value givesBackLate;
  /// The results of the latest matrix instruction in each block.
  mutable llvm::DenseMap<mlir::Block *, Builder::Values> products;
};

class Lowering : public Builder {
public:
  Lowering(mlir::Operation *op, const Kernel &kernel, const KernelValues &values)
      : Builder(op), config(kernel.config), values(values) {}

  // Each gives the values that replace the op's results. Buffers and pipes have none: their users
  // look at the ops that define them.

  // Memory.cpp
  Values lower(BufferLoadOp op);
  Values lower(BufferStoreOp op);
  Values lower(GatherLdsOp op);
  Values lower(SharedReadOp op);
  Values lower(SharedWriteOp op);
  Values lower(IndexLoadOp op);
  Values lower(MatrixWriteOp op);
  Values lower(BoxLoadOp op);
  Values lower(BoxStoreOp op);
  Values lower(GroupMmaOp op);
  // Ordering.cpp
  Values lower(PipeOp op);
  Values lower(AcquireOp op);
  Values lower(CommitOp op);
  Values lower(AwaitOp op);
  Values lower(ReleaseOp op);
  Values lower(InboxWriteOp op);
  Values lower(InboxWaitOp op);
  Values lower(WaitCountOp op);
  Values lower(ArriveOp op);
  // TileToNVVM.cpp
  Values lower(BarrierOp op);
  Values lower(RegistersOp op);
  Values lower(LaneIdOp op);
  Values lower(WaveIdOp op);
  Values lower(WorkgroupIdOp op);
  Values lower(PrefixSumOp op);
  Values lower(FirstLaneOp op);
  Values lower(ReadLaneOp op);
  Values lower(ShuffleOp op);
  Values lower(TransposeOp op);
  Values lower(AnchorOp op);

  Int shuffle(mlir::Value value, mlir::Value lane);

private:
  /// The NVVM dialect has no predicated form of most instructions, and a branch would split the K
  /// loop's block. In `text`, `$n` counts the results and then the operands. The results take the
  /// registers of `overwritten`, if that is given.
  Values ptx(llvm::StringRef text, mlir::ValueRange operands, mlir::TypeRange results = {},
             mlir::ValueRange overwritten = {});
  /// `instruction`, in one lane of the wave.
  void ptxOnce(llvm::StringRef instruction, mlir::ValueRange operands);

  Int lane();
  Int shared(mlir::Value address);
  mlir::Value advance(mlir::Value pointer, mlir::Value bytes);
  mlir::Value addressIn(BufferOp buffer, mlir::Value offset);
  /// A value as the words, or the one half word, that a load or a store names.
  Values toWords(mlir::Value value);
  void syncWave();
  void syncWorkgroups(bool wholeCluster);

  Int current(mlir::Value variable);
  Int barrier(mlir::Value pipe, Int number);
  Int fullBarrier(mlir::Value pipe);
  Int emptyBarrier(mlir::Value pipe);
  void waitFor(Int barrier, Int parity, Int needed, llvm::StringRef order = "");
  void moveOn();
  void giveBack(Int emptyBarrier, Int needed);

  /// Null for an op that belongs to no such step.
  const OverlappedStep *overlappedStep(mlir::Operation *op) const;
  Int runsAtAll(mlir::scf::ForOp loop);
  void giveBackPrevious(mlir::Value pipe, Int needed);
  /// The work on the pipe that `product` hides.
  void workPipeDuring(GroupMmaOp product, OverlappedStep step);

  const KernelConfig &config;
  const KernelValues &values;
};

} // namespace tilegemm::tile::nvvm
