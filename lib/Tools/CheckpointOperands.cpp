#include "CheckpointOperands.h"

#include "Checkpoint.h"
#include "StoredShapes.h"

#include <algorithm>

namespace tilegemm {
namespace {

constexpr int64_t kMxBlockBytes = 16; // Of E2M1.

struct Source {
  Checkpoint *checkpoint;
  std::string pattern;
  bool isReciprocal = false;

  bool isOnePerExpert() const { return pattern.find('*') != std::string::npos; }
};

class CheckpointReader {
public:
  CheckpointReader(const ProblemOptions &options, Layout layout, StoredTensors &tensors)
      : options(options), layout(layout), tensors(tensors) {}

  Result<> read() {
    if (!options.experts.empty()) {
      auto range = parseExpertRange(options.experts);
      TILEGEMM_TRY(range);
      experts = *range;
    }
    for (const std::string &text : options.tensors) {
      size_t equals = text.find('=');
      auto source = locate(text.substr(equals + 1));
      TILEGEMM_TRY(source);
      TILEGEMM_TRY(name(text.substr(0, equals), *source));
    }
    if (!options.weights.empty())
      TILEGEMM_TRY(nameLayer());
    // In the order of their names, so b comes before the tensors that are read by its shape.
    for (const auto &[tensor, source] : sources)
      TILEGEMM_TRY(add(tensor, source));
    if (!foundGlobalScale.empty())
      TILEGEMM_TRY(verifyBlockFormat(foundGlobalScale));
    return sources.contains("b") ? settleWeights(sources.at("b").pattern, tensors.at("b"))
                                 : Result<>();
  }

private:
  Result<Source> locate(const std::string &text) {
    const Result<CheckpointSource> source = parseSource(options, text);
    TILEGEMM_TRY(source);
    const std::string &path = source->path;
    if (!checkpoints.contains(path)) {
      auto checkpoint = Checkpoint::open(path);
      TILEGEMM_TRY(checkpoint);
      checkpoints.emplace(path, std::move(*checkpoint));
    }
    return Source{&checkpoints.at(path), source->pattern};
  }

  bool has(const std::string &tensor) const {
    return tensors.contains(tensor) || sources.contains(tensor);
  }

  Result<> name(const std::string &tensor, const Source &source) {
    if (has(tensor))
      return fail("the tensor ", tensor, " is given twice, the second time as ", source.pattern);
    sources.emplace(tensor, source);
    return {};
  }

  Result<> nameLayer() {
    auto source = locate(options.weights);
    TILEGEMM_TRY(source);
    auto names = source->checkpoint->findLayer(source->pattern);
    TILEGEMM_TRY(names);
    TILEGEMM_TRY(name("b", {source->checkpoint, names->weights}));
    if (!names->scale.empty())
      TILEGEMM_TRY(name("b_scale", {source->checkpoint, names->scale}));
    foundGlobalScale = names->globalScale;
    if (!names->globalScale.empty())
      TILEGEMM_TRY(name("b_global_scale",
                        {source->checkpoint, names->globalScale, names->globalScaleDivides}));
    if (!names->bias.empty())
      TILEGEMM_TRY(name("bias", {source->checkpoint, names->bias}));
    return {};
  }

  Result<> settleWeights(const std::string &stored, StoredTensor &weights) const {
    const auto scale = tensors.find("b_scale");
    if (scale == tensors.end()) {
      const std::optional<ElementType> type = typeOfDtype(weights.dtype);
      if (options.weights.empty() || (type && std::ranges::count(kFloatTypes, *type) != 0))
        return {};
      return fail(stored, " has no scale under a known name; give it with --tensor");
    }
    if (weights.dtype != "I8")
      return {};
    // DeepSeek-V4 keeps pairs of E2M1 as I8. Only their MX scale tells them from integers.
    const StoredTensor &mx = scale->second;
    if ((mx.dtype != "F8_E8M0" && mx.dtype != "U8") || mx.shape.empty() || weights.shape.empty() ||
        mx.shape.back() != ceilDiv(weights.shape.back(), kMxBlockBytes))
      return fail(stored, " is I8 with a scale of ", mx.dtype, " ", formatShape(mx.shape),
                  ", so it holds integers; allowed: FP8, or pairs of E2M1 with MX scales");
    weights.dtype = "U8";
    return {};
  }

  static Result<> settleGlobalScale(const Source &source, StoredTensor &scale) {
    if (scale.dtype != "F32")
      return fail(source.pattern, " is ", scale.dtype, "; allowed for a global scale: F32");
    while (scale.shape.size() > 1 && scale.shape.back() == 1)
      scale.shape.pop_back();
    scale.isReciprocal = source.isReciprocal;
    return {};
  }

