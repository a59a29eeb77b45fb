#include "ProblemFile.h"

#include "CheckpointOperands.h"
#include "Rearrange.h"
#include "StoredShapes.h"
#include "tilegemm/Runtime/Matmul/Description.h"

#include <algorithm>

namespace tilegemm {
namespace {

struct Role {
  std::string_view name;
  const Tensor *Matmul::*member;
  const char *dtypes;
};

constexpr const char *kElementDtypes = "F8_E4M3, F8_E5M2, F4, U8";
constexpr const char *kScaleDtypes = "F32, BF16, F16, F8_E8M0, U8";
constexpr const char *kFloatDtypes = "BF16, F16, F32";
constexpr const char *kIndexDtypes = "I32, I64";

constexpr std::array kRoles{Role{"a", &Matmul::a, kElementDtypes},
                            Role{"b", &Matmul::b, kElementDtypes},
                            Role{"a_scale", &Matmul::aScale, kScaleDtypes},
                            Role{"b_scale", &Matmul::bScale, kScaleDtypes},
                            Role{"bias", &Matmul::bias, kFloatDtypes},
                            Role{"out", &Matmul::out, kFloatDtypes},
                            Role{"group_offsets", &Matmul::groups, kIndexDtypes},
                            Role{"m_indices", &Matmul::groups, kIndexDtypes},
                            Role{"masked_m", &Matmul::groups, kIndexDtypes},
                            Role{"k_offsets", &Matmul::groups, kIndexDtypes}};

Result<const Role *> findRole(std::string_view name) {
  std::string allowed;
  for (const Role &role : kRoles) {
    if (role.name == name)
      return &role;
    allowed += concat(allowed.empty() ? "" : ", ", role.name);
  }
  return fail("a tensor is named '", name, "'; allowed: ", allowed);
}

Result<Tensor> interpret(const Role &role, const StoredTensor &stored) {
  if (concat(", ", role.dtypes, ",").find(concat(" ", stored.dtype, ",")) == std::string::npos ||
      (stored.dtype != "U8" && !typeOfDtype(stored.dtype)))
    return fail(role.name, " has dtype ", stored.dtype, "; allowed: ", role.dtypes);
  if (stored.shape.size() > TILEGEMM_MAX_RANK)
    return fail(role.name, " has shape ", formatShape(stored.shape),
                "; allowed: at most 3 axes, or a shape from shuffle_weight or shuffle_scale");
  bool holdsPairs = stored.dtype == "U8" && (role.name == "a" || role.name == "b");
  ElementType byteType = holdsPairs ? ElementType::E2M1 : ElementType::E8M0;
  Tensor tensor{.type = static_cast<int32_t>(typeOfDtype(stored.dtype).value_or(byteType)),
                .rank = static_cast<int32_t>(stored.shape.size())};
  std::ranges::copy(stored.shape, tensor.shape);
  TILEGEMM_TRY(verifyTensor(role.name, tensor));
  if (holdsPairs && tensor.rank > 0)
    tensor.shape[tensor.rank - 1] *= 2;
  setDenseStrides(tensor);
  return tensor;
}

} // namespace

Matmul HostProblem::matmul() const {
  Matmul matmul = settings;
  for (const Role &role : kRoles)
    if (auto tensor = tensors.find(std::string(role.name)); tensor != tensors.end())
      matmul.*role.member = &tensor->second.view;
  return matmul;
}

Result<ProblemFile> ProblemFile::open(const ProblemOptions &options) {
  auto file = openSafetensors(options.file);
  TILEGEMM_TRY(file);
  ProblemFile problem(options);
  problem.file = std::move(*file);
  for (auto &[name, tensor] : problem.file.tensors) {
    TILEGEMM_TRY(findRole(name));
    mergeTiles(name, tensor);
  }
  for (const std::string &text : options.tensors)
    TILEGEMM_TRY(findRole(text.substr(0, text.find('='))));
  auto layout = problem.layout();
  TILEGEMM_TRY(layout);
  TILEGEMM_TRY(addCheckpointOperands(options, *layout, problem.file.tensors));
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
  auto orNull = [](const std::string &text) { return text.empty() ? nullptr : text.c_str(); };
  Matmul matmul{.structSize = sizeof(Matmul),
                .accumulate = options->accumulate,
                .maxWorkgroups = options->maxWorkgroups,
                .expectedM = options->expectedM,
                .config = orNull(options->config),
                .workSplit = orNull(options->workSplit),
                .aScaling = orNull(options->aScaling),
                .bScaling = orNull(options->bScaling)};
  for (int kind = 1; kind <= TileGemmKindKOffsets; ++kind) {
    if (!file.tensors.contains(Names<GroupKind>::all[kind]))
      continue;
    if (matmul.kind)
      return fail("the problem has both ", Names<GroupKind>::all[matmul.kind], " and ",
                  Names<GroupKind>::all[kind], "; allowed: at most one index tensor");
    matmul.kind = kind;
  }
  matmul.layout = static_cast<int32_t>(*layout()); // `open` has checked it.
  return matmul;
}

Result<HostTensor> ProblemFile::tensor(const std::string &name, bool withData) const {
  const StoredTensor &stored = file.tensors.at(name);
  auto view = interpret(**findRole(name), stored);
  TILEGEMM_TRY(view);
  auto order = orderOf(name);
  TILEGEMM_TRY(order);
  view->order = *order;
  if (!withData)
    return HostTensor{*view};
  auto memory = stored.load();
  TILEGEMM_TRY(memory);
  view->data = (*memory)->data();
  return HostTensor{*view, *memory};
}

Result<> ProblemFile::addOut(HostProblem &problem, bool withData) const {
  const std::string &asked = options->outType;
  auto type = parseName<ElementType>(asked.empty() ? "bf16" : asked, "the type of out");
  TILEGEMM_TRY(type);
  if (auto given = problem.tensors.find("out"); given != problem.tensors.end()) {
    if (!asked.empty() && typeOf(given->second.view) != *type)
      return fail("--out-type is ", asked, ", but the tensor out is ",
                  nameOf(typeOf(given->second.view)));
    return {};
  }
  auto view = describeResult(problem.matmul(), "out", *type);
  TILEGEMM_TRY(view);
  HostTensor &out = problem.tensors["out"] = HostTensor{*view};
  return withData ? out.allocate() : Result<>();
}

Result<HostProblem> ProblemFile::build(const Target &target, bool withData) const {
  auto fixed = settings();
  TILEGEMM_TRY(fixed);
  HostProblem problem{.settings = *fixed};
  for (const auto &entry : file.tensors) {
    auto loaded = tensor(entry.first, withData);
    TILEGEMM_TRY(loaded);
    problem.tensors.emplace(entry.first, std::move(*loaded));
  }
  TILEGEMM_TRY(addOut(problem, withData));
  TILEGEMM_TRY(rearrange(problem, *options, target));
  return problem;
}

Result<HostTensor> ProblemFile::loadInitialOut(const Tensor &like) const {
  if (file.tensors.contains("out"))
    return tensor("out", true);
  HostTensor zeros{like};
  setDenseStrides(zeros.view);
  TILEGEMM_TRY(zeros.allocate());
  return zeros;
}

} // namespace tilegemm
