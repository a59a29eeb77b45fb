// From tensor descriptions to a problem and its launch arguments. Every front end goes through
// here.
#pragma once

#include "tilegemm/Config/Manifest.h"
#include "tilegemm/Runtime/Scaling.h"
#include "tilegemm/Runtime/Tensor.h"

namespace tilegemm {

/// In bytes. An operand's contiguous axis and its strides are multiples of it.
constexpr int64_t kOperandAlignment = 16;

/// One product, checked and in the terms of the kernel's arguments.
struct Call {
  Problem problem;
  Sizes sizes;
  /// By `Argument`. The workspace and the workgroup count are filled in at launch.
  std::array<int64_t, Names<Argument>::all.size()> values{};
  std::optional<AmbiguousScale> ambiguousAScale, ambiguousBScale;

  int64_t &operator[](Argument argument) { return values[static_cast<size_t>(argument)]; }
  int64_t operator[](Argument argument) const { return values[static_cast<size_t>(argument)]; }

  template <typename T = char>
  T *pointer(Argument argument) const {
    return reinterpret_cast<T *>((*this)[argument]); // NOLINT(performance-no-int-to-ptr)
  }
};

/// The arguments that belong to a or to b.
struct OperandArguments {
  const char *name, *scaleName, *scalingName, *rowAxis;
  Argument data, groupStride, rowStride;
  Argument scale, scaleGroupStride, scaleRowStride, scaleKStride;
};

constexpr OperandArguments kArgumentsOfA{"a",
                                         "a_scale",
                                         "a_scaling",
                                         "M",
                                         Argument::A,
                                         Argument::AGroupStride,
                                         Argument::ARowStride,
                                         Argument::AScale,
                                         Argument::AScaleGroupStride,
                                         Argument::AScaleRowStride,
                                         Argument::AScaleKStride};
constexpr OperandArguments kArgumentsOfB{"b",
                                         "b_scale",
                                         "b_scaling",
                                         "N",
                                         Argument::B,
                                         Argument::BGroupStride,
                                         Argument::BRowStride,
                                         Argument::BScale,
                                         Argument::BScaleGroupStride,
                                         Argument::BScaleRowStride,
                                         Argument::BScaleKStride};

/// Reads no tensor's data. At small sizes one shape can stand for several block sizes with the same
/// meaning; `preferred`, if given, says which to take.
Result<Call> describeCall(const Matmul &matmul, const Problem *preferred = nullptr);

/// Also refuses a call that the manifest's kernel does not compute.
Result<Call> describeCall(const Matmul &matmul, const Manifest &manifest);

/// Gives both readings of each scale that has two.
void warnOfAmbiguousScales(const Call &call);

/// Names the first fact in which the problems differ: "N is 8; <why>: 16".
std::string explainMismatch(const Problem &found, const Problem &wanted, std::string_view why);

/// A dense tensor of the result's shape, without data. Ignores `matmul.out`.
Result<Tensor> outputTensor(const Matmul &matmul, ElementType type);

/// Refuses a split that cannot run on a capped number of workgroups.
Result<> verifyTakesCap(std::string_view name, WorkSplit split);

/// The parts of the config that `matmul` fixes.
Result<ConfigRequest> configRequest(const Matmul &matmul);

/// An entry of the index tensor, which must be in host memory.
int64_t indexValue(const Call &call, int64_t position);

/// Refuses bad entries in an index tensor in host memory.
Result<> verifyIndexValues(const Call &call);

} // namespace tilegemm
