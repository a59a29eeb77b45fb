// Finds the kernels for a TileGemmMoe, and binds its tensors to them.
#pragma once

#include "tilegemm/Runtime/Device.h"
#include "tilegemm/Runtime/Moe/Description.h"
#include "tilegemm/Runtime/Sequence.h"

#include <shared_mutex>

namespace tilegemm {

/// The configs that one of the layer's products may take, from the best: the tuning file's if
/// nothing is requested, then the cost model's.
Result<std::vector<KernelConfig>> rankConfigs(const MoeDescription &layer, const MoeStep &product,
                                              const Target &target);

struct StepOutput {
  std::string_view step; ///< Its name.
  std::string output;
};

/// The kernels of both paths, which together serve any number of tokens. The products' configs suit
/// this one. Objects also go through the cache on disk.
Result<std::vector<StepOutput>> compileKernels(const Moe &moe, const Target &target,
                                               TileGemmEmit emit);

class MoeKernels {
public:
  explicit MoeKernels(Device &device) : device(device) {}

  /// See tilegemmBindMoe. Addresses may still be null.
  Result<std::unique_ptr<Sequence>> bind(const Moe &moe);

private:
  /// The kernels for layers like this one, of about as many tokens.
  struct Answer;

  Result<std::shared_ptr<const Answer>> answer(const MoeDescription &layer, bool mayNeedScratch);

  Device &device;
  std::shared_mutex mutex;
  std::vector<std::shared_ptr<const Answer>> answers;
};

} // namespace tilegemm
