// Checks that each workgroup that a multicast names makes the same request. Data goes only to
// those that ask, so the load itself runs as a plain one.
#pragma once

#include "Code/Instruction.h"

#include <map>

namespace tilegemm::emu {

class Cluster;

class MulticastLog {
public:
  /// `address` and `shape`, a hash of the rest, say what is read.
  void add(Wave &wave, u32 mask, u64 address, u64 shape);
  /// Call it when the cluster has ended.
  void requireMatched(Cluster &cluster) const;

private:
  struct Requests {
    /// By each workgroup, and not yet matched by all the others.
    std::array<u32, 16> counts{};
    const Instruction *instruction = nullptr;
    Wave *wave = nullptr;
  };

  std::map<std::tuple<u32, u64, u64>, Requests> open;
};

} // namespace tilegemm::emu
