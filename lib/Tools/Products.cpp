#include "Products.h"

namespace tilegemm {

std::vector<Product> productsOf(const Description &call) {
  const Sizes &sizes = call.sizes;
  const Tensor &groups = call.binding["groups"].view;
  std::vector<Product> products;
  if (call.problem.kind == GroupKind::Indices) {
    for (int64_t row = 0; row < sizes.m; ++row) {
      int64_t label = indexValue(groups, row);
      if (row > 0 && label >= 0 && label == indexValue(groups, row - 1))
        ++products.back().rows;
      else if (label >= 0)
        products.push_back({label, row, 1, 0, sizes.k});
    }
    return products;
  }
  for (int64_t group = 0; group < sizes.groups; ++group) {
    Product product{group, 0, sizes.m, 0, sizes.k};
    if (call.problem.kind == GroupKind::Masked) {
      product.rows = indexValue(groups, group);
    } else if (call.problem.kind == GroupKind::Offsets) {
      product.firstRow = indexValue(groups, group);
      product.rows = indexValue(groups, group + 1) - product.firstRow;
    } else if (call.problem.kind == GroupKind::KOffsets) {
      product.firstK = indexValue(groups, group);
      product.k = indexValue(groups, group + 1) - product.firstK;
    }
    if (product.rows > 0)
      products.push_back(product);
  }
  return products;
}

int64_t sourceRow(const Description &call, int64_t group, int64_t row) {
  if (!call.problem.gathers())
    return row;
  const BoundTensor &rows = call.binding["a_rows"];
  return indexValue(rows.view, group * rows.groupStride / unitBytes(rows.view) + row);
}

char *rowOf(const BoundTensor &tensor, int64_t group, int64_t row) {
  return tensor.data() + group * tensor.groupStride + row * tensor.rowStride;
}

} // namespace tilegemm
