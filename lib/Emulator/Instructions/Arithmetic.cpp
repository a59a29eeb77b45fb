#include "Instructions/Arithmetic.h"

namespace tilegemm::emu {

int parseCondition(std::string_view name) {
  constexpr std::string_view kNames[] = {"f", "lt",  "eq",  "le",  "gt",  "lg",  "ge",  "o",
                                         "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"};
  name = name == "ne" ? "lg" : name == "t" ? "tru" : name;
  const auto *found = std::ranges::find(kNames, name);
  return found == std::end(kNames) ? -1 : static_cast<int>(found - kNames);
}

u64 constantBits(const Operand &constant, unsigned width) {
  if (constant.kind != Operand::Kind::Float || width == 64)
    return constant.value & lowBits(width);
  auto value = static_cast<float>(std::bit_cast<double>(constant.value));
  return width == 16 ? toHalf(value) : asBits(value);
}

} // namespace tilegemm::emu
