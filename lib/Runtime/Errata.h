// Finds the stored kernels that break a rule of the silicon. docs/errata.md lists the rules.
#pragma once

#include "tilegemm/Abi/Manifest.h"
#include "tilegemm/Chips/Target.h"

namespace tilegemm {

/// Such a kernel may well run right, so it is loaded all the same.
void warnOfErrata(std::string_view image, const KernelManifest &manifest, const Target &target);

} // namespace tilegemm
