#include "tilegemm/Chips/Machine.h"

#include "tilegemm/Support/Math.h"

#include <algorithm>
#include <array>

namespace tilegemm {
namespace {

constexpr std::array kRateFields{
    RateField{"launchNs", &Rates::launchNs},
    RateField{"clearNs", &Rates::clearNs},
    RateField{"dispatchNs", &Rates::dispatchNs},
    RateField{"fetchNs", &Rates::fetchNs},
    RateField{"l2LatencyNs", &Rates::l2LatencyNs},
    RateField{"fabricLatencyNs", &Rates::fabricLatencyNs},
    RateField{"memoryLatencyNs", &Rates::memoryLatencyNs},
    RateField{"queueingNs", &Rates::queueingNs},
    RateField{"requestCycles", &Rates::requestCycles},
    RateField{"memoryIssueCycles", &Rates::memoryIssueCycles},
    RateField{"ldsIssueCycles", &Rates::ldsIssueCycles},
    RateField{"bytesInFlight", &Rates::bytesInFlight},
    RateField{"lateShare", &Rates::lateShare},
    RateField{"l2BytesPerCycle", &Rates::l2BytesPerCycle},
    RateField{"fabricBytesPerNs", &Rates::fabricBytesPerNs},
    RateField{"memoryBytesPerNs", &Rates::memoryBytesPerNs},
    RateField{"storeBytesPerNs", &Rates::storeBytesPerNs},
    RateField{"atomicBytesPerNs", &Rates::atomicBytesPerNs},
    RateField{"driftRounds", &Rates::driftRounds},
    RateField{"matrixSlowdown", &Rates::matrixSlowdown},
    RateField{"trafficSlowdown", &Rates::trafficSlowdown},
};

constexpr Rates kGfx950Rates{
#include "Gfx950Rates.inc"
};

/// No times are published for gfx1250's code objects. These are gfx950's latencies with the newer
/// chip's published bandwidths, and no power limit.
constexpr Rates gfx1250Rates() {
  Rates rates = kGfx950Rates;
  constexpr double kMemoryRatio = 23.3 / 8;
  rates.requestCycles = 0.25;
  rates.memoryIssueCycles = rates.ldsIssueCycles = 1;
  rates.l2BytesPerCycle = 54000 / 2.4 / 8;
  rates.queueingNs *= kGfx950Rates.l2BytesPerCycle / rates.l2BytesPerCycle;
  rates.fabricBytesPerNs = 54000;  // Its L2 is shared between dies.
  rates.bytesInFlight = 320 << 10; // The tensor mover writes straight to LDS.
  rates.memoryBytesPerNs *= kMemoryRatio;
  rates.storeBytesPerNs *= kMemoryRatio;
  rates.atomicBytesPerNs *= kMemoryRatio;
  rates.matrixSlowdown = rates.trafficSlowdown = 0;
  return rates;
}

// The latencies of LDS, branches and barriers, the queue's depth and the gap between launches are
// assumed and not fitted.
constexpr std::array kMachines{
    Machine{.target = "gfx950",
            .calibrated = true,
            .issueCycles = 4,
            .maxWavesPerSimd = 8,
            .registerGranule = 8,
            .ldsGranuleBytes = 1280,
            .lastLevelCacheBytes = 256 << 20,
            .ldsPipes = 1,
            .ldsLatencyCycles = 64,
            .branchCycles = 16,
            .barrierCycles = 8,
            .requestQueueCycles = 256,
            .rates = kGfx950Rates,
            .launchGapNs = 1000},
    Machine{.target = "gfx1250",
            .calibrated = false,
            .issueCycles = 1,
            .maxWavesPerSimd = 16,
            .registerGranule = 16,
            .ldsGranuleBytes = 2048,
            .lastLevelCacheBytes = 192 << 20,
            .ldsPipes = 2,
            .ldsLatencyCycles = 64,
            .branchCycles = 16,
            .barrierCycles = 8,
            .requestQueueCycles = 4096,
            .rates = gfx1250Rates(),
            .launchGapNs = 1000},
};

} // namespace

std::span<const RateField> rateFields() { return kRateFields; }

bool hasMachine(const Target &target) {
  return std::ranges::count(kMachines, target.name, &Machine::target) != 0;
}

const Machine &machineOf(const Target &target) {
  return *std::ranges::find(kMachines, target.name, &Machine::target);
}

int residentPerUnit(const Target &target, int waves, int registersPerLane, int sharedBytes) {
  const Machine &machine = machineOf(target);
  auto timesThatFit = [](int room, int each, int granule) {
    return room / granule / std::max(ceilDiv(each, granule), 1);
  };
  const int wavesPerSimd =
      std::min(machine.maxWavesPerSimd, timesThatFit(target.registersPerSimdLane, registersPerLane,
                                                     machine.registerGranule));
  return std::max(
      1, std::min(wavesPerSimd * target.simdsPerUnit / waves,
                  timesThatFit(target.shared.bytes, sharedBytes, machine.ldsGranuleBytes)));
}

} // namespace tilegemm
