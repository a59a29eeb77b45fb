#include "Stage.h"

#include "tilegemm/Conversion/Passes.h"
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"
#include "tilegemm/Dialect/Tile/Utils/Scales.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <bit>

using namespace mlir;

namespace tilegemm::tile {

Stage::Stage(Builder &builder, const StageKernel &kernel, const KernelArguments &arguments,
             const Target &target)
    : builder(builder), kernel(kernel), problem(kernel.problem), arguments(arguments),
      target(target), waveSize(target.waveSize), workgroup(builder.integer<WorkgroupIdOp>()),
      wave(builder.integer<WaveIdOp>()), lane(builder.integer<LaneIdOp>()),
      thread(wave * waveSize + lane) {}

Value Stage::buffer(StringRef name, Int count, Int stride, std::optional<Int> bound) const {
  const Int wideCount = count.wide();
  const Value offset = wideCount * stride.wide();
  return BufferOp::create(builder, arguments(name, Field::Address), offset,
                          bound ? *bound : builder.i32(kOutside));
}

Value Stage::expertBuffer(StringRef name, Int expert, Int offset) const {
  const Int start = expert.wide() * stride(name, Field::GroupStride);
  const Value first = start + offset.wide();
  return BufferOp::create(builder, arguments(name, Field::Address), first, builder.i32(kOutside));
}

Words Stage::load(Value buffer, Int valid, Int offset, int bytes, int widest) const {
  Words words;
  for (int byte = 0, piece = 0; byte < bytes; byte += piece) {
    piece = std::min(static_cast<int>(std::bit_floor(unsigned(bytes - byte))), widest);
    const Value own = valid.select(offset + byte, kOutside);
    words.append(
        wordsOf(builder, BufferLoadOp::create(builder, typeOfBytes(builder, piece), buffer, own)));
  }
  return words;
}

Value Stage::loadFactor(StringRef name, Value buffer, Int valid, Int offset) const {
  const Type type = storedType(toMlirType(builder.getContext(), problem[name].type));
  return BufferLoadOp::create(builder, type, buffer, valid.select(offset, kOutside));
}

Value Stage::loadWeight(Int token, Int slot) const {
  const Value weights = buffer("topk_weights", token, stride("topk_weights"));
  return loadFactor("topk_weights", weights, always(),
                    slot * (bitWidth(problem["topk_weights"].type) / 8));
}

void Stage::storeOut(Int token, Int column, Int valid, ArrayRef<Value> values) const {
  const Type type = toMlirType(builder.getContext(), problem["out"].type);
  const Value row = buffer("out", token, stride("out"));
  const int count = std::min<int>(kChunkBytes / byteSize(type), static_cast<int>(values.size()));
  for (int first = 0; first < std::ssize(values); first += count) {
    Value piece = values[first];
    if (count > 1)
      piece = vector::FromElementsOp::create(builder, VectorType::get(count, builder.getF32Type()),
                                             values.slice(first, count));
    if (!type.isF32())
      piece =
          arith::TruncFOp::create(builder, count > 1 ? VectorType::get(count, type) : type, piece);
    BufferStoreOp::create(builder, piece, row,
                          valid.select((column + first) * byteSize(type), kOutside), false);
  }
}

Int Stage::expertOf(ArrayRef<Int> id) const {
  const Int experts = size("experts");
  const bool isMapped = problem.has("expert_map");
  Int valid = id.front().isBelow(isMapped ? size("all_experts") : experts);
  if (id.size() > 1)
    valid = valid & id.back().equals(0);
  if (!isMapped)
    return valid.select(id.front(), experts);
  const Type type = toMlirType(builder.getContext(), problem["expert_map"].type);
  const Value entry = valid.select(id.front(), 0);
  const Int local = builder.integer<IndexLoadOp>(type, arguments("expert_map", Field::Address),
                                                 entry, TypeAttr::get(type));
  valid = valid & local.isBelow(experts.toWidth(type.getIntOrFloatBitWidth()));
  return valid.select(local.toWidth(32), experts);
}

Words Stage::loadId(Int token, Int slot) const {
  const int bytes = bitWidth(problem["topk_ids"].type) / 8;
  return load(buffer("topk_ids", token, stride("topk_ids")), always(), slot * bytes, bytes);
}

Int Stage::expertOf(Int token, Int slot) const {
  Words id = loadId(token, slot);
  // A buffer's base must be known to be the same in all lanes.
  for (Int &word : id)
    word = builder.integer<ReadLaneOp>(word, builder.i32(0));
  return expertOf(id);
}

void Stage::share() const {
  WaitCountOp::create(builder, nullptr, nullptr, builder.getI32IntegerAttr(0));
  BarrierOp::create(builder, BarrierScope::Workgroup);
}

} // namespace tilegemm::tile

namespace tilegemm {

#define GEN_PASS_DEF_CONVERTMOETOTILEPASS
#include "tilegemm/Conversion/Passes.h.inc"

namespace {

LogicalResult convert(gemm::MoeStageOp op, StringRef targetName) {
  if (op.getKernel())
    return success();
  const Result<const Target *> target = findTarget(targetName);
  if (!target)
    return op.emitError(target.error().message);
  const StageKernel kernel{op.getStage(), op.getProblem()};
  auto build = [&](tile::Builder &builder, const tile::KernelArguments &arguments) {
    const tile::Stage stage(builder, kernel, arguments, **target);
    if (kernel.stage == MoeStage::Route)
      return buildRoute(stage);
    if (kernel.stage == MoeStage::Combine)
      return buildCombine(stage);
    const std::optional<MatrixDecodeTiling> tiling = matrixDecodeTiling(kernel, **target);
    return tiling ? buildMatrixDecode(stage, *tiling) : buildDecode(stage);
  };
  return tile::createKernel(op,
                            {kernelName(kernel),
                             {.op = std::string(kMoeStageOp),
                              .opFields = toJson(kernel),
                              .signature = signatureOf(kernel, **target)},
                             threadsOf(kernel, **target),
                             build},
                            **target);
}

struct ConvertMoeToTile : impl::ConvertMoeToTilePassBase<ConvertMoeToTile> {
  using Base::Base;

  void runOnOperation() override {
    if (getOperation()
            .walk([&](gemm::MoeStageOp op) { return WalkResult(convert(op, target)); })
            .wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm
