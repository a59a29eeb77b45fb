// Errors as values, for the libraries that link no LLVM.
#pragma once

#include <tl/expected.hpp>

#include <sstream>
#include <string>

namespace tilegemm {

/// What went wrong. Messages name the operand, the value found and the value allowed.
struct Error {
  enum class Kind { BadInput, Unavailable, KernelFault };

  std::string message;
  Kind kind = Kind::BadInput;
};

template <typename T = void>
using Result = tl::expected<T, Error>;

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <typename... Parts>
tl::unexpected<Error> fail(const Parts &...parts) {
  return tl::unexpected<Error>(Error{concat(parts...)});
}

} // namespace tilegemm

/// Returns from the enclosing function if `expression` holds an error.
#define TILEGEMM_TRY(expression)                                                                   \
  do {                                                                                             \
    if (auto &&tried = (expression); !tried)                                                       \
      return tl::unexpected<::tilegemm::Error>(tried.error());                                     \
  } while (false)
