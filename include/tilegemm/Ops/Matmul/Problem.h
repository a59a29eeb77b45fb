// What a kernel computes: every fact about a product that changes the generated code.
#pragma once

#include "tilegemm/Abi/Scaling.h"
#include "tilegemm/Ops/Matmul/Epilogue.h"

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

namespace tilegemm {

/// Which index tensor, if any, divides the product into groups. The groups of a `Batch` are whole
/// products of one shape, and need none.
enum class GroupKind : uint8_t { Dense, Offsets, Indices, Masked, KOffsets, Table, Batch };

constexpr bool hasIndexTensor(GroupKind kind) {
  return kind != GroupKind::Dense && kind != GroupKind::Batch;
}

/// Whether K is known only at launch, so that `Problem::k` is 0.
constexpr bool hasLaunchK(GroupKind kind) {
  return kind == GroupKind::KOffsets || kind == GroupKind::Table;
}

/// Under `Table`, each group has tensors of its own, and the index tensor a row of these i64 values
/// for each: the bytes from the launch's pointers to the group's tensors, then its M and its K. The
/// launch's M and K are upper bounds, and all groups have the same row strides.
enum class TableField : uint8_t { A, B, Out, AScale, BScale, Bias, M, K };
constexpr int kTableFields = 8;

/// `NN` stores b as [K, N]; `TN` also stores a as [K, M].
enum class Layout : uint8_t { NT, NN, TN };

/// Rows of `m_indices` that share one label.
constexpr int kLabelBlockRows = 128;

struct Scale {
  ElementType type = ElementType::F32;
  int rowBlock = kWholeAxis; ///< One of kRowBlocks.
  int kBlock = kWholeAxis;   ///< One of kKBlocks, or that of a block format.
  ScaleOrder order = ScaleOrder::Strided;
  /// Lets the kernel fetch four scales at once. Only for strided scales that `fillsWords`, with a K
  /// stride of 1, an address and other strides that are multiples of 4, and a fixed K that 128
  /// divides.
  bool wordAligned = false;

  bool operator==(const Scale &) const = default;
};

struct Operand {
  ElementType type = ElementType::E4M3;
  WeightOrder order = WeightOrder::Plain;
  std::optional<Scale> scale;

  std::optional<BlockFormat> blockFormat() const;

  bool operator==(const Operand &) const = default;
};

/// M, the number of groups and all strides are launch arguments, so they are not here.
struct Problem {
  GroupKind kind = GroupKind::Dense;
  Layout layout = Layout::NT;
  int64_t n = 0;
  int64_t k = 0; ///< In elements. 0 where `hasLaunchK`.
  Operand a;
  Operand b;
  ElementType outType = ElementType::BF16;
  /// A power of two, at most 16, that divides the address, strides and row length of out in bytes.
  int outAlignment = 16;
  std::optional<ElementType> biasType;
  ElementType indexType = ElementType::I32; ///< I32 without an index tensor.
  bool accumulate = false;                  ///< Adds the product to what out holds.
  /// The type of each further tensor. Tensors.cpp says which there are, and gives their shapes.
  std::map<std::string, ElementType, std::less<>> namedTensors;
  Epilogue epilogue;

  /// Whether it is `(a * a_scale) @ (b * b_scale)^T + bias` and nothing more.
  bool isPlain() const { return namedTensors.empty() && epilogue == Epilogue(); }
  /// Whether `a_rows` says which row of a, and of its scale, each row of the product reads.
  bool gathers() const { return namedTensors.contains("a_rows"); }
  bool hasScalesAlongK() const {
    return (a.scale && a.scale->kBlock != kWholeAxis) || (b.scale && b.scale->kBlock != kWholeAxis);
  }
  int64_t outColumns() const { return n / epilogue.columnRatio(); }
  bool hasNarrowResult() const { return bitWidth(outType) <= 8; }
  /// Whether the result has another shape than the accumulators, or is FP8 or FP4.
  bool reshapesResult() const { return epilogue.reshapes() || hasNarrowResult(); }

  bool operator==(const Problem &) const = default;
};

/// The sizes that are known only at launch.
struct Sizes {
  int64_t m = 0; ///< Rows of a; for `Masked` and `Batch`, those in each group.
  int64_t k = 0;
  int64_t groups = 1;
  /// For `Masked`, the likely rows in each group. It steers the choice of config and nothing else.
  std::optional<int64_t> expectedM;
  /// For `Offsets`, if a router deals the rows out: about how many it gives these groups in all.
  /// The groups are then uneven, and some may be empty. It too steers only the choice of config.
  std::optional<int64_t> routedRows;
};

// Offsets inside one tile are 32-bit, which these limits guarantee.
constexpr int64_t kMaxRowStrideBytes = int64_t{4} << 20;
constexpr int64_t kMaxScaleRowStrideBytes = int64_t{2} << 20;
constexpr int64_t kMaxScaleKStrideBytes = int64_t{64} << 20;
constexpr int64_t kMaxExtent = int64_t{1} << 30; ///< M, N and K
/// For one group's part of a tensor whose rows a tile takes from far apart: a and its scale under
/// `a_rows`, and b, its scale and the bias with gate and up in halves.
constexpr int64_t kMaxScatteredBytes = int64_t{2047} << 20;
constexpr int64_t kMaxGroups = int64_t{1} << 20;

/// The largest `outAlignment` that rows of `n` elements allow.
int naturalOutAlignment(int64_t n, ElementType outType);

/// Whether `Scale::wordAligned` may be set, given a tensor whose address and strides qualify.
bool allowsWordAlignment(const Problem &problem, const Scale &scale);

/// What every entry of `k_offsets` but the last must be a multiple of.
int kOffsetAlignment(const Problem &problem);

/// The part of `verifyProblem` that is about the epilogue and about `a_rows`.
Result<> verifyFusion(const Problem &problem);

/// Refuses what no target can compute.
Result<> verifyProblem(const Problem &problem);

} // namespace tilegemm
