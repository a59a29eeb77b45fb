#include "EditedPasses.h"

#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

#include <gtest/gtest.h>

namespace tilegemm {
namespace {

/// Adds its name to a log when it runs.
class Named : public llvm::ModulePass {
public:
  Named(std::string_view name, std::string &log) : ModulePass(id), name(name), log(log) {}

  llvm::StringRef getPassName() const override { return name; }
  bool runOnModule(llvm::Module &) override {
    log += name;
    return false;
  }

private:
  static inline char id = 0;
  std::string_view name;
  std::string &log;
};

TEST(EditedPasses, AddsAndLeavesOutAtTheFirstPassOfThatName) {
  std::string log;
  std::vector<PassEdit> edits;
  edits.push_back({"a", std::make_unique<Named>("1", log)});
  edits.push_back({"a", std::make_unique<Named>("2", log)});
  edits.push_back({"b", nullptr});
  EditedPasses passes(std::move(edits));
  for (const char *name : {"a", "b", "c", "a"})
    passes.add(new Named(name, log));
  EXPECT_TRUE(passes.verifyAllApplied());
  llvm::LLVMContext context;
  llvm::Module module("empty", context);
  passes.run(module);
  EXPECT_EQ(log, "a12ca");
}

TEST(EditedPasses, APlaceThatIsMissingIsAnError) {
  const Result<> verdict = EditedPasses(passEditsFor(**findTarget("gfx1250"))).verifyAllApplied();
  ASSERT_FALSE(verdict);
  EXPECT_EQ(verdict.error().message,
            "LLVM's pipeline has no pass 'AMDGPU Reserve WWM Registers', which 'Assign register "
            "banks' must follow; allowed: the pipeline of LLVM 22");
}

} // namespace
} // namespace tilegemm
