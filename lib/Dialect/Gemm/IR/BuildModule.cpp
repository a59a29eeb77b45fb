// Builds the op of a problem, with a memref for each tensor of its signature.
#include "tilegemm/Abi/Shapes.h"
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace tilegemm::gemm {
namespace {

ScaleAttr blockOf(MLIRContext *context, const std::optional<Scale> &scale) {
  return scale ? ScaleAttr::get(context, scale->rowBlock, scale->kBlock, scale->wordAligned)
               : nullptr;
}

/// An input's alignment is read from its strides, so these say no more than the problem does.
MemRefType withAlignment(MemRefType type, const TensorSpec &tensor) {
  const int64_t step = tensor.alignment / (bitWidth(tensor.type) / 8);
  SmallVector<int64_t> strides(type.getRank(), type.getShape().back());
  strides.back() = 1;
  return MemRefType::get(type.getShape(), type.getElementType(),
                         StridedLayoutAttr::get(type.getContext(), step, strides));
}

void setEpilogueAttributes(MatmulOp op, const Epilogue &epilogue) {
  Builder builder(op);
  if (epilogue.activation)
    op.setActivationAttr(ActivationAttr::get(op.getContext(), *epilogue.activation));
  op.setGateUpOrder(epilogue.gateUp);
  if (epilogue.outBlock != 0)
    op.setOutBlockAttr(builder.getI32IntegerAttr(epilogue.outBlock));
  if (!epilogue.region.empty())
    op.setSource(epilogue.region);
}

/// Adds an argument to the builder's function for each tensor.
llvm::StringMap<Value> addArguments(ImplicitLocOpBuilder &builder, const Signature &signature,
                                    function_ref<bool(const TensorSpec &)> statesAlignment = {}) {
  llvm::StringMap<Value> tensors;
  for (const TensorSpec &spec : signature.tensors) {
    MemRefType type = memrefFor(builder.getContext(), spec, signature.sizes);
    if (statesAlignment && statesAlignment(spec))
      type = withAlignment(type, spec);
    tensors[spec.name] = builder.getBlock()->addArgument(type, builder.getLoc());
  }
  return tensors;
}

void buildQuantize(ImplicitLocOpBuilder &builder, const QuantizeKernel &kernel) {
  const auto &[problem, tiling] = kernel;
  llvm::StringMap<Value> tensors = addArguments(builder, {sizesOf(problem), tensorsOf(problem)});
  const std::optional<Activation> &activation = problem.prologue.activation;
  QuantizeOp::create(builder, TypeRange(), builder.getStringAttr(problem.scaling->name),
                     tensors["x"], tensors["group_offsets"], tensors["x_rows"],
                     tensors["row_weights"], tensors["gradient"], tensors["out"],
                     tensors["out_scale"], tensors["column_out"], tensors["column_scale"],
                     tensors["k_offsets"], tensors["weight_gradient"], tensors["group_sums"],
                     tensors["global_scale"], tensors["amax"],
                     problem.transposes ? builder.getUnitAttr() : nullptr,
                     activation ? builder.getAttr<ActivationAttr>(*activation) : nullptr,
                     builder.getAttr<ScaleRoundingAttr>(problem.rounding),
                     builder.getI32IntegerAttr(problem.alignment),
                     builder.getStringAttr(tilingName(tiling)), nullptr);
}

/// A module with one function, to which `build` adds arguments and an op.
OwningOpRef<ModuleOp> buildFunction(MLIRContext *context, StringRef name,
                                    function_ref<void(ImplicitLocOpBuilder &)> build) {
  context->loadDialect<GemmDialect, func::FuncDialect>();
  ImplicitLocOpBuilder builder(NameLoc::get(StringAttr::get(context, "problem")), context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(builder);
  builder.setInsertionPointToStart(module->getBody());
  auto function = func::FuncOp::create(builder, name, builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  build(builder);
  func::ReturnOp::create(builder);
  function.setType(builder.getFunctionType(function.getBody().getArgumentTypes(), {}));
  return module;
}

} // namespace

MemRefType memrefFor(MLIRContext *context, const TensorSpec &tensor,
                     const std::vector<Size> &sizes) {
  SmallVector<int64_t> shape;
  for (const int64_t extent : Shapes(sizes).shapeOf(tensor))
    shape.push_back(extent == kUnknownExtent ? ShapedType::kDynamic : extent);
  // A product without groups needs no axis for them.
  if (!shape.empty() && shape.front() == 1 && tensor.axes.front().mayBroadcast)
    shape.erase(shape.begin());
  MemRefLayoutAttrInterface layout;
  if (isShuffled(tensor.storage))
    layout = ShuffledAttr::get(context, tensor.storage, static_cast<int>(shape.size()));
  return MemRefType::get(shape, tile::toMlirType(context, tensor.type), layout);
}

MatmulOp createOp(ImplicitLocOpBuilder &builder, const Problem &problem,
                  const llvm::StringMap<Value> &tensors) {
  MLIRContext *context = builder.getContext();
  SmallVector<Value> named;
  SmallVector<StringRef> names;
  const std::vector<TensorSpec> specs = tensorsOf(problem);
  for (const TensorSpec &spec : specs) {
    if (!isMatmulTensor(spec.name) || problem.namedTensors.contains(spec.name)) {
      named.push_back(tensors.lookup(spec.name));
      names.push_back(spec.name);
    }
  }
  const bool isGrouped = problem.kind != GroupKind::Dense;
  auto op = MatmulOp::create(builder, tensorTypesOf(tensors.lookup("out")), tensors.lookup("a"),
                             tensors.lookup("b"), tensors.lookup("out"), nullptr,
                             isGrouped ? tile::GroupKindAttr::get(context, problem.kind) : nullptr,
                             tensors.lookup("groups"), blockOf(context, problem.a.scale),
                             tensors.lookup("a_scale"), blockOf(context, problem.b.scale),
                             tensors.lookup("b_scale"), tensors.lookup("bias"), problem.layout,
                             problem.accumulate, nullptr, nullptr, nullptr, nullptr, named,
                             names.empty() ? nullptr : builder.getStrArrayAttr(names), nullptr,
                             nullptr, nullptr, nullptr, problem.epilogue.region.empty() ? 0 : 1);
  if (problem.outAlignment != naturalOutAlignment(problem.outColumns(), problem.outType))
    op.setOutAlignmentAttr(builder.getI32IntegerAttr(problem.outAlignment));
  setEpilogueAttributes(op, problem.epilogue);
  return op;
}

MoeStageOp createOp(ImplicitLocOpBuilder &builder, const StageKernel &kernel,
                    const llvm::StringMap<Value> &tensors) {
  MLIRContext *context = builder.getContext();
  const MoeProblem &problem = kernel.problem;
  SmallVector<Value> named;
  SmallVector<StringRef> names;
  for (const auto &[name, tensor] : problem.tensors) {
    named.push_back(tensors.lookup(name));
    names.push_back(name);
  }
  auto op = MoeStageOp::create(builder, builder.getAttr<MoeStageAttr>(kernel.stage), named,
                               builder.getStrArrayAttr(names), nullptr, nullptr, nullptr, nullptr,
                               nullptr);
  if (problem.activation)
    op.setActivationAttr(ActivationAttr::get(context, *problem.activation));
  op.setGateUpOrder(problem.gateUp);
  if (problem.aType != MoeProblem().aType || problem.aType != usualAType(problem))
    op.setAType(tile::toMlirType(context, problem.aType));
  if (problem.idAlignment != 0)
    op.setIdAlignmentAttr(builder.getI32IntegerAttr(problem.idAlignment));
  return op;
}

OwningOpRef<ModuleOp> buildModule(MLIRContext *context, const QuantizeKernel &kernel) {
  return buildFunction(context, kQuantizeOp,
                       [&](auto &builder) { buildQuantize(builder, kernel); });
}

OwningOpRef<ModuleOp> buildModule(MLIRContext *context, const StageKernel &kernel) {
  return buildFunction(context, kMoeStageOp, [&](auto &builder) {
    createOp(builder, kernel, addArguments(builder, tensorSignatureOf(kernel.problem)));
  });
}

OwningOpRef<ModuleOp> buildModule(MLIRContext *context, const Problem &problem) {
  auto isAlignedInput = [](const TensorSpec &spec) {
    return !isMatmulTensor(spec.name) && spec.alignment != 0;
  };
  MatmulOp op;
  OwningOpRef<ModuleOp> module = buildFunction(context, kMatmulOp, [&](auto &builder) {
    op = createOp(builder, problem,
                  addArguments(builder, {sizesOf(problem), tensorsOf(problem)}, isAlignedInput));
  });
  for (Region &region : op.getEpilogue())
    if (failed(parseEpilogueText(context, problem.epilogue.region, region)) || failed(verify(op)))
      return nullptr;
  return module;
}

} // namespace tilegemm::gemm
