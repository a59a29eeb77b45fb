#include "Checks/MulticastLog.h"

#include "Machine/Cluster.h"

#include <algorithm>

namespace tilegemm::emu {

void MulticastLog::add(Wave &wave, u32 mask, u64 address, u64 shape) {
  const Cluster &cluster = wave.group.cluster;
  if (cluster.observer)
    cluster.observer->multicastMask = mask;
  if (mask == 0 || !wave.launch.checks)
    return;
  if (!cluster.isReal())
    fault("multicast: the mask is ", Hex{mask}, ", and it must be 0 outside a cluster");
  if (mask >> cluster.workgroups.size() || !bitField(mask, wave.group.rank, 1))
    fault("multicast: the mask is ", Hex{mask}, "; it must name this workgroup, number ",
          wave.group.rank, ", and only members of the cluster of ", cluster.workgroups.size());

  auto entry = open.try_emplace({mask, address, shape}).first;
  Requests &requests = entry->second;
  ++requests.counts[wave.group.rank];
  requests.instruction = wave.current;
  requests.wave = &wave;
  bool matched = true;
  forEachLane(mask, [&](unsigned rank) {
    matched &= requests.counts[rank] == requests.counts[wave.group.rank];
  });
  if (matched)
    open.erase(entry);
}

void MulticastLog::requireMatched(Cluster &cluster) const {
  for (const auto &[key, requests] : open) {
    auto [mask, address, shape] = key;
    u32 most = std::ranges::max(requests.counts);
    unsigned missing = 0;
    while (!bitField(mask, missing, 1) || requests.counts[missing] == most)
      ++missing;
    std::string text =
        join("multicast: the load of ", Hex{address}, " has the mask ", Hex{mask},
             ", but workgroup ", cluster.workgroups[missing].position,
             " did not make the same request as often, so the others would wait for a timeout",
             "\n  at ", requests.instruction->describe(), ", ",
             describeWave(cluster.launch, requests.wave->serial()));
    if (cluster.launch.strict)
      fault(text);
    cluster.launch.warn(*requests.instruction, text);
  }
}

} // namespace tilegemm::emu
