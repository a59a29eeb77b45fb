// Turns a tile of bytes through shared memory, so that neighbouring lanes store one whole line.
#pragma once

#include "Thread.h"

namespace tilegemm::tile {

/// Each column of the tile is a line there. A piece of it is the rows that one thread holds.
class Transposer {
public:
  /// Takes its shared memory from `sharedBytes` on.
  Transposer(const Thread &thread, int &sharedBytes);

  /// Takes the thread's piece of one column of its run `index`.
  void put(int index, int column, const Words &piece) const;
  /// Writes each line to a row of the tensor `name`, once all threads have put all their pieces.
  void store(llvm::StringRef name, const Origin &origin) const;

private:
  Int placeOf(Int column, Int piece) const;

  const Thread &thread;
  int start;
};

} // namespace tilegemm::tile
