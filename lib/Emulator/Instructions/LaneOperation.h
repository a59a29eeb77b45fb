// VALU operations as pure functions of one lane's sources. A row's C++ signature gives the
// widths of its operands, and VectorAlu.cpp supplies all that is common: modifiers, packing, DPP
// and SDWA.
#pragma once

#include "Instructions/Arithmetic.h"
#include "Instructions/Formats.h"

#include <optional>
#include <span>
#include <utility>

namespace tilegemm::emu {

/// A source that is no operand: the lane's number. Overflow is another.
enum class LaneId : u32 {};

/// A result that also sets the lane's bit of a scalar mask.
template <typename T>
struct Carried {
  T value;
  bool carry;
};

struct LaneType {
  /// 1 for a bit of a scalar mask, and 0 for a source that is no operand or for no value.
  u8 width = 0;
  bool isFloat = false;
  bool isSigned = false;
  /// Of a 16-bit float, or of each of a pair.
  std::optional<Format> narrow;
};

/// A value of up to 64 bits in each lane.
struct LaneValues {
  const u32 *low;
  const u32 *high;
};

struct LaneResults {
  Lanes low;
  Lanes high;
  Lanes carry;
};

inline constexpr unsigned kMaxSources = 4;

struct LaneSources {
  std::array<LaneValues, kMaxSources> values;
  Overflow overflow;
};

enum class LaneTrait : u8 {
  None,
  /// The old result is the last source.
  Accumulates,
  Transcendental,
  /// The last source is the `bitop3` modifier.
  TruthTable,
  /// The last source is the `neg_lo` modifier, which says which of the others are signed.
  Signs,
};

struct LaneOperation {
  std::string_view names;
  void (*apply)(const LaneSources &, LaneResults &, unsigned lanes);
  LaneType result;
  bool carries;
  u8 sourceCount;
  std::array<LaneType, kMaxSources> sources;
  LaneTrait trait;
};

std::span<const LaneOperation> integerOperations();
std::span<const LaneOperation> floatOperations();

struct TypedOperations {
  std::string_view suffix;
  std::span<const LaneOperation> operations;
};

std::span<const TypedOperations> realOperations();

namespace detail {

template <typename T>
inline constexpr LaneType kLaneType{std::is_same_v<T, bool> ? 1 : sizeof(T) * 8,
                                    !std::is_integral_v<T>, std::is_signed_v<T>};
template <>
inline constexpr LaneType kLaneType<LaneId>{};
template <>
inline constexpr LaneType kLaneType<Overflow>{};
template <Format Of>
inline constexpr LaneType kLaneType<Narrow<Of>>{16, true, true, Of};
template <Format Of>
inline constexpr LaneType kLaneType<NarrowPair<Of>>{32, true, true, Of};

template <typename T>
T fromLane(const LaneValues &values, Overflow overflow, unsigned lane) {
  if constexpr (std::is_same_v<T, LaneId>)
    return LaneId{lane};
  else if constexpr (std::is_same_v<T, Overflow>)
    return overflow;
  else if constexpr (kLaneType<T>.narrow.has_value())
    return T::fromBits(values.low[lane]);
  else if constexpr (sizeof(T) == 8)
    return std::bit_cast<T>(joinWords(values.low[lane], values.high[lane]));
  else if constexpr (sizeof(T) == 4)
    return std::bit_cast<T>(values.low[lane]);
  else if constexpr (sizeof(T) == 2)
    return std::bit_cast<T>(static_cast<u16>(values.low[lane]));
  else
    return values.low[lane] & 1;
}

template <typename T>
T rounded(T value, Overflow) {
  return value;
}
template <Format Of>
u16 rounded(Narrow<Of> value, Overflow overflow) {
  return encodeElement<Of>(value, overflow);
}
template <Format Of>
u32 rounded(NarrowPair<Of> pair, Overflow overflow) {
  return packHalves(encodeElement<Of>(pair.low, overflow), encodeElement<Of>(pair.high, overflow));
}

template <typename T>
struct ResultOf {
  static constexpr bool kCarries = sizeof(T) == 1;
  static constexpr LaneType kType = kCarries ? LaneType() : kLaneType<T>;

  static void store(T exact, Overflow overflow, LaneResults &results, unsigned lane) {
    auto value = rounded(exact, overflow);
    if constexpr (sizeof(value) == 8) {
      results.low[lane] = std::bit_cast<u64>(value);
      results.high[lane] = std::bit_cast<u64>(value) >> 32;
    } else if constexpr (sizeof(value) == 4) {
      results.low[lane] = std::bit_cast<u32>(value);
    } else if constexpr (sizeof(value) == 2) {
      results.low[lane] = std::bit_cast<u16>(value);
    } else {
      results.carry[lane] = value;
    }
  }
};

template <typename T>
struct ResultOf<Carried<T>> {
  static constexpr bool kCarries = true;
  static constexpr LaneType kType = kLaneType<T>;

  static void store(Carried<T> value, Overflow overflow, LaneResults &results, unsigned lane) {
    ResultOf<T>::store(value.value, overflow, results, lane);
    results.carry[lane] = value.carry;
  }
};

template <typename Function, typename Result, typename... Sources, size_t... Positions>
constexpr LaneOperation describe(std::string_view names, LaneTrait trait,
                                 Result (Function::*)(Sources...) const,
                                 std::index_sequence<Positions...>) {
  auto apply = [](const LaneSources &sources, LaneResults &__restrict results, unsigned lanes) {
    for (unsigned lane = 0; lane < lanes; ++lane)
      ResultOf<Result>::store(
          Function()(fromLane<Sources>(sources.values[Positions], sources.overflow, lane)...),
          sources.overflow, results, lane);
  };
  return {names,
          apply,
          ResultOf<Result>::kType,
          ResultOf<Result>::kCarries,
          sizeof...(Sources),
          {kLaneType<Sources>...},
          trait};
}

template <typename Function, typename Result, typename... Sources>
constexpr auto positions(Result (Function::*)(Sources...) const) {
  return std::index_sequence_for<Sources...>();
}

} // namespace detail

template <typename Function>
constexpr LaneOperation op(std::string_view names, Function, LaneTrait trait = LaneTrait::None) {
  return detail::describe(names, trait, &Function::operator(),
                          detail::positions(&Function::operator()));
}

} // namespace tilegemm::emu
