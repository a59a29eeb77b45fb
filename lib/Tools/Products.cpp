#include "Products.h"

namespace tilegemm {

std::vector<Product> productsOf(const Call &call) {
  const Sizes &sizes = call.sizes;
  std::vector<Product> products;
  if (call.problem.kind == GroupKind::Indices) {
    for (int64_t row = 0; row < sizes.m; ++row) {
      int64_t label = indexValue(call, row);
      if (row > 0 && label >= 0 && label == indexValue(call, row - 1))
        ++products.back().rows;
      else if (label >= 0)
        products.push_back({label, row, 1, 0, sizes.k});
    }
    return products;
  }
  for (int64_t group = 0; group < sizes.groups; ++group) {
    Product product{group, 0, sizes.m, 0, sizes.k};
    if (call.problem.kind == GroupKind::Masked) {
      product.rows = indexValue(call, group);
    } else if (call.problem.kind == GroupKind::Offsets) {
      product.firstRow = indexValue(call, group);
      product.rows = indexValue(call, group + 1) - product.firstRow;
    } else if (call.problem.kind == GroupKind::KOffsets) {
      product.firstK = indexValue(call, group);
      product.k = indexValue(call, group + 1) - product.firstK;
    }
    if (product.rows > 0)
      products.push_back(product);
  }
  return products;
}

char *outRow(const Call &call, int64_t group, int64_t row) {
  return call.pointer(Argument::Out) + group * call[Argument::OutGroupStride] +
         row * call[Argument::OutRowStride];
}

} // namespace tilegemm
