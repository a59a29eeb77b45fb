// A problem file, together with the checkpoints and flags that complete it, as tensors in memory.
#pragma once

#include "Options.h"
#include "Safetensors.h"
#include "tilegemm/Chips/Target.h"

namespace tilegemm {

struct HostProblem {
  std::map<std::string, HostTensor> tensors;
  Matmul settings{}; ///< Everything but the tensors.

  /// Points into this object, and into the options that it was made from.
  Matmul matmul() const;
};

class ProblemFile {
public:
  /// Reads headers only. The options must outlive the result.
  static Result<ProblemFile> open(const ProblemOptions &options);

  /// The tensors as `load` would give them, but with no data.
  Result<HostProblem> describe(const Target &target) const { return build(target, false); }
  Result<HostProblem> load(const Target &target) const { return build(target, true); }

  /// A fresh, dense copy of what `out` holds at first. `like` gives its type and shape.
  Result<HostTensor> loadInitialOut(const Tensor &like) const;

private:
  explicit ProblemFile(const ProblemOptions &options) : options(&options) {}

  Result<HostProblem> build(const Target &target, bool withData) const;
  Result<Layout> layout() const;
  Result<TileGemmOrder> orderOf(const std::string &name) const;
  Result<Matmul> settings() const;
  Result<HostTensor> tensor(const std::string &name, bool withData) const;
  Result<> addOut(HostProblem &problem, bool withData) const;
  /// A setting that a flag or the file's metadata gives. They may not disagree.
  Result<std::string> setting(const std::string &key, const std::string &flag) const;

  const ProblemOptions *options;
  SafetensorsFile file;
};

} // namespace tilegemm
