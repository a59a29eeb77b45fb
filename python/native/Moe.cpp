#include "Moe.h"

#include "tilegemm/Runtime/Moe/Description.h"

namespace tilegemm::python {

struct Moe::Keyword {
  const char *name;
  void (*read)(Moe &layer, const char *name, nb::handle value);

  template <const TileGemmTensor *TileGemmMoe::*field, Role role>
  static void tensor(Moe &layer, const char *name, nb::handle value) {
    layer.moe.*field = layer.keep(layer.read(name, value, role));
  }
  template <const char *TileGemmMoe::*field>
  static void text(Moe &layer, const char *name, nb::handle value) {
    layer.moe.*field = readText(name, value);
  }
  template <const float *TileGemmMoe::*field>
  static void number(Moe &layer, const char *name, nb::handle value) {
    layer.moe.*field = &(layer.numbers.at(layer.numberCount++) = readNumber(name, value));
  }
  static void batchInvariant(Moe &layer, const char *name, nb::handle value) {
    layer.moe.batchInvariant = readFlag(name, value) ? TileGemmSwitchOn : TileGemmSwitchOff;
  }
  static void workspace(Moe &layer, const char *name, nb::handle value) {
    layer.workspace = layer.read(name, value, Role::Workspace);
    // `launch` refuses any other rank, which is a better message than a cap that is too low.
    if (const TileGemmTensor &bytes = layer.workspace->tensor; bytes.rank == 1)
      layer.moe.maxWorkspaceBytes = bytes.shape[0];
  }
  static void elsewhere(Moe & /*layer*/, const char * /*name*/, nb::handle /*value*/) {}
};

const Moe::Keyword *Moe::findKeyword(nb::handle key) {
  using K = Keyword;
  using M = TileGemmMoe;
  static constexpr auto kKeywords = std::to_array<Keyword>({
      {"x_scale", K::tensor<&M::xScale, Role::Scale>},
      {"gate_up_scale", K::tensor<&M::gateUpScale, Role::ProductScale>},
      {"down_scale", K::tensor<&M::downScale, Role::ProductScale>},
      {"gate_up_global_scale", K::tensor<&M::gateUpGlobalScale, Role::GlobalScale>},
      {"down_global_scale", K::tensor<&M::downGlobalScale, Role::GlobalScale>},
      {"gate_up_bias", K::tensor<&M::gateUpBias, Role::Bias>},
      {"down_bias", K::tensor<&M::downBias, Role::Bias>},
      {"gate_up", K::tensor<&M::gateUp, Role::Operand>},
      {"down", K::tensor<&M::down, Role::Operand>},
      // A bias takes the same types as the router's weights, and is likewise only read.
      {"topk_weights", K::tensor<&M::topkWeights, Role::Bias>},
      {"topk_ids", K::tensor<&M::topkIds, Role::Indices>},
      {"expert_map", K::tensor<&M::expertMap, Role::Indices>},
      {"out", K::tensor<&M::out, Role::Output>},
      {"activation", K::text<&M::activation>},
      {"gate_up_order", K::text<&M::gateUpOrder>},
      {"a_type", K::text<&M::aType>},
      {"x_scaling", K::text<&M::xScaling>},
      {"gate_up_scaling", K::text<&M::gateUpScaling>},
      {"down_scaling", K::text<&M::downScaling>},
      {"gate_up_config", K::text<&M::gateUpConfig>},
      {"down_config", K::text<&M::downConfig>},
      {"alpha", K::number<&M::alpha>},
      {"beta", K::number<&M::beta>},
      {"limit", K::number<&M::limit>},
      {"batch_invariant", K::batchInvariant},
      {"workspace", K::workspace},
      {"x", K::elsewhere},
      {"out_dtype", K::elsewhere},
      {"target", K::elsewhere},
  });
  return findByName<kKeywords>(key);
}

Moe::Moe(const nb::dict &given) : given(given) {
  static const nb::handle x = PyUnicode_InternFromString("x");
  arrays.reserve(given.size() + 1); // One more for a new result.
  moe.x = keep(readArray("x", given[x], Role::Tokens));
  for (const auto [key, value] : given) {
    const Keyword *keyword = findKeyword(key);
    if (!keyword)
      refuseType(readText("a keyword", key), " is given; allowed: the keywords of fused_moe");
    if (!value.is_none())
      keyword->read(*this, keyword->name, value);
  }
}

Array Moe::read(const char *name, nb::handle object, Role role, bool isNew) const {
  Array array = readArray(name, object, role, isNew);
  if (array.device != device())
    refuseValue(name, " is on the device ", deviceName(array.device),
                "; allowed: ", deviceName(device()), ", the device of x");
  return array;
}

const TileGemmTensor *Moe::keep(Array array) {
  if (arrays.size() == arrays.capacity())
    throw std::logic_error("the layer has been given its result already");
  return &arrays.emplace_back(std::move(array)).tensor;
}

nb::tuple Moe::outShape() const {
  if (moe.x->rank != 2)
    refuseValue("x has rank ", moe.x->rank, "; allowed: 2, for [T, H]");
  return nb::make_tuple(moe.x->shape[0], moe.x->shape[1]);
}

void Moe::setOut(nb::handle out) { moe.out = keep(read("out", out, Role::Output, /*isNew=*/true)); }

void Moe::assumeOut(int type) {
  outShape();
  const int64_t bytes = bitWidth(static_cast<ElementType>(type)) / 8;
  const int64_t tokens = moe.x->shape[0], hidden = moe.x->shape[1];
  moe.out = keep({.tensor = {.type = type,
                             .rank = 2,
                             .shape = {tokens, hidden},
                             .strides = {hidden * bytes, bytes}}});
}

void Moe::verify() const {
  checkUnlocked([&] { return tilegemmVerifyMoe(&moe); });
}

void Moe::precompile(nb::handle target) const {
  const char *name = readText("target", target);
  checkUnlocked([&] { return tilegemmPrecompileMoe(&moe, name); });
}

int64_t Moe::precompileUpTo(nb::handle target, int64_t maxTokens) const {
  const char *name = readText("target", target);
  int64_t count = 0;
  checkUnlocked([&] { return tilegemmPrecompileMoeUpTo(&moe, maxTokens, name, 0, &count); });
  return count;
}

int64_t Moe::warmUp(const Device &on, int64_t maxTokens) const {
  int64_t count = 0;
  checkUnlocked([&] { return tilegemmWarmUpMoe(on.handle, &moe, maxTokens, &count); });
  return count;
}

size_t Moe::workspaceSize(const Device &on) const {
  size_t bytes = 0;
  checkUnlocked([&] { return tilegemmMoeWorkspaceSize(on.handle, &moe, &bytes); });
  return bytes;
}

size_t Moe::bind(const Device &on) {
  return call.bind(on,
                   [&](TileGemmCall **bound) { return tilegemmBindMoe(on.handle, &moe, bound); });
}

void Moe::launch(nb::handle allocated, uintptr_t stream) const {
  if (workspace) {
    call.verifyWorkspace(*workspace);
    // The emulator has a workspace of its own, but is to refuse what a GPU would.
    for (const auto &[name, field] : kMoeFields)
      if (device() == kHost && moe.*field)
        if (const Result<> apart = verifyWorkspaceIsApart(
                workspace->tensor.data, static_cast<int64_t>(tilegemmCallWorkspaceSize(call.get())),
                name, *(moe.*field));
            !apart)
          refuseValue(apart.error().message);
    return call.launch(device(), *workspace, stream);
  }
  const Array space =
      allocated.is_none() ? Array() : readArray("workspace", allocated, Role::Workspace, true);
  call.launch(device(), space, stream);
}

} // namespace tilegemm::python
