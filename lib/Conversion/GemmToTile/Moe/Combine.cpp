// The combine stage: each token's results, times their weights, summed in the order of its slots.
#include "Stage.h"
#include "tilegemm/Dialect/Tile/Utils/Scales.h"
#include "tilegemm/Support/Math.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// More would take the registers that keep enough waves on a compute unit.
constexpr int kMostSlotsInFlight = 10;

struct Slot {
  Int place, valid;
  Value weight;
  SmallVector<Words, 2> runs;
};

} // namespace

int buildCombine(const Stage &stage) {
  Builder &builder = stage.builder;
  const MoeProblem &problem = stage.problem;
  const CombineTiling tiling = combineTiling(problem);
  const ElementType type = problem["route_results"].type;
  const int64_t parts = ceilDiv(problem.hidden, tiling.columns());
  const Int token = stage.workgroup / parts;
  const Int firstColumn = stage.workgroup % parts * tiling.columns();
  auto columnOf = [&](int run) {
    return firstColumn + (stage.thread + run * tiling.threads) * CombineTiling::kRun;
  };

  const Value one = arith::ConstantOp::create(builder, builder.getF32FloatAttr(1));
  const Type i32 = builder.getI32Type();
  Words places;
  for (int slot = 0; slot < problem.topK; ++slot) {
    const Value entry = token * problem.topK + slot;
    places.push_back(builder.integer<IndexLoadOp>(
        i32, stage.arguments("route_places", Field::Address), entry, TypeAttr::get(i32)));
  }
  auto loadRuns = [&](Slot &slot) {
    const Value row = stage.buffer("route_results", slot.valid.select(slot.place, 0),
                                   stage.stride("route_results"));
    for (int run = 0; run < tiling.runs; ++run)
      slot.runs.push_back(stage.load(row, slot.valid & (columnOf(run) < problem.hidden),
                                     columnOf(run) * (bitWidth(type) / 8), kChunkBytes));
  };

  SmallVector<Builder::Values, 2> sums(tiling.runs,
                                       Builder::Values(CombineTiling::kRun, stage.zero()));
  const int batch = ceilDiv(problem.topK, ceilDiv(problem.topK, kMostSlotsInFlight));
  for (int first = 0; first < problem.topK; first += batch) {
    SmallVector<Slot, 0> slots;
    for (int index = first; index < std::min(first + batch, problem.topK); ++index)
      slots.push_back(
          {places[index], places[index].isBelow(stage.size("routes")),
           problem.has("topk_weights") ? stage.loadWeight(token, builder.i32(index)) : one});
    if (first == 0)
      AwaitPreviousKernelOp::create(builder);
    llvm::for_each(slots, loadRuns);
    FenceOp::create(builder);
    for (const Slot &slot : slots) {
      // The weight of a slot that is skipped may be NaN.
      const Value weight = arith::SelectOp::create(builder, slot.valid,
                                                   storedToF32(builder, slot.weight), stage.zero());
      for (auto [words, ofRun] : llvm::zip_equal(slot.runs, sums))
        for (auto [index, sum] : llvm::enumerate(ofRun))
          sum = math::FmaOp::create(builder, floatIn(builder, words, static_cast<int>(index), type),
                                    weight, sum);
    }
    FenceOp::create(builder);
  }
  for (int run = 0; run < tiling.runs; ++run)
    stage.storeOut(token, columnOf(run), columnOf(run) < problem.hidden, sums[run]);
  return 0;
}

} // namespace tilegemm::tile
