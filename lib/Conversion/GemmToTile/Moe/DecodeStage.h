// What both kinds of decode kernel share: a workgroup's place, and its vector of activations.
#pragma once

#include "Stage.h"

namespace tilegemm::tile {

/// A lane's elements for one step, as they lie in memory, and their scale if they have one.
struct Chunk {
  Words words;
  mlir::Value scale;
  mlir::Value laterScale; ///< That of the second half, where a block is shorter than a chunk.
};

/// What a lane multiplies. `expert` is 0 if the slot is skipped.
struct Route {
  Int slot, valid, expert;
};

class DecodeStage : protected Stage {
protected:
  static constexpr int kSumBytes = 4;

  explicit DecodeStage(const Stage &stage);

  /// A slot past the last is skipped. With `byLane`, each lane may have another.
  Route routeOf(Int slot, bool byLane = false) const;
  /// The row of the weights that gives this column its gate or, in the second `half`, its up value.
  Int rowOf(Int column, int half) const;
  Int exists(Int chunk) const { return chunk < product.k / product.run; }
  bool isHalved(const MoeTensor &scale) const { return 2 * scale.kBlock == product.run; }

  /// As it is stored. Null if the tensor `name` has no scale.
  mlir::Value loadScale(const std::string &name,
                        llvm::function_ref<mlir::Value(llvm::StringRef)> bufferOf, Int valid,
                        Int row, Int chunk, int half = 0) const;
  mlir::Value loadInputScale(Int valid, Int chunk) const;
  Chunk loadInput(const Route &route, Int chunk) const;
  /// Leaves `chunk` in `a_type`, with an f32 scale. Neighbouring lanes hold the rest of its block.
  void quantize(Chunk &chunk) const;
  /// Stores a token's result, or the activation of a slot's gate and up value.
  void storeColumn(Int column, mlir::ValueRange values) const;

  Int bitsOf(mlir::Value value) const {
    return builder(builder.reinterpret(value, builder.getI32Type()));
  }
  mlir::Value floatOf(Int bits) const { return builder.reinterpret(bits, builder.getF32Type()); }
  /// A scale, bias or weight as f32. Null stays null.
  mlir::Value widened(mlir::Value stored) const;
  mlir::Value zeroUnless(Int wanted, mlir::Value value) const;

  DecodeProduct product;
  std::string weights, input;
  bool isDown;
  int tileColumns;
  Int item; ///< The workgroup's token, or its slot among those of all tokens.
  Int token, firstColumn;
};

} // namespace tilegemm::tile
