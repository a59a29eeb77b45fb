// The tensors of an expert layer, from one table: the caller's, and those between its kernels.
#pragma once

#include "tilegemm/Ops/Moe/Problem.h"

namespace tilegemm {

/// The layer's kernels that are no matmul.
enum class MoeStage : uint8_t { Route, Combine, DecodeGateUp, DecodeDown };

template <>
struct Names<MoeStage> {
  static constexpr std::array all{"route", "combine", "decode_gate_up", "decode_down"};
};

/// Whether the tensor only passes values between the layer's kernels.
bool isTemporary(std::string_view name);

/// Whether the kernel writes the tensor. With no stage, that is the layer as a whole.
bool writesTensor(std::optional<MoeStage> stage, std::string_view name);

/// Refuses a tensor that the stage lacks or does not take, or that has a type it cannot have.
Result<> verifyTensors(const MoeProblem &problem, std::optional<MoeStage> stage);

/// A caller's problem, with the temporaries of both paths added.
MoeProblem withTemporaries(MoeProblem problem);

/// What `stage` needs to know of a problem that has its temporaries.
MoeProblem seenBy(MoeStage stage, const MoeProblem &problem);

/// With `sizes`, each has a value. Otherwise only those that are compiled in.
std::vector<Size> sizesOf(const MoeProblem &problem, std::optional<MoeSizes> sizes = {});

/// The problem's tensors, with those first whose shapes give the sizes.
std::vector<TensorSpec> tensorsOf(const MoeProblem &problem, std::optional<MoeStage> stage = {});

/// Those tensors and the sizes that they have, with no arguments and no grid.
Signature tensorSignatureOf(const MoeProblem &problem, std::optional<MoeStage> stage = {});

} // namespace tilegemm
