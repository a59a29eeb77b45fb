// LLVM has no hook for a machine pass, so ours go in as the back end adds its own.
#pragma once

#include "tilegemm/Chips/Target.h"

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Pass.h"

#include <vector>

namespace tilegemm {

/// A change to LLVM's pipeline at the first pass that has the display name `place`.
struct PassEdit {
  std::string_view place;
  /// It runs right after that pass. If it is null, that pass is left out instead.
  std::unique_ptr<llvm::Pass> added;
};

std::vector<PassEdit> passEditsFor(const Target &target);

class EditedPasses : public llvm::legacy::PassManager {
public:
  explicit EditedPasses(std::vector<PassEdit> edits) : pending(std::move(edits)) {}

  void add(llvm::Pass *pass) override;

  /// Another LLVM may rename a pass, and a kernel without the edit would be slow or wrong.
  Result<> verifyAllApplied() const;

private:
  std::vector<PassEdit> pending;
};

} // namespace tilegemm
