// Rows of a or b as floats with their scales applied, and the sums of their products.
#pragma once

#include "Products.h"

namespace tilegemm {

/// Rows of scaled elements, padded with zeros to whole vectors and whole groups of rows.
struct Panel {
  std::vector<float> values;
  int64_t rows = 0, stride = 0;

  /// Makes it all zeros.
  void reset(int64_t rowCount, int64_t columns);

  float *row(int64_t index) { return values.data() + index * stride; }
  const float *row(int64_t index) const { return values.data() + index * stride; }
};

/// Reads a or b, whatever its layout and order.
class OperandReader {
public:
  OperandReader(const Description &call, const Operand &operand, const std::string &name,
                bool isTransposed);

  /// A row that the operand does not have is read as zeros.
  void read(const Product &product, std::span<const int64_t> rows, Panel &panel) const;

private:
  void readRun(int64_t group, int64_t row, int64_t k, int64_t count, float *to) const;
  float scale(int64_t group, int64_t row, int64_t k) const;

  const BoundTensor &data, &scales;
  const Operand &operand;
  bool isTransposed;
  std::array<float, 256> table{};
};

/// In f32: `sums[i * b.rows + j]` for row `i` of `a` and row `j` of `b`.
void multiply(const Panel &a, const Panel &b, std::vector<float> &sums);

} // namespace tilegemm
