// Describes torch tensors and NumPy arrays to the C API, without linking either library.
#pragma once

#include "tilegemm-c/Runtime.h"
#include "tilegemm/Abi/Format.h"

#include <nanobind/nanobind.h>

namespace tilegemm::python {

namespace nb = nanobind;

// Where an array lives, if not on the GPU of that number.
constexpr int kHost = -1;
constexpr int kMeta = -2;

/// By `ElementType`: the dtype's name in torch, and in NumPy if that has it.
inline constexpr std::array kDtypes{"float8_e4m3fn",  "float8_e5m2", "float4_e2m1fn_x2",
                                    "float8_e8m0fnu", "bfloat16",    "float16",
                                    "float32",        "int32",       "int64"};

/// Stands for uint8 among the TileGemmTypes: its meaning depends on the array's role.
constexpr int kBytes = -1;

/// The runtime checks the type of a tensor that it takes by name.
enum class Role : uint8_t {
  Operand,
  Scale,
  Output,
  RegionOutput,
  QuantisedOutput,
  OutputScale,
  Bias,
  Indices,
  Named,
  Tokens,
  Workspace,
  ProductA,
  ProductScale,
  GlobalScale
};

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

/// Whether each tensor among the values is of torch's own classes and needs no gradient.
bool areOrdinary(const nb::dict &arguments);

std::string deviceName(int device);

template <typename... Parts>
[[noreturn]] void refuseValue(const Parts &...parts) {
  throw nb::value_error(concat(parts...).c_str());
}

template <typename... Parts>
[[noreturn]] void refuseType(const Parts &...parts) {
  throw nb::type_error(concat(parts...).c_str());
}

} // namespace tilegemm::python
