// Finds LDS accesses that conflict and that nothing orders, whichever of them happened to run
// first.
//
// An access is ordered before a later one once its wave has waited for it and, if the later one is
// another wave's, a barrier has followed that wait. One wave's accesses in one queue keep their
// order, except for asynchronous copies.
#pragma once

#include "Code/Instruction.h"
#include "Machine/Footprint.h"

namespace tilegemm::emu {

class LdsRaces {
public:
  struct Party {
    const Instruction *instruction;
    u32 ticket;
    u32 wave;
  };
  using Rivals = std::array<Party, 2>;

  struct Overlap {
    Span bytes;
    Rivals rivals;
  };

  /// Each faults if the wave's current instruction races with a read or a write of the other kind.
  void addRead(const Wave &wave, const Footprint &footprint);
  /// Returns where it meets writes that are not ordered before it.
  std::vector<Overlap> addWrite(const Wave &wave, const Footprint &footprint);

  [[noreturn]] static void reportRivals(const Wave &wave, u32 address, const Rivals &rivals);

private:
  /// The accesses that some wave may still race with.
  class OpenAccesses {
  public:
    void add(const Wave &wave, const Footprint &footprint);
    /// Visits each with the bytes that it shares with `footprint`.
    template <typename Visit>
    void forEachUnordered(const Wave &wave, const Footprint &footprint, Visit visit) const;

  private:
    struct Access {
      Party party;
      Footprint footprint;
    };

    void prune(const Wave &wave);

    std::vector<Access> accesses;
    /// Of each access, apart so that they are quick to scan.
    std::vector<Span> bounds;
    size_t pruneAt = 0;
  };

  OpenAccesses reads;
  OpenAccesses writes;
};

} // namespace tilegemm::emu
