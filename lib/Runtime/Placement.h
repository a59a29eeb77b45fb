// The rules for one tensor of a signature.
#pragma once

#include "tilegemm/Runtime/Binding.h"

namespace tilegemm {

/// As `Shapes::match`, but a shuffled tensor may be padded.
Result<> matchShape(const TensorSpec &spec, const Tensor &view, Shapes &shapes);

/// Checks the type, order, shape, alignment and strides of `tensor.view`, and sets its strides.
Result<> placeTensor(const TensorSpec &spec, Shapes &shapes, BoundTensor &tensor);

/// A tensor without data that `placeTensor` accepts, if any dense one is.
Result<Tensor> denseTensorFor(const TensorSpec &spec, const Shapes &shapes);

} // namespace tilegemm
