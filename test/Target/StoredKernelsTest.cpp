// PTX loads only on a GPU, so the warning about it is tested apart from a driver.
#include "Errata.h"

#include "tilegemm/Runtime/Warnings.h"

#include <gtest/gtest.h>

namespace tilegemm {
namespace {

std::string warningAbout(const std::string &ptx) {
  std::string caught;
  setWarningHandler(
      [](const char *message, void *text) { *static_cast<std::string *>(text) += message; },
      &caught);
  const KernelManifest manifest{.compilerVersion = "0.1.0", .kernel = "stored"};
  warnOfErrata(ptx, manifest, **findTarget("sm_90a"));
  setWarningHandler(nullptr, nullptr);
  return caught;
}

TEST(StoredKernels, PtxThatEndsOnARelaxedBarrierIsToBeCompiledAgain) {
  const std::string relaxed = "barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;\n";
  EXPECT_EQ(warningAbout(relaxed), "");
  EXPECT_EQ(warningAbout(relaxed + "barrier.cluster.arrive;\n"), "");
  EXPECT_EQ(warningAbout(relaxed + relaxed),
            "the kernel stored, from TileGEMM 0.1.0, may end while its cluster still signals it, "
            "so it may fail on a real sm_90a; compile it again");
}

} // namespace
} // namespace tilegemm
