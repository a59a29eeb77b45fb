#include "Tensors.h"

#include "Routing.h"
#include "tilegemm/Ops/Matmul/Widening.h"

#include <algorithm>
#include <cstring>
#include <random>

namespace tilegemm::bench {
namespace {

/// DeepGEMM's benchmarks leave masked groups this much room.
constexpr int64_t kMaskedRoom = 1024;

/// `groups` is 0 for a tensor without that axis.
Tensor dense(ElementType type, int64_t groups, std::initializer_list<int64_t> shape) {
  Tensor tensor{.type = static_cast<int32_t>(type)};
  if (groups)
    tensor.shape[tensor.rank++] = groups;
  for (int64_t extent : shape)
    tensor.shape[tensor.rank++] = extent;
  setDenseStrides(tensor);
  return tensor;
}

Tensor scaleTensor(const std::optional<Scale> &scale, int64_t groups, int64_t rows, int64_t k) {
  if (!scale)
    return {};
  if (scale->rowBlock == kWholeAxis && scale->kBlock == kWholeAxis)
    return dense(scale->type, 0, {1});
  auto blocks = [](int64_t size, int block) {
    return block == kWholeAxis ? 1 : ceilDiv(size, block);
  };
  return dense(scale->type, groups, {blocks(rows, scale->rowBlock), blocks(k, scale->kBlock)});
}

/// MX scales are shuffled. Others that differ in each row and along K are stored by columns.
Tensor inFastestOrder(Tensor tensor, const Scale &scale, const Target &target) {
  if (scale.rowBlock != 1 || scale.kBlock == kWholeAxis ||
      findBlockFormat(scale.type, scale.kBlock))
    return tensor;
  int rows = tensor.rank - 2, columns = tensor.rank - 1;
  if (scale.type != ElementType::E8M0 || scale.kBlock != 32 ||
      target.nativeScaleOrder == ScaleOrder::Strided) {
    tensor.strides[rows] = unitBytes(tensor);
    tensor.strides[columns] = unitBytes(tensor) * tensor.shape[rows];
    return tensor;
  }
  bool byEight = target.nativeScaleOrder == ScaleOrder::N32K8;
  tensor.order = byEight ? TileGemmOrderN32K8 : TileGemmOrderN32K4;
  tensor.shape[rows] = roundUp(tensor.shape[rows], 32);
  tensor.shape[columns] = roundUp(tensor.shape[columns], byEight ? 8 : 4);
  setDenseStrides(tensor);
  return tensor;
}

/// Shuffled scales have K last in every layout.
Tensor transposedIf(bool isTransposed, Tensor tensor) {
  if (isTransposed && tensor.rank >= 2 && tensor.order == TileGemmOrderPlain) {
    std::swap(tensor.shape[tensor.rank - 2], tensor.shape[tensor.rank - 1]);
    setDenseStrides(tensor);
  }
  return tensor;
}

std::vector<int32_t> drawOffsets(const Workload &workload, int64_t total, int64_t multiple) {
  std::vector<int32_t> offsets{0};
  for (const int64_t size : drawSizes(total / multiple, workload.groups, workload.routing))
    offsets.push_back(static_cast<int32_t>(offsets.back() + size * multiple));
  offsets.back() = static_cast<int32_t>(total);
  return offsets;
}

std::vector<int32_t> indexValues(const Workload &workload) {
  if (workload.kind == GroupKind::KOffsets)
    return drawOffsets(workload, workload.k, kOffsetAlignment({.a = workload.a, .b = workload.b}));
  std::vector<int32_t> offsets = drawOffsets(workload, workload.m, 1), values;
  for (int32_t group = 0; group < workload.groups; ++group) {
    int32_t rows = offsets[group + 1] - offsets[group];
    if (workload.kind == GroupKind::Masked) {
      values.push_back(rows);
    } else if (workload.kind == GroupKind::Indices) {
      values.insert(values.end(), rows, group);
      values.insert(values.end(), roundUp(rows, kLabelBlockRows) - rows, -1);
    }
  }
  return workload.kind == GroupKind::Offsets ? offsets : values;
}

} // namespace

Tensors::Tensors(const Workload &workload, const Target &target, Prepared prepared)
    : indices(indexValues(workload)),
      areGroupsEqual(workload.groups == 1 || workload.routing == Routing::Equal),
      kind(workload.kind), layout(workload.layout), accumulate(workload.accumulate) {
  int64_t m = workload.m, n = workload.n, k = workload.k;
  if (kind == GroupKind::Indices)
    m = std::ssize(indices);
  if (kind == GroupKind::Masked) {
    expectedM = ceilDiv(m, workload.groups);
    m = std::max(roundUp(int64_t{std::ranges::max(indices)}, kChunkBytes), kMaskedRoom);
  }
  bool alongK = kind == GroupKind::KOffsets;
  int64_t aGroups = rowOf(kind).stacksA ? workload.groups : 0;
  int64_t bGroups = rowOf(kind).stacksB ? workload.groups : 0;

  Tensor b = dense(workload.b.type, bGroups, {n, k});
  // Both operands of a weight gradient are activations, so neither can be prepared in advance.
  bool preparesB = prepared != Prepared::Nothing && !alongK;
  if (preparesB && layout == Layout::NT && target.nativeWeightOrder == WeightOrder::Tiled16 &&
      n % 16 == 0)
    b.order = TileGemmOrderTiled16;
  auto scaleOf = [&](const Operand &operand, int64_t groups, int64_t rows, bool isPrepared) {
    Tensor tensor = scaleTensor(operand.scale, groups, rows, k);
    return isPrepared && operand.scale ? inFastestOrder(tensor, *operand.scale, target) : tensor;
  };
  bool preparesA = preparesB && prepared == Prepared::WeightsAndAScales;
  // A widened b fetches its scales fastest along their rows, unless the chip has a shuffle for
  // them.
  const WidenedType widened = widenedType(workload.a, workload.b, target);
  const bool preparesBScale =
      preparesB && (!widened || (widened == ElementType::BF16 &&
                                 target.nativeScaleOrder != ScaleOrder::Strided));
  bool transposesA = layout == Layout::TN, transposesB = layout != Layout::NT;
  named("a") = transposedIf(transposesA, dense(workload.a.type, aGroups, {m, k}));
  named("b") = transposedIf(transposesB, b);
  named("a_scale") = transposedIf(transposesA, scaleOf(workload.a, aGroups, m, preparesA));
  named("b_scale") = transposedIf(transposesB, scaleOf(workload.b, bGroups, n, preparesBScale));
  out() = dense(workload.outType, rowOf(kind).stacksOut ? workload.groups : 0, {m, n});
  if (workload.biasType)
    named("bias") = dense(*workload.biasType, bGroups, {n});
  if (kind != GroupKind::Dense)
    index() = dense(ElementType::I32, 0, {std::ssize(indices)});
}

Tensor &Tensors::named(std::string_view name) {
  return all[std::ranges::find(kFixedTensors, name, &FixedTensor::name) - kFixedTensors.begin()];
}

Matmul Tensors::matmul() const {
  Matmul matmul{.structSize = sizeof(Matmul),
                .kind = static_cast<int32_t>(kind),
                .layout = static_cast<int32_t>(layout),
                .accumulate = accumulate,
                .expectedM = expectedM};
  for (size_t field = 0; field < all.size(); ++field)
    if (all[field].rank)
      matmul.*kFixedTensors[field].field = &all[field];
  return matmul;
}

void fillRandomly(std::span<char> bytes, ElementType type, uint64_t seed) {
  // The bits that are random, and those that are set, in each word.
  auto [random, set] = [&]() -> std::pair<uint32_t, uint32_t> {
    switch (type) {
    case ElementType::E4M3:
      return {0x9F9F9F9F, 0x20202020};
    case ElementType::E5M2:
      return {0x8F8F8F8F, 0x30303030};
    case ElementType::E8M0:
      return {0x03030303, 0x7C7C7C7C};
    case ElementType::BF16:
      return {0x00FF00FF, 0x3F003F00};
    case ElementType::F16:
      return {0x07FF07FF, 0x38003800};
    case ElementType::F32:
      return {0x00FFFFFF, 0x3F000000};
    default:
      return {0xFFFFFFFF, 0};
    }
  }();
  std::mt19937 generator(seed);
  for (size_t at = 0; at < bytes.size(); at += 4) {
    uint32_t word = (generator() & random) | set;
    std::memcpy(&bytes[at], &word, std::min<size_t>(4, bytes.size() - at));
  }
}

} // namespace tilegemm::bench
