#include "LayerCheckpoint.h"

#include "Checkpoint.h"
#include "CheckpointOperands.h"
#include "JoinHalves.h"

#include <algorithm>

namespace tilegemm {
namespace {

/// By the name of a matrix, what --weights would be to read it alone.
using Prefixes = std::map<std::string, std::string>;

constexpr std::array kMatrices{"gate", "up", "gate_up", "down"};

/// What each of `kMatrices` is called in one family of checkpoints.
using Form = std::array<const char *, kMatrices.size()>;

constexpr std::array kForms{
    Form{".gate_proj", ".up_proj", nullptr, ".down_proj"}, // DeepSeek-V3, Qwen3
    Form{".w1", ".w3", nullptr, ".w2"},                    // Mixtral
    Form{nullptr, nullptr, ".gate_up_proj", ".down_proj"}, // gpt-oss, transformers
    Form{nullptr, nullptr, ".mlp1", ".mlp2"},              // gpt-oss in its original form
    Form{nullptr, nullptr, ".up_proj", ".down_proj"},      // No gate, as in Nemotron-H
};

/// What a matrix's tensors are called in a product, and what follows its name in a layer.
constexpr std::array<std::pair<const char *, const char *>, 3> kParts{
    {{"b", ""}, {"b_scale", "_scale"}, {"bias", "_bias"}}};

/// The wrong order of rows would give a wrong result, and no error.
Result<> verifyOrderIsKnown(const ProblemOptions &options, const std::string &weights) {
  if (weights.ends_with("blocks") && (options.gateUpOrder.empty() || options.activation.empty()))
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
  for (const Form &form : kForms) {
    const char *first = form[0] ? form[0] : form[2];
    tried += concat(tried.empty() ? "" : ", ", first);
    for (const std::string &stem : stems) {
      const Result<LayerNames> names = checkpoint->findLayer(stem + first);
      if (!names)
        continue;
      TILEGEMM_TRY(verifyOrderIsKnown(options, names->weights));
      Prefixes prefixes;
      for (size_t index = 0; index < form.size(); ++index)
        if (form[index])
          prefixes[kMatrices[index]] = concat(source->path, ":", stem, form[index]);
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

} // namespace

Result<> addLayerFromCheckpoint(const ProblemOptions &options, StoredTensors &tensors) {
  Result<Prefixes> prefixes = options.weights.empty() ? Prefixes() : findPrefixes(options);
  TILEGEMM_TRY(prefixes);
  ProblemOptions others{.checkpoint = options.checkpoint, .tensors = options.tensors};
  for (const char *matrix : kMatrices)
    TILEGEMM_TRY(addMatrix(options, matrix, (*prefixes)[matrix], others.tensors, tensors));
  TILEGEMM_TRY(addCheckpointOperands(others, Layout::NT, tensors));
  return joinGateAndUp(options, tensors);
}

} // namespace tilegemm
