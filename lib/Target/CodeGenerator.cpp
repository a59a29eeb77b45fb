#include "CodeGenerator.h"

#include "EditedPasses.h"

#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

namespace tilegemm {
namespace {

constexpr uint32_t kCodeObjectVersion = 600;
constexpr uint8_t kErrataRevision = 1;
constexpr unsigned kConstantSpace = 4;

/// Without a handler, LLVM prints an error and ends the process.
struct ErrorCollector : llvm::DiagnosticHandler {
  explicit ErrorCollector(std::string &errors) : errors(errors) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override {
    if (info.getSeverity() == llvm::DS_Error) {
      llvm::raw_string_ostream stream(errors);
      llvm::DiagnosticPrinterRawOStream printer(stream);
      info.print(printer);
    }
    return true;
  }

  std::string &errors;
};

Result<std::unique_ptr<llvm::TargetMachine>> createMachine(const Target &target) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmParser();
    LLVMInitializeAMDGPUAsmPrinter();
    LLVMInitializeAMDGPUDisassembler();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  const llvm::Triple triple{llvm::StringRef(target.triple)};
  std::string error;
  const llvm::Target *backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!backend)
    return fail(error);
  return std::unique_ptr<llvm::TargetMachine>(
      backend->createTargetMachine(triple, target.name, target.features, {}, llvm::Reloc::PIC_,
                                   std::nullopt, llvm::CodeGenOptLevel::Aggressive));
}

void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  // The tile passes have already decided what is unrolled and what is a vector.
  llvm::PipelineTuningOptions tuning;
  tuning.LoopUnrolling = false;
  tuning.LoopInterleaving = false;
  tuning.LoopVectorization = false;
  tuning.SLPVectorization = false;
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  // O3 adds loop unswitching, which would make several copies of the K loop.
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2).run(module, modules);
}

/// Instruction selection turns a clamp into v_med3 even when all lanes agree, which drags scalar
/// descriptors into vector registers. A second use of the clamp's inner half prevents that.
void keepClampsScalar(llvm::Function &function) {
  for (llvm::Instruction &instruction : llvm::instructions(function)) {
    auto *inner = llvm::dyn_cast<llvm::MinMaxIntrinsic>(&instruction);
    if (inner && inner->hasOneUse() && llvm::isa<llvm::Constant>(inner->getRHS()) &&
        llvm::isa<llvm::MinMaxIntrinsic>(inner->user_back()))
      llvm::IRBuilder<>(inner->getNextNode())
          .CreateIntrinsic(llvm::Intrinsic::fake_use, llvm::ArrayRef<llvm::Type *>(), {inner});
  }
}

/// The runtime and the emulator tell a kernel of an earlier compiler by the lack of this section.
/// Its byte counts the sets of errata, so that a later set can be told from this one.
void markErrataKept(llvm::Module &module) {
  llvm::Constant *revision = llvm::IRBuilder<>(module.getContext()).getInt8(kErrataRevision);
  auto *mark = new llvm::GlobalVariable(module, revision->getType(), /*isConstant=*/true,
                                        llvm::GlobalValue::PrivateLinkage, revision, "errata",
                                        nullptr, llvm::GlobalValue::NotThreadLocal, kConstantSpace);
  mark->setSection(kErrataSection);
}

} // namespace

Result<std::string> generateCode(llvm::Module &module, const Target &target, CodeFormat format) {
  Result<std::unique_ptr<llvm::TargetMachine>> created = createMachine(target);
  TILEGEMM_TRY(created);
  llvm::TargetMachine &machine = **created;
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  // The driver assembles PTX when it loads it, so the text is the object.
  if (machine.getTargetTriple().isNVPTX())
    format = format == CodeFormat::Object ? CodeFormat::Assembly : format;
  else
    module.addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", kCodeObjectVersion);
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", target.name);
    function.addFnAttr("target-features", target.features);
  }

  std::string errors;
  if (llvm::raw_string_ostream stream(errors); llvm::verifyModule(module, &stream))
    return fail("the kernel is not valid LLVM IR: ", errors);
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  if (format == CodeFormat::Llvm) {
    stream << module;
    return std::string(code);
  }

  module.getContext().setDiagnosticHandler(std::make_unique<ErrorCollector>(errors));
  optimize(module, machine);
  llvm::for_each(module, keepClampsScalar);
  if (machine.getTargetTriple().isAMDGCN())
    markErrataKept(module);
  EditedPasses passes(passEditsFor(target));
  if (machine.addPassesToEmitFile(passes, stream, nullptr,
                                  format == CodeFormat::Object
                                      ? llvm::CodeGenFileType::ObjectFile
                                      : llvm::CodeGenFileType::AssemblyFile))
    return fail("LLVM cannot generate code for ", target.name);
  TILEGEMM_TRY(passes.verifyAllApplied());
  passes.run(module);
  module.getContext().setDiagnosticHandler(std::make_unique<llvm::DiagnosticHandler>());
  if (!errors.empty())
    return fail("LLVM cannot compile the kernel: ", errors);
  if (format != CodeFormat::Object)
    return std::string(code);
  if (target.errata.stallsOnUnusedSources)
    TILEGEMM_TRY(zeroUnusedSources(code, target));
  return linkCodeObject(code.str());
}

} // namespace tilegemm
