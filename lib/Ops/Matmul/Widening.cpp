#include "tilegemm/Ops/Matmul/Widening.h"

namespace tilegemm {

WidenedType widenedType(const Operand &a, const Operand &b, const Target &target) {
  using enum ElementType;
  auto hasPowersAlongK = [](const Operand &operand) {
    return operand.scale && operand.scale->type == E8M0 && operand.scale->kBlock != kWholeAxis;
  };
  if (bitWidth(a.type) == 16)
    return a.type;
  const std::optional<BlockFormat> ofA = a.blockFormat(), ofB = b.blockFormat();
  // F16 has a packed multiplication on every chip, but only BF16 has the range of an E8M0 scale.
  if (ofA != ofB || (ofA && !target.atom.takes(*ofA)))
    return hasPowersAlongK(a) || hasPowersAlongK(b) ? BF16 : F16;
  if (b.type == E2M1 && !target.atom.takes4Bit())
    return E4M3;
  return std::nullopt;
}

} // namespace tilegemm
