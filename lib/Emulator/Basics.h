// Integer names, bit helpers and the error type that the whole emulator uses.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace tilegemm::emu {

// NOLINTBEGIN(readability-identifier-naming)
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
// NOLINTEND(readability-identifier-naming)

using Dim3 = std::array<u32, 3>;

inline constexpr unsigned kMaxLanes = 64;
inline constexpr unsigned kMaxWaves = 32;

/// One 32-bit value for each lane of a wave.
using Lanes = std::array<u32, kMaxLanes>;

constexpr u64 lowBits(unsigned count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }
constexpr u64 bitField(u64 value, unsigned low, unsigned width) {
  return (value >> low) & lowBits(width);
}
constexpr i64 signExtend(u64 value, unsigned width) {
  return width == 0 ? 0 : static_cast<i64>(value << (64 - width)) >> (64 - width);
}
constexpr u64 joinWords(u32 low, u32 high) { return low | u64{high} << 32; }
constexpr u64 divideUp(u64 value, u64 step) { return (value + step - 1) / step; }
constexpr u64 roundUp(u64 value, u64 step) { return divideUp(value, step) * step; }
constexpr u64 volume(const Dim3 &size) { return u64{size[0]} * size[1] * size[2]; }

/// The position of item `index` in a box of `size`, with x fastest.
constexpr Dim3 unflatten(u64 index, const Dim3 &size) {
  return {static_cast<u32>(index % size[0]), static_cast<u32>(index / size[0] % size[1]),
          static_cast<u32>(index / size[0] / size[1])};
}

constexpr u64 flatten(const Dim3 &position, const Dim3 &size) {
  return position[0] + size[0] * (position[1] + u64{size[1]} * position[2]);
}

template <typename Visit>
[[gnu::always_inline]] inline void forEachLane(u64 mask, Visit visit) {
  for (; mask; mask &= mask - 1)
    visit(static_cast<unsigned>(std::countr_zero(mask)));
}

/// SplitMix64. The standard distributions differ between libraries, and a seed must not.
class Random {
public:
  explicit Random(u64 seed) : state(seed) {}
  u64 next() {
    u64 value = state += 0x9E3779B97F4A7C15;
    value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
    value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
    return value ^ (value >> 31);
  }
  u64 below(u64 bound) { return next() % bound; }

private:
  u64 state;
};

struct Hex {
  u64 value;
};

void append(std::string &text, std::string_view part);
void append(std::string &text, i64 part);
void append(std::string &text, Hex part);
void append(std::string &text, const Dim3 &part);

template <typename... Parts>
[[gnu::noinline, gnu::cold]] std::string join(const Parts &...parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

/// The values of hipError_t that the emulator returns.
enum class Status : int { // NOLINT(performance-enum-size)
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  InvalidConfiguration = 9,
  InvalidDevice = 101,
  InvalidImage = 200,
  NoBinaryForGpu = 209,
  FileNotFound = 301,
  InvalidHandle = 400,
  IllegalState = 401,
  NotFound = 500,
  NotReady = 600,
  IllegalAddress = 700,
  LaunchOutOfResources = 701,
  HostMemoryNotRegistered = 713,
  LaunchFailure = 719,
  NotSupported = 801,
  StreamCaptureUnsupported = 900,
  StreamCaptureInvalidated = 901,
  StreamCaptureUnmatched = 903,
  StreamCaptureUnjoined = 904,
  CapturedEvent = 907,
  Unknown = 999,
};

/// A refused call or a fault in a kernel. It never leaves the library: the HIP calls return
/// `status`.
struct Failure : std::runtime_error {
  Failure(Status status, const std::string &text) : std::runtime_error(text), status(status) {}
  Status status;
};

template <typename... Parts>
[[noreturn, gnu::noinline, gnu::cold]] void refuse(Status status, const Parts &...parts) {
  throw Failure(status, join(parts...));
}

/// Ends the launch. The kernel, instruction, workgroup and wave are added on the way out.
template <typename... Parts>
[[noreturn]] void fault(const Parts &...parts) {
  refuse(Status::LaunchFailure, parts...);
}

} // namespace tilegemm::emu
