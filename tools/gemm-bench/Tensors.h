// The tensors of a workload.
#pragma once

#include "Workload.h"
#include "tilegemm/Runtime/Matmul/Description.h"

#include <span>

namespace tilegemm::bench {

/// Which tensors are in the order that the kernel reads fastest, where their shapes allow it.
enum class Prepared : uint8_t { Nothing, Weights, WeightsAndAScales };

/// Shapes, types and orders, and the index values. Data pointers start null.
class Tensors {
public:
  Tensors(const Workload &workload, const Target &target, Prepared prepared);

  /// Points into this object.
  Matmul matmul() const;

  /// In the order of `kFixedTensors`. One that the workload lacks has rank 0.
  std::array<Tensor, kFixedTensors.size()> all{};
  std::vector<int32_t> indices;
  bool areGroupsEqual;

  Tensor &out() { return named("out"); }
  Tensor &index() { return named("groups"); }

private:
  Tensor &named(std::string_view name);

  GroupKind kind;
  Layout layout;
  bool accumulate;
  int64_t expectedM = 0;
};

/// Finite values of moderate size. Zeros would flatter a GPU, which draws less power on them.
void fillRandomly(std::span<char> bytes, ElementType type, uint64_t seed);

} // namespace tilegemm::bench
