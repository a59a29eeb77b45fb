// The configs that the cost model chooses from on Hopper.
#include "tilegemm/Ops/Matmul/Hopper/WarpGroups.h"
#include "tilegemm/Ops/Matmul/Legality.h"
#include "tilegemm/Support/Math.h"

#include <algorithm>

namespace tilegemm {
namespace {

constexpr int kMostBuffers = 12, kBuffersBesideF32 = 4;
/// Up to this many rows of a and b together, a step of 128 is so short that its barriers show.
constexpr int kMostRowsForLongSteps = 224;

/// Of b. This much in flight on each SM is enough to keep memory busy.
constexpr int kShortRingBytes = 96 * 1024;
constexpr int kLeastShortRing = 3;

struct Shape {
  int tileM, tileN, wavesM, wavesN;
};

constexpr auto kShapes = std::to_array<Shape>(
    {{256, 128, 8, 1}, {128, 256, 8, 1}, {192, 128, 12, 1}, {192, 96, 12, 1}, {192, 80, 12, 1},
     {128, 224, 8, 1}, {128, 192, 8, 1}, {128, 176, 8, 1},  {128, 160, 8, 1}, {128, 144, 8, 1},
     {128, 128, 8, 1}, {128, 112, 8, 1}, {128, 96, 8, 1},   {128, 80, 8, 1},  {176, 128, 1, 8},
     {160, 128, 1, 8}, {144, 128, 1, 8}, {128, 64, 8, 1},   {128, 48, 8, 1},  {128, 32, 8, 1},
     {64, 256, 4, 2},  {64, 192, 4, 2},  {64, 160, 4, 2},   {64, 128, 4, 2},  {64, 96, 4, 1},
     {64, 80, 4, 1},   {64, 64, 4, 1},   {64, 48, 4, 1},    {64, 32, 4, 1},   {96, 256, 1, 8},
     {32, 256, 1, 8},  {16, 256, 1, 8},  {96, 128, 1, 8},   {80, 128, 1, 8},  {48, 128, 1, 8},
     {32, 128, 1, 8},  {16, 128, 1, 8},  {80, 64, 1, 4},    {48, 64, 1, 4},   {32, 64, 1, 4},
     {16, 64, 1, 4}});

/// With b as the tall operand, a wave needs two atoms to pair gate with up.
constexpr auto kGatedShapes = std::to_array<Shape>({{32, 128, 1, 4}, {16, 128, 1, 4}});

/// Where each row of b has scales, they take the registers that 256x128 needs. In F32, this tile
/// would leave too few panels.
constexpr Shape kGradientShape{256, 96, 8, 1};

/// A widened b is always the tall operand.
constexpr auto kWidenedShapes = std::to_array<Shape>({{256, 128, 1, 8},
                                                      {192, 128, 1, 8},
                                                      {144, 256, 1, 8},
                                                      {128, 256, 1, 8},
                                                      {128, 128, 1, 8},
                                                      {96, 256, 1, 8},
                                                      {64, 256, 1, 8},
                                                      {64, 128, 1, 8},
                                                      {48, 256, 1, 8},
                                                      {32, 256, 1, 8},
                                                      {16, 256, 1, 8},
                                                      {32, 128, 1, 8},
                                                      {16, 128, 1, 8},
                                                      {64, 128, 1, 4},
                                                      {32, 128, 1, 4},
                                                      {16, 128, 1, 4},
                                                      {32, 64, 1, 4},
                                                      {16, 64, 1, 4}});

/// The table's shapes that agree with the request, or else those bent to agree with it.
std::vector<Shape> shapesFor(const Problem &problem, const ConfigRequest &request, bool widens) {
  std::vector<Shape> shapes(kShapes.begin(), kShapes.end()), agreeing, bent;
  if (problem.epilogue.gateUp)
    shapes.insert(shapes.end(), kGatedShapes.begin(), kGatedShapes.end());
  if (problem.kind == GroupKind::KOffsets && problem.outType != ElementType::F32)
    shapes.push_back(kGradientShape);
  if (widens)
    shapes.assign(kWidenedShapes.begin(), kWidenedShapes.end());
  for (const Shape &shape : shapes) {
    const Shape asked{request.tileM.value_or(shape.tileM), request.tileN.value_or(shape.tileN),
                      request.wavesM.value_or(shape.wavesM), request.wavesN.value_or(shape.wavesN)};
    auto same = [&](const Shape &other) {
      return asked.tileM == other.tileM && asked.tileN == other.tileN &&
             asked.wavesM == other.wavesM && asked.wavesN == other.wavesN;
    };
    if (same(shape))
      agreeing.push_back(asked);
    if (std::ranges::none_of(bent, same))
      bent.push_back(asked);
  }
  return agreeing.empty() ? bent : agreeing;
}

/// The schedules, work splits and clusters that meet the request, as configs with nothing else set.
std::vector<KernelConfig> divisionsFor(const ConfigRequest &request, const Target &target,
                                       bool widens) {
  std::vector<KernelConfig> divisions;
  auto add = [&](WorkSplit split, int parts, int clusterM, int clusterN, int clusterK) {
    const KernelConfig division{.schedule = request.schedule.value_or(ScheduleKind::Roles),
                                .split = split,
                                .splitCount = parts,
                                .clusterM = request.clusterM.value_or(clusterM),
                                .clusterN = request.clusterN.value_or(clusterN),
                                .clusterK = request.clusterK.value_or(clusterK)};
    if (request.split.value_or(split) == split &&
        std::ranges::find(divisions, division) == divisions.end())
      divisions.push_back(division);
  };
  add(WorkSplit::Tiles, 1, 1, 1, 1);
  add(WorkSplit::Tiles, 1, 2, 1, 1);
  add(WorkSplit::Tiles, 1, 1, 2, 1);
  for (int parts : {2, 3, 4, 6, 8}) {
    parts = request.splitCount.value_or(request.clusterK > 1 ? *request.clusterK : parts);
    add(WorkSplit::SplitK, parts, 1, 1, 1);
    if (parts <= target.maxClusterSize)
      add(WorkSplit::SplitK, parts, 1, 1, parts);
  }
  add(WorkSplit::StreamK, 1, 1, 1, 1);
  if (request.split > WorkSplit::StreamK)
    add(*request.split, 1, 1, 1, 1);
  if (widens && !request.schedule) {
    for (KernelConfig division : std::vector(divisions)) {
      division.schedule = ScheduleKind::WarpMma;
      divisions.push_back(division);
    }
  }
  return divisions;
}

/// As many as fit into `bytes`, beside one panel of the output.
int mostBuffers(const Problem &problem, const KernelConfig &config, const Target &target,
                int bytes) {
  const RoleMemory memory = roleMemory(problem, config, target);
  const int others = memory.inboxes + memory.pipe + memory.reduction +
                     (memory.panels != 0 ? panelBytes(config, bitWidth(problem.outType) / 8) : 0);
  const int each = memory.rings / config.buffers + 2 * kBarrierBytes;
  // A large tile of F32 needs the memory more for its panels.
  const bool isWide = memory.panels != 0 && problem.outType == ElementType::F32 &&
                      config.tileM + config.tileN > kMostRowsForLongSteps;
  return std::clamp((bytes - others) / each, 2, isWide ? kBuffersBesideF32 : kMostBuffers);
}

/// A grouped product with few rows in a tile only streams weights. More of them in flight then only
/// lengthen the queues, so a short ring may be the faster one. So may one that leaves room for
/// a second workgroup. Gives 0 for any other.
int shortRing(const Problem &problem, const KernelConfig &config, const Target &target) {
  if (const int bytes = sharedBytesInPair(config, target); bytes != 0)
    return mostBuffers(problem, config, target, bytes);
  if (problem.kind == GroupKind::Dense || config.tileM > kGroupRows || !config.walksTiles())
    return 0;
  return kShortRingBytes / (config.tileN * config.tileK * bitWidth(problem.b.type) / 8);
}

} // namespace

Result<std::vector<KernelConfig>> roleCandidates(const Problem &problem, const Target &target,
                                                 const ConfigRequest &request) {
  TILEGEMM_TRY(verifyRoleProblem(problem, target));
  std::vector<KernelConfig> legal;
  Error refusal{"no config is legal"};
  const bool widens = widenedType(problem, target).has_value();
  const std::vector<KernelConfig> divisions = divisionsFor(request, target, widens);
  const int aBits = bitWidth(problem.a.type), bBits = bitWidth(problem.b.type);
  for (const Shape &shape : shapesFor(problem, request, widens)) {
    const bool longSteps =
        !request.tileK && (shape.tileM * aBits + shape.tileN * bBits) / 8 <= kMostRowsForLongSteps;
    for (int boxes = 1; boxes <= (longSteps ? 2 : 1); ++boxes) {
      for (const KernelConfig &division : divisions) {
        KernelConfig config = division;
        config.tileM = shape.tileM;
        config.tileN = shape.tileN;
        config.tileK = request.tileK.value_or(boxes * kBoxBytes);
        config.wavesM = shape.wavesM;
        config.wavesN = shape.wavesN;
        config.buffers = request.buffers.value_or(2);
        if (Result<> verdict = verifyConfig(problem, config, target); verdict) {
          config.buffers =
              request.buffers.value_or(mostBuffers(problem, config, target, target.shared.bytes));
          legal.push_back(config);
          config.buffers = request.buffers ? 0 : shortRing(problem, config, target);
          if (config.buffers < legal.back().buffers && config.buffers >= kLeastShortRing)
            legal.push_back(config);
        } else if (boxes == 1 && &division == &divisions.front()) {
          refusal = verdict.error();
        }
      }
    }
  }
  if (legal.empty())
    return tl::unexpected(refusal);
  return legal;
}

} // namespace tilegemm
