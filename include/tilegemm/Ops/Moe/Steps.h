// The launches of an expert layer, in order. The runtime and the compiler both follow this list.
#pragma once

#include "tilegemm/Chips/Target.h"
#include "tilegemm/Ops/Moe/Stage.h"

#include <variant>

namespace tilegemm {

/// `Sorted` groups the routes by expert, and runs two grouped products. `Decode` gives each route
/// a matrix-vector product of its own, which reads an expert again for each token that chose it.
enum class MoePath : uint8_t { Sorted, Decode };

/// With batch invariance, it is `Decode` only where that gives the bits of `Sorted`.
MoePath choosePath(const MoeProblem &problem, const MoeSizes &sizes, const Target &target,
                   bool isBatchInvariant);

struct MoeStep {
  struct Use {
    std::string inKernel, inLayer; ///< The two names of one tensor.
  };

  std::string_view name; ///< `gate_up`, `down`, or that of the stage.
  std::variant<StageKernel, Problem> kernel;
  std::vector<Use> tensors;
};

/// `problem` has its temporaries.
std::vector<MoeStep> stepsOf(const MoeProblem &problem, MoePath path);

/// The launch sizes of one of the layer's products.
Sizes productSizes(const Problem &product, int topK, const MoeSizes &sizes);

} // namespace tilegemm
