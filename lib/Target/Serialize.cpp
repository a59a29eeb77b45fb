#include "CodeGenerator.h"

#include "tilegemm/Dialect/Tile/Utils/Kernel.h"
#include "tilegemm/Ops/Matmul/Manifest.h"
#include "tilegemm/Target/Passes.h"

#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVM/ROCDL/Utils.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/BinaryFormat/Dwarf.h"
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

/// MLIR passes an op's line on to LLVM only inside a function that has a subprogram.
void addLineTables(gpu::GPUModuleOp module) {
  MLIRContext *context = module.getContext();
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    const auto place = function.getLoc()->findInstanceOf<FileLineColLoc>();
    if (!place || function.isExternal() ||
        function.getLoc()->findInstanceOf<FusedLocWith<LLVM::DISubprogramAttr>>())
      continue;
    auto newId = [&] { return DistinctAttr::create(UnitAttr::get(context)); };
    const auto file = LLVM::DIFileAttr::get(context, place.getFilename(), "");
    const auto unit = LLVM::DICompileUnitAttr::get(
        newId(), llvm::dwarf::DW_LANG_C, file, StringAttr::get(context, "TileGEMM"),
        /*isOptimized=*/true, LLVM::DIEmissionKind::LineTablesOnly);
    const auto subprogram = LLVM::DISubprogramAttr::get(
        context, newId(), unit, file, function.getNameAttr(), function.getNameAttr(), file,
        place.getLine(), place.getLine(),
        LLVM::DISubprogramFlags::Definition | LLVM::DISubprogramFlags::Optimized,
        LLVM::DISubroutineTypeAttr::get(context, llvm::dwarf::DW_CC_normal, {}), {}, {});
    function->setLoc(FusedLoc::get(context, {function.getLoc()}, subprogram));
  }
}

LogicalResult serialize(gpu::GPUModuleOp module, const Target &target, CodeFormat format) {
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, context, "tilegemm");
  if (!translated)
    return failure();
  Result<std::string> code = generateCode(*translated, target, format);
  if (!code)
    return emitError(module.getLoc(), code.error().message);

  OpBuilder builder(module);
  const bool isPtx = target.hasVirtualIsa, linked = format == CodeFormat::Object && !isPtx;
  if (auto manifest = module->getAttrOfType<StringAttr>(tile::kManifestAttr);
      manifest && isPtx && format != CodeFormat::Llvm)
    *code = concat(kPtxManifestPrefix, manifest.str(), "\n", *code, kPtxEnd, "\n");
  const auto object = gpu::ObjectAttr::get(
      isPtx && module.getTargetsAttr()
          ? module.getTargetsAttr()[0]
          : ROCDL::ROCDLTargetAttr::get(module.getContext(), 3, "amdgcn-amd-amdhsa", target.name,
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
    registerNVVMDialectTranslation(registry);
    NVVM::registerNVVMTargetInterfaceExternalModels(registry);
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
      if (target && debugInfo)
        addLineTables(module);
      return WalkResult(target ? serialize(module, *target, *wanted) : success());
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace tilegemm
