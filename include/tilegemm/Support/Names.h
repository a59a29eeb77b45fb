// The one spelling of each enumerator, shared by flags, messages and stored files.
#pragma once

#include "tilegemm/Support/Result.h"

#include <array>
#include <string_view>

namespace tilegemm {

/// `Names<Enum>::all` is indexed by enumerator.
template <typename Enum>
struct Names;

template <typename Enum>
constexpr std::string_view nameOf(Enum value) {
  return Names<Enum>::all[static_cast<size_t>(value)];
}

/// `what` names the flag or field in the error.
template <typename Enum>
Result<Enum> parseName(std::string_view text, std::string_view what) {
  std::string allowed;
  for (size_t index = 0; index < Names<Enum>::all.size(); ++index) {
    if (text == Names<Enum>::all[index])
      return static_cast<Enum>(index);
    allowed += concat(index ? ", " : "", Names<Enum>::all[index]);
  }
  return fail(what, " is '", text, "'; allowed: ", allowed);
}

} // namespace tilegemm
