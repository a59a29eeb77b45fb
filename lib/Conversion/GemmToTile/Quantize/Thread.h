// One thread of a quantise kernel: which elements of a tile it holds, and how it moves them.
#pragma once

#include "../Views.h"
#include "tilegemm/Ops/Quantize/Kernel.h"

namespace tilegemm::tile {

/// Elements as they lie in memory, in i32s. The last word may be partial.
using Words = llvm::SmallVector<Int, 4>;

/// An element of `words`, which are of a 16-bit or 32-bit float type, as f32.
mlir::Value floatIn(Builder &builder, llvm::ArrayRef<Int> words, int index, ElementType type);

/// A tile's first element.
struct Origin {
  Int group, row, column;
  Int endRow; ///< Of the matrix, or of the tile's group of rows.
};

/// One of a thread's runs of consecutive columns. See `QuantizeTiling`.
struct Run {
  int row = 0, index = 0;
};

/// What a thread holds of one tile of `x`.
using HeldRuns = llvm::SmallVector<std::pair<Run, Words>, 0>;

class Thread {
public:
  Thread(Builder &builder, const QuantizeKernel &kernel, const KernelArguments &arguments,
         int waveSize);

  Int size(llvm::StringRef name) const { return builder(arguments(name, Field::Size)); }

  /// Elements outside the matrix are zeros.
  HeldRuns load(const Origin &origin) const;
  /// Writes a run's elements of the tensor `name`, as far as they are inside it.
  void store(llvm::StringRef name, const Origin &origin, Run run, const Words &words) const;
  /// The same for a tensor of scales, where a run has one entry unless each column has its own.
  void storeIf(Int wanted, llvm::StringRef name, const Origin &origin, Run run,
               const Words &words) const;

  /// The thread's first row in the tile, and the first column of one of its runs.
  Int row() const { return waveRow + laneRow; }
  Int column(int index) const { return firstColumn + index * tiling.across * tiling.run; }

  /// Lets the waves read what each has written to shared memory.
  void share() const;

  Builder &builder;
  const QuantizeTiling &tiling;
  const KernelArguments &arguments;
  int waveSize;
  Int lane, wave, id;

private:
  /// One instruction's share of a run.
  struct Piece {
    mlir::Value buffer, offset;
    int firstByte, bytes;
  };

  llvm::SmallVector<Piece> piecesOf(Int wanted, const TensorSpec &tensor, const Origin &origin,
                                    Run run) const;
  mlir::Value bufferOf(const TensorSpec &tensor, const Origin &origin, int row) const;
  Int isInside(ScaleBlock block, const Origin &origin, int row, int column) const;
  Words loadRun(const Origin &origin, Run run) const;

  Signature signature;
  int alignment;
  /// In the tile, the thread's first row is the sum of these two. Buffers start at the wave's.
  Int waveRow, laneRow;
  Int firstColumn;
};

/// i8, i16, i32 or a vector of i32.
mlir::Type typeOfBytes(Builder &builder, int bytes);
/// Between such a value of 4 bytes or more and its words. A narrower one gives one word.
Words wordsOf(Builder &builder, mlir::Value value);
mlir::Value joinWords(Builder &builder, llvm::ArrayRef<Int> words);

/// Rounds f32 values to a float type of 16 or 32 bits.
Words roundTo(Builder &builder, llvm::ArrayRef<mlir::Value> values, ElementType type);

/// Rounds f32 values to FP8 or FP4.
Words pack(Builder &builder, llvm::ArrayRef<mlir::Value> values, mlir::Type format);

/// The largest bound of a buffer. As an offset, it masks a lane.
constexpr int64_t kOutside = int64_t{1} << 31;

} // namespace tilegemm::tile
