#include "Layer.h"

#include "Cells.h"
#include "tilegemm/Ops/Moe/Problem.h"

namespace tilegemm::bench {
namespace {

constexpr std::array kRequiredColumns{"tokens", "hidden", "intermediate", "experts", "top_k"};
constexpr std::array kOtherColumns{"name",    "activation",  "a_type", "b_type",
                                   "scaling", "bias_type",   "target", "peer",
                                   "peer_us", "peer_tflops", "routing"};
constexpr auto kNumberColumns = std::to_array<NumberColumn>({{"tokens", true},
                                                             {"hidden", true},
                                                             {"intermediate", true},
                                                             {"experts", true},
                                                             {"top_k", true},
                                                             {"peer_us", false},
                                                             {"peer_tflops", false}});
constexpr const char *kRule = "tokens, hidden, intermediate, experts and top_k are required";

/// The host draws a score for each token and expert.
constexpr int64_t kMostScores = int64_t{1} << 30;

Result<Layer> withFormats(const Cells &cells, Layer layer) {
  TILEGEMM_TRY(findActivation(layer.activation));
  if (layer.tokens * layer.experts > kMostScores)
    return fail("tokens times experts is ", layer.tokens * layer.experts, "; allowed: at most ",
                kMostScores);
  Operand activations;
  TILEGEMM_TRY(cells.readOperands("f32_1x128_128x128", activations, layer.weights));
  layer.aType = activations.type;
  TILEGEMM_TRY(cells.readBiasType(layer.biasType));
  const Result<RoutingName> routing =
      lookUp(kRoutings, cells.word("routing", "uniform"), "routing");
  TILEGEMM_TRY(routing);
  if (routing->routing == Routing::Equal)
    return fail("routing is 'equal'; allowed for a layer: uniform, skewed");
  layer.routing = routing->routing;
  return layer;
}

Result<RowOf<Layer>> readRow(const Cells &cells) {
  TILEGEMM_TRY(cells.verifyOneValueEach(kRequiredColumns));
  TILEGEMM_TRY(cells.verifyOneValueEach(kOtherColumns));
  Layer layer{.activation = cells.word("activation", "silu")};
  if (const Result<const ActivationRow *> activation = findActivation(layer.activation))
    layer.isGated = (*activation)->isGated;
  TILEGEMM_TRY(cells.readSize("tokens", kMaxExtent, layer.tokens));
  TILEGEMM_TRY(cells.readSize("hidden", kMaxExtent, layer.hidden));
  TILEGEMM_TRY(cells.readSize("intermediate", kMaxExtent / 2, layer.intermediate));
  TILEGEMM_TRY(cells.readSize("experts", kMaxGroups, layer.experts));
  TILEGEMM_TRY(cells.readSize("top_k", std::min<int64_t>(kMaxTopK, layer.experts), layer.topK));
  const Result<Heading> heading =
      cells.readHeading(concat("t", layer.tokens, "_h", layer.hidden, "_i", layer.intermediate,
                               "_e", layer.experts, "_k", layer.topK),
                        layer.flops());
  TILEGEMM_TRY(heading);
  return RowOf<Layer>{*heading, withFormats(cells, layer)};
}

} // namespace

double Layer::leastBytes(int64_t usedExperts) const {
  return static_cast<double>(usedExperts) * weightCount() * bitWidth(weights.type) / 8 +
         2 * static_cast<double>(tokens * hidden) * bitWidth(ElementType::BF16) / 8;
}

bool listsLayers(std::string_view csv) {
  // One column is enough to tell, so that a missing one is reported as that of a layer.
  return !CsvTable::hasHeader(csv, kProductColumns) &&
         CsvTable::hasHeader(csv, std::array{"hidden"});
}

Result<std::vector<RowOf<Layer>>> parseLayers(std::string_view csv) {
  const Result<CsvTable> table = CsvTable::parse(csv, kRequiredColumns, kRule);
  TILEGEMM_TRY(table);
  return readRows(*table, kNumberColumns, readRow);
}

double rooflineMicroseconds(const Layer &layer, int64_t usedExperts, const Target &target) {
  return std::max(layer.flops() / peakFlopsPerNs(target, layer.aType, layer.weights.type),
                  layer.leastBytes(usedExperts) / target.memoryBytesPerNs) /
         1000;
}

} // namespace tilegemm::bench
