#include "tilegemm/Ops/Matmul/Widening.h"

#include <algorithm>

namespace tilegemm {

WidenedType widenedType(const Operand &a, const Operand &b, const Target &target) {
  using enum ElementType;
  auto scalesAlongK = [&](ElementType type) {
    return std::ranges::count_if(std::array{a.scale, b.scale}, [&](const std::optional<Scale> &of) {
      return of && of->type == type && of->kBlock != kWholeAxis;
    });
  };
  if (bitWidth(a.type) == 16)
    return a.type;
  // F16 has a packed multiplication on every chip, but only BF16 has the range of an E8M0 scale.
  if (const auto nvfp4 = scalesAlongK(E4M3); nvfp4 == 1 || (nvfp4 == 2 && !target.atom.takesNvfp4))
    return scalesAlongK(E8M0) != 0 ? BF16 : F16;
  if (b.type == E2M1 && !target.atom.takes4Bit())
    return E4M3;
  return std::nullopt;
}

} // namespace tilegemm
