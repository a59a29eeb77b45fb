// Checks a #gemm.signature, by itself and against the kernel that carries it.
#include "tilegemm/Dialect/Gemm/IR/Gemm.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace tilegemm::gemm {
namespace {

constexpr int kMaxWorkgroupsPerUnit = 1024;

/// A launcher learns the sizes from the tensors' shapes, in order.
Result<> verifySizesAreGiven(const Signature &signature) {
  llvm::StringSet<> known{""};
  for (const TensorSpec &tensor : signature.tensors) {
    for (const Axis &axis : tensor.axes) {
      if (axis.block == 1)
        known.insert(axis.size);
      if (!known.contains(axis.size))
        return fail(tensor.name, " divides the size ", axis.size,
                    "; allowed: one that an earlier axis holds undivided");
    }
  }
  for (const Axis &axis : signature.grid)
    if (!known.contains(axis.size))
      return fail("the grid has the size ", axis.size, "; allowed: one that a tensor has");
  return {};
}

/// Counted from the last axis.
std::optional<size_t> axisSteppedBy(Field field) {
  constexpr std::array kStrides{Field::KStride, Field::RowStride, Field::GroupStride};
  const auto *found = llvm::find(kStrides, field);
  return found == kStrides.end() ? std::nullopt : std::optional<size_t>(found - kStrides.begin());
}

/// The signature has been verified, so the argument's tensor exists.
Result<> noteArgument(const KernelArgument &argument, Signature &signature) {
  if (llvm::is_contained({Field::Map, Field::Counters, Field::Partials}, argument.field))
    return fail("the kernel takes ", argument.name(),
                ", which only a gemm.matmul provides; allowed: addresses, strides, sizes and "
                "workgroups");
  const std::optional<size_t> fromLast = axisSteppedBy(argument.field);
  if (!fromLast)
    return {};
  std::vector<Axis> &axes =
      std::ranges::find(signature.tensors, argument.subject, &TensorSpec::name)->axes;
  if (axes.size() <= *fromLast)
    return fail("the kernel takes ", argument.name(), ", but ", argument.subject, " has rank ",
                axes.size(), "; allowed: a rank from ", *fromLast + 1);
  axes[axes.size() - 1 - *fromLast].stride = argument.field;
  return {};
}

Result<> complete(Signature &signature) {
  TILEGEMM_TRY(verifySignature(signature));
  for (const KernelArgument &argument : signature.arguments)
    TILEGEMM_TRY(noteArgument(argument, signature));
  if (const int bytes = layOutArguments(signature.arguments); bytes > kMaxArgumentBytes)
    return fail("the kernel takes ", bytes, " bytes of arguments; allowed: at most ",
                kMaxArgumentBytes);
  return {};
}

} // namespace

LogicalResult SignatureAttr::verify(function_ref<InFlightDiagnostic()> emitError, Signature value,
                                    int workgroupsPerUnit) {
  const Result<> verdict =
      verifySignature(value).and_then([&] { return verifySizesAreGiven(value); });
  if (!verdict)
    return emitError() << verdict.error().message;
  if (workgroupsPerUnit < 0 || workgroupsPerUnit > kMaxWorkgroupsPerUnit)
    return emitError() << "per_unit is " << workgroupsPerUnit << "; allowed: 1 to "
                       << kMaxWorkgroupsPerUnit;
  return success();
}

FailureOr<Signature> SignatureAttr::completeFor(Operation *function) const {
  auto kernel = dyn_cast<gpu::GPUFuncOp>(function);
  if (!kernel || !kernel.isKernel())
    return function->emitOpError()
           << "has a " << kSignatureAttr << "; allowed: on a gpu.func kernel";
  FailureOr<std::vector<KernelArgument>> arguments = declaredArguments(kernel);
  if (failed(arguments))
    return failure();
  Signature signature = getValue();
  signature.arguments = std::move(*arguments);
  if (const Result<> verdict = complete(signature); !verdict)
    return function->emitError(verdict.error().message);
  return signature;
}

FailureOr<std::vector<KernelArgument>> declaredArguments(gpu::GPUFuncOp kernel) {
  std::vector<KernelArgument> arguments;
  for (auto [index, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    auto name = kernel.getArgAttrOfType<StringAttr>(index, kArgumentAttr);
    if (!name)
      return kernel.emitOpError() << "has no " << kArgumentAttr << " on argument " << index
                                  << "; allowed: the name of what a launcher must pass there";
    arguments.push_back(KernelArgument::named(name.getValue(), isa<LLVM::LLVMPointerType>(type)));
  }
  return arguments;
}

LogicalResult GemmDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  auto signature = dyn_cast<SignatureAttr>(attribute.getValue());
  if (attribute.getName() != kSignatureAttr)
    return success();
  if (!signature)
    return op->emitOpError() << "has " << kSignatureAttr << " = " << attribute.getValue()
                             << "; allowed: a #gemm.signature";
  // Upstream's lowering copies a kernel's attributes.
  return isa<LLVM::LLVMFuncOp>(op) ? success() : LogicalResult(signature.completeFor(op));
}

} // namespace tilegemm::gemm
