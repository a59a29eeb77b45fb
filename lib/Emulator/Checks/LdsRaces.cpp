#include "Checks/LdsRaces.h"

#include "Machine/Cluster.h"

#include <algorithm>

namespace tilegemm::emu {
namespace {

using Party = LdsRaces::Party;

Party currentParty(const Wave &wave) {
  return {wave.current, wave.issued[wave.current->queue], wave.id};
}

bool isOrdered(const Party &earlier, const Wave &wave) {
  Queue queue = earlier.instruction->queue;
  return earlier.ticket <= wave.completedBy(earlier.wave)[queue] ||
         (earlier.instruction->isLdsAtomic && wave.current->isLdsAtomic) ||
         (earlier.wave == wave.id && queue == wave.current->queue && queue != Queue::AsyncLoad);
}

/// A ds_read that has issued is over long before a later copy can come back from global memory.
/// AMD's kernels count on that, though no source promises it, so only strict launches may not.
bool outrunsCopy(const Party &read, const Wave &wave) {
  return !wave.launch.strict && read.instruction->queue == Queue::Lds &&
         wave.current->queue != Queue::Lds && read.ticket <= wave.ldsIssuedBy(read.wave);
}

std::string describe(const Wave &wave, const Party &party) {
  return join(party.instruction->describe(), ", ",
              describeWave(wave.launch, wave.group.waves[party.wave].serial()));
}

[[noreturn]] void report(const Wave &wave, const Party &earlier, bool wasWrite, u32 address) {
  std::string_view earlierKind = wasWrite ? "write" : "read", kind = wasWrite ? "read" : "write";
  if (earlier.wave == wave.id)
    fault("missing wait: this ", kind, " of LDS byte ", Hex{address},
          " comes before the wait that covers the same wave's ", earlierKind,
          "\n  other party: ", describe(wave, earlier));
  bool waited =
      earlier.ticket <= wave.group.waves[earlier.wave].completed[earlier.instruction->queue];
  fault("LDS race (", kind, " after ", earlierKind, ") on byte ", Hex{address}, ": ",
        waited ? "no barrier lies between the other wave's wait for its "
               : "the other wave has not waited for its ",
        earlierKind, waited ? " and this access" : "",
        "\n  other party: ", describe(wave, earlier));
}

} // namespace

void LdsRaces::OpenAccesses::add(const Wave &wave, const Footprint &footprint) {
  if (accesses.size() >= pruneAt)
    prune(wave);
  accesses.push_back({currentParty(wave), footprint});
  bounds.push_back(footprint.bounds());
}

void LdsRaces::OpenAccesses::prune(const Wave &wave) {
  constexpr size_t kSlack = 32, kManyAccesses = 1024;
  std::array<QueueCounts, kMaxWaves> knownToAll;
  for (unsigned owner = 0; owner < wave.known.size(); ++owner)
    knownToAll[owner] = wave.completedBy(owner);
  for (const Wave &other : wave.group.waves)
    for (unsigned owner = 0; other.state != Wave::State::Ended && owner < wave.known.size();
         ++owner)
      knownToAll[owner].lowerTo(other.completedBy(owner));
  std::erase_if(accesses, [&](const Access &access) {
    const Party &party = access.party;
    return party.ticket <= knownToAll[party.wave][party.instruction->queue];
  });

  // Without barriers nothing above goes. A repeat of an access completes later and stands for it.
  if (accesses.size() > kManyAccesses) {
    auto place = [](const Access &access) {
      return std::tuple(access.party.instruction, access.party.wave,
                        access.footprint.bounds().begin);
    };
    std::ranges::sort(accesses, std::greater(), [&](const Access &access) {
      return std::pair(place(access), access.party.ticket);
    });
    auto repeats = std::ranges::unique(accesses, [&](const Access &a, const Access &b) {
      return place(a) == place(b) && a.footprint == b.footprint;
    });
    accesses.erase(repeats.begin(), repeats.end());
  }

  bounds.clear();
  for (const Access &access : accesses)
    bounds.push_back(access.footprint.bounds());
  pruneAt = accesses.size() * 3 / 2 + kSlack;
}

template <typename Visit>
void LdsRaces::OpenAccesses::forEachUnordered(const Wave &wave, const Footprint &footprint,
                                              Visit visit) const {
  Span wanted = footprint.bounds();
  for (const Span &span : bounds) {
    // One branch, which is seldom taken, instead of two that are hard to predict.
    if (std::max(span.begin, wanted.begin) >= std::min(span.end, wanted.end))
      continue;
    if (const Access &access = accesses[&span - bounds.data()]; !isOrdered(access.party, wave))
      for (Span shared : access.footprint.intersect(footprint))
        visit(access.party, shared);
  }
}

void LdsRaces::addRead(const Wave &wave, const Footprint &footprint) {
  writes.forEachUnordered(wave, footprint, [&](const Party &write, Span shared) {
    report(wave, write, /*wasWrite=*/true, shared.begin);
  });
  reads.add(wave, footprint);
}

std::vector<LdsRaces::Overlap> LdsRaces::addWrite(const Wave &wave, const Footprint &footprint) {
  reads.forEachUnordered(wave, footprint, [&](const Party &read, Span shared) {
    if (!outrunsCopy(read, wave))
      report(wave, read, /*wasWrite=*/false, shared.begin);
  });
  std::vector<Overlap> overlaps;
  writes.forEachUnordered(wave, footprint, [&](const Party &write, Span shared) {
    overlaps.push_back({shared, {write, currentParty(wave)}});
  });
  writes.add(wave, footprint);
  return overlaps;
}

void LdsRaces::reportRivals(const Wave &wave, u32 address, const Rivals &rivals) {
  fault("LDS race (write after write) on byte ", Hex{address},
        ", which is read here: nothing orders two writes of different values\n  one party: ",
        describe(wave, rivals[0]), "\n  other party: ", describe(wave, rivals[1]));
}

} // namespace tilegemm::emu
