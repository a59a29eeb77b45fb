// Everything that a launcher must know about a compiled kernel. It travels inside the code object.
#pragma once

#include "tilegemm/Abi/Signature.h"

namespace tilegemm {

/// Version 1 has no op and no signature: it is always a matmul, whose signature follows from its
/// problem. Every product that version 1 can describe is still written so.
constexpr int kManifestVersion = 1;
constexpr int kNewestManifestVersion = 2;
constexpr int kMaxArgumentBytes = 4096;

/// The ELF section that holds the manifest as JSON text, ended by a zero byte.
constexpr const char *kManifestSection = ".tilegemm.manifest";

/// In PTX, the first line is this followed by the manifest, and the last line is `kPtxEnd`.
constexpr std::string_view kPtxManifestPrefix = "// tilegemm.manifest ";
constexpr std::string_view kPtxEnd = "// tilegemm.end";

struct KernelManifest {
  int version = kNewestManifestVersion;
  std::string compilerVersion;
  std::string target;
  std::string kernel; ///< The symbol to launch.
  std::string op;     ///< Such as `matmul`. Empty for a kernel that was written by hand.
  /// The op's own fields, as a JSON object. They stand beside the others in the manifest's text.
  std::string opFields = "{}";
  Signature signature;
  int argumentBytes = 0;
  int threads = 0;     ///< In one workgroup, all along x.
  int sharedBytes = 0; ///< Part of an ELF code object; passed at launch for PTX.
  int clusterSize = 1; ///< In workgroups, all along x.
  /// If not 0, the kernel loops over its work, and the grid has at most this many workgroups for
  /// each compute unit.
  int workgroupsPerUnit = 0;

  bool operator==(const KernelManifest &) const = default;
};

std::string toJson(const KernelManifest &manifest);

/// Of a version 1 signature, this gives only the arguments. `readMatmul` adds the rest.
Result<KernelManifest> parseKernelManifest(std::string_view json);

} // namespace tilegemm
