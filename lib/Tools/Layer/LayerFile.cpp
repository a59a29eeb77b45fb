#include "LayerFile.h"

#include "LayerCheckpoint.h"
#include "Projections.h"
#include "Rearrange.h"
#include "StoredShapes.h"

#include <algorithm>

namespace tilegemm {
namespace {

constexpr std::string_view kSelector = "topk_ids";

bool isWeights(std::string_view name) {
  return std::ranges::count(kProjections, name, &Projection::name) != 0;
}

Result<> verifyLayerName(std::string_view name) {
  if (std::ranges::count(kMoeFields, name, &MoeField::name) != 0)
    return {};
  std::string allowed;
  for (const MoeField &field : kMoeFields)
    allowed += concat(allowed.empty() ? "" : ", ", field.name);
  return fail("a tensor is named '", name, "'; allowed in an expert layer: ", allowed);
}

Moe settingsOf(const ProblemOptions &options) {
  const LayerOptions &layer = options.layer;
  return {.structSize = sizeof(Moe),
          .activation = orNull(options.activation),
          .alpha = orNull(options.alpha),
          .beta = orNull(options.beta),
          .limit = orNull(options.limit),
          .gateUpOrder = orNull(options.gateUpOrder),
          .aType = orNull(layer.aType),
          .xScaling = orNull(layer.xScaling),
          .gateUpScaling = orNull(layer.gateUpScaling),
          .downScaling = orNull(layer.downScaling),
          .gateUpConfig = orNull(layer.gateUpConfig),
          .downConfig = orNull(layer.downConfig),
          .maxWorkspaceBytes = layer.maxWorkspaceBytes,
          .batchInvariant = options.isBatchInvariant ? TileGemmSwitchOn : TileGemmSwitchDefault};
}

Result<> preshuffle(HostLayer &layer, const Target &target) {
  for (const Projection &projection : kProjections) {
    const Result<Description> product = describeWeights(layer.moe(), projection);
    TILEGEMM_TRY(product);
    TILEGEMM_TRY(preshuffleWeights(layer.tensors, std::string(projection.name), *product, target));
  }
  return {};
}

} // namespace

Moe HostLayer::moe() const {
  Moe moe = settings;
  for (const MoeField &field : kMoeFields)
    if (const auto tensor = tensors.find(std::string(field.name)); tensor != tensors.end())
      moe.*field.field = &tensor->second.view;
  return moe;
}

bool holdsLayer(const ProblemOptions &options) {
  const Result<SafetensorsFile> file = openSafetensors(options.file);
  return file && (file->tensors.contains(std::string(kSelector)) ||
                  std::ranges::any_of(options.tensors, [](const std::string &flag) {
                    return flag.starts_with(concat(kSelector, "="));
                  }));
}

Result<LayerFile> LayerFile::open(const ProblemOptions &options) {
  if (!options.productOnlyFlag.empty())
    return fail(options.productOnlyFlag, " applies to a single product, but ", options.file,
                " is an expert layer, as it has ", kSelector);
  Result<SafetensorsFile> file = openSafetensors(options.file);
  TILEGEMM_TRY(file);
  if (const auto layout = file->metadata.find("layout");
      layout != file->metadata.end() && layout->second != "nt")
    return fail("the metadata of ", options.file, " gives the layout as ", layout->second,
                "; allowed for an expert layer: nt");
  for (auto &[name, tensor] : file->tensors) {
    const bool isTiled = tensor.shape.size() == 5;
    if (isWeights(name) && !isTiled)
      mergeBlocks(tensor, 3);
    else
      mergeTiles(isWeights(name) ? "b" : name, tensor);
  }
  TILEGEMM_TRY(addLayerFromCheckpoint(options, file->tensors));
  for (const auto &[name, tensor] : file->tensors)
    TILEGEMM_TRY(verifyLayerName(name));
  return LayerFile(options, std::move(*file));
}

Result<HostTensor> LayerFile::tensor(const std::string &name, bool withData) const {
  const StoredTensor &stored = file.tensors.at(name);
  Result<Tensor> view = viewOf(name, stored, isWeights(name) || name == "x");
  TILEGEMM_TRY(view);
  TILEGEMM_TRY(applyStatedOrder(file, name, *view));
  HostTensor tensor{*view};
  if (withData)
    TILEGEMM_TRY(stored.loadInto(tensor));
  return tensor;
}

Result<> LayerFile::addResult(HostTensors &tensors, bool withData) const {
  const std::string &asked = options->outType;
  if (const auto given = tensors.find("out"); given != tensors.end()) {
    if (const ElementType type = typeOf(given->second.view);
        !asked.empty() && nameOf(type) != asked)
      return fail("--out-type is ", asked, ", but the tensor out is ", nameOf(type));
    return {};
  }
  const auto x = tensors.find("x");
  if (x == tensors.end())
    return fail("x is missing");
  ElementType type =
      typeOf(x->second.view) == ElementType::F16 ? ElementType::F16 : ElementType::BF16;
  if (!asked.empty())
    type = *parseName<ElementType>(asked, "--out-type");
  HostTensor &out = tensors["out"] = HostTensor{denseTensor(type, shapeOf(x->second.view))};
  return withData ? out.allocate() : Result<>();
}

Result<HostLayer> LayerFile::build(const Target &target, bool withData) const {
  HostLayer layer{.settings = settingsOf(*options)};
  for (const auto &entry : file.tensors) {
    Result<HostTensor> loaded = tensor(entry.first, withData);
    TILEGEMM_TRY(loaded);
    layer.tensors.emplace(entry.first, std::move(*loaded));
  }
  TILEGEMM_TRY(addResult(layer.tensors, withData));
  TILEGEMM_TRY(tilegemm::describe(layer.moe()));
  if (options->preshuffle)
    TILEGEMM_TRY(preshuffle(layer, target));
  return layer;
}

} // namespace tilegemm
