// The matmul's front step: from a caller's tensors and options to a problem, and to the tensors of
// that problem's signature. Every front end goes through here. Nothing here reads a tensor's data,
// unless it says so.
#pragma once

#include "tilegemm/Ops/Matmul/Manifest.h"
#include "tilegemm/Runtime/Binding.h"
#include "tilegemm/Runtime/Matmul/Scaling.h"

namespace tilegemm {

using Matmul = TileGemmMatmul;

/// The tensors that `Matmul` has a field for. All others are in its list.
struct FixedTensor {
  std::string_view name;
  const Tensor *Matmul::*field;
};

inline constexpr auto kFixedTensors = std::to_array<FixedTensor>({{"b", &Matmul::b},
                                                                  {"a", &Matmul::a},
                                                                  {"out", &Matmul::out},
                                                                  {"groups", &Matmul::groups},
                                                                  {"a_scale", &Matmul::aScale},
                                                                  {"b_scale", &Matmul::bScale},
                                                                  {"bias", &Matmul::bias}});

struct Description {
  Problem problem;
  Sizes sizes;
  Binding binding;
  /// Under a group table, each group's own tensors. `binding` then holds what they share.
  std::vector<Binding> groups;
  std::optional<AmbiguousScale> ambiguousAScale, ambiguousBScale;

  void giveWarnings() const { warnOfAmbiguousScales(ambiguousAScale, ambiguousBScale); }
};

/// At small sizes one shape can stand for several problems with the same meaning; `preferred`, if
/// given, says which to take. It also supplies the region if `matmul` states none.
Result<Description> describe(const Matmul &matmul, const Problem *preferred = nullptr);

/// A dense tensor without data for `name`, which is `out` or `out_scale`; `matmul` need have
/// neither. `outType` is for `out`.
Result<Tensor> describeResult(const Matmul &matmul, std::string_view name, ElementType outType,
                              const Problem *preferred = nullptr);

/// Names the first fact in which the problems differ: "N is 8; <why>: 16".
std::string explainMismatch(const Problem &found, const Problem &wanted, std::string_view why);

/// Reads an entry of a contiguous tensor of I32 or I64 in host memory.
int64_t indexValue(const Tensor &indices, int64_t position);

/// Refuses bad entries in `groups`, the index tensor, which is in host memory.
Result<> verifyIndexValues(const Problem &problem, const Sizes &sizes, const Tensor &groups);

} // namespace tilegemm
