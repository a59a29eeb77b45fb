// The configs that `gemm-bench --tune` found fastest. They take precedence over the cost model.
#pragma once

#include "tilegemm/Chips/ChipShare.h"
#include "tilegemm/Ops/Matmul/KernelConfig.h"
#include "tilegemm/Ops/Matmul/Problem.h"

#include <vector>

namespace tilegemm {

constexpr int kTuningVersion = 1;

struct TunedConfig {
  std::string target;
  Problem problem;
  Sizes sizes;
  KernelConfig config;
  double microseconds = 0;
  bool measured = false; ///< On a GPU; otherwise modelled.
  /// What it was tuned on. Files of version 0.1 do not say, and their entries serve any device.
  std::optional<ChipShare> share;
};

class TuningTable {
public:
  static Result<TuningTable> parse(std::string_view json);
  std::string toJson() const;

  /// Replaces the entry for the same device, problem and sizes, unless that would put a modelled
  /// result in the place of a measured one.
  void add(const TunedConfig &entry);

  /// The entry for this problem and group count whose sizes are nearest, if they are within a
  /// quarter. An entry whose config is no longer legal is passed over. By default the device is
  /// the whole chip.
  std::optional<KernelConfig> find(const Problem &problem, const Target &target, const Sizes &sizes,
                                   std::optional<ChipShare> share = {}) const;

private:
  std::vector<TunedConfig> entries;
};

} // namespace tilegemm
