#include "tilegemm/Abi/Format.h"

#include <algorithm>

namespace tilegemm {

int bitWidth(ElementType type) {
  using enum ElementType;
  switch (type) {
  case E2M1:
    return 4;
  case E4M3:
  case E5M2:
  case E8M0:
    return 8;
  case BF16:
  case F16:
    return 16;
  case F32:
  case I32:
    return 32;
  case I64:
    break;
  }
  return 64;
}

Result<> verifyType(std::string_view name, ElementType type, std::span<const ElementType> allowed) {
  if (std::ranges::find(allowed, type) != allowed.end())
    return {};
  std::string names;
  for (ElementType candidate : allowed)
    names += concat(names.empty() ? "" : ", ", nameOf(candidate));
  return fail(name, " has type ", nameOf(type), "; allowed: ", names);
}

} // namespace tilegemm
