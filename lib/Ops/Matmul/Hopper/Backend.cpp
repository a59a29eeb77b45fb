// The back end for Hopper, where some warps copy and warp groups multiply.
#include "tilegemm/Ops/Matmul/Backend.h"

#include "tilegemm/Ops/Matmul/Hopper/CostModel.h"
#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"

namespace tilegemm {
namespace {

class HopperBackend final : public Backend {
public:
  Result<> verifyShape(const KernelConfig &config, const Target &target) const override {
    return verifyRoleShape(config, target);
  }

  Result<> verifyResources(const Problem &problem, const KernelConfig &config,
                           const Target &target) const override {
    return verifyRoleResources(problem, config, target);
  }

  Result<std::vector<KernelConfig>> candidates(const Problem &problem, const Target &target,
                                               const ConfigRequest &request) const override {
    return roleCandidates(problem, target, request);
  }

  std::vector<double> costs(const Problem &problem, const Target &target, const Sizes &sizes,
                            std::span<const KernelConfig> configs) const override {
    return roleCycles(problem, target, sizes, configs, hopperRates());
  }

  WorkSplit walkingSplit() const override { return WorkSplit::Tiles; }

  int sharedBytes(const Problem &problem, const KernelConfig &config,
                  const Target &target) const override {
    return roleMemory(problem, config, target).total();
  }

  int slotBytes(const StagedTile &tile, const Target &, int) const override {
    return roleSlotBytes(tile);
  }

  int stagedStoreBytes(const KernelConfig &config, const Target &, int elementBytes,
                       int alignment) const override {
    return storesBoxes(config, elementBytes, alignment) ? panelBytes(config, elementBytes) : 0;
  }

  ResultPart resultPart(const Epilogue &epilogue, const KernelConfig &config) const override {
    return roleResultPart(epilogue, config);
  }

  std::vector<KernelArgument> tensorMaps(const Problem &problem,
                                         const KernelConfig &config) const override {
    const int aBits = bitWidth(problem.a.type), bBits = bitWidth(problem.b.type);
    std::vector<KernelArgument> maps{{"b", Field::Map, 0, operandBox(Side::B, config, bBits)}};
    if (rowOrder(problem, Side::B) == RowOrder::Paired)
      maps.front().box = pairedBox(config, resultPart(problem.epilogue, config).pairRun, bBits);
    if (!problem.gathers())
      maps.push_back({"a", Field::Map, 0, operandBox(Side::A, config, aBits)});
    if (storesBoxes(problem, config))
      maps.push_back({"out", Field::Map, 0, resultBox(config, bitWidth(problem.outType) / 8)});
    return maps;
  }
};

} // namespace

const Backend &hopperBackend() {
  static const HopperBackend backend;
  return backend;
}

} // namespace tilegemm
