// The extension module tilegemm._native. Its types are stated in tilegemm/_native.pyi.
#include "Moe.h"
#include "MoeStage.h"
#include "Product.h"
#include "Quantize.h"
#include "Weights.h"
#include "tilegemm/Abi/Scaling.h"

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
      .def_prop_ro("compute_units",
                   [](const Device &device) { return tilegemmDeviceComputeUnits(device.handle); })
      .def("load", [](const Device &device, const nb::bytes &image) {
        const char *data = image.c_str();
        const size_t size = image.size();
        TileGemmKernel *kernel = nullptr;
        checkUnlocked([&] { return tilegemmKernelLoad(device.handle, data, size, &kernel); });
        return LoadedKernel{kernel};
      });
}

void bindProduct(nb::module_ &module) {
  nb::class_<Product>(module, "Product")
      .def(nb::init<const nb::dict &, bool>())
      .def_prop_ro("device", &Product::device)
      .def_prop_ro("writes_every_row", &Product::writesEveryRow)
      .def_prop_ro("out_shape", &Product::outShape)
      .def_prop_ro("only_adds", &Product::onlyAdds)
      .def("describe_out_scale", &Product::describeOutScale)
      .def("set_results", &Product::setResults, kAny, kAny, nb::arg())
      .def("assume_results", &Product::assumeResults)
      .def("table_entries", &Product::tableEntries)
      .def("set_table", &Product::setTable)
      .def("verify", &Product::verify)
      .def("select_config", &Product::selectConfig)
      .def("select_config_on", &Product::selectConfigOn)
      .def("warm_up", &Product::warmUp)
      .def("precompile", &Product::precompile)
      .def("compile", &Product::compile)
      .def("workspace_size", &Product::workspaceSize, nb::arg(), kAny)
      .def("bind", &Product::bind, nb::arg(), kAny)
      .def("verify_launch", &Product::verifyLaunch, kAny)
      .def("launch", &Product::launch, kAny, nb::arg());
}

const char *shortName(ElementType type) {
  return Names<ElementType>::all[static_cast<size_t>(type)];
}

/// From the short name of each of these types to that of its dtype.
nb::dict dtypesOf(std::span<const ElementType> types) {
  nb::dict names;
  for (const ElementType type : types)
    names[shortName(type)] = kDtypes[static_cast<size_t>(type)];
  return names;
}

void bindTypes(nb::module_ &module) {
  nb::dict codes;
  codes["uint8"] = kBytes;
  for (size_t index = 0; index < kDtypes.size(); ++index)
    codes[kDtypes[index]] = index;
  module.attr("TYPE_CODES") = codes;
  module.attr("FLOAT_TYPES") = dtypesOf(kFloatTypes);
  module.attr("OPERAND_TYPES") = dtypesOf(kOperandTypes);
  nb::dict formats;
  for (const Scaling &scaling : allScalings())
    if (const std::optional<BlockFormat> &format = scaling.format)
      formats[std::string(scaling.name).c_str()] =
          nb::make_tuple(shortName(format->element), shortName(format->scale), format->block);
  module.attr("BLOCK_FORMATS") = formats;
}

void bindQuantize(nb::module_ &module) {
  nb::class_<Quantize>(module, "Quantize")
      .def(nb::init<const nb::list &, nb::handle, nb::handle, nb::handle, bool, bool, nb::handle>(),
           nb::arg(), kAny, kAny, kAny, nb::arg("finds_global_scale") = false,
           nb::arg("transposes") = false, nb::arg("activation") = nb::none())
      .def_prop_ro("device", &Quantize::device)
      .def("precompile", &Quantize::precompile)
      .def("prepare", &Quantize::prepare)
      .def("launch", &Quantize::launch, kAny, nb::arg());
}

void bindMoe(nb::module_ &module) {
  nb::class_<MoeStage>(module, "MoeStage")
      .def(nb::init<const nb::str &, const nb::dict &>())
      .def_prop_ro("device", &MoeStage::device)
      .def("prepare", &MoeStage::prepare)
      .def("launch", &MoeStage::launch, kAny, nb::arg());
  nb::class_<Moe>(module, "Moe")
      .def(nb::init<const nb::dict &>())
      .def_prop_ro("device", &Moe::device)
      .def_prop_ro("out_shape", &Moe::outShape)
      .def("set_out", &Moe::setOut)
      .def("assume_out", &Moe::assumeOut)
      .def("verify", &Moe::verify)
      .def("precompile", &Moe::precompile)
      .def("precompile_up_to", &Moe::precompileUpTo)
      .def("warm_up", &Moe::warmUp)
      .def("workspace_size", &Moe::workspaceSize)
      .def("bind", &Moe::bind)
      .def("launch", &Moe::launch, kAny, nb::arg());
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
  bindTypes(module);
  bindDevice(module);
  bindProduct(module);
  bindQuantize(module);
  bindMoe(module);
  bindCheckpoints(module);
}

} // namespace
} // namespace tilegemm::python

NB_MODULE(_native, module) { tilegemm::python::bindModule(module); } // NOLINT
