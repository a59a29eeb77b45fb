// What a quantise kernel computes. Its sizes are all launch arguments.
#pragma once

#include "tilegemm/Abi/Scaling.h"
#include "tilegemm/Abi/Signature.h"
#include "tilegemm/Ops/Matmul/Epilogue.h"

namespace tilegemm {

/// The rows and columns of a matrix that one scale covers. Either may be kWholeAxis.
struct ScaleBlock {
  int rows = 1;
  int columns = 1;
};

/// One quantised copy of `x`, which has the shape of `x`.
struct QuantizeOutput {
  std::string_view data, scale; ///< The tensors' names.
  ScaleBlock block;
};

/// One workgroup would take long to find the largest magnitude of a big matrix. So a first launch
/// can leave that of each part of it in the tensor `amax`, for a second launch to combine.
enum class AmaxTensor : uint8_t { None, Written, Read };

template <>
struct Names<AmaxTensor> {
  static constexpr std::array all{"none", "written", "read"};
};

/// In elements: 16 bytes of FP8.
constexpr int kMaxQuantizeAlignment = 16;

/// In a transposed output, each group starts at a multiple of this.
constexpr int kPaddedGroupRows = 128;

/// `weight_gradient` has a partial sum for each so many columns.
constexpr int kWeightGradientColumns = 128;

/// What happens to `x` before it is quantised, in this order. The result has the type of `x`.
struct QuantizePrologue {
  bool gathers = false; ///< Row m is row `x_rows[m]` of `x`.
  /// If it is gated, the first half of each row of `x` is gates.
  std::optional<Activation> activation;
  bool weighs = false; ///< Multiplies row m by `row_weights[m]`.
  /// Takes the `gradient` of what the activation and the weights give, and gives that of the rows
  /// of `x` in its place. That of `row_weights` goes to `weight_gradient`.
  bool differentiates = false;

  bool isEmpty() const { return !gathers && !activation && !weighs && !differentiates; }
  bool isGated() const;
  /// Whether the outputs have half the columns of `x`.
  bool halves() const { return isGated() && !differentiates; }

  bool operator==(const QuantizePrologue &) const = default;
  std::partial_ordering operator<=>(const QuantizePrologue &other) const;
};

struct QuantizeProblem {
  ElementType type = ElementType::BF16;   ///< Of `x`.
  ElementType format = ElementType::E4M3; ///< Of the outputs.
  const Scaling *scaling = nullptr;
  ScaleRounding rounding = ScaleRounding::Nearest;
  bool byRows = false;    ///< Writes `out` and `out_scale`, whose blocks run along the rows.
  bool byColumns = false; ///< Writes `column_out` and `column_scale`, whose blocks run down.
  AmaxTensor amax = AmaxTensor::None;
  bool isStack = false; ///< Whether each tensor has a first axis of groups.
  /// A power of two. Counted in each tensor's own elements, it divides the columns, and the address
  /// and strides of every tensor that has as many columns as `x`.
  int alignment = 1;
  /// Whether `column_out` is stored transposed, with zeros up to the size `padded_rows`. The rows
  /// of `column_scale` then follow that size too, and `out_scale` may have any strides.
  bool transposes = false;
  /// The type of `group_offsets`, if each group of rows is to start a block of its own in a
  /// transposed output. `k_offsets` is written, and says where.
  std::optional<ElementType> groupIndexType;
  QuantizePrologue prologue;
  /// The type of `group_sums`, which takes the sum of each group's rows before they are quantised.
  std::optional<ElementType> sumType;

  /// Its scales are relative to the tensor `global_scale`, which is written if `amax` is read.
  bool hasGlobalScale() const { return scaling->format && scaling->format->hasGlobalScale(); }
  /// Whether each part of `amax` has workgroups of its own.
  bool worksInParts() const { return amax != AmaxTensor::None && !hasGlobalScale(); }

  std::vector<QuantizeOutput> outputs() const;
  ElementType scaleType() const;
  /// The block that the kernel takes the largest magnitude of: its first output's, or the matrix.
  ScaleBlock firstBlock() const;

  auto operator<=>(const QuantizeProblem &) const = default;
};

/// Finds one of the scalings that a quantise kernel takes.
Result<const Scaling *> findQuantizeScaling(std::string_view name);

bool coversMatrix(const Scaling &scaling);
/// Whether one kernel can give both outputs. No workgroup sees a whole row and a whole column.
bool servesBothAxes(const Scaling &scaling);

/// For scales of this type, if the caller names none.
ScaleRounding usualRounding(ElementType scaleType);

/// The largest alignment that a signature can promise for the problem's tensors.
int mostAlignment(const QuantizeProblem &problem);

/// Refuses a `padded_rows` that might not hold all rows. `groups` counts only with `group_offsets`.
Result<> verifyPaddedRows(const QuantizeProblem &problem, int64_t padded, int64_t rows,
                          int64_t groups);
/// Refuses an `x` that has not two columns for each of the outputs'. Unknown sizes are negative.
Result<> verifyGatedColumns(const QuantizeProblem &problem, int64_t ofX, int64_t ofOutputs);
Result<> verifyProblem(const QuantizeProblem &problem);

std::vector<Size> sizesOf(const QuantizeProblem &problem);
std::vector<TensorSpec> tensorsOf(const QuantizeProblem &problem);

} // namespace tilegemm
