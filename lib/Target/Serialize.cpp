#include "CodeGenerator.h"

#include "tilegemm/Dialect/Tile/Utils/Kernel.h"
#include "tilegemm/Target/Passes.h"

#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Target/LLVM/ROCDL/Utils.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Module.h"

using namespace mlir;

namespace tilegemm {

#define GEN_PASS_DEF_SERIALIZEPASS
#include "tilegemm/Target/Passes.h.inc"

template <>
struct Names<CodeFormat> {
  static constexpr std::array all{"object", "asm", "llvm"};
};

namespace {

LogicalResult serialize(gpu::GPUModuleOp module, const Target &target, CodeFormat format) {
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, context, "tilegemm");
  if (!translated)
    return failure();
  const Result<std::string> code = generateAmdCode(*translated, target, format);
  if (!code)
    return emitError(module.getLoc(), code.error().message);

  OpBuilder builder(module);
  const bool linked = format == CodeFormat::Object;
  const auto object = gpu::ObjectAttr::get(
      ROCDL::ROCDLTargetAttr::get(module.getContext(), 3, "amdgcn-amd-amdhsa", target.name,
                                  target.features),
      linked ? gpu::CompilationTarget::Binary : gpu::CompilationTarget::Assembly,
      builder.getStringAttr(*code),
      builder.getDictionaryAttr(builder.getNamedAttr(kProducerProperty, builder.getUnitAttr())),
      linked ? ROCDL::getKernelMetadata(module, ArrayRef(code->data(), code->size())) : nullptr);
  gpu::BinaryOp::create(builder, module.getLoc(), module.getName(), nullptr,
                        builder.getArrayAttr(object));
  module.erase();
  return success();
}

struct Serialize : impl::SerializePassBase<Serialize> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registerGPUDialectTranslation(registry);
    registerLLVMDialectTranslation(registry);
    registerROCDLDialectTranslation(registry);
  }

  void runOnOperation() override {
    const Result<CodeFormat> wanted = parseName<CodeFormat>(format.getValue(), "format");
    if (!wanted) {
      emitError(getOperation().getLoc(), wanted.error().message);
      return signalPassFailure();
    }
    const WalkResult result = getOperation().walk([&](gpu::GPUModuleOp module) {
      const Target *target = tile::targetOf(module);
      return WalkResult(target ? serialize(module, *target, *wanted) : success());
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm
