#include "tilegemm/Runtime/Matmul/Region.h"

#include <algorithm>

namespace tilegemm {

std::vector<std::string_view> inputArgumentsOf(std::string_view region, size_t count) {
  auto endOf = [&](size_t at, const char *stops) {
    return std::min(region.find_first_of(stops, at), region.size());
  };
  std::vector<std::string_view> names;
  // The arguments are in the first parentheses: `^bb0(%value: f32, %residual: f32):`.
  for (size_t at = 0, depth = 0; at < region.size(); ++at) {
    if (region.substr(at).starts_with("//"))
      at = endOf(at, "\n");
    else if (region[at] == '%')
      names.push_back(region.substr(at + 1, endOf(at, ": \t\r\n") - at - 1));
    else if (region[at] == '(')
      ++depth;
    else if (region[at] == ')' && depth-- <= 1)
      break;
  }
  if (names.size() < count)
    return {};
  names.erase(names.begin(), names.end() - static_cast<std::ptrdiff_t>(count));
  return names;
}

} // namespace tilegemm
