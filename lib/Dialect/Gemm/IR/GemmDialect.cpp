// Registration and attributes.
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

#include "../../Tile/IR/Inliner.h"
#include "Syntax.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilegemm;
using namespace tilegemm::gemm;

#include "tilegemm/Dialect/Gemm/IR/GemmDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "tilegemm/Dialect/Gemm/IR/GemmAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "tilegemm/Dialect/Gemm/IR/GemmOps.cpp.inc"

void GemmDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "tilegemm/Dialect/Gemm/IR/GemmAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "tilegemm/Dialect/Gemm/IR/GemmOps.cpp.inc"
      >();
  addInterfaces<InlinesEveryOp>();
}

Type gemm::argumentType(MLIRContext *context, Field field) {
  if (field == Field::Map)
    return tile::TensorMapType::get(context);
  if (field == Field::Address || field == Field::Counters || field == Field::Partials)
    return LLVM::LLVMPointerType::get(context, 1);
  return IntegerType::get(context, 8 * sizeOf(field));
}

Type gemm::argumentType(MLIRContext *context, Argument argument) {
  return argumentType(context, KernelArgument::named(nameOf(argument), isPointer(argument)).field);
}

LogicalResult GemmDialect::verifyRegionArgAttribute(Operation *op, unsigned regionIndex,
                                                    unsigned index, NamedAttribute attribute) {
  auto name = dyn_cast<StringAttr>(attribute.getValue());
  if (attribute.getName() != kArgumentAttr || !name)
    return op->emitOpError() << "has " << attribute.getName().getValue() << " = "
                             << attribute.getValue() << " on argument " << index
                             << "; allowed: " << kArgumentAttr << " with a string";
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function)
    return success();
  const Type type = function.getArgumentTypes()[index];
  const Type allowed = argumentType(
      getContext(), KernelArgument::named(name.getValue(), isa<LLVM::LLVMPointerType>(type)).field);
  if (type != allowed)
    return op->emitOpError() << "takes " << name << " as " << type << "; allowed: " << allowed;
  return success();
}

namespace {

std::optional<float> valueOf(FloatAttr number) {
  return number ? std::optional(static_cast<float>(number.getValueAsDouble())) : std::nullopt;
}

} // namespace

ActivationAttr ActivationAttr::get(MLIRContext *context, const Activation &activation) {
  const Activation defaults = makeActivation(activation.name).value_or(Activation());
  auto given = [&](float Activation::*field) {
    return activation.*field == defaults.*field
               ? nullptr
               : FloatAttr::get(Float32Type::get(context), activation.*field);
  };
  return get(context, activation.name, given(&Activation::alpha), given(&Activation::beta),
             given(&Activation::limit));
}

Activation ActivationAttr::getValue() const {
  return *makeActivation(getFunction(), valueOf(getAlpha()), valueOf(getBeta()),
                         valueOf(getLimit()));
}

LogicalResult ActivationAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                     StringRef function, FloatAttr alpha, FloatAttr beta,
                                     FloatAttr limit) {
  const Result<Activation> activation =
      makeActivation(function, valueOf(alpha), valueOf(beta), valueOf(limit));
  if (!activation)
    return emitError() << activation.error().message;
  return success();
}

LogicalResult ShuffledAttr::verify(function_ref<InFlightDiagnostic()> emitError, Storage order,
                                   int rank) {
  if (!isShuffled(order))
    return emitError() << "the order is " << nameOf(order) << "; allowed: tiled16, n32k8, n32k4";
  if (rank != 2 && rank != 3)
    return emitError() << "the rank is " << rank << "; allowed: 2 or 3";
  return success();
}

/// Maps an index to the digits of its place, outermost first. Columns count bytes.
AffineMap ShuffledAttr::getAffineMap() const {
  const AffineExpr row = getAffineDimExpr(getRank() - 2, getContext());
  const AffineExpr column = getAffineDimExpr(getRank() - 1, getContext());
  SmallVector<AffineExpr> digits;
  if (getRank() == 3)
    digits.push_back(getAffineDimExpr(0, getContext()));
  if (getOrder() == Storage::Tiled16)
    digits.append({row.floorDiv(16), column.floorDiv(16), row % 16, column % 16});
  else if (getOrder() == Storage::N32K4)
    digits.append({row.floorDiv(32), column.floorDiv(4), row % 32, column % 4});
  else
    digits.append({row.floorDiv(32), column.floorDiv(8), column % 4, row % 16,
                   column.floorDiv(4) % 2, row.floorDiv(16) % 2});
  return AffineMap::get(getRank(), 0, digits, getContext());
}

bool ShuffledAttr::isIdentity() const { return false; }

LogicalResult ShuffledAttr::verifyLayout(ArrayRef<int64_t> shape,
                                         function_ref<InFlightDiagnostic()> emitError) const {
  if (std::ssize(shape) == getRank())
    return success();
  return emitError() << "the memref has rank " << shape.size() << "; allowed by " << *this << ": "
                     << getRank();
}

LogicalResult ShuffledAttr::getStridesAndOffset(ArrayRef<int64_t> shape,
                                                SmallVectorImpl<int64_t> &strides,
                                                int64_t &offset) const {
  return failure();
}
