// Compares the runtime's declarations of a driver's interface with the driver's own.
#pragma once

#include <cstddef>
#include <type_traits>

/// What a caller must agree on: handles are pointers, and enumerations are integers.
template <typename Ours, typename Theirs>
constexpr bool passedAlike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using OurTarget = std::remove_pointer_t<Ours>;
    using TheirTarget = std::remove_pointer_t<Theirs>;
    if constexpr (std::is_void_v<OurTarget>)
      return !std::is_pointer_v<TheirTarget>;
    else
      return passedAlike<OurTarget, TheirTarget>();
  } else if constexpr (std::is_class_v<Ours>) {
    return sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs);
  } else {
    return std::is_same_v<Ours, Theirs> || (std::is_enum_v<Theirs> && std::is_same_v<Ours, int>);
  }
}

template <typename OurResult, typename... Ours, typename TheirResult, typename... Theirs>
constexpr bool calledAlike(OurResult (*)(Ours...), TheirResult (*)(Theirs...)) {
  return passedAlike<OurResult, TheirResult>() && (passedAlike<Ours, Theirs>() && ...);
}

#define CHECK_FIELD(Ours, Theirs, field)                                                           \
  static_assert(offsetof(Ours, field) == offsetof(Theirs, field) &&                                \
                sizeof(Ours::field) == sizeof(Theirs::field))
