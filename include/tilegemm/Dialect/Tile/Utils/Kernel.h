// Finds the kernels that the passes work on.
#pragma once

#include "tilegemm/Dialect/Tile/IR/Tile.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace tilegemm::tile {

struct Kernel {
  mutable mlir::gpu::GPUFuncOp function;
  const Target &target;
  KernelConfig config;

  int wavesAlong(Side side) const { return side == Side::A ? config.wavesM : config.wavesN; }
  int threads() const { return config.waves() * target.waveSize; }
  /// The accumulators that each lane holds of one matrix instruction's result.
  int atomRegisters() const { return target.atom.rows * target.atom.rows / target.waveSize; }
  /// Whether registers are plentiful, and a trip to memory is a real share of the kernel's time.
  bool isSmall() const {
    return !config.hasRoles() && config.waves() <= 2 * target.simdsPerUnit &&
           config.tileM * config.tileN / threads() <= 32;
  }
  /// Whether the K loop is sure to need more than one bank of registers.
  bool spansBanks() const {
    return target.bankRegisters != 0 &&
           2 * config.tileM * config.tileN / threads() >= target.bankRegisters;
  }

  /// The kernel's ops of one kind, in program order.
  template <typename Op>
  llvm::SmallVector<Op> all() const {
    llvm::SmallVector<Op> ops;
    function.walk<mlir::WalkOrder::PreOrder>([&](Op op) { ops.push_back(op); });
    return ops;
  }
};

/// Null for a module that belongs to someone else.
const Target *targetOf(mlir::gpu::GPUModuleOp module);

/// Visits each function that has a config, if the module has a target. Fails on a config that the
/// target cannot run.
mlir::LogicalResult forEachKernel(mlir::gpu::GPUModuleOp module,
                                  llvm::function_ref<mlir::LogicalResult(const Kernel &)> visit);

/// The size of the shared memory that the kernel declares.
int declaredSharedBytes(const Kernel &kernel);

/// Where `tile-allocate-shared` put the ring.
int ringAddressOf(mlir::Value ring);

/// Where the target applies a fragment of scales.
ScalePlace placeOf(FragType scales, const Target &target);

} // namespace tilegemm::tile
