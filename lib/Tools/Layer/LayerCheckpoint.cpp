#include "LayerCheckpoint.h"

#include "Checkpoint.h"
#include "CheckpointForms.h"
#include "CheckpointOperands.h"
#include "JoinHalves.h"

#include <algorithm>

namespace tilegemm {
namespace {

/// By the name of a matrix, what --weights would be to read it alone.
using Prefixes = std::map<std::string, std::string>;

/// What a matrix's tensors are called in a product, and what follows its name in a layer.
constexpr std::array<std::pair<const char *, const char *>, 4> kParts{
    {{"b", ""}, {"b_scale", "_scale"}, {"b_global_scale", "_global_scale"}, {"bias", "_bias"}}};

/// The wrong order of rows would give a wrong result, and no error.
Result<> verifyOrderIsKnown(const ProblemOptions &options, const std::string &weights) {
  if (options.gateUpOrder.empty() || options.activation.empty())
    return fail(weights, " is in gpt-oss's form, for which the defaults are wrong; allowed: "
                         "--activation=swiglu_oai --gate-up-order=interleaved, or other values");
  return {};
}

Result<Prefixes> findPrefixes(const ProblemOptions &options) {
  const Result<CheckpointSource> source = parseSource(options, options.weights);
  TILEGEMM_TRY(source);
  const Result<Checkpoint> checkpoint = Checkpoint::open(source->path);
  TILEGEMM_TRY(checkpoint);
  std::vector<std::string> stems{source->pattern};
  if (source->pattern.find('*') == std::string::npos)
    stems.push_back(source->pattern + ".*");
  std::string tried;
  for (const LayerForm &form : kLayerForms) {
    const char *first = form[0] ? form[0] : form[2];
    tried += concat(tried.empty() ? "" : ", ", first);
    for (const std::string &stem : stems) {
      if (!checkpoint->hasMatrix(stem + first))
        continue;
      const Result<LayerNames> names = checkpoint->findLayer(stem + first);
      TILEGEMM_TRY(names);
      // Among stored forms, only gpt-oss's has a bias beside joined gate and up rows.
      if (names->weights.ends_with("blocks") ||
          (!names->bias.empty() && std::string_view(first) == ".gate_up_proj"))
        TILEGEMM_TRY(verifyOrderIsKnown(options, names->weights));
      Prefixes prefixes;
      for (size_t index = 0; index < form.size(); ++index)
        if (form[index])
          prefixes[kLayerMatrices[index]] = concat(source->path, ":", stem, form[index]);
      return prefixes;
    }
  }
  return fail(source->path, " has no experts under ", source->pattern,
              ": no weights' name continues with any of ", tried);
}

/// The axis of experts stays, even if there is one.
std::string expertsOf(const ProblemOptions &options) {
  if (options.experts.empty())
    return ":";
  const ExpertRange range = *parseExpertRange(options.experts);
  return range.keepsAxis ? options.experts : concat(range.first, ":", range.first + 1);
}

Result<> add(StoredTensors &tensors, const std::string &name, StoredTensor tensor) {
  if (!tensors.emplace(name, std::move(tensor)).second)
    return fail("the tensor ", name, " is given twice");
  return {};
}

/// Reads the matrix as a product's b. It takes its own --tensor flags out of `flags`.
Result<> addMatrix(const ProblemOptions &options, const std::string &matrix,
                   const std::string &prefix, std::vector<std::string> &flags,
                   StoredTensors &tensors) {
  ProblemOptions product{
      .checkpoint = options.checkpoint, .weights = prefix, .experts = expertsOf(options)};
  for (const auto &[inProduct, suffix] : kParts)
    std::erase_if(flags, [&](const std::string &flag) {
      if (!flag.starts_with(matrix + suffix + "="))
        return false;
      product.tensors.push_back(inProduct + flag.substr(flag.find('=')));
      return true;
    });
  StoredTensors operands;
  if (const Result<> read = addCheckpointOperands(product, Layout::NT, operands); !read)
    return fail("reading ", matrix, ": ", read.error().message);
  for (const auto &[inProduct, suffix] : kParts)
    if (operands.contains(inProduct))
      TILEGEMM_TRY(add(tensors, matrix + suffix, operands.at(inProduct)));
  return {};
}

Result<> joinGateAndUp(const ProblemOptions &options, StoredTensors &tensors) {
  if (!tensors.contains("gate"))
    return {};
  if (options.gateUpOrder == nameOf(GateUpOrder::Interleaved))
    return fail(
        "--gate-up-order is interleaved; allowed where gate and up are stored apart: halves");
  const std::vector<int64_t> shape = tensors.at("gate").shape;
  if (shape.size() != 3)
    return fail("gate has shape ", formatShape(shape), "; allowed: [E, I, H]");
  for (const auto &[inProduct, part] : kParts) {
    const std::string suffix = part;
    const auto gate = tensors.extract("gate" + suffix), up = tensors.extract("up" + suffix);
    if (!gate && !up)
      continue;
    if (!gate || !up)
      return fail(gate ? "up" : "gate", suffix, " is missing, but the other half is given");
    Result<StoredTensor> joined =
        joinHalves(suffix, gate.mapped(), up.mapped(), shape[0], shape[1]);
    TILEGEMM_TRY(joined);
    TILEGEMM_TRY(add(tensors, "gate_up" + suffix, std::move(*joined)));
  }
  return {};
}

/// Qwen3-VL, Llama 4 and 16-bit gpt-oss stack their experts as [E, H, 2I] and [E, I, H]. No layer
/// in the usual order has such shapes.
void undoTransposes(StoredTensors &tensors) {
  if (!tensors.contains("gate_up") || !tensors.contains("down"))
    return;
  const std::vector<int64_t> &first = tensors.at("gate_up").shape, &last = tensors.at("down").shape;
  // Pairs of FP4 then lie along the middle axis.
  const int perEntry = tensors.at("down").dtype == "U8" ? 2 : 1;
  if (first.size() != 3 || last.size() != 3 || first[1] * perEntry != last[2] ||
      first[2] / 2 != last[1] * perEntry)
    return;
  for (const char *name : {"gate_up", "down", "gate_up_scale", "down_scale"})
    if (const auto found = tensors.find(name); found != tensors.end())
      found->second.transpose();
}

} // namespace

Result<> addLayerFromCheckpoint(const ProblemOptions &options, StoredTensors &tensors) {
  if (!options.experts.empty())
    TILEGEMM_TRY(parseExpertRange(options.experts));
  Result<Prefixes> prefixes = options.weights.empty() ? Prefixes() : findPrefixes(options);
  TILEGEMM_TRY(prefixes);
  ProblemOptions others{.checkpoint = options.checkpoint, .tensors = options.tensors};
  for (const char *matrix : kLayerMatrices)
    TILEGEMM_TRY(addMatrix(options, matrix, (*prefixes)[matrix], others.tensors, tensors));
  TILEGEMM_TRY(addCheckpointOperands(others, Layout::NT, tensors));
  if (!(*prefixes)["gate_up"].empty())
    undoTransposes(tensors);
  return joinGateAndUp(options, tensors);
}

} // namespace tilegemm
