// Finds the kernels for a TileGemmMoe, and binds its tensors to them.
#pragma once

#include "tilegemm/Runtime/Device.h"
#include "tilegemm/Runtime/Matmul/Demand.h"
#include "tilegemm/Runtime/Moe/Description.h"
#include "tilegemm/Runtime/Sequence.h"

#include <shared_mutex>

namespace tilegemm {

/// What one of the layer's products asks of its menu. `computeUnits` are the device's, or 0 for the
/// whole chip.
Result<Demand> demandOf(const MoeDescription &layer, const MoeStep &product, const Target &target,
                        int computeUnits, bool mayUseScratch = true);

struct StepOutput {
  std::string_view step; ///< Its name.
  std::string output;
  std::optional<Error> storeError; ///< As that of `ObtainedImage`.
};

/// The kernels of both paths, which together serve any number of tokens. The products' configs suit
/// this one. Objects also go through the cache on disk.
Result<std::vector<StepOutput>> compileKernels(const Moe &moe, const Target &target,
                                               TileGemmEmit emit);

/// See tilegemmPrecompileMoeUpTo. Gives the number of kernels.
Result<int64_t> precompile(const Moe &moe, int64_t maxTokens, const Target &target,
                           int computeUnits);

struct LoadedSteps;

class MoeKernels {
public:
  explicit MoeKernels(Device &device) : device(device) {}

  /// See tilegemmBindMoe. Addresses may still be null.
  Result<std::unique_ptr<Sequence>> bind(const Moe &moe);

  /// See tilegemmWarmUpMoe. Gives the number of kernels.
  Result<int64_t> warmUp(const Moe &moe, int64_t maxTokens);

private:
  /// Everything that the choice of kernels looks at.
  struct Question {
    MoeProblem problem;
    MoePath path;
    int64_t tokens, experts, allExperts;
    ConfigRequest gateUpRequest, downRequest;
    bool isBatchInvariant, mayUseScratch;

    bool operator==(const Question &) const = default;
  };
  struct QuestionHash {
    size_t operator()(const Question &question) const;
  };
  using Answer = std::shared_ptr<const LoadedSteps>;

  Result<Answer> answer(const MoeDescription &layer, MoePath path, int64_t tokens,
                        bool mayUseScratch);

  Device &device;
  std::shared_mutex mutex;
  std::unordered_map<Question, Answer, QuestionHash> answers;
};

} // namespace tilegemm
