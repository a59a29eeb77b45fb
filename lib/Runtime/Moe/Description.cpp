#include "tilegemm/Runtime/Moe/Description.h"

#include "../Matmul/Scales.h"
#include "../Placement.h"
#include "tilegemm/Runtime/Matmul/Selection.h"

#include <algorithm>
#include <numeric>

namespace tilegemm {
namespace {

Result<> verifyRank(std::string_view name, const Tensor &tensor, int rank, std::string_view axes) {
  if (tensor.rank == rank)
    return {};
  return fail(name, " has shape ", formatShape(shapeOf(tensor)), "; allowed: ", axes);
}

std::optional<float> valueAt(const float *pointer) {
  return pointer ? std::optional(*pointer) : std::nullopt;
}

class Reader {
public:
  explicit Reader(const Moe &moe) : moe(moe), problem(layer.problem) {}

  Result<MoeDescription> read() {
    TILEGEMM_TRY(gatherTensors());
    TILEGEMM_TRY(readOptions());
    TILEGEMM_TRY(readSizes());
    TILEGEMM_TRY(readScale({"x", "x_scale", "x_scaling", "T", *moe.x}, moe.xScaling));
    TILEGEMM_TRY(readScale({"gate_up", "gate_up_scale", "gate_up_scaling", "2I", *moe.gateUp},
                           moe.gateUpScaling));
    TILEGEMM_TRY(
        readScale({"down", "down_scale", "down_scaling", "H", *moe.down}, moe.downScaling));
    for (const char *name : {"gate_up_global_scale", "down_global_scale"})
      readGlobalScale(name);
    if (!moe.aType)
      problem.aType = usualAType(problem);
    TILEGEMM_TRY(verifyProblem(problem));
    layer.signature = tensorSignatureOf(problem);
    Result<Binding> binding = bindTensors(layer.signature, std::move(tensors));
    TILEGEMM_TRY(binding);
    layer.binding = std::move(*binding);
    TILEGEMM_TRY(verifySpans());
    TILEGEMM_TRY(verifyOutIsApart());
    const int idBytes = bitWidth(typeOf(*moe.topkIds)) / 8;
    problem.idAlignment =
        rowAlignmentOf(*moe.topkIds, std::gcd(problem.topK * idBytes, kChunkBytes));
    problem = withTemporaries(std::move(problem));
    return std::move(layer);
  }

private:
  Result<> gatherTensors() {
    for (const auto &[name, field] : kMoeFields) {
      const Tensor *tensor = moe.*field;
      if (!tensor)
        continue;
      TILEGEMM_TRY(verifyTensor(name, *tensor));
      tensors.push_back({std::string(name), *tensor});
      problem.tensors[std::string(name)] = {typeOf(*tensor), tensor->order == TileGemmOrderTiled16
                                                                 ? Storage::Tiled16
                                                                 : Storage::Rows};
    }
    return verifyTensors(problem, std::nullopt);
  }

  Result<> readOptions() {
    const Result<Activation> activation =
        makeActivation(moe.activation ? moe.activation : "silu", valueAt(moe.alpha),
                       valueAt(moe.beta), valueAt(moe.limit));
    const Result<GateUpOrder> order =
        parseName<GateUpOrder>(moe.gateUpOrder ? moe.gateUpOrder : "halves", "gate_up_order");
    TILEGEMM_TRY(activation);
    TILEGEMM_TRY(order);
    problem.activation = *activation;
    // `halves` is the default, so stating it where nothing has a gate is no mistake.
    if ((*findActivation(activation->name))->isGated || *order != GateUpOrder::Halves)
      problem.gateUp = *order;
    if (moe.aType) {
      const auto *type = std::ranges::find(kLayerATypes, std::string_view(moe.aType),
                                           [](ElementType each) { return nameOf(each); });
      if (type == kLayerATypes.end())
        return fail("a_type is '", moe.aType, "'; allowed: e4m3, e5m2, e2m1, bf16");
      problem.aType = *type;
    }
    return readHints();
  }

  Result<> readHints() {
    if (moe.maxWorkspaceBytes < 0)
      return fail("the workspace cap is ", moe.maxWorkspaceBytes,
                  " bytes; allowed: 1 or more, or 0 for none");
    if (moe.kernelCount < 0 || (moe.kernelCount > 0 && !moe.kernels) ||
        std::count(moe.kernels, moe.kernels + moe.kernelCount, nullptr) != 0)
      return fail("kernelCount is ", moe.kernelCount,
                  "; allowed: the length of `kernels`, none of which is null");
    TILEGEMM_TRY(isBatchInvariant(moe.batchInvariant).map([&](bool isOn) {
      layer.isBatchInvariant = isOn;
    }));
    for (auto [text, request] : {std::pair{moe.gateUpConfig, &layer.gateUpRequest},
                                 std::pair{moe.downConfig, &layer.downRequest}}) {
      if (!text)
        continue;
      const Result<ConfigRequest> parsed = parseConfigRequest(text, "");
      TILEGEMM_TRY(parsed);
      *request = *parsed;
    }
    return {};
  }

