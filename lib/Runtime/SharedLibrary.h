// Libraries that are loaded at run time. None is ever unloaded.
#pragma once

#include "tilegemm/Support/Result.h"

#include <string>
#include <vector>

namespace tilegemm {

template <typename... Parts>
tl::unexpected<Error> unavailable(const Parts &...parts) {
  return tl::unexpected<Error>(Error{concat(parts...), Error::Kind::Unavailable});
}

/// The value of an environment variable, or "".
std::string environment(const char *name);

class SharedLibrary {
public:
  /// Opens the file that `overrideVariable` names, if it is set. Otherwise takes a candidate that
  /// the process already holds, or else the first that loads.
  static Result<SharedLibrary> open(const char *overrideVariable,
                                    const std::vector<std::string> &candidates);

  /// One of this project's libraries, which lies beside the runtime or in ../lib from a tool.
  static Result<SharedLibrary> openOwn(const char *overrideVariable, const std::string &file);

  template <typename Function>
  bool find(const char *symbol, Function *&function) const {
    function = reinterpret_cast<Function *>(address(symbol));
    return function != nullptr;
  }

  template <typename Function>
  Result<> require(const char *symbol, Function *&function) const {
    if (!find(symbol, function))
      return unavailable(path, " does not export ", symbol);
    return {};
  }

private:
  SharedLibrary(void *handle, std::string path) : handle(handle), path(std::move(path)) {}

  void *address(const char *symbol) const;

  void *handle;
  std::string path;
};

} // namespace tilegemm
