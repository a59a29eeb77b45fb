// What the kernels of an expert layer's stages share: a thread's place, and access to the tensors.
#pragma once

#include "../Quantize/Thread.h"
#include "../WaveKernel.h"
#include "tilegemm/Ops/Moe/Tiling.h"

namespace tilegemm::tile {

class Stage {
public:
  Stage(Builder &builder, const StageKernel &kernel, const KernelArguments &arguments,
        const Target &target);

  Int size(llvm::StringRef name) const { return builder(arguments(name, Field::Size)); }
  Int stride(llvm::StringRef name, Field field = Field::RowStride) const {
    return builder(arguments(name, field));
  }

  /// A buffer that starts `count` steps of `stride` bytes into a tensor. Both are the same in all
  /// lanes. Its lanes are masked one by one, unless it has a bound.
  mlir::Value buffer(llvm::StringRef name, Int count, Int stride,
                     std::optional<Int> bound = {}) const;
  /// The same for one expert's part of a tensor, from `offset` on.
  mlir::Value expertBuffer(llvm::StringRef name, Int expert, Int offset) const;

  /// Loads `bytes` bytes, in accesses of at most `widest`. They are zeros where `valid` is false.
  Words load(mlir::Value buffer, Int valid, Int offset, int bytes, int widest = kChunkBytes) const;
  /// Loads a scale, a bias or a weight as it is stored. `storedToF32` widens it.
  mlir::Value loadFactor(llvm::StringRef name, mlir::Value buffer, Int valid, Int offset) const;
  /// The router's weight for a slot, as it is stored.
  mlir::Value loadWeight(Int token, Int slot) const;
  /// Rounds f32 values to the type of `out`, and stores them in a token's row.
  void storeOut(Int token, Int column, Int valid, llvm::ArrayRef<mlir::Value> values) const;

  Words loadId(Int token, Int slot) const;
  /// This device's expert for an id, which is one word or two. It is E if there is none.
  Int expertOf(llvm::ArrayRef<Int> id) const;
  /// The same for a slot that is the same in all lanes.
  Int expertOf(Int token, Int slot) const;

  /// Lets the waves read what each has written to shared memory.
  void share() const;

  mlir::Value zero() const { return builder.zero(builder.getF32Type()); }
  Int always() const { return builder.constant(builder.getI1Type(), 1); }

  Builder &builder;
  const StageKernel &kernel;
  const MoeProblem &problem;
  const KernelArguments &arguments;
  const Target &target;
  int waveSize;
  Int workgroup, wave, lane, thread;
};

// Each builds one kernel, and gives the bytes of shared memory that it needs.
int buildRoute(const Stage &stage);
int buildCombine(const Stage &stage);
int buildDecode(const Stage &stage);
int buildMatrixDecode(const Stage &stage, const MatrixDecodeTiling &tiling);

} // namespace tilegemm::tile
