#include "tilegemm/Target/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;

namespace tilegemm {

#define GEN_PASS_DEF_CHECKRESOURCESPASS
#include "tilegemm/Target/Passes.h.inc"

namespace {

constexpr StringLiteral kSpillMark = "tilegemm.spill";

InFlightDiagnostic emitSpill(gpu::BinaryOp binary) {
  InFlightDiagnostic error = emitError(binary.getLoc());
  error.getUnderlyingDiagnostic()->getMetadata().emplace_back(
      StringAttr::get(binary.getContext(), kSpillMark));
  return error;
}

int64_t countOf(gpu::KernelMetadataAttr kernel, StringRef name) {
  auto count = kernel.getAttr<IntegerAttr>(name);
  return count ? count.getInt() : 0;
}

int64_t scratchInAssembly(StringRef text) {
  int64_t bytes = 0;
  StringRef number = text.split(".private_segment_fixed_size:").second.ltrim();
  return number.consumeInteger(10, bytes) ? 0 : bytes;
}

LogicalResult check(gpu::BinaryOp binary) {
  for (const auto object : binary.getObjects().getAsRange<gpu::ObjectAttr>()) {
    if (!object.getProperties() || !object.getProperties().contains(kProducerProperty))
      continue;
    if (!object.getKernels()) {
      if (const int64_t scratch = scratchInAssembly(object.getObject()); scratch > 0)
        return emitSpill(binary)
               << "the kernel spills to " << scratch
               << " bytes of scratch; allowed: none. Choose a smaller tile or more waves";
      continue;
    }
    for (const gpu::KernelMetadataAttr kernel : object.getKernels())
      if (const int64_t scratch = countOf(kernel, "private_segment_fixed_size"); scratch > 0)
        return emitSpill(binary)
               << "the kernel " << kernel.getName().getValue() << " spills "
               << countOf(kernel, "vgpr_spill_count") + countOf(kernel, "sgpr_spill_count")
               << " registers to " << scratch
               << " bytes of scratch; allowed: none. Choose a smaller tile or more waves";
  }
  return success();
}

struct CheckResources : impl::CheckResourcesPassBase<CheckResources> {
  void runOnOperation() override {
    if (getOperation()
            .walk([](gpu::BinaryOp binary) { return WalkResult(check(binary)); })
            .wasInterrupted())
      signalPassFailure();
  }
};

} // namespace

bool reportsSpill(Diagnostic &diagnostic) {
  const Attribute mark = StringAttr::get(diagnostic.getLocation().getContext(), kSpillMark);
  return llvm::any_of(diagnostic.getMetadata(), [&](const DiagnosticArgument &entry) {
    return entry.getKind() == DiagnosticArgument::DiagnosticArgumentKind::Attribute &&
           entry.getAsAttribute() == mark;
  });
}

} // namespace tilegemm
