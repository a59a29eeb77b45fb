// Registration and attributes.
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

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
  addOperations<MatmulOp>();
}

Type gemm::argumentType(MLIRContext *context, Argument argument) {
  if (isTensorMap(argument))
    return tile::TensorMapType::get(context);
  if (isPointer(argument))
    return LLVM::LLVMPointerType::get(context, 1);
  return IntegerType::get(context, 8 * sizeOf(argument));
}

LogicalResult GemmDialect::verifyRegionArgAttribute(Operation *op, unsigned regionIndex,
                                                    unsigned index, NamedAttribute attribute) {
  auto name = dyn_cast<StringAttr>(attribute.getValue());
  if (attribute.getName() != kArgumentAttr || !name)
    return op->emitOpError() << "has " << attribute.getName().getValue() << " = "
                             << attribute.getValue() << " on argument " << index
                             << "; allowed: " << kArgumentAttr << " with a string";
  const Result<Argument> argument = parseName<Argument>(name.getValue(), "gemm.argument");
  if (!argument)
    return op->emitOpError(argument.error().message);
  auto function = dyn_cast<FunctionOpInterface>(op);
  const Type allowed = argumentType(getContext(), *argument);
  if (function && function.getArgumentTypes()[index] != allowed)
    return op->emitOpError() << "takes " << name << " as " << function.getArgumentTypes()[index]
                             << "; allowed: " << allowed;
  return success();
}

LogicalResult ShuffledAttr::verify(function_ref<InFlightDiagnostic()> emitError, Storage order,
                                   int rank) {
  if (!llvm::is_contained({Storage::Tiled16, Storage::N32K8, Storage::N32K4}, order))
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
