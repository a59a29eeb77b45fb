// What an expert layer computes: every fact about it that changes the code of its kernels.
#pragma once

#include "tilegemm/Abi/Signature.h"
#include "tilegemm/Ops/Matmul/Problem.h"

namespace tilegemm {

/// A kernel's code repeats for each slot of a token.
constexpr int kMaxTopK = 64;

/// What `a_type` may be. BF16 leaves `x` as it is, in either of the 16-bit types.
inline constexpr std::array kLayerATypes{ElementType::E4M3, ElementType::E5M2, ElementType::E2M1,
                                         ElementType::BF16};

/// What a signature's table cannot know about one tensor.
struct MoeTensor {
  ElementType type = ElementType::F32;
  Storage storage = Storage::Rows;
  /// For a scale, the rows and the elements of K that one value covers. A global scale has
  /// kWholeAxis rows, unless gate and up each have their own.
  int rowBlock = 1, kBlock = 1;

  bool operator==(const MoeTensor &) const = default;
};

/// The numbers of tokens and of experts are launch arguments, so they are not here. One stage's
/// problem has only the tensors that it touches, and the defaults for what those do not tell.
struct MoeProblem {
  int64_t hidden = 0;
  int64_t intermediate = 0;
  int topK = 0;
  /// By the names in Tensors.cpp.
  std::map<std::string, MoeTensor, std::less<>> tensors;
  ElementType aType = ElementType::E4M3;
  std::optional<Activation> activation;
  std::optional<GateUpOrder> gateUp;
  /// In bytes, of each row of `topk_ids`. 0 is the size of an id.
  int idAlignment = 0;

  bool has(std::string_view name) const { return tensors.contains(name); }
  /// The tensor must be there.
  const MoeTensor &operator[](std::string_view name) const { return tensors.find(name)->second; }
  /// The scale of the tensor `name`, or null.
  const MoeTensor *scaleOf(std::string_view name) const;
  /// That of the tensor `name` and its scale, if they have one.
  std::optional<BlockFormat> blockFormatOf(std::string_view name) const;
  bool quantises() const { return bitWidth(aType) <= 8; }
  int64_t gateUpRows() const { return intermediate * (gateUp ? 2 : 1); }

  bool operator==(const MoeProblem &) const = default;
};

/// The sizes that are known only at launch.
struct MoeSizes {
  int64_t tokens = 0;
  int64_t experts = 1;
  /// The experts that a router chooses among. With an `expert_map`, some are on other devices.
  int64_t allExperts = 1;
};

/// The scale of the activations that meet the weights `name`. It is MX where their blocks along K
/// have fewer than 128 elements, and otherwise has blocks of 128.
MoeTensor activationScaleFor(const MoeProblem &problem, std::string_view name);
/// Blocks of 32 for E8M0, and of 128 for any other type.
MoeTensor activationScale(ElementType type);

/// The type of the activations, where the caller names none.
ElementType usualAType(const MoeProblem &problem);

/// The facts of a global scale with this shape.
MoeTensor globalScaleTensor(ElementType type, std::span<const int64_t> shape);

/// The facts of a scale of `rows` by `k` elements. One value along an axis covers all of it.
MoeTensor scaleTensor(const Scale &scale, int64_t rows, int64_t k);

/// Refuses sizes, options and formats that no kernel takes.
Result<> verifyProblem(const MoeProblem &problem);

} // namespace tilegemm
