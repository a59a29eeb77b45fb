// Finds the kernels that the passes work on.
#pragma once

#include "tilegemm/Dialect/Tile/IR/Tile.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace tilegemm::tile {

/// A workgroup's threads along x, y and z.
using BlockSize = std::array<int32_t, 3>;
inline int64_t threadsIn(BlockSize size) { return int64_t{size[0]} * size[1] * size[2]; }

struct Kernel {
  mutable mlir::gpu::GPUFuncOp function;
  const Target &target;
  /// A kernel that is no GEMM has a config with no tile, and with its launched waves along M.
  KernelConfig config;
  /// That of the first `tile.mma`, and so of all.
  WidenedType widened = std::nullopt;

  bool hasConfig() const { return config.tileM != 0; }
  /// The config's waves and those that only copy. If the function does not say, the most possible.
  int launchedWaves() const;
  int wavesAlong(Side side) const { return side == Side::A ? config.wavesM : config.wavesN; }
  /// Of the config's waves.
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
/// Null also if the target is another vendor's, so that a back end's passes leave the module alone.
const Target *targetOf(mlir::gpu::GPUModuleOp module, Vendor vendor);

/// What a function's `tile.waves`, `tile.config` or `known_block_size` says, if anything.
std::optional<BlockSize> blockSizeOf(mlir::Operation *function, const Target &target);
/// The function's `Kernel::config`.
KernelConfig configOf(mlir::Operation *function, const Target &target);

using KernelVisitor = llvm::function_ref<mlir::LogicalResult(const Kernel &)>;

/// Visits each function that has a config, if the module has a target. Fails on a config that the
/// target cannot run.
mlir::LogicalResult forEachKernel(mlir::gpu::GPUModuleOp module, KernelVisitor visit);
/// The same, but only if the target is one of that vendor's.
mlir::LogicalResult forEachKernel(mlir::gpu::GPUModuleOp module, Vendor vendor,
                                  KernelVisitor visit);
/// Visits every `gpu.func` of a module that has a target, with a config or without.
mlir::LogicalResult forEachWaveKernel(mlir::gpu::GPUModuleOp module, KernelVisitor visit);

/// The size of the shared memory that the kernel declares.
int declaredSharedBytes(const Kernel &kernel);
int declaredSharedBytes(mlir::Operation *function);

/// Where `tile-allocate-shared` put the ring.
int ringAddressOf(mlir::Value ring);

/// Where the target applies a fragment of scales.
ScalePlace placeOf(FragType scales, const Target &target, WidenedType widened = {});

} // namespace tilegemm::tile