  /// ModelOpt gives integer weights a second scale under the same name, beside F32 scales.
  Result<> verifyBlockFormat(const std::string &stored) const {
    const auto scale = tensors.find("b_scale");
    const std::string dtype = scale == tensors.end() ? "none" : scale->second.dtype;
    if (std::ranges::any_of(blockFormatsWith(typeOfDtype(dtype).value_or(ElementType::F32)),
                            &BlockFormat::hasGlobalScale))
      return {};
    return fail(stored, " holds a second level of scales, and the first is ", dtype,
                "; allowed: only with the scales of a block format");
  }

  Result<> add(const std::string &name, const Source &source) {
    auto tensor = source.checkpoint->find(source.pattern, experts.value_or(ExpertRange{}));
    TILEGEMM_TRY(tensor);
    if (name == "b")
      mergeBlocks(*tensor, hasAxisOfExperts(source) ? 3 : 2);
    if (name == "b_scale")
      dropBlockAxes(*tensor);
    if (name.ends_with("global_scale"))
      TILEGEMM_TRY(settleGlobalScale(source, *tensor));
    mergeTiles(name, *tensor);
    if (name == "b" && source.isOnePerExpert())
      storedExperts = source.checkpoint->countExperts(source.pattern);
    if (experts && !source.isOnePerExpert())
      TILEGEMM_TRY(selectExperts(name, source.pattern, *tensor));
    tensors.emplace(name, std::move(*tensor));
    return {};
  }

  /// Whether b, as the checkpoint gives it, is a stack of matrices.
  bool hasAxisOfExperts(const Source &weights) const {
    if (weights.isOnePerExpert())
      return !experts || experts->keepsAxis;
    return experts || has("group_offsets") || has("m_indices") || has("masked_m");
  }

  /// Applies --experts to a tensor that is stored in one piece.
  Result<> selectExperts(const std::string &name, const std::string &stored, StoredTensor &tensor) {
    std::vector<int64_t> &shape = tensor.shape;
    if (name == "b" && shape.size() < 3)
      return fail(stored, " has shape ", formatShape(shape), "; allowed with --experts: [G, N, K]");
    if (name == "b") {
      storedExperts = shape[0];
      return sliceExperts(stored, *experts, tensor);
    }
    if (name == "b_global_scale" && !shape.empty() && shape[0] != 1)
      return sliceExperts(stored, *experts, tensor);
    if ((name != "b_scale" && name != "bias") || shape.empty() || !tensors.contains("b"))
      return {};
    if (shape[0] == 1) { // The experts share it.
      if (!experts->keepsAxis && shape.size() > 1)
        shape.erase(shape.begin());
      return {};
    }
    Result<bool> isPerExpert = name == "bias" ? shape.size() > 1 : scalesEachExpert(stored, shape);
    TILEGEMM_TRY(isPerExpert);
    return *isPerExpert ? sliceExperts(stored, *experts, tensor) : Result<>();
  }

  /// Tells [G], [G, 1], [G, N] and stacks of matrices from [N], [N, 1] and one matrix for all.
  Result<bool> scalesEachExpert(const std::string &stored, std::span<const int64_t> shape) const {
    const std::vector<int64_t> &b = tensors.at("b").shape;
    int64_t n = b.size() < 2 ? 0 : b.end()[layout == Layout::NT ? -2 : -1];
    if (shape.size() > 2 || (shape.size() == 2 && shape[1] == n))
      return true;
    if (shape[0] == n && storedExperts == n)
      return fail(stored, " has shape ", formatShape(shape), ", whose ", n,
                  " is both G and N; allowed: [G, 1, 1] or [1, N, 1]");
    return shape.size() == 1 ? shape[0] != n : shape[0] == storedExperts;
  }

  const ProblemOptions &options;
  Layout layout;
  StoredTensors &tensors;
  std::string foundGlobalScale; ///< Its stored name, if --weights led to one.
  std::optional<ExpertRange> experts;
  std::optional<int64_t> storedExperts; ///< In the checkpoint that b comes from.
  std::map<std::string, Checkpoint> checkpoints;
  std::map<std::string, Source> sources;
};

} // namespace

Result<CheckpointSource> parseSource(const ProblemOptions &options, const std::string &text) {
  const size_t colon = text.rfind(':');
  const bool namesFile = colon != std::string::npos;
  const std::string path = namesFile ? text.substr(0, colon) : options.checkpoint;
  if (path.empty())
    return fail("'", text, "' names no file; allowed: FILE:", text, ", or --checkpoint=FILE");
  return CheckpointSource{path, namesFile ? text.substr(colon + 1) : text};
}

Result<> addCheckpointOperands(const ProblemOptions &options, Layout layout,
                               StoredTensors &tensors) {
  return CheckpointReader(options, layout, tensors).read();
}

} // namespace tilegemm
