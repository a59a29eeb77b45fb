// Finds operands in model checkpoints, and stacks experts by pattern.
#pragma once

#include "Safetensors.h"

#include <set>

namespace tilegemm {

/// The experts from `first` up to, but not including, `end`.
struct ExpertRange {
  int64_t first = 0;
  std::optional<int64_t> end; ///< The last expert if empty.
  bool keepsAxis = true;      ///< False for a single expert, which gives a dense problem.
};

/// Reads `FIRST:END`, in which either may be left out, or `INDEX`.
Result<ExpertRange> parseExpertRange(std::string_view text);

/// Keeps those `experts` on the first axis of `tensor`, which lies in one piece.
Result<> sliceExperts(const std::string &name, const ExpertRange &experts, StoredTensor &tensor);

/// The names under which a checkpoint stores one layer's operands. Missing ones are empty.
struct LayerNames {
  std::string weights, scale, bias;
  std::string globalScale;
  bool globalScaleDivides = false;
};

class Checkpoint {
public:
  /// `path` is a safetensors file, the JSON index of a sharded checkpoint, or a folder of either.
  /// With an index, a shard is opened only when a tensor in it is asked for.
  static Result<Checkpoint> open(const std::filesystem::path &path);

  /// Its index, if it has one, and its shards.
  const std::set<std::filesystem::path> &files() const { return allFiles; }

  /// Whether it has weights under `prefix`, even if in a form that `findLayer` refuses.
  bool hasMatrix(const std::string &prefix) const;

  /// Tries the suffixes that the known model families put after `prefix`.
  Result<LayerNames> findLayer(const std::string &prefix) const;

  /// A `*` in `pattern` stands for the expert's number, and `experts` are stacked. Without one,
  /// the tensor is given whole.
  Result<StoredTensor> find(const std::string &pattern, const ExpertRange &experts);

  /// One more than the highest number that matches `pattern`. Some number must match.
  int64_t countExperts(const std::string &pattern) const;

private:
  std::vector<int64_t> expertsMatching(const std::string &pattern) const;
  bool has(const std::string &pattern) const;
  Result<StoredTensor> findOne(const std::string &name);
  Result<StoredTensor> stack(const std::string &pattern, const ExpertRange &experts);

  std::string name;
  std::set<std::filesystem::path> allFiles;
  std::map<std::string, std::filesystem::path> shardOf;
  std::map<std::filesystem::path, SafetensorsFile> openShards;
};

} // namespace tilegemm
