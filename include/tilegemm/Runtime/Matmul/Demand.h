// What the choice of a config looks at, apart from the size that changes from call to call.
#pragma once

#include "tilegemm/Ops/Matmul/Tuning/Menu.h"
#include "tilegemm/Ops/Matmul/Tuning/Tuning.h"

#include <memory>

namespace tilegemm {

Result<TuningTable> readTuningFile(const std::string &path);

/// From TILEGEMM_TUNING_FILE. It is read once, so that a process keeps giving the same bits for the
/// same call.
const Result<TuningTable> &tuningTable();

/// The size that follows the batch: M; or the expected M if there is one; or K under `k_offsets`.
int64_t countOf(GroupKind kind, const Sizes &sizes);

struct Demand {
  /// Takes the count out of the sizes, and rounds the others that a launch may change.
  void setSizes(const Sizes &sizes);
  Sizes sizesAt(int64_t count) const;

  /// The legal configs that meet the demand, and their expected times at a count.
  Result<std::vector<KernelConfig>> candidates() const;
  std::vector<double> costs(int64_t count, std::span<const KernelConfig> configs) const;
  /// The candidates, from the best.
  Result<std::vector<KernelConfig>> rank(int64_t count) const;
  /// For the range that ends at `rangeEnd`. The process remembers it.
  Result<std::shared_ptr<const Menu>> menu() const;

  Problem problem;
  const Target *target = nullptr;
  ChipShare share;
  ConfigRequest request;
  bool takesTuned = false;
  bool isBatchInvariant = false;
  int64_t m = 0, k = 0, groups = 1;
  bool hasExpectedM = false;
  /// For a layer's product, whose count is the tokens: the rows of each, and the groups that its
  /// router chooses among. Otherwise 0.
  int topK = 0;
  int64_t allGroups = 0;
  /// Above this count, a config that needs a workspace is taken only if all that are asked for do.
  int64_t mostWithWorkspace = kMaxExtent;
  int64_t rangeEnd = Menu::kFirstRangeEnd;

  bool operator==(const Demand &) const = default;
};

struct DemandHash {
  size_t operator()(const Demand &demand) const;
};

} // namespace tilegemm
