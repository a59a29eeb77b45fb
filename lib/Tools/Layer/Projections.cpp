#include "Projections.h"

namespace tilegemm {

Result<Description> describeWeights(const Moe &moe, const Projection &projection) {
  const Tensor &weights = *(moe.*projection.weights);
  // The weights' own rows may be padded, so K is that of what they multiply.
  const int64_t k = projection.weights == &Moe::gateUp
                        ? moe.x->shape[1]
                        : tilegemm::describe(moe)->problem.intermediate;
  const Tensor a = denseTensor(typeOf(weights), std::array{int64_t{1}, k});
  const Tensor out = denseTensor(ElementType::F32, std::array{int64_t{1}, weights.shape[1]});
  const Tensor offsets = denseTensor(ElementType::I32, std::array{weights.shape[0] + 1});
  return describe(Matmul{.structSize = sizeof(Matmul),
                         .a = &a,
                         .b = &weights,
                         .out = &out,
                         .bScale = moe.*projection.scale,
                         .bias = moe.*projection.bias,
                         .groups = &offsets,
                         .kind = TileGemmKindGroupOffsets,
                         .bScaling = moe.*projection.scaling});
}

Result<Description> describeQuantisedTokens(const Moe &moe) {
  const Tensor b = denseTensor(typeOf(*moe.x), std::array{int64_t{1}, moe.x->shape[1]});
  const Tensor out = denseTensor(ElementType::F32, std::array{moe.x->shape[0], int64_t{1}});
  return describe(Matmul{.structSize = sizeof(Matmul),
                         .a = moe.x,
                         .b = &b,
                         .out = &out,
                         .aScale = moe.xScale,
                         .aScaling = moe.xScaling});
}

} // namespace tilegemm
