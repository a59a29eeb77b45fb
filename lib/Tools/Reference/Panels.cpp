#include "Panels.h"

#include "Numbers.h"
#include "Rearrange.h"

#include <cstring>

namespace tilegemm {
namespace {

constexpr int kLanes = 8;
constexpr int kRowsAtOnce = 4, kColumnsAtOnce = 3;
constexpr int kRowMultiple = kRowsAtOnce * kColumnsAtOnce;

using Sums = std::array<std::array<float, kColumnsAtOnce>, kRowsAtOnce>;

#ifdef __x86_64__
__attribute__((target_clones("fma", "default")))
#endif
void dotProducts(const float *a, const float *b, int64_t stride, Sums &sums) {
  using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));
  Vector partial[kRowsAtOnce][kColumnsAtOnce] = {};
  for (int64_t k = 0; k < stride; k += kLanes)
    for (int row = 0; row < kRowsAtOnce; ++row)
      for (int column = 0; column < kColumnsAtOnce; ++column) {
        Vector left, right;
        std::memcpy(&left, a + row * stride + k, sizeof left);
        std::memcpy(&right, b + column * stride + k, sizeof right);
        partial[row][column] += left * right;
      }
  for (int row = 0; row < kRowsAtOnce; ++row)
    for (int column = 0; column < kColumnsAtOnce; ++column) {
      sums[row][column] = 0;
      for (int lane = 0; lane < kLanes; ++lane)
        sums[row][column] += partial[row][column][lane];
    }
}

} // namespace

void Panel::reset(int64_t rowCount, int64_t columns) {
  rows = rowCount;
  stride = roundUp(columns, kLanes);
  values.assign(roundUp(rows, kRowMultiple) * stride, 0.0F);
}

OperandReader::OperandReader(const Description &call, const Operand &operand,
                             const std::string &name, bool isTransposed)
    : data(call.binding[name]), scales(call.binding[name + "_scale"]), operand(operand),
      isTransposed(isTransposed) {
  for (size_t code = 0; code < table.size() && bitWidth(operand.type) <= 8; ++code) {
    auto byte = static_cast<char>(code);
    table[code] = decode(operand.type, &byte);
  }
}

void OperandReader::read(const Product &product, std::span<const int64_t> rows,
                         Panel &panel) const {
  panel.reset(std::ssize(rows), product.k);
  const int64_t storedRows = data.view.shape[data.view.rank - (isTransposed ? 1 : 2)];
  // K ranges start on multiples of 32, so a run of 16 has one scale and lies in one tile.
  constexpr int64_t run = 16;
  for (int64_t index = 0; index < panel.rows; ++index)
    for (int64_t k = 0; k < product.k && rows[index] >= 0 && rows[index] < storedRows; k += run)
      readRun(product.group, rows[index], product.firstK + k, std::min(run, product.k - k),
              &panel.values[index * panel.stride + k]);
}

void OperandReader::readRun(int64_t group, int64_t row, int64_t k, int64_t count, float *to) const {
  if (bitWidth(operand.type) == 16) {
    const char *line = data.data() + group * data.groupStride + row * data.rowStride;
    for (int64_t index = 0; index < count; ++index)
      to[index] = decode(operand.type, line, k + index);
    return;
  }
  bool isPacked = operand.type == ElementType::E2M1;
  int64_t stride = data.rowStride, column = isPacked ? k / 2 : k;
  int64_t offset = isTransposed ? k * stride + row : row * stride + column;
  if (operand.order == WeightOrder::Tiled16)
    offset = tiled16Offset(row, column, stride);
  const uint8_t *bytes = data.data<const uint8_t>() + group * data.groupStride + offset;
  float factor = scale(group, row, k);
  int64_t step = isTransposed ? stride : 1;
  for (int64_t index = 0; index < count; ++index)
    to[index] = factor * table[isPacked ? bytes[index / 2] >> index % 2 * 4 : bytes[index * step]];
}

float OperandReader::scale(int64_t group, int64_t row, int64_t k) const {
  if (!operand.scale)
    return 1;
  const Scale &scale = *operand.scale;
  int64_t rowIndex = scale.rowBlock == kWholeAxis ? 0 : row / scale.rowBlock;
  int64_t kIndex = scale.kBlock == kWholeAxis ? 0 : k / scale.kBlock;
  int64_t stride = scales.rowStride;
  int64_t offset = scale.order == ScaleOrder::Strided
                       ? rowIndex * stride + kIndex * scales.kStride
                       : shuffledScaleOffset(scale.order, rowIndex, kIndex, stride);
  return decode(scale.type, scales.data() + group * scales.groupStride + offset);
}

void multiply(const Panel &a, const Panel &b, std::vector<float> &sums) {
  sums.resize(a.rows * b.rows);
  for (int64_t row = 0; row < a.rows; row += kRowsAtOnce)
    for (int64_t column = 0; column < b.rows; column += kColumnsAtOnce) {
      Sums few;
      dotProducts(a.row(row), b.row(column), a.stride, few);
      for (int64_t i = row; i < std::min(row + kRowsAtOnce, a.rows); ++i)
        for (int64_t j = column; j < std::min(column + kColumnsAtOnce, b.rows); ++j)
          sums[i * b.rows + j] = few[i - row][j - column];
    }
}

} // namespace tilegemm
