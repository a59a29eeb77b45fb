// The arguments of tilegemm.matmul, as a TileGemmMatmul.
#pragma once

#include "Arrays.h"

#include <vector>

namespace tilegemm::python {

/// A str or None as the C API takes it. The text lives as long as `value`.
const char *readText(const char *name, nb::handle value);

/// A number, as opposed to a tensor, which would have to be read and so wait for its device.
float readNumber(const char *name, nb::handle value);
bool readFlag(const char *name, nb::handle value);

/// Finds an entry of `table`, which must live as long as the interpreter, by its `name`.
template <const auto &table>
auto findByName(nb::handle key) -> decltype(table.data()) {
  // A dict finds a keyword by its cached hash.
  static const nb::handle places = [] {
    nb::dict byName;
    for (size_t index = 0; index < table.size(); ++index)
      byName[nb::steal(PyUnicode_InternFromString(table[index].name))] = index;
    return byName.release();
  }();
  PyObject *place = PyDict_GetItem(places.ptr(), key.ptr());
  return place ? &table[PyLong_AsSize_t(place)] : nullptr;
}

/// Checks each argument by itself, so that an error names it, and owns what `matmul` points to.
class Arguments {
public:
  /// A key that this does not know is a tensor that the runtime knows by that name, and
  /// `inputs.NAME` is an input of the epilogue. With `hasLists`, as for tilegemm.matmul_groups,
  /// each tensor is a list and `out` is among them.
  Arguments(const nb::dict &given, bool hasLists);
  Arguments(const Arguments &) = delete;
  Arguments &operator=(const Arguments &) = delete;

  /// Reads an array that must be on the device of `a`.
  Array read(const char *name, nb::handle object, Role role, bool isNew = false) const;
  /// The result stays in place. There is room for the results and a table besides what was given.
  TileGemmTensor *keep(Array array);
  void addNamed(const char *name, const TileGemmTensor *tensor);

  TileGemmMatmul matmul{.structSize = sizeof(TileGemmMatmul)};
  int device = kHost;
  /// Whether the only named tensors are inputs, which just follow the rows of the result.
  bool namesOnlyInputs = true;

private:
  struct Keyword;
  static const Keyword *findKeyword(nb::handle key);

  const TileGemmTensor *add(const char *name, nb::handle object, Role role);
  const TileGemmTensor *addList(const char *name, nb::handle objects, Role role);
  void addIndices(const char *name, nb::handle object);
  void addUnknown(nb::handle key, nb::handle object);
  const float *addNumber(const char *name, nb::handle value);

  nb::dict given; ///< Keeps the texts alive.
  bool hasLists;
  std::vector<Array> arrays;
  std::vector<std::vector<TileGemmTensor>> lists;
  std::vector<nb::object> listOwners;
  std::vector<TileGemmNamedTensor> named;
  std::array<float, 3> numbers{};
  size_t numberCount = 0;
};

} // namespace tilegemm::python
