#include "Weights.h"

#include "CheckpointOperands.h"
#include "Layer/LayerCheckpoint.h"
#include "Unlocked.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace tilegemm::python {
namespace {

template <typename Read>
void readUnlocked(Read read) {
  Result<> result;
  callUnlocked([&] {
    result = read();
    return TileGemmStatusOk;
  });
  if (!result) {
    // The message may quote a file's name, which need not be UTF-8.
    const std::string &message = result.error().message;
    const nb::object text = nb::steal(PyUnicode_DecodeFSDefault(message.c_str()));
    PyErr_SetObject(PyExc_ValueError, text.ptr());
    throw nb::python_error();
  }
}

StoredTensors findWeights(const nb::bytes &path, const std::string &prefix, bool isLayer,
                          const std::string &experts, const std::string &activation,
                          const std::string &gateUpOrder) {
  const ProblemOptions options{.activation = activation,
                               .gateUpOrder = gateUpOrder,
                               .checkpoint = path.c_str(),
                               .weights = prefix,
                               .experts = experts};
  StoredTensors tensors;
  readUnlocked([&] {
    return isLayer ? addLayerFromCheckpoint(options, tensors)
                   : addCheckpointOperands(options, Layout::NT, tensors);
  });
  return tensors;
}

} // namespace

void bindCheckpoints(nb::module_ &module) {
  nb::class_<StoredTensor>(module, "StoredTensor")
      .def_ro("dtype", &StoredTensor::dtype)
      .def_ro("shape", &StoredTensor::shape)
      .def_prop_ro("order",
                   [](const StoredTensor &tensor) { return std::string(nameOf(tensor.order)); })
      .def_prop_ro("bytes", &StoredTensor::bytes)
      .def("read_into", [](const StoredTensor &tensor, uintptr_t zeros) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        readUnlocked([&] { return tensor.readInto(reinterpret_cast<char *>(zeros)); });
      });
  module.def("find_weights", findWeights);
}

} // namespace tilegemm::python
