// The largest magnitude of each block that a thread holds a part of.
#pragma once

#include "Thread.h"

namespace tilegemm::tile {

/// Without its sign, a float's bits order as an unsigned integer, with NaN above infinity. So
/// magnitudes stay in the type of `x`, and one instruction compares two 16-bit ones.
class Maxima {
public:
  /// They start as zeros.
  Maxima(const Thread &thread, ScaleBlock block, ElementType type);

  void add(Run run, const Words &elements);
  /// Gives each thread of a block the maximum over all of them. It may be called once, and takes
  /// what it needs of shared memory from `sharedBytes` on.
  void reduce(int &sharedBytes);

  /// Runs with the same slot have the same maxima.
  int slotOf(Run run) const;
  /// After `reduce`, as f32: one for each of the run's columns, or one for all.
  Builder::Values of(Run run) const;
  /// True in one thread of each block.
  Int isFirstThread() const { return (thread.id & partners).equals(0); }

  /// What a loop must carry.
  Words words;

private:
  int wordsInSlot() const;
  Int larger(Int first, Int second) const;
  void mergeHalves();
  void reduceInWave();
  void reduceInWorkgroup(int &sharedBytes);

  const Thread &thread;
  Builder &builder;
  ScaleBlock block;
  ElementType type;
  /// The bits in which the numbers of one block's threads differ.
  int partners;
};

} // namespace tilegemm::tile
