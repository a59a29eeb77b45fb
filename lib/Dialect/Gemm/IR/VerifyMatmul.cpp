// Checks a gemm.matmul against the signature of its problem.
#include "Operands.h"
#include "tilegemm/Abi/Shapes.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace tilegemm::gemm {
namespace {

LogicalResult verifyParts(MatmulOp op) {
  const GroupKind kind = op.getKind().value_or(GroupKind::Dense);
  if (!op.getGroups() == hasIndexTensor(kind))
    return op.emitOpError() << "of kind " << nameOf(kind)
                            << (op.getGroups() ? " cannot have" : " needs") << " groups";
  if (!op.getAScale() != !op.getABlock() || !op.getBScale() != !op.getBBlock())
    return op.emitOpError("needs a #gemm.scale for each scale, and for nothing else");
  const ArrayRef<Attribute> names =
      op.getNamesAttr() ? op.getNamesAttr().getValue() : ArrayRef<Attribute>();
  if (names.size() != op.getNamed().size())
    return op.emitOpError("needs a name of its own for each tensor behind `with`");
  for (llvm::StringSet<> seen; const auto &[name, tensor] : op.getTensors())
    if (!seen.insert(name).second)
      return op.emitOpError() << "has two tensors named " << name << "; allowed: one";
  if (op.getEpilogue().size() > 1)
    return op.emitOpError() << "has " << op.getEpilogue().size() << " epilogues; allowed: one";
  for (const auto &[name, tensor] : op.getTensors())
    if (const Type element = tensor.getType().getElementType(); !tile::toElementType(element))
      return op.emitOpError()
             << "has " << name << " of " << element
             << "; allowed: f8E4M3FN, f8E5M2 or f4E2M1FN operands, f32, bf16, f16 or f8E8M0FNU "
                "scales, f32, bf16 or f16 results and bias, and i32 or i64 indices";
  if (isa<TensorType>(op.getOut().getType()) && !op.getScaleDestination() &&
      op.getTensor("out_scale"))
    return op.emitOpError("has out_scale behind `with`; allowed on tensors: behind `into`");
  return verifyTensorForm(op, op.getTensors());
}

/// The problem is read from the shape of b, so this comes before anything is known of the others.
LogicalResult verifyWeights(MatmulOp op) {
  const GroupKind kind = op.getKind().value_or(GroupKind::Dense);
  const ShapedType b = op.getB().getType();
  if (const int rank = rowOf(kind).stacksB ? 3 : 2; b.getRank() != rank)
    return op.emitOpError() << "has b of rank " << b.getRank() << "; allowed: " << rank;
  const int swapped = op.getLayout() == Layout::NT ? 0 : 1;
  if (b.isDynamicDim(b.getRank() - 2 + swapped))
    return op.emitOpError("has a dynamic N in b; allowed: a static one");
  if (b.isDynamicDim(b.getRank() - 1 - swapped) && !hasLaunchK(kind))
    return op.emitOpError("has a dynamic K in b; allowed with this kind of groups: a static one");
  return success();
}

LogicalResult verifyLayout(MatmulOp op, const TensorSpec &tensor, MemRefType type) {
  const bool contiguous =
      !isScaleStorage(tensor.storage) && type.getRank() > 0 && !tensor.axes.back().mayBroadcast;
  auto shuffled = dyn_cast<ShuffledAttr>(type.getLayout());
  if (shuffled ? shuffled.getOrder() == tensor.storage
               : type.isStrided() && (!contiguous || type.isLastDimUnitStride()))
    return success();
  return op.emitOpError() << "has " << tensor.name << " with layout " << type.getLayout()
                          << "; allowed: strides" << (contiguous ? " that end in 1" : "")
                          << ", or a shuffle that is meant for that tensor";
}

} // namespace

LogicalResult MatmulOp::verify() {
  return success(succeeded(verifyParts(*this)) && succeeded(verifyWeights(*this)));
}

// Reading the problem prints the region, which must have been verified.
LogicalResult MatmulOp::verifyRegions() {
  for (Region &region : getEpilogue()) {
    Block &body = region.front();
    if (body.empty() || !isa<YieldOp>(body.back()))
      return emitOpError("must end its epilogue with gemm.yield");
    for (Operation &op : body.without_terminator())
      if (failed(tile::verifyScalarOp(&op)))
        return failure();
  }

  const Problem problem = getProblem();
  const std::vector<TensorSpec> tensors = tensorsOf(problem);
  for (const TensorSpec &tensor : tensors)
    if (failed(verifyLayout(*this, tensor, bufferTypeOf(getTensor(tensor.name)))))
      return failure();
  Result<> verdict = verifyProblem(problem);
  Shapes shapes(sizesOf(problem));
  for (const TensorSpec &tensor : tensors)
    verdict = verdict.and_then(
        [&] { return shapes.match(tensor, getTensor(tensor.name).getType().getShape()); });
  if (!verdict)
    return emitOpError(verdict.error().message);

  const Epilogue &epilogue = problem.epilogue;
  const size_t values = epilogue.activation ? 1 : epilogue.columnRatio();
  const SmallVector<Type> allowed(values + epilogue.inputs.size(), Float32Type::get(getContext()));
  for (Region &region : getEpilogue())
    if (TypeRange(region.getArgumentTypes()) != TypeRange(allowed))
      return emitOpError() << "has an epilogue that takes (" << region.getArgumentTypes()
                           << "); allowed: (" << allowed << "), for "
                           << (values == 2 ? "the gate, the up value" : "the value") << " and "
                           << epilogue.inputs.size() << " input(s)";
  return success();
}

} // namespace tilegemm::gemm
