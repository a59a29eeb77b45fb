// The back end for AMD's chips, where every wave both copies and multiplies.
#pragma once

#include "tilegemm/Ops/Matmul/Backend.h"

namespace tilegemm {

class AmdBackend final : public Backend {
public:
  WorkSplit walkingSplit() const override { return WorkSplit::Walk; }
  // Legality.cpp
  Result<> verifyShape(const KernelConfig &config, const Target &target) const override;
  Result<> verifyResources(const Problem &problem, const KernelConfig &config,
                           const Target &target) const override;
  // Candidates.cpp
  Result<std::vector<KernelConfig>> candidates(const Problem &problem, const Target &target,
                                               const ConfigRequest &request) const override;
  // CostModel.cpp
  std::vector<double> costs(const Problem &problem, const Target &target, const Sizes &sizes,
                            std::span<const KernelConfig> configs) const override;
  // Slots.cpp
  int sharedBytes(const Problem &problem, const KernelConfig &config,
                  const Target &target) const override;
  int slotBytes(const StagedTile &tile, const Target &target, int waves) const override;
  int stagedStoreBytes(const KernelConfig &config, const Target &target, int elementBytes,
                       int alignment) const override;

  ResultPart resultPart(const Epilogue &epilogue, const KernelConfig &config) const override;

  std::vector<KernelArgument> tensorMaps(const Problem &, const KernelConfig &) const override {
    return {};
  }
};

/// How many atoms of b each wave must hold a multiple of.
int columnAtomMultiple(const Epilogue &epilogue, ScheduleKind schedule);

/// A shuffle gives each lane the scales of its row of b, and promotion needs those of its columns.
Result<> verifyPromotedOrder(const Problem &problem, const Target &target);

/// All slots of all of the tile's rings.
int ringBytes(const StagedTile &tile, const KernelConfig &config, const Target &target);

} // namespace tilegemm
