// The dense products that a grouped call stands for.
#pragma once

#include "tilegemm/Runtime/Matmul/Description.h"

#include <vector>

namespace tilegemm {

/// Some rows of a, times all rows of one group's b, over a range of K.
struct Product {
  int64_t group = 0;
  int64_t firstRow = 0;
  int64_t rows = 0;
  int64_t firstK = 0;
  int64_t k = 0;
};

/// Those that have rows. The index tensor must be valid and in host memory.
std::vector<Product> productsOf(const Description &call);

/// The row of a that a row of the product reads. Under `a_rows` it may be one that a lacks.
int64_t sourceRow(const Description &call, int64_t group, int64_t row);

/// The group is ignored where all groups share one matrix.
char *rowOf(const BoundTensor &tensor, int64_t group, int64_t row);

} // namespace tilegemm
