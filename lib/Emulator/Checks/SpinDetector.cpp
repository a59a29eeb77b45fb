#include "Checks/SpinDetector.h"

#include "Machine/Wave.h"

#include <utility>

namespace tilegemm::emu {

bool SpinDetector::repeats(const Wave &wave) {
  // Brent's method: snapshots at doubling intervals find a cycle of any length.
  if (std::has_single_bit(++jumps)) {
    target = wave.next;
    scalars = wave.scalarFile();
    vectorHash = 0;
    return false;
  }
  if (wave.next != target || wave.scalarFile() != scalars)
    return false;
  u64 hash = wave.hashVectors();
  if (std::exchange(vectorHash, hash) != hash)
    return false;
  jumps = 0;
  for (u32 scalar : scalars)
    hash = Random(hash).next() ^ scalar;
  repeatedState = (hash ^ target->address) | 1;
  return true;
}

} // namespace tilegemm::emu
