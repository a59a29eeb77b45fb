// Describes torch tensors and NumPy arrays to the C API, without linking either library.
#pragma once

#include "tilegemm-c/Runtime.h"

#include <nanobind/nanobind.h>

#include <sstream>

namespace tilegemm::python {

namespace nb = nanobind;

// Where an array lives, if not on the GPU of that number.
constexpr int kHost = -1;
constexpr int kMeta = -2;

/// Stands for uint8 among the TileGemmTypes: its meaning depends on the array's role.
constexpr int kBytes = -1;

enum class Role : uint8_t { Operand, Scale, Output, Bias, Indices, Workspace };

struct Array {
  TileGemmTensor tensor{};
  int device = kHost;
  nb::object owner;
};

/// Torch's types are None without it. `types` maps each dtype to a TileGemmType or kBytes, and
/// `allowed` says in an error what an array may be.
void registerArrayTypes(nb::handle arrayType, nb::handle tensorType, nb::handle parameterType,
                        nb::handle types, nb::handle allowed);

/// `isNew` spares a tensor that the package has just allocated the checks that it cannot fail.
Array readArray(const char *name, nb::handle object, Role role, bool isNew = false);

/// Whether each is None, a NumPy array, or a tensor of torch's own classes that needs no gradient.
bool areOrdinary(const nb::tuple &objects);

std::string deviceName(int device);

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <typename... Parts>
[[noreturn]] void refuseValue(const Parts &...parts) {
  throw nb::value_error(concat(parts...).c_str());
}

template <typename... Parts>
[[noreturn]] void refuseType(const Parts &...parts) {
  throw nb::type_error(concat(parts...).c_str());
}

} // namespace tilegemm::python
