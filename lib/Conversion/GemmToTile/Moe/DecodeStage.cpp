#include "DecodeStage.h"

#include "../Epilogue.h"
#include "tilegemm/Dialect/Tile/Utils/Quantize.h"
#include "tilegemm/Dialect/Tile/Utils/Scales.h"
#include "tilegemm/Support/Math.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilegemm::tile {

DecodeStage::DecodeStage(const Stage &stage)
    : Stage(stage), product(decodeProduct(kernel.stage, problem)), weights(product.weights),
      input(product.input), isDown(kernel.stage == MoeStage::DecodeDown),
      tileColumns(decodeColumns(kernel, target)),
      item(workgroup / ceilDiv(product.columns, tileColumns)),
      token(isDown ? item : item / problem.topK),
      firstColumn(workgroup % ceilDiv(product.columns, tileColumns) * tileColumns) {}

Route DecodeStage::routeOf(Int slot, bool byLane) const {
  const Int clamped = slot.atMost(problem.topK - 1);
  const Int expert = byLane ? expertOf(loadId(token, clamped)) : expertOf(token, clamped);
  const Int valid = (expert < size("experts")) & (slot < problem.topK);
  return {clamped, valid, valid.select(expert, 0)};
}

Int DecodeStage::rowOf(Int column, int half) const {
  if (problem.gateUp == GateUpOrder::Interleaved)
    return column * 2 + half;
  return column + half * product.columns;
}

Value DecodeStage::loadScale(const std::string &name, function_ref<Value(StringRef)> bufferOf,
                             Int valid, Int row, Int chunk, int half) const {
  const MoeTensor *scale = problem.scaleOf(name);
  if (!scale)
    return nullptr;
  const std::string tensor = name + "_scale";
  Int offset = builder.i32(0);
  if (scale->rowBlock != kWholeAxis)
    offset = scaleRowOffset(scale->storage, row / scale->rowBlock, stride(tensor));
  if (scale->kBlock != kWholeAxis) {
    const Int block = isHalved(*scale) ? chunk * 2 + half : chunk / (scale->kBlock / product.run);
    offset = offset + scaleBlockOffset(scale->storage, block,
                                       [&] { return stride(tensor, Field::KStride); });
  }
  return loadFactor(tensor, bufferOf(tensor), valid, offset);
}

Chunk DecodeStage::loadInput(const Route &route, Int chunk) const {
  const int bytes = product.run * bitWidth(problem[input].type) / 8;
  const Int valid = route.valid & exists(chunk);
  const Value row = isDown ? buffer(input, token * problem.topK + route.slot,
                                    builder.i32(problem.intermediate * kSumBytes))
                           : buffer(input, token, stride(input));
  return {load(row, valid, chunk * bytes, bytes), loadInputScale(valid, chunk)};
}

Value DecodeStage::loadInputScale(Int valid, Int chunk) const {
  auto scales = [&](StringRef name) {
    const Int first = problem[name].rowBlock == kWholeAxis ? builder.i32(0) : token;
    return buffer(name, first, stride(name));
  };
  return loadScale(input, scales, valid, builder.i32(0), chunk);
}

void DecodeStage::quantize(Chunk &chunk) const {
  const ElementType type = problem[input].type;
  if (type == problem.aType || !problem.quantises()) {
    chunk.scale = widened(chunk.scale);
    return;
  }
  const MoeTensor scale = activationScaleFor(problem, weights);
  Builder::Values values;
  // As integers, magnitudes keep their order, and NaN is the largest.
  Int amax = builder.i32(0);
  for (int index = 0; index < product.run; ++index) {
    values.push_back(floatIn(builder, chunk.words, index, type));
    amax = amax.atLeast(bitsOf(values.back()) & 0x7FFFFFFF);
  }
  for (int bit = 1; bit < scale.kBlock / product.run; bit *= 2)
    amax = amax.atLeast(builder.integer<ShuffleOp>(amax, lane ^ bit));
  const auto format = cast<FloatType>(toMlirType(builder.getContext(), problem.aType));
  const BlockQuantizer block(builder, floatOf(amax), format, usualRounding(scale.type));
  for (Value &value : values)
    value = block.divide(value);
  chunk = {pack(builder, values, format), block.scale()};
}

void DecodeStage::storeColumn(Int column, ValueRange values) const {
  const Int valid = column < product.columns;
  if (!problem.activation) {
    storeOut(token, column, valid, values.front());
    return;
  }
  const Value inner = activate(builder, *problem.activation, values);
  const Value row = buffer("slot_inner", item, builder.i32(product.columns * kSumBytes));
  BufferStoreOp::create(builder, inner, row, valid.select(column * kSumBytes, kOutside), false);
}

Value DecodeStage::widened(Value stored) const {
  return stored ? storedToF32(builder, stored) : nullptr;
}

Value DecodeStage::zeroUnless(Int wanted, Value value) const {
  return arith::SelectOp::create(builder, wanted, value, zero());
}

} // namespace tilegemm::tile
