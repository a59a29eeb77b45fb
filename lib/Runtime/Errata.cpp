#include "Errata.h"

#include "tilegemm/Runtime/Warnings.h"

#include <cstring>

namespace tilegemm {
namespace {

/// Looks for the first word of v_pk_fma_f32 with op_sel:[0,1,0].
bool hasDroppedFma(std::string_view image) {
  constexpr uint32_t kOpcodeAndOpSel = 0xFFFF3800, kDropped = 0xD3B01000;
  for (uint32_t word = 0; image.size() >= sizeof(word); image.remove_prefix(sizeof(word))) {
    std::memcpy(&word, image.data(), sizeof(word));
    if ((word & kOpcodeAndOpSel) == kDropped)
      return true;
  }
  return false;
}

/// The relaxed cluster barrier at a kernel's start is right. A second one stands before its exit.
bool exitsRelaxed(std::string_view ptx) {
  constexpr std::string_view kArrive = "barrier.cluster.arrive.relaxed";
  return ptx.find(kArrive) != ptx.rfind(kArrive);
}

/// Empty if there is none.
std::string_view flawOf(std::string_view image, const Target &target) {
  if (target.hasWarpGroups())
    return exitsRelaxed(image) ? "may end while its cluster still signals it" : "";
  if (image.find(kErrataSection) != std::string_view::npos)
    return "";
  if (target.errata.needsEntrySequence)
    return "lacks the entry sequence that the chip requires";
  if (target.errata.dropsPackedFma && hasDroppedFma(image))
    return "has a form of v_pk_fma_f32 that sometimes drops a result";
  return "";
}

} // namespace

void warnOfErrata(std::string_view image, const KernelManifest &manifest, const Target &target) {
  if (const std::string_view flaw = flawOf(image, target); !flaw.empty())
    warn(concat("the kernel ", manifest.kernel, ", from TileGEMM ", manifest.compilerVersion, ", ",
                flaw, ", so it may fail on a real ", target.name, "; compile it again"));
}

} // namespace tilegemm
