#include "EditedPasses.h"

#include "MachinePasses.h"

namespace tilegemm {

std::vector<PassEdit> passEditsFor(const Target &target) {
  std::vector<PassEdit> edits;
  auto addAfter = [&](std::string_view place, llvm::Pass *pass) {
    edits.push_back({place, std::unique_ptr<llvm::Pass>(pass)});
  };
  if (target.errata.dropsPackedFma)
    addAfter("Process Implicit Definitions", createStraightenPackedFmaPass());
  if (target.bankRegisters != 0)
    addAfter("AMDGPU Reserve WWM Registers", createRegisterBanksPass(target));
  // LLVM 22 misses the WMMA hazards that follow a v_dual instruction. The feature `-vopd` is no
  // alternative: it makes LLVM drop a wave32 kernel silently.
  if (target.instructions == InstructionSet::Wmma)
    edits.push_back({"GCN Create VOPD Instructions", nullptr});
  if (target.copyEngine == CopyEngine::TensorMover)
    addAfter("SI Memory Legalizer", createEarlySetUpPass());
  if (target.instructions == InstructionSet::Wmma)
    addAfter("SI Memory Legalizer", createPadTranscendentalsPass());
  if (target.errata.maxTensorCopies != 0)
    addAfter("SI Memory Legalizer", createLimitTensorCopiesPass(target.errata.maxTensorCopies));
  if (target.errata.needsEntrySequence)
    addAfter("AMDGPU Insert waits for SGPR read hazards", createEntrySequencePass());
  return edits;
}

void EditedPasses::add(llvm::Pass *pass) {
  std::unique_ptr<llvm::Pass> owned(pass);
  const std::string name(pass->getPassName());
  auto isHere = [&](const PassEdit &edit) { return edit.place == name; };
  if (llvm::none_of(pending, [&](const PassEdit &edit) { return isHere(edit) && !edit.added; }))
    PassManager::add(owned.release());
  for (PassEdit &edit : pending)
    if (isHere(edit) && edit.added)
      PassManager::add(edit.added.release());
  std::erase_if(pending, isHere);
}

Result<> EditedPasses::verifyAllApplied() const {
  if (pending.empty())
    return {};
  const PassEdit &edit = pending.front();
  return fail("LLVM's pipeline has no pass '", edit.place, "', which ",
              edit.added ? concat("'", edit.added->getPassName().str(), "' must follow")
                         : "must be left out",
              "; allowed: the pipeline of LLVM 22");
}

} // namespace tilegemm
