// The extension module tilegemm._native. Its types are stated in tilegemm/_native.pyi.
#include "Product.h"
#include "Quantize.h"

namespace tilegemm::python {
namespace {

/// Lets None through to the parameter's own check.
constexpr auto kAny = nb::arg().none();

void bindDevice(nb::module_ &module) {
  nb::class_<LoadedKernel>(module, "LoadedKernel"); // NOLINT(bugprone-unused-raii)
  nb::class_<Device>(module, "Device")
      .def("__init__",
           [](Device *device, int ordinal, const nb::str &name) {
             const char *target = readText("target", name);
             const TileGemmDeviceKind kind =
                 ordinal == kHost ? TileGemmDeviceEmulator : TileGemmDeviceGpu;
             TileGemmDevice *handle = nullptr;
             checkUnlocked([&] {
               return tilegemmDeviceOpen(kind, *target ? target : nullptr, ordinal, &handle);
             });
             new (device) Device{handle};
           })
      .def_prop_ro("target",
                   [](const Device &device) { return tilegemmDeviceTarget(device.handle); })
      .def("load", [](const Device &device, const nb::bytes &image) {
        const char *data = image.c_str();
        const size_t size = image.size();
        TileGemmKernel *kernel = nullptr;
        checkUnlocked([&] { return tilegemmKernelLoad(device.handle, data, size, &kernel); });
        return LoadedKernel{kernel};
      });
}

/// A constructor that takes this many Python objects.
template <size_t... Index>
void bindConstructor(nb::class_<Product> &product, std::index_sequence<Index...> /*count*/) {
  product.def(nb::init<decltype((void(Index), nb::handle()))...>(), (void(Index), kAny)...);
}

void bindProduct(nb::module_ &module) {
  nb::class_<Product> product(module, "Product");
  bindConstructor(product, std::make_index_sequence<18>());
  bindConstructor(product, std::make_index_sequence<13>());
  product.def_prop_ro("device", &Product::device)
      .def_prop_ro("writes_every_row", &Product::writesEveryRow)
      .def_prop_ro("out_shape", &Product::outShape)
      .def_prop_ro("kernel_name", &Product::kernelName)
      .def("set_out", &Product::setOut)
      .def("set_out_type", &Product::setOutType)
      .def("table_entries", &Product::tableEntries)
      .def("set_table", &Product::setTable)
      .def("verify", &Product::verify)
      .def("select_config", &Product::selectConfig)
      .def("compile", &Product::compile)
      .def("prepare", &Product::prepare, nb::arg(), kAny)
      .def("verify_launch", &Product::verifyLaunch, kAny)
      .def("launch", &Product::launch, kAny, nb::arg());
}

void bindQuantize(nb::module_ &module) {
  nb::class_<Quantize>(module, "Quantize")
      .def(nb::init<const nb::list &, nb::handle, nb::handle, nb::handle>(), nb::arg(), kAny, kAny,
           kAny)
      .def_prop_ro("device", &Quantize::device)
      .def("precompile", &Quantize::precompile)
      .def("prepare", &Quantize::prepare)
      .def("launch", &Quantize::launch, kAny, nb::arg());
}

void bindModule(nb::module_ &module) {
  nb::set_leak_warnings(false); // Devices and kernels outlive the interpreter on purpose.
  const nb::exception<UnavailableError> unavailable(module, "UnavailableError", PyExc_RuntimeError);
  const nb::exception<KernelFault> fault(module, "KernelFault", PyExc_RuntimeError);
  waitForCallsAtExit();
  module.def("version", tilegemmVersion);
  module.def("register_array_types", registerArrayTypes, nb::arg(), kAny, kAny, nb::arg(),
             nb::arg());
  module.def("are_ordinary", areOrdinary);
  module.def("set_warning_function", setWarningFunction);
  module.def("read_manifest", [](const nb::bytes &image) {
    TileGemmBlob *manifest = nullptr;
    check(tilegemmReadManifest(image.c_str(), image.size(), &manifest));
    return takeBytes(manifest);
  });
  bindDevice(module);
  bindProduct(module);
  bindQuantize(module);
}

} // namespace
} // namespace tilegemm::python

NB_MODULE(_native, module) { tilegemm::python::bindModule(module); } // NOLINT
