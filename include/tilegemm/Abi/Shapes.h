// Checks tensors' shapes against a signature, and learns its sizes from them.
#pragma once

#include "tilegemm/Abi/Signature.h"

namespace tilegemm {

/// An extent that only a launch will tell, as a dynamic one of a memref. Any negative value is.
constexpr int64_t kUnknownExtent = -1;

class Shapes {
public:
  explicit Shapes(std::vector<Size> sizes) : sizes(std::move(sizes)) {}

  /// Refuses a shape that disagrees with the sizes known so far. An axis that holds a whole size
  /// makes that size known, so tensors with such axes must come first.
  Result<> match(const TensorSpec &tensor, std::span<const int64_t> shape);

  /// These give kUnknownExtent for what no shape has told.
  int64_t size(std::string_view name) const;
  int64_t extent(const Axis &axis) const;
  std::vector<int64_t> shapeOf(const TensorSpec &tensor) const;

private:
  bool agrees(const Axis &axis, int64_t found);
  std::string format(const Axis &axis) const;
  tl::unexpected<Error> mismatch(const TensorSpec &tensor, std::span<const int64_t> shape) const;

  std::vector<Size> sizes;
};

} // namespace tilegemm
