#include "TwoLevels.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilegemm::tile {
namespace {

/// Times the least E4M3 scale, this is still a normal f32.
constexpr float kLeastGlobalScale = 0x1p-100F;
constexpr int kNanScale = 0x7F;

FloatType floatType(Builder &builder, ElementType type) {
  return cast<FloatType>(toMlirType(builder.getContext(), type));
}

float largestOf(FloatType type) {
  return APFloat::getLargest(type.getFloatSemantics()).convertToFloat();
}

Value constant(Builder &builder, float value) {
  return arith::ConstantOp::create(builder, builder.getF32FloatAttr(value));
}

Value isBelow(Builder &builder, Value value, float limit) {
  return arith::CmpFOp::create(builder, arith::CmpFPredicate::OLT, value, constant(builder, limit));
}

} // namespace

Value globalScaleFor(Builder &builder, const QuantizeProblem &problem, Value amax) {
  const float largest = largestOf(floatType(builder, problem.format)) *
                        largestOf(floatType(builder, problem.scaleType()));
  const Value quotient = arith::DivFOp::create(builder, amax, constant(builder, largest));
  return arith::MaximumFOp::create(builder, quotient, constant(builder, kLeastGlobalScale));
}

void writeUnderGlobalScale(const Thread &thread, const QuantizeProblem &problem,
                           const Origin &origin, const HeldRuns &held, const Maxima &maxima,
                           Value globalScale) {
  Builder &builder = thread.builder;
  const FloatType format = floatType(builder, problem.format);
  const FloatType ofScale = floatType(builder, problem.scaleType());
  const Value zero = constant(builder, 0);
  const Value divisor =
      arith::MulFOp::create(builder, globalScale, constant(builder, largestOf(format)));
  for (const auto &[run, elements] : held) {
    const Value wanted = arith::DivFOp::create(builder, maxima.of(run).front(), divisor);
    const Int isFinite = builder(isBelow(builder, wanted, INFINITY));
    const Int code = isFinite.select(pack(builder, wanted, ofScale).front() & 0xFF, kNanScale);
    thread.storeIf(maxima.isFirstThread(), "out_scale", origin, run, {code});

    const Value scale = builder.slice(UnpackOp::create(builder, code.toWidth(8), ofScale), 0, 1);
    const Value step = arith::MulFOp::create(builder, scale, globalScale);
    // A block whose scale rounds to zero, or is NaN, gets zeros.
    const Value counts = arith::CmpFOp::create(builder, arith::CmpFPredicate::OGE, step,
                                               constant(builder, 0x1p-126F));
    const Value factor = arith::DivFOp::create(builder, constant(builder, 1), step);
    Builder::Values values;
    for (int index = 0; index < thread.tiling.run; ++index) {
      const Value value =
          arith::MulFOp::create(builder, floatIn(builder, elements, index, problem.type), factor);
      values.push_back(arith::SelectOp::create(builder, counts, value, zero));
    }
    thread.store("out", origin, run, pack(builder, values, format));
  }
}

} // namespace tilegemm::tile
