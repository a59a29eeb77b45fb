// A problem file, together with the checkpoints and flags that complete it, as tensors in memory.
#pragma once

#include "Options.h"
#include "Safetensors.h"
#include "tilegemm/Chips/Target.h"

namespace tilegemm {

class HostProblem {
public:
  /// Points into this object until the next call, and into the file that it was made from.
  Matmul matmul() const;
  Result<Description> describe() const { return tilegemm::describe(matmul(), compiled); }

  HostTensors tensors;
  Matmul settings{};                 ///< Everything but the tensors.
  const Problem *compiled = nullptr; ///< That of the kernel, if one is given.

private:
  mutable std::vector<NamedTensor> named;
};

class ProblemFile {
public:
  /// Reads headers only. The options must outlive the result. `compiled` is the problem of a kernel
  /// that is given.
  static Result<ProblemFile> open(const ProblemOptions &options,
                                  std::optional<Problem> compiled = std::nullopt);

  /// The tensors as `load` would give them, but with no data.
  Result<HostProblem> describe(const Target &target) const { return build(target, false); }
  Result<HostProblem> load(const Target &target) const { return build(target, true); }

  /// Fresh, dense copies of what these tensors hold at first.
  Result<HostTensors> loadInitial(const HostTensors &results) const;

private:
  explicit ProblemFile(const ProblemOptions &options) : options(&options) {}

  Result<HostProblem> build(const Target &target, bool withData) const;
  Result<Layout> layout() const;
  Result<TileGemmOrder> orderOf(const std::string &name) const;
  Result<Matmul> settings() const;
  Result<HostTensor> tensor(const std::string &name, bool withData) const;
  Result<ElementType> outType(const HostProblem &problem) const;
  Result<> addResults(HostProblem &problem, bool withData) const;
  Result<> verifyName(std::string_view name) const;
  Result<> verifyInputsAreNamed() const;
  /// A setting that a flag or the file's metadata gives. They may not disagree.
  Result<std::string> setting(const std::string &key, const std::string &flag) const;

  const ProblemOptions *options;
  SafetensorsFile file;
  std::string region; ///< From --epilogue.
  std::optional<Problem> compiled;
};

} // namespace tilegemm
