// What HIP's loader is given: an ELF code object, or clang's offload bundle of several.
#pragma once

#include "Chip.h"

#include <optional>
#include <span>
#include <vector>

namespace tilegemm::emu {

inline constexpr u64 kMaxImageBytes = u64{1} << 30;

/// Has the kernel read a byte of each page, since it reports what would be a crash here.
bool isReadable(const u8 *start, u64 size);

/// The chip's code object, if `start` is a bundle, compressed or not. Refuses a bundle that is
/// damaged or has none. HIP's calls for memory give no `size`.
std::optional<std::vector<u8>> unbundle(const Chip &chip, const u8 *start, std::optional<u64> size);

} // namespace tilegemm::emu
