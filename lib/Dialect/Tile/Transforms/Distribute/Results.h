// Accumulators, to and from global memory, straight from the registers.
#pragma once

#include "Wave.h"

namespace tilegemm::tile {

/// The part of a view that one accumulator covers. The vendors' own stores use its addresses too.
class ResultWindow {
public:
  ResultWindow(Wave &wave, mlir::Value source, FragType type, Place corner);

  Wave::Values load();
  /// `mode` is not `Staged`.
  void store(llvm::ArrayRef<mlir::Value> pieces, StoreMode mode);
  /// For a view of scales.
  void storeScales(llvm::ArrayRef<mlir::Value> pieces);

  /// The bytes from the view's base to the window.
  Int start();
  mlir::Value buffer();
  /// Into the buffer. Its bound clips rows, so only columns and skipped rows need a mask.
  Int offsetAt(Int row, Int column, int moreColumns);
  /// The elements that one access can take, of so many that follow each other.
  int accessWidth(int available) const;
  /// A scalar or a vector of f32, in the view's type of 16 or 32 bits.
  mlir::Value round(mlir::Value values);

  Wave &wave;
  mutable ViewOp view;
  const FragType type;
  const FragLayout layout;
  const Place corner;
  const mlir::Type element;
  const int elementBits;
  const Int stride, rows, columns;

private:
  /// Consecutive elements of one row in one lane: as f32 values, or encoded in words.
  struct Run {
    int column;
    Wave::Values values;
  };
  /// The runs of one row. They have the same length, and go into the same lanes.
  struct RowRuns {
    int row;
    LaneBits laneBits;
    int length;
    llvm::SmallVector<Run> runs;
  };

  llvm::SmallVector<RowRuns> runsOf(llvm::ArrayRef<mlir::Value> pieces);
  Int offsetOf(const RowRuns &row, int column);
  mlir::Value loadRun(const RowRuns &row, int column);
  void addAtomically(const RowRuns &row);
  void encode(RowRuns &row);
  bool gainsByWidening(const RowRuns &row) const;
  RowRuns widen(RowRuns &row, int bitsPerElement);
  bool gainsByTradingRows(const RowRuns &row) const;
  RowRuns splitRuns(const RowRuns &row) const;
  void tradeRows(RowRuns &row);
  void storeWords(RowRuns row);
  void storeRuns(const RowRuns &row);
  Int bytesOf(Int elements) const;

  mlir::Value resource;
};

} // namespace tilegemm::tile
