#include "ProblemFile.h"

#include "CheckpointOperands.h"
#include "Rearrange.h"
#include "StoredShapes.h"
#include "tilegemm/Runtime/Files.h"
#include "tilegemm/Runtime/Matmul/Region.h"

#include <algorithm>

namespace tilegemm {
namespace {

/// A tensor that `Matmul` has a field for.
struct Role {
  std::string_view name;
  const Tensor *Matmul::*field;
  std::span<const ElementType> types;
};

constexpr auto kRoles = std::to_array<Role>({{"a", &Matmul::a, kProductATypes},
                                             {"b", &Matmul::b, kOperandTypes},
                                             {"a_scale", &Matmul::aScale, kProductScaleTypes},
                                             {"b_scale", &Matmul::bScale, kProductScaleTypes},
                                             {"bias", &Matmul::bias, kFloatTypes},
                                             {"out", &Matmul::out, kFloatTypes},
                                             {"group_offsets", &Matmul::groups, kIndexTypes},
                                             {"m_indices", &Matmul::groups, kIndexTypes},
                                             {"masked_m", &Matmul::groups, kIndexTypes},
                                             {"k_offsets", &Matmul::groups, kIndexTypes}});

/// Null for a tensor that is passed on by name.
const Role *findRole(std::string_view name) {
  const auto *role = std::ranges::find(kRoles, name, &Role::name);
  return role == kRoles.end() ? nullptr : role;
}

bool isInput(std::string_view name) {
  return !findRole(name) && std::ranges::count(namedTensorNames(), name) == 0;
}

/// With no `types`, the runtime says which are allowed.
Result<Tensor> interpret(const std::string &name, const StoredTensor &stored,
                         std::span<const ElementType> types) {
  if (const std::string allowed = dtypesOf(types);
      !types.empty() &&
      concat(" ", allowed, ",").find(concat(" ", stored.dtype, ",")) == std::string::npos)
    return fail(name, " has dtype ", stored.dtype, "; allowed: ", allowed);
  return viewOf(name, stored, std::ranges::count(types, ElementType::E2M1) != 0);
}

Result<std::string> readRegion(const std::string &path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  Result<std::string> text = readFile(path);
  TILEGEMM_TRY(text);
  if (text->starts_with(kByteOrderMark))
    text->erase(0, kByteOrderMark.size());
  if (text->empty() || text->find('\0') != std::string::npos)
    return fail(path, text->empty() ? " is empty" : " has zero bytes, as UTF-16 does",
                "; allowed: a region in MLIR, as UTF-8 text");
  return text;
}

} // namespace

Matmul HostProblem::matmul() const {
  Matmul matmul = settings;
  named.clear();
  for (const auto &[name, tensor] : tensors) {
    if (const Role *role = findRole(name))
      matmul.*role->field = &tensor.view;
    else
      named.push_back({name.c_str(), &tensor.view});
  }
  matmul.tensors = named.data();
  matmul.tensorCount = std::ssize(named);
  return matmul;
}

Result<> ProblemFile::verifyName(std::string_view name) const {
  if (!isInput(name) || !region.empty() || (compiled && !compiled->epilogue.region.empty()))
    return tilegemm::verifyName("a tensor", name);
  std::string allowed;
  for (const Role &role : kRoles)
    allowed += concat(role.name, ", ");
  for (const std::string_view other : namedTensorNames())
    allowed += concat(other, ", ");
  return fail("a tensor is named '", name, "'; allowed: ", allowed, "or with --epilogue any other");
}

/// A file's tensors have no order, so only their names can say which argument each one is for.
Result<> ProblemFile::verifyInputsAreNamed() const {
  std::vector<std::string_view> inputs;
  for (const auto &[name, tensor] : file.tensors)
    if (isInput(name))
      inputs.push_back(name);
  const std::vector<std::string_view> arguments = inputArgumentsOf(region, inputs.size());
  for (const std::string_view name : inputs)
    if (!region.empty() && inputs.size() > 1 && std::ranges::count(arguments, name) == 0)
      return fail("a tensor is named '", name, "', but none of the last ", inputs.size(),
                  " arguments in ", options->epilogueFile, " is %", name,
                  "; allowed with several inputs: the names of the region's arguments");
  return {};
}

Result<ProblemFile> ProblemFile::open(const ProblemOptions &options,
                                      std::optional<Problem> compiled) {
  auto file = openSafetensors(options.file);
  TILEGEMM_TRY(file);
  if (!options.layerOnlyFlag.empty())
    return fail(options.layerOnlyFlag, " applies to an expert layer, but ", options.file,
                " has no topk_ids");
  ProblemFile problem(options);
  problem.file = std::move(*file);
  problem.compiled = std::move(compiled);
  if (!options.epilogueFile.empty())
    TILEGEMM_TRY(readRegion(options.epilogueFile).map([&](std::string text) {
      problem.region = std::move(text);
    }));
  for (auto &[name, tensor] : problem.file.tensors) {
    TILEGEMM_TRY(problem.verifyName(name));
    mergeTiles(name, tensor);
  }
  for (const std::string &text : options.tensors)
    TILEGEMM_TRY(problem.verifyName(text.substr(0, text.find('='))));
  auto layout = problem.layout();
  TILEGEMM_TRY(layout);
  TILEGEMM_TRY(addCheckpointOperands(options, *layout, problem.file.tensors));
  TILEGEMM_TRY(problem.verifyInputsAreNamed());
  for (const auto &[name, order] : options.orders)
    if (!order.empty() && !problem.file.tensors.contains(name))
      return fail("the order of ", name, " is given, but the tensor is missing");
  return problem;
}

Result<std::string> ProblemFile::setting(const std::string &key, const std::string &flag) const {
  auto stored = file.metadata.find(key);
  if (stored == file.metadata.end())
    return flag;
  if (!flag.empty() && flag != stored->second)
    return fail("the command line gives ", key, " as ", flag, ", but the metadata of ",
                options->file, " says ", stored->second);
  return stored->second;
}

Result<Layout> ProblemFile::layout() const {
  auto name = setting("layout", options->layout);
  TILEGEMM_TRY(name);
  return parseName<Layout>(name->empty() ? "nt" : *name, "the layout");
}

Result<TileGemmOrder> ProblemFile::orderOf(const std::string &name) const {
  auto flag = options->orders.find(name);
  auto stated = setting(name + ".order", flag == options->orders.end() ? "" : flag->second);
  TILEGEMM_TRY(stated);
  TileGemmOrder byShape = file.tensors.at(name).order;
  if (stated->empty())
    return byShape;
  if (byShape != TileGemmOrderPlain && *stated != nameOf(byShape))
    return fail("the order of ", name, " is given as ", *stated, ", but its shape says ",
                nameOf(byShape));
  return parseName<TileGemmOrder>(*stated, "the order of " + name);
}

Result<Matmul> ProblemFile::settings() const {
  Matmul matmul{.structSize = sizeof(Matmul),
                .accumulate = options->accumulate,
                .maxWorkgroups = options->maxWorkgroups,
                .expectedM = options->expectedM,
                .config = orNull(options->config),
                .workSplit = orNull(options->workSplit),
                .aScaling = orNull(options->aScaling),
                .bScaling = orNull(options->bScaling),
                .activation = orNull(options->activation),
                .alpha = orNull(options->alpha),
                .beta = orNull(options->beta),
                .limit = orNull(options->limit),
                .gateUpOrder = orNull(options->gateUpOrder),
                .epilogue = orNull(region),
                .outScaling = orNull(options->outScaling),
                .batchInvariant =
                    options->isBatchInvariant ? TileGemmSwitchOn : TileGemmSwitchDefault,
                .fastAccum = options->fastAccum};
  for (int kind = 1; kind <= TileGemmKindKOffsets; ++kind) {
    if (!file.tensors.contains(Names<GroupKind>::all[kind]))
      continue;
    if (matmul.kind)
      return fail("the problem has both ", Names<GroupKind>::all[matmul.kind], " and ",
                  Names<GroupKind>::all[kind], "; allowed: at most one index tensor");
    matmul.kind = kind;
  }
  if (!matmul.kind && matmul.a && matmul.b && matmul.a->rank == 3 && matmul.b->rank == 3)
    matmul.kind = TileGemmKindBatch;
  matmul.layout = static_cast<int32_t>(*layout()); // `open` has checked it.
  return matmul;
}

Result<HostTensor> ProblemFile::tensor(const std::string &name, bool withData) const {
  const StoredTensor &stored = file.tensors.at(name);
  std::span<const ElementType> types;
  if (const Role *role = findRole(name))
    types = name == "out" && !options->outScaling.empty() ? kOperandTypes : role->types;
  auto view = interpret(name, stored, types);
  TILEGEMM_TRY(view);
  auto order = orderOf(name);
  TILEGEMM_TRY(order);
  view->order = *order;
  HostTensor tensor{*view};
  if (withData)
    TILEGEMM_TRY(stored.loadInto(tensor));
  return tensor;
}

Result<ElementType> ProblemFile::outType(const HostProblem &problem) const {
  const bool isQuantised = !options->outScaling.empty();
  const char *flag = isQuantised ? "--out-format" : "--out-type";
  const std::string &asked = isQuantised ? options->outFormat : options->outType;
  if (asked.empty())
    return isQuantised ? ElementType::E4M3 : ElementType::BF16;
  if (const auto given = problem.tensors.find("out");
      given != problem.tensors.end() && nameOf(typeOf(given->second.view)) != asked)
    return fail(flag, " is ", asked, ", but the tensor out is ",
                nameOf(typeOf(given->second.view)));
  return parseName<ElementType>(asked, flag);
}

Result<> ProblemFile::addResults(HostProblem &problem, bool withData) const {
  const Result<ElementType> type = outType(problem);
  TILEGEMM_TRY(type);
  for (const std::string name : {"out", "out_scale"}) {
    if (problem.tensors.contains(name) || (name != "out" && options->outScaling.empty()))
      continue;
    const Result<Tensor> view = describeResult(problem.matmul(), name, *type, problem.compiled);
    TILEGEMM_TRY(view);
    HostTensor &result = problem.tensors[name] = HostTensor{*view};
    if (withData)
      TILEGEMM_TRY(result.allocate());
  }
  return {};
}

Result<HostProblem> ProblemFile::build(const Target &target, bool withData) const {
  auto fixed = settings();
  TILEGEMM_TRY(fixed);
  HostProblem problem;
  problem.settings = *fixed;
  problem.compiled = compiled ? &*compiled : nullptr;
  for (const auto &entry : file.tensors) {
    auto loaded = tensor(entry.first, withData);
    TILEGEMM_TRY(loaded);
    problem.tensors.emplace(entry.first, std::move(*loaded));
  }
  TILEGEMM_TRY(addResults(problem, withData));
  TILEGEMM_TRY(rearrange(problem, *options, target));
  return problem;
}

Result<HostTensors> ProblemFile::loadInitial(const HostTensors &results) const {
  HostTensors copies;
  for (const auto &[name, result] : results) {
    HostTensor &copy = copies[name] = HostTensor{result.view};
    setDenseStrides(copy.view);
    const auto stored = file.tensors.find(name);
    TILEGEMM_TRY(stored == file.tensors.end() ? copy.allocate() : stored->second.loadInto(copy));
  }
  return copies;
}

} // namespace tilegemm
