#include "Epilogue.h"

#include "tilegemm/Dialect/Tile/Utils/Quantize.h"

#include "mlir/IR/IRMapping.h"

#include <cmath>

using namespace mlir;

namespace tilegemm::tile {
namespace {

using Values = Builder::Values;

Value inlined(Builder &builder, Region &region, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(region.getArguments(), arguments);
  for (Operation &scalar : region.front().without_terminator())
    builder.clone(scalar, mapping);
  return mapping.lookup(region.front().getTerminator()->getOperand(0));
}

class EpilogueBuilder : EpilogueContext {
public:
  explicit EpilogueBuilder(EpilogueContext context)
      : EpilogueContext(context), epilogue(problem.epilogue) {}

  LogicalResult build(Value sums) {
    for (const char *name : kGlobalScales)
      if (problem.namedTensors.contains(name))
        sums = timesGlobalScale(sums, name, 0);
    const Value bias = problem.biasType ? views.load(views.bias(isFirstPart), Role::PerColumn,
                                                     config.tileN, nullptr)
                                        : nullptr;
    auto withBias = [&](Value scaled) -> Value {
      return bias ? AddOp::create(builder, scaled, bias) : scaled;
    };
    Values values;
    // Each half is taken from sums that all have its scale. The rest of those is never computed.
    if (problem.namedTensors.contains(kGateUpGlobalScale))
      for (const int half : {0, 1})
        values.push_back(pair(withBias(timesGlobalScale(sums, kGateUpGlobalScale, half)))[half]);
    else
      values = pair(withBias(sums));
    if (const std::optional<Activation> &activation = epilogue.activation)
      values = {
          map(values, [&](ValueRange scalars) { return activate(builder, *activation, scalars); })};
    for (Region &region : op.getEpilogue()) {
      llvm::append_range(values, loadInputs(cast<FragType>(values.front().getType())));
      MapOp own =
          map(values, [&](ValueRange scalars) { return inlined(builder, region, scalars); });
      if (isFirstPart && failed(distributeOverParts(own, isFirstPart)))
        return failure();
      values = {own};
    }
    if (epilogue.outBlock != 0)
      storeQuantised(values.front());
    else
      store(values.front(), "out");
    return success();
  }

private:
  MapOp map(ValueRange inputs, function_ref<Value(ValueRange)> body) {
    auto result = MapOp::create(builder, inputs.front().getType(), inputs);
    const OpBuilder::InsertionGuard guard(builder);
    Block *block = builder.createBlock(&result.getRegion(), {},
                                       SmallVector<Type>(inputs.size(), builder.getF32Type()),
                                       SmallVector<Location>(inputs.size(), builder.getLoc()));
    ElementOp::create(builder, body(block->getArguments()));
    return result;
  }

  Value timesGlobalScale(Value sums, StringRef name, int entry) {
    return map(
        {sums, views.load(views.globalScale(name, entry), Role::PerRow, config.tileM, nullptr)},
        [&](ValueRange scalars) { return arith::MulFOp::create(builder, scalars[0], scalars[1]); });
  }

  /// The gates and the up values, or else the sums as they are.
  Values pair(Value sums) {
    if (!epilogue.gateUp)
      return {sums};
    const FragType half = cast<FragType>(sums.getType()).withShape(config.tileM, config.tileN / 2);
    const int run =
        epilogue.gateUp == GateUpOrder::Halves ? resultPart(problem, config).pairRun : 1;
    return PairColumnsOp::create(builder, half, half, sums, run).getResults();
  }

  Values loadInputs(FragType result) {
    Values inputs;
    for (const EpilogueInput &input : epilogue.inputs) {
      if (input.variesByRow && input.variesByColumn)
        inputs.push_back(LoadOp::create(builder, result, views.result(input.name), 0, 0, nullptr));
      else if (input.variesByColumn)
        inputs.push_back(
            views.load(views.broadcast(input), Role::PerColumn, result.getColumns(), nullptr));
      else
        inputs.push_back(
            views.load(views.broadcast(input), Role::PerRow, result.getRows(), nullptr));
    }
    return inputs;
  }

  void store(Value values, StringRef name) {
    const StoreMode plain = problem.accumulate ? StoreMode::Accumulate : StoreMode::Overwrite;
    StoreOp::create(builder, isFirstPart ? StoreMode::Atomic : plain, values, views.result(name), 0,
                    0);
  }

  void storeQuantised(Value values) {
    const auto format = cast<FloatType>(toMlirType(builder.getContext(), problem.outType));
    const bool isPower = problem.namedTensors.at("out_scale") == ElementType::E8M0;
    const ScaleRounding rounding = isPower ? ScaleRounding::Up : ScaleRounding::Nearest;
    const Value amax =
        ReduceBlocksOp::create(builder, values, epilogue.outBlock, views.resultColumns(), scratch);
    store(map({values, amax},
              [&](ValueRange scalars) {
                return BlockQuantizer(builder, scalars[1], format, rounding).divide(scalars[0]);
              }),
          "out");
    store(map(amax,
              [&](ValueRange scalars) {
                return BlockQuantizer(builder, scalars[0], format, rounding).scale();
              }),
          "out_scale");
  }

  const Epilogue &epilogue;
};

} // namespace

Value activate(Builder &builder, const Activation &activation, ValueRange scalars) {
  auto constant = [&](float value) -> Value {
    return arith::ConstantOp::create(builder, builder.getF32FloatAttr(value));
  };
  const ActivationRow &row = **findActivation(activation.name);
  Values arguments = scalars;
  if (std::isfinite(activation.limit)) {
    const Value highest = constant(activation.limit), lowest = constant(-activation.limit);
    for (Value &argument : arguments)
      argument = arith::MinimumFOp::create(builder, argument, highest);
    arguments.back() = arith::MaximumFOp::create(builder, arguments.back(), lowest);
  }
  if (row.hasParameters)
    arguments.append({constant(activation.alpha), constant(activation.beta)});
  // The library's texts are our own, and the tests parse each of them.
  Region region;
  (void)gemm::parseEpilogueText(builder.getContext(), row.region, region);
  return inlined(builder, region, arguments);
}

LogicalResult buildEpilogue(EpilogueContext context, Value sums) {
  return EpilogueBuilder(context).build(sums);
}

} // namespace tilegemm::tile
