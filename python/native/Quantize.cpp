#include "Quantize.h"

namespace tilegemm::python {

Quantize::Quantize(const nb::list &tensors, nb::handle scaling, nb::handle scaleRounding,
                   nb::handle tiling, bool findsGlobalScale, bool transposes, nb::handle activation)
    // A bias takes the same types as `x`, and is likewise only read.
    : arrays{readArray("x", tensors[0], Role::Bias)},
      texts(nb::make_tuple(scaling, scaleRounding, tiling, activation)) {
  auto output = [&](size_t index, const char *name, Role role,
                    bool isNew = true) -> const TileGemmTensor * {
    if (index >= tensors.size() || tensors[index].is_none())
      return nullptr;
    arrays[index] = readArray(name, tensors[index], role, isNew);
    if (arrays[index].device != device())
      refuseValue(name, " is on ", deviceName(arrays[index].device),
                  "; allowed: ", deviceName(device()), ", where x is");
    return &arrays[index].tensor;
  };
  quantize = {.structSize = sizeof(TileGemmQuantize),
              .x = &arrays.front().tensor,
              .out = output(1, "out", Role::Operand),
              .outScale = output(2, "out_scale", Role::ProductScale),
              .columnOut = output(3, "column_out", Role::Operand),
              .columnScale = output(4, "column_scale", Role::Scale),
              .scaling = readText("scaling", scaling),
              .scaleRounding = readText("scale_rounding", scaleRounding),
              .tiling = readText("tiling", tiling),
              .globalScale = output(5, "global_scale", Role::GlobalScale, findsGlobalScale),
              .groupOffsets = output(6, "group_offsets", Role::Indices, /*isNew=*/false),
              .kOffsets = output(7, "k_offsets", Role::Indices),
              .findsGlobalScale = findsGlobalScale,
              .transposes = transposes,
              .xRows = output(8, "x_rows", Role::Indices, /*isNew=*/false),
              .activation = readText("activation", activation),
              .rowWeights = output(9, "row_weights", Role::Bias, /*isNew=*/false),
              .gradient = output(10, "gradient", Role::Bias, /*isNew=*/false),
              .weightGradient = output(11, "weight_gradient", Role::Output),
              .groupSums = output(12, "group_sums", Role::Output)};
}

void Quantize::precompile(nb::handle target) const {
  const char *name = readText("target", target);
  checkUnlocked([&] { return tilegemmPrecompileQuantize(&quantize, name); });
}

size_t Quantize::prepare(const Device &on) {
  return call.bind(
      on, [&](TileGemmCall **bound) { return tilegemmBindQuantize(on.handle, &quantize, bound); });
}

void Quantize::launch(nb::handle workspace, uintptr_t stream) const {
  const Array space =
      workspace.is_none() ? Array() : readArray("workspace", workspace, Role::Workspace, true);
  call.launch(device(), space, stream);
}

} // namespace tilegemm::python
