// A loaded ELF code object and its kernels.
#pragma once

#include "Code/Program.h"

#include <memory>
#include <optional>

namespace tilegemm::emu {

class CodeObject;

struct KernelArgument {
  u32 offset;
  u32 size;
  /// The metadata's .value_kind. The launch fills in those that start with "hidden_".
  std::string kind;

  bool isHidden() const { return kind.starts_with("hidden_"); }
};

/// What a wave finds in its first SGPRs, in this order, if its kernel asks for it.
enum class UserSgpr : u8 {
  ScratchBuffer,
  DispatchPointer,
  QueuePointer,
  KernargPointer,
  DispatchId,
  FlatScratch,
  ScratchSize
};

/// FP16_OVFL, in the MODE register.
inline constexpr unsigned kClampsOverflowBit = 23;

struct Kernel {
  const CodeObject *object = nullptr;
  std::string name;
  const Instruction *entry = nullptr;

  u32 ldsBytes = 0;
  u32 scratchBytes = 0;
  u32 kernargBytes = 0;
  u32 vgprs = 0;
  u32 agprs = 0;
  u32 sgprs = 0;

  std::vector<UserSgpr> userSgprs;
  u32 userSgprCount = 0;
  u32 preloadOffset = 0;
  u32 preloadWords = 0;
  std::array<bool, 3> wantsWorkgroupId{};
  u32 mode = 0;

  std::vector<KernelArgument> arguments;
  u32 maxThreads = 1024;
  std::optional<Dim3> requiredBlock;
  std::optional<Dim3> requiredCluster;
};

class CodeObject {
public:
  /// Refuses a file that is damaged or is for another chip.
  CodeObject(const Chip &chip, std::span<const u8> file);
  CodeObject(const CodeObject &) = delete;

  /// The length of the ELF file at `start`, which HIP is given without one. Refuses a file whose
  /// headers point at memory that cannot be read.
  static size_t measure(const void *start);

  const Chip &chip;
  /// The segments, at their addresses. Kernels may read it.
  std::vector<u8> image;
  Program program;
  std::vector<Kernel> kernels;
  /// Whether TileGEMM compiled it, which makes it subject to the strictest reading of each source.
  bool hasManifest = false;
  /// Whether its compiler knew the rules of Checks/Errata.h.
  bool keepsErrata = false;
};

} // namespace tilegemm::emu
