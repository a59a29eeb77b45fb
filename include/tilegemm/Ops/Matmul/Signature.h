// The interface of a matmul's kernel, from one table of its tensors and one of its kinds.
#pragma once

#include "tilegemm/Abi/Signature.h"
#include "tilegemm/Ops/Matmul/KernelConfig.h"
#include "tilegemm/Ops/Matmul/Problem.h"

namespace tilegemm {

/// How a kind of groups shapes the tensors.
struct KindRow {
  /// Whether each has a matrix for each group.
  bool stacksA = false, stacksB = false, stacksOut = false;
  /// The index tensor's first axis: the name of its size, and the entries beyond that.
  std::string_view indexSize;
  int indexExtra = 0;
};

const KindRow &rowOf(GroupKind kind);

/// The tensors whose places in a row of a group table are those of `TableField`.
inline constexpr std::array kTableTensors{"a", "b", "out", "a_scale", "b_scale", "bias"};

/// Each of these tensors multiplies all sums of a group. The last two are the operands' own.
inline constexpr std::array kGlobalScales{"global_scale", "a_global_scale", "b_global_scale"};
/// This one has two values for each group: for its gates' sums, and for its up values'.
inline constexpr const char *kGateUpGlobalScale = "gate_up_global_scale";

/// Whether the table has a tensor of that name. Any other tensor is an input of the epilogue.
bool isMatmulTensor(std::string_view name);

/// The tensors that `Problem::namedTensors` may hold. Front ends pass these on by name.
std::vector<std::string_view> namedTensorNames();

/// Refuses an entry of `Problem::namedTensors` that has another name or the wrong type.
Result<> verifyNamedTensors(const Problem &problem);

/// `group_count`, `m`, `n` and `k`, and what else the tensors' shapes need.
std::vector<Size> sizesOf(const Problem &problem);

/// The problem's tensors, with those first whose shapes give the sizes.
std::vector<TensorSpec> tensorsOf(const Problem &problem, WorkSplit split = WorkSplit::Tiles);

/// The signature of the generated kernel.
Signature signatureOf(const Problem &problem, const KernelConfig &config);

/// A kernel that was written by hand may take other arguments than the generated one, even those
/// of a tensor that its problem lacks, which are then 0. This refuses names that mean nothing.
Result<> verifyArguments(std::span<const KernelArgument> arguments, const Problem &problem);

} // namespace tilegemm
