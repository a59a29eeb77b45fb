#include "tilegemm/Ops/Moe/Tiling.h"

#include "tilegemm/Support/Math.h"

#include <algorithm>
#include <numeric>

namespace tilegemm {
namespace {

constexpr int kThreads = 256;

/// Eight chunks hold a whole block of the activations' scale, and fill a line of the cache.
constexpr int kFewestKLanes = 8;
/// In the order tiled16, the chunks of neighbouring rows lie together.
constexpr int kTiledRowLanes = 4;
constexpr int kMostSlotsAtOnce = 16;
/// Each lane quantises its own part of the vector, which more rows make up for.
constexpr int kMostRows = 8;
/// A lane's loads wait in its registers, of which a workgroup of more threads has fewer for each.
constexpr int kLoadsInWorkgroup = 8192;
constexpr int kMostLoadsInLane = 16;

/// A tile takes 8 KiB. Within these, at least two workgroups share an SM, so that one's loads are
/// in flight while another multiplies. A workgroup that has its SM alone loses to the vector units.
constexpr int kMostTiles = 12, kMostSpans = 11;
/// The threads that copy a span can each fetch one scale.
constexpr int kMostMatrixRows = 32;

} // namespace

std::optional<QuantizeKernel> routeQuantizer(const MoeProblem &problem) {
  if (!problem.has("x_quantised"))
    return std::nullopt;
  const ElementType scaleType = problem["x_quantised_scale"].type;
  const QuantizeProblem quantize{
      .type = problem["x"].type,
      .format = problem.aType,
      .scaling = *findQuantizeScaling(scaleType == ElementType::E8M0 ? "mx" : "1x128"),
      .rounding = usualRounding(scaleType),
      .byRows = true,
      .alignment = kMaxQuantizeAlignment};
  return QuantizeKernel{quantize, chooseTiling(quantize, problem.hidden, kMaxRowStrideBytes)};
}

CombineTiling combineTiling(const MoeProblem &problem) {
  constexpr int kLoadsInLane = 8;
  const CombineTiling narrow{kThreads / 2};
  const auto most = static_cast<int>(ceilDiv(problem.hidden, narrow.columns()));
  return {narrow.threads, std::clamp(kLoadsInLane / problem.topK, 1, most)};
}

DecodeProduct decodeProduct(MoeStage stage, const MoeProblem &problem) {
  DecodeProduct product =
      stage == MoeStage::DecodeDown
          ? DecodeProduct{"down", "slot_inner", problem.intermediate, problem.hidden, problem.topK}
          : DecodeProduct{"gate_up", "x", problem.hidden, problem.intermediate};
  product.run = 8 * kChunkBytes / bitWidth(problem[product.weights].type);
  return product;
}

DecodeTiling decodeTiling(const StageKernel &kernel, const Target &target) {
  const MoeProblem &problem = kernel.problem;
  const int waveSize = target.waveSize;
  const bool isDown = kernel.stage == MoeStage::DecodeDown;
  const DecodeProduct product = decodeProduct(kernel.stage, problem);
  DecodeTiling tiling{.rowsPerColumn = problem.gateUp ? 2 : 1};
  const MoeTensor &weights = problem[product.weights];
  const auto chunks = static_cast<int>(product.k / product.run);
  const int widest = weights.storage == Storage::Tiled16 ? waveSize / kTiledRowLanes : waveSize;
  tiling.kLanes = std::gcd(ceilDiv(chunks, kFewestKLanes) * kFewestKLanes, widest);
  tiling.rowLanes = waveSize / tiling.kLanes;

  const DecodeLimits &limits = target.decode;
  if (isDown)
    tiling.slots = ceilDiv(problem.topK, ceilDiv(problem.topK, kMostSlotsAtOnce));
  const int allSteps = ceilDiv(chunks, tiling.kLanes);
  tiling.steps = ceilDiv(allSteps, std::max(limits.usualWaves / tiling.slots, 1));
  tiling.parts = ceilDiv(allSteps, tiling.steps);

  const int64_t allRows = isDown ? problem.hidden : problem.topK * problem.gateUpRows();
  const int enough = isDown ? limits.enoughForDown : limits.enoughForGateUp;
  const MoeTensor *scale = problem.scaleOf(product.weights);
  const bool scalesRows = scale && scale->rowBlock == 1 && scale->kBlock != kWholeAxis;
  // The largest workgroups have too few registers for two scales beside each of so many loads.
  const bool isTight =
      scalesRows && scale->kBlock < product.run && tiling.waves() * waveSize > 2 * kThreads;
  tiling.rows = isTight ? kMostRows / 2 : kMostRows;
  while (tiling.rows > 2 && allRows / tiling.tileRows() < enough)
    tiling.rows /= 2;
  const int loads = std::min(kLoadsInWorkgroup / (tiling.waves() * waveSize), kMostLoadsInLane);
  // A step also holds its part of the vector, which takes as many registers as a few rows do.
  // Scales for each row come with an address each, which a loop keeps in registers too.
  const int most =
      std::max(loads / std::max(tiling.rows * (scalesRows ? 2 : 1), product.run / 4), 1);
  // Around a loop, LLVM keeps whole steps of widened FP4 values, and has room for only one.
  const bool loopsOverFp4 = tiling.steps > most && bitWidth(weights.type) == 4;
  tiling.stepsInFlight = loopsOverFp4 ? 1 : ceilDiv(tiling.steps, ceilDiv(tiling.steps, most));
  return tiling;
}

bool decodesOnMatrixUnit(MoeStage stage, const MoeProblem &problem, const Target &target) {
  const DecodeProduct product = decodeProduct(stage, problem);
  const MoeTensor &weights = problem[product.weights];
  const int block = target.atom.promoteEvery;
  if (!target.hasWarpGroups() || bitWidth(problem.aType) != 8 || bitWidth(weights.type) != 8 ||
      isShuffled(weights.storage) || problem.has(concat(product.weights, "_global_scale")) ||
      activationScaleFor(problem, product.weights).kBlock != block)
    return false;
  for (const std::string_view name : {product.weights, product.input})
    if (const MoeTensor *scale = problem.scaleOf(name);
        scale && scale->kBlock != kWholeAxis && scale->kBlock != block)
      return false;
  return product.slots * ceilDiv(product.k, block) <= kMostSpans * MatrixDecodeTiling::kSide;
}

std::optional<MatrixDecodeTiling> matrixDecodeTiling(const StageKernel &kernel,
                                                     const Target &target) {
  if (!decodesOnMatrixUnit(kernel.stage, kernel.problem, target))
    return std::nullopt;
  const DecodeProduct product = decodeProduct(kernel.stage, kernel.problem);
  MatrixDecodeTiling tiling{.blocks =
                                static_cast<int>(ceilDiv(product.k, target.atom.promoteEvery)),
                            .slots = product.slots,
                            .rowsPerColumn = kernel.problem.gateUp ? 2 : 1};
  while (tiling.rows < kMostMatrixRows && 2 * tiling.tiles() <= kMostTiles)
    tiling.rows *= 2;
  return tiling;
}

int decodeColumns(const StageKernel &kernel, const Target &target) {
  const std::optional<MatrixDecodeTiling> tiling = matrixDecodeTiling(kernel, target);
  return tiling ? tiling->columns() : decodeTiling(kernel, target).columns();
}

int threadsOf(const StageKernel &kernel, const Target &target) {
  if (kernel.stage == MoeStage::Combine)
    return combineTiling(kernel.problem).threads;
  if (kernel.stage != MoeStage::Route)
    return matrixDecodeTiling(kernel, target)
               ? MatrixDecodeTiling::kThreads
               : decodeTiling(kernel, target).waves() * target.waveSize;
  const std::optional<QuantizeKernel> quantizer = routeQuantizer(kernel.problem);
  return quantizer ? quantizer->tiling.threads() : kThreads;
}

} // namespace tilegemm