  Result<> readSizes() {
    TILEGEMM_TRY(verifyRank("x", *moe.x, 2, "[T, H]"));
    TILEGEMM_TRY(verifyRank("topk_ids", *moe.topkIds, 2, "[T, k]"));
    TILEGEMM_TRY(
        verifyRank("gate_up", *moe.gateUp, 3, problem.gateUp ? "[E, 2I, H]" : "[E, I, H]"));
    TILEGEMM_TRY(verifyRank("down", *moe.down, 3, "[E, H, I]"));
    if (moe.expertMap)
      TILEGEMM_TRY(verifyRank("expert_map", *moe.expertMap, 1, "[all experts]"));
    if (const int64_t slots = moe.topkIds->shape[1]; slots < 1 || slots > kMaxTopK)
      return fail("topk_ids has k = ", slots, "; allowed: 1 to ", kMaxTopK);
    problem.topK = static_cast<int>(moe.topkIds->shape[1]);
    problem.hidden = moe.x->shape[1];
    // Shuffled weights may be padded along K, so there only gate_up tells I.
    problem.intermediate = moe.down->order == TileGemmOrderPlain
                               ? moe.down->shape[2]
                               : moe.gateUp->shape[1] / (problem.gateUp ? 2 : 1);
    MoeSizes &sizes = layer.sizes;
    sizes.tokens = moe.x->shape[0];
    sizes.experts = moe.gateUp->shape[0];
    sizes.allExperts = moe.expertMap ? moe.expertMap->shape[0] : sizes.experts;
    if (sizes.tokens > kMaxExtent)
      return fail("x has T = ", sizes.tokens, "; allowed: 0 to ", kMaxExtent);
    if (sizes.experts < 1 || sizes.experts > kMaxGroups)
      return fail("gate_up has E = ", sizes.experts, "; allowed: 1 to ", kMaxGroups);
    if (sizes.allExperts < 1 || sizes.allExperts > kMaxGroups)
      return fail("expert_map has ", sizes.allExperts, " entries; allowed: 1 to ", kMaxGroups);
    // A wrong shape of the weights would first show in a scale's, which is the less likely fault.
    Signature bare = tensorSignatureOf(problem);
    Shapes shapes(bare.sizes);
    for (const char *name : {"gate_up", "down"})
      TILEGEMM_TRY(matchShape(*bare.tensor(name), *viewOf(name), shapes));
    return {};
  }

  Tensor *viewOf(std::string_view name) {
    const auto found = std::ranges::find(tensors, name, &BoundTensor::name);
    return found == tensors.end() ? nullptr : &found->view;
  }

  Result<> readScale(const OtherOperand &operand, const char *scaling) {
    const bool isOfTokens = &operand.tensor == moe.x;
    Tensor data = operand.tensor, *view = viewOf(operand.scaleName);
    int64_t &k = data.shape[data.rank - 1];
    k = std::string_view(operand.name) == "down" ? problem.intermediate : problem.hidden;
    const Result<std::optional<Scale>> scale =
        inferScale({operand.name, operand.scaleName, operand.scalingName, operand.rowAxis, data},
                   scaling, view);
    TILEGEMM_TRY(scale);
    if (const std::optional<Scale> &blocks = *scale) {
      // No T gets a kernel of its own.
      const int64_t rows = isOfTokens ? kMaxExtent : data.shape[1];
      problem.tensors[operand.scaleName] = scaleTensor(*blocks, rows, k);
      if (isOfTokens && blocks->order == ScaleOrder::Strided)
        *view = {view->data,
                 view->type,
                 view->order,
                 2,
                 {view->shape[1], view->shape[2]},
                 {view->strides[1], view->strides[2]}};
    }
    return {};
  }

  /// Stacking a checkpoint's scalars may leave axes of 1 behind the experts'.
  void readGlobalScale(const char *name) {
    Tensor *view = viewOf(name);
    if (!view)
      return;
    while (view->rank > 1 && view->shape[view->rank - 1] == 1)
      --view->rank;
    problem.tensors[name] = globalScaleTensor(typeOf(*view), shapeOf(*view));
  }

  /// A lane reaches all of one expert's gate and up rows, and all of its scales, with 31 bits.
  Result<> verifySpans() const {
    for (const char *name : {"gate_up", "gate_up_scale", "down_scale"}) {
      Tensor expert = layer.binding[name].view;
      if (expert.rank == 3)
        expert.shape[0] = 1;
      if (spanBytes(expert) > kMaxScatteredBytes)
        return fail(name, " spans ", spanBytes(expert), " bytes for one expert; allowed: at most ",
                    kMaxScatteredBytes);
    }
    return {};
  }

  /// A run of tokens reads all of its x before it writes anything, but not so the other tensors.
  Result<> verifyOutIsApart() const {
    for (const BoundTensor &tensor : layer.binding.tensors)
      if (tensor.name != "x" && tensor.name != "out" && overlap(*moe.out, tensor.view))
        return fail("out overlaps ", tensor.name, "; allowed: x itself, or memory of its own");
    return {};
  }

  const Moe &moe;
  MoeDescription layer;
  MoeProblem &problem;
  std::vector<BoundTensor> tensors;
};

} // namespace

Result<MoeDescription> describe(const Moe &moe) { return Reader(moe).read(); }

} // namespace tilegemm
