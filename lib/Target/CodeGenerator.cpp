#include "CodeGenerator.h"

#include "MachinePasses.h"

#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

namespace tilegemm {
namespace {

constexpr uint32_t kCodeObjectVersion = 600;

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

/// LLVM 22 misses the WMMA hazards that follow a v_dual instruction, so the pass that forms them is
/// skipped. The feature `-vopd` is no alternative: it makes LLVM drop a wave32 kernel silently.
struct NoDualIssue : llvm::OptPassGate {
  bool isEnabled() const override { return true; }
  bool shouldRunPass(llvm::StringRef pass, llvm::StringRef) const override {
    return !pass.contains_insensitive("vopd");
  }
};

/// LLVM has no hook for a machine pass, so ours go in as the back end adds its own.
struct CodePasses : llvm::legacy::PassManager {
  explicit CodePasses(const Target &target) : target(target) {}

  void add(llvm::Pass *pass) override {
    const std::string name(pass->getPassName());
    PassManager::add(pass);
    if (target.bankRegisters != 0 && name == "AMDGPU Reserve WWM Registers")
      PassManager::add(createRegisterBanksPass(target));
    if (target.copyEngine == CopyEngine::TensorMover && name == "SI Memory Legalizer")
      PassManager::add(createEarlySetUpPass());
  }

  const Target &target;
};

Result<std::unique_ptr<llvm::TargetMachine>> createMachine(const Target &target) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmParser();
    LLVMInitializeAMDGPUAsmPrinter();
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
  static NoDualIssue gate;
  module.getContext().setOptPassGate(gate);
  optimize(module, machine);
  llvm::for_each(module, keepClampsScalar);
  CodePasses passes(target);
  if (machine.addPassesToEmitFile(passes, stream, nullptr,
                                  format == CodeFormat::Object
                                      ? llvm::CodeGenFileType::ObjectFile
                                      : llvm::CodeGenFileType::AssemblyFile))
    return fail("LLVM cannot generate code for ", target.name);
  passes.run(module);
  module.getContext().setDiagnosticHandler(std::make_unique<llvm::DiagnosticHandler>());
  if (!errors.empty())
    return fail("LLVM cannot compile the kernel: ", errors);
  return format == CodeFormat::Object ? linkCodeObject(code.str()) : std::string(code);
}

} // namespace tilegemm
