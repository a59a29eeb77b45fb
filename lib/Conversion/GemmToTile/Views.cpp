#include "Views.h"

using namespace mlir;

namespace tilegemm::tile {

Value KernelArguments::operator()(StringRef subject, Field field) const {
  const auto found = llvm::find_if(declared, [&](const KernelArgument &argument) {
    return argument.subject == subject && argument.field == field;
  });
  return found == declared.end() ? nullptr : values[found - declared.begin()];
}

KernelArguments KernelArguments::renamed(StringRef from, StringRef to) const {
  KernelArguments copy = *this;
  for (KernelArgument &argument : copy.declared)
    if (argument.subject == from)
      argument.subject = to;
  return copy;
}

KernelArguments KernelArguments::with(StringRef size, Value value) const {
  KernelArguments copy = *this;
  copy.declared.push_back({size.str(), Field::Size});
  copy.values.push_back(value);
  return copy;
}

Views::Views(Builder &builder, const KernelArguments &arguments, const Problem &problem,
             const KernelConfig &config, LocateOp place)
    : builder(builder), arguments(arguments), problem(problem), config(config),
      signature(signatureOf(problem, config)), place(place),
      // A constant tells the later passes whether K has a tail.
      k(arguments("k", Field::Size) ? place.getK() : static_cast<Value>(builder.i32(problem.k))) {}

ViewType Views::typeOf(StringRef name, Storage storage, int rowBlock, int columnBlock) {
  const TensorSpec &tensor = spec(name);
  return builder.getType<ViewType>(toMlirType(builder.getContext(), tensor.type), storage, rowBlock,
                                   columnBlock,
                                   tensor.alignment != 0 ? tensor.alignment : kChunkBytes);
}

Value Views::groupOffset(StringRef name) {
  if (problem.kind == GroupKind::Table) {
    const auto field = llvm::find(kTableTensors, name) - kTableTensors.begin();
    return IndexLoadOp::create(builder, builder.getI64Type(), arguments("groups", Field::Address),
                               builder(place.getGroup()) * kTableFields + field,
                               builder.getI64Type());
  }
  const Value stride = arguments(name, Field::GroupStride);
  return stride ? builder(place.getGroup()).wide() * builder(stride) : builder.i64(0);
}

Builder::Values Views::stridesOf(StringRef name) {
  Builder::Values strides{arguments(name, Field::RowStride)};
  if (spec(name).storage == Storage::Strided)
    strides.push_back(arguments(name, Field::KStride));
  return strides;
}

View Views::make(StringRef name, ViewType type, Span rows, Span columns, ValueRange strides,
                 Value skip, int firstByte) {
  const Value map = arguments(name, Field::Map);
  Value plane;
  if (map)
    plane =
        arguments(name, Field::GroupStride) ? place.getGroup() : static_cast<Value>(builder.i32(0));
  const Value offset = builder(groupOffset(name)) + firstByte;
  return ViewOp::create(builder, type, arguments(name, Field::Address), offset, rows.first,
                        columns.first, rows.count, columns.count, strides, skip, map, plane);
}

View Views::alongSide(StringRef name, ViewType type, Side side, RowOrder order, ValueRange strides,
                      Value wanted) {
  Int first = builder(side == Side::A ? place.getRow() : place.getColumn());
  Int count = builder(side == Side::A ? place.getRows() : place.getColumns());
  if (wanted)
    count = builder(wanted).select(count, 0);
  const Span alongK{place.getKOrigin(), k};
  if (order == RowOrder::Plain)
    return make(name, type, {first, count}, alongK, strides);
  if (order == RowOrder::Paired) {
    const View gates = make(name, type, {first / 2, count / 2}, alongK, strides);
    return PairRowsOp::create(builder, gates, static_cast<int>(problem.outColumns()),
                              resultPart(problem, config).pairRun);
  }
  const View all =
      make(name, type, {builder.i32(0), arguments("source_rows", Field::Size)}, alongK, strides);
  const Type index = toMlirType(builder.getContext(), spec("a_rows").type);
  first = first + (builder(groupOffset("a_rows")) / byteSize(index)).toWidth(32);
  return GatherRowsOp::create(builder, all, arguments("a_rows", Field::Address), first, count,
                              index);
}

View Views::operand(Side side) {
  const StringRef name = side == Side::A ? "a" : "b";
  return alongSide(name, typeOf(name, spec(name).storage), side, rowOrder(problem, side),
                   stridesOf(name));
}

View Views::scale(Side side) {
  const std::optional<Scale> &scale = (side == Side::A ? problem.a : problem.b).scale;
  if (!scale)
    return nullptr;
  // The product of a group with no K is zero, and the scales of an idle expert may never have been
  // set.
  const bool mayBeEmpty = scale->kBlock == kWholeAxis && problem.k == 0;
  const StringRef name = side == Side::A ? "a_scale" : "b_scale";
  return alongSide(name, typeOf(name, spec(name).storage, scale->rowBlock, scale->kBlock), side,
                   scaleRowOrder(problem, side), stridesOf(name),
                   mayBeEmpty ? static_cast<Value>(builder(k) > 0) : nullptr);
}

View Views::globalScale(StringRef name, int entry) {
  const Value zero = builder.i32(0);
  const Value rows = (builder(k) > 0).select(builder(place.getRows()), 0);
  return make(name, typeOf(name, Storage::Strided, kWholeAxis, kWholeAxis), {place.getRow(), rows},
              {zero, k}, {zero, zero}, nullptr, entry * int{sizeof(float)});
}

View Views::bias(Value wanted) {
  const Builder::Values strides{builder.i32(bitWidth(spec("bias").type) / 8), builder.i32(0)};
  return alongSide("bias", typeOf("bias", Storage::Strided, 1, kWholeAxis), Side::B,
                   rowOrder(problem, Side::B), strides, wanted);
}

Int Views::resultColumns() { return builder(place.getColumns()) / problem.epilogue.columnRatio(); }

View Views::result(StringRef name) {
  const TensorSpec &tensor = spec(name);
  const Span columns{builder(place.getColumn()) / problem.epilogue.columnRatio(), resultColumns()};
  const bool skips = tensor.access != Access::Read && rowAlignment(problem) > 1;
  return make(name, typeOf(name, tensor.storage, 1, tensor.axes.back().block),
              {place.getRow(), place.getRows()}, columns, stridesOf(name),
              skips ? place.getSkip() : nullptr);
}

View Views::broadcast(const EpilogueInput &input) {
  const Value zero = builder.i32(0);
  Span rows{place.getRow(), place.getRows()};
  Value stride = input.variesByRow ? arguments(input.name, Field::RowStride) : zero;
  if (input.variesByColumn) {
    rows = {builder(place.getColumn()) / problem.epilogue.columnRatio(), resultColumns()};
    stride = builder.i32(bitWidth(input.type) / 8);
  }
  const int block = input.variesByRow || input.variesByColumn ? 1 : kWholeAxis;
  return make(input.name, typeOf(input.name, Storage::Strided, block, kWholeAxis), rows, {zero, k},
              {stride, zero});
}

Value Views::load(View view, Role role, int rows, Value step) {
  const ViewType type = view.getType();
  const bool mayStartInBlock = role == Role::PerColumn && type.getRowBlock() > 1;
  const int rowBlock =
      mayStartInBlock ? scaleRowsInTile(problem, config, Side::B) : type.getRowBlock();
  return LoadOp::create(builder,
                        builder.getType<FragType>(role, rows, config.tileK, type.getElementType(),
                                                  rowBlock, type.getColumnBlock(), 0),
                        view, 0, 0, step);
}

} // namespace tilegemm::tile
