// The copies in front of a pipelined K loop, which a walk starts one tile early.
#pragma once

#include "tilegemm/Dialect/Tile/Utils/Builder.h"
#include "tilegemm/Dialect/Tile/Utils/Kernel.h"

namespace tilegemm::tile {

/// A tile is given by the results that `tile.locate` has for it.
class FirstCopies {
public:
  /// Nothing, unless the body is one pipelined loop with its waits, whose copies depend on no more
  /// than the tile's place, and whose rings nothing else uses.
  static std::optional<FirstCopies> of(ForEachWorkOp op, const Kernel &kernel);

  void start(Builder &builder, mlir::ValueRange tile, mlir::Value exists);

  /// Makes the body start the copies of `next` in place of its own. What may then still be in
  /// flight when the walk ends is awaited in front of `walkEnd`.
  void startEarly(mlir::ValueRange next, mlir::Value exists, mlir::Operation *walkEnd);

private:
  FirstCopies(ForEachWorkOp op, const Kernel &kernel) : op(op), kernel(kernel) {}

  bool collectSources(mlir::Value value);
  mlir::IRMapping cloneSources(Builder &builder, mlir::ValueRange tile);
  bool ringsRunOn(int64_t steps);
  void startInLastSteps(mlir::ValueRange next, mlir::Value exists, int64_t steps);
  void dropIdleSpans(mlir::scf::ForOp last);
  void startBehindLoop(mlir::IRMapping &views, mlir::Value until);

  ForEachWorkOp op;
  const Kernel &kernel;
  mlir::scf::ForOp loop;
  llvm::SmallVector<CopyOp> copies;
  /// The body's ops that compute the copies' operands, each behind its own sources.
  llvm::SetVector<mlir::Operation *> sources;
  /// These two follow the loop, and free the rings.
  WaitCountOp lastWait;
  BarrierOp lastBarrier;
};

} // namespace tilegemm::tile
