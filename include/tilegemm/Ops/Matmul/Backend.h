// What the matmul must ask a vendor's back end, before any code is generated.
#pragma once

#include "tilegemm/Ops/Matmul/Layout/Staging.h"
#include "tilegemm/Ops/Matmul/Manifest.h"

namespace tilegemm {

class Backend {
public:
  virtual ~Backend() = default;

  /// The rules that need no problem: divisibility, counts and the cluster's shape.
  virtual Result<> verifyShape(const KernelConfig &config, const Target &target) const = 0;
  /// Whether the chip has the instructions, the shared memory and the registers.
  virtual Result<> verifyResources(const Problem &problem, const KernelConfig &config,
                                   const Target &target) const = 0;

  /// The legal configs that meet the request. If there is none, the error says why.
  virtual Result<std::vector<KernelConfig>> candidates(const Problem &problem, const Target &target,
                                                       const ConfigRequest &request) const = 0;
  /// The expected time of each config, in a unit of the back end's own.
  virtual std::vector<double> costs(const Problem &problem, const Target &target,
                                    const Sizes &sizes,
                                    std::span<const KernelConfig> configs) const = 0;

  /// The split under which each workgroup takes one whole tile after another.
  virtual WorkSplit walkingSplit() const = 0;

  // Shared memory. See the functions of the same names.
  virtual int sharedBytes(const Problem &problem, const KernelConfig &config,
                          const Target &target) const = 0;
  virtual int slotBytes(const StagedTile &tile, const Target &target, int waves) const = 0;
  virtual int stagedStoreBytes(const KernelConfig &config, const Target &target, int elementBytes,
                               int alignment) const = 0;

  virtual ResultPart resultPart(const Epilogue &epilogue, const KernelConfig &config) const = 0;

  /// The tensor maps that the kernel takes.
  virtual std::vector<KernelArgument> tensorMaps(const Problem &problem,
                                                 const KernelConfig &config) const = 0;
};

const Backend &amdBackend();
const Backend &hopperBackend();

const Backend &backendOf(const Target &target);
/// Each schedule belongs to one back end.
const Backend &backendOf(const KernelConfig &config);

/// A check that both back ends make of their counts.
Result<> verifyRange(std::string_view what, int value, int lowest, int highest);
Result<> verifySplitCount(const KernelConfig &config);

} // namespace tilegemm
