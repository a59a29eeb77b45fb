// Operands that the matrix instruction cannot take as they are stored. The kernel copies them as
// they are, and widens them in registers, without rounding, to a type that it can take.
#pragma once

#include "tilegemm/Chips/Target.h"
#include "tilegemm/Ops/Matmul/Problem.h"

#include <optional>

namespace tilegemm {

/// The type in which a and b meet in the matrix instruction. None if neither has to be widened.
using WidenedType = std::optional<ElementType>;

WidenedType widenedType(const Operand &a, const Operand &b, const Target &target);

inline WidenedType widenedType(const Problem &problem, const Target &target) {
  return widenedType(problem.a, problem.b, target);
}

inline bool has16Bits(WidenedType type) { return type && bitWidth(*type) == 16; }

/// The K of AMD's matrix instructions for 16-bit operands.
constexpr int kWideAtomK = 32;

} // namespace tilegemm
