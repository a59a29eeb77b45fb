// The one spelling of each enumerator, shared by flags, messages and stored files.
#pragma once

#include "tilegemm/Config/KernelConfig.h"
#include "tilegemm/Config/Problem.h"

#include <array>
#include <string_view>

namespace tilegemm {

/// `Names<Enum>::all` is indexed by enumerator.
template <typename Enum>
struct Names;

template <>
struct Names<ElementType> {
  static constexpr std::array all{"e4m3", "e5m2", "e2m1", "e8m0", "bf16",
                                  "f16",  "f32",  "i32",  "i64"};
};
template <>
struct Names<GroupKind> {
  static constexpr std::array all{"dense",    "group_offsets", "m_indices",
                                  "masked_m", "k_offsets",     "group_table"};
};
template <>
struct Names<Layout> {
  static constexpr std::array all{"nt", "nn", "tn"};
};
template <>
struct Names<WeightOrder> {
  static constexpr std::array all{"plain", "tiled16"};
};
template <>
struct Names<ScaleOrder> {
  static constexpr std::array all{"strided", "n32k8", "n32k4"};
};
template <>
struct Names<ScheduleKind> {
  static constexpr std::array all{"simple", "lookahead", "interleave", "pingpong", "roles"};
};
template <>
struct Names<WorkSplit> {
  static constexpr std::array all{"tiles", "split-k", "stream-k", "stream-k-atomic", "walk"};
};

template <typename Enum>
constexpr std::string_view nameOf(Enum value) {
  return Names<Enum>::all[static_cast<size_t>(value)];
}

/// `what` names the flag or field in the error.
template <typename Enum>
Result<Enum> parseName(std::string_view text, std::string_view what) {
  std::string allowed;
  for (size_t index = 0; index < Names<Enum>::all.size(); ++index) {
    if (text == Names<Enum>::all[index])
      return static_cast<Enum>(index);
    allowed += concat(index ? ", " : "", Names<Enum>::all[index]);
  }
  return fail(what, " is '", text, "'; allowed: ", allowed);
}

} // namespace tilegemm
