#include "tilegemm/Ops/Matmul/Layout/Schedule.h"

#include <array>

namespace tilegemm {
namespace {

using Kind = ScheduleEvent::Kind;
using enum Side;

constexpr ScheduleEvent copy(Side side, int part, int ahead = 0) {
  return {.kind = Kind::Copy, .side = side, .part = part, .ahead = ahead};
}
constexpr ScheduleEvent read(Side side, int part, int ahead = 0) {
  return {.kind = Kind::Read, .side = side, .part = part, .ahead = ahead};
}
constexpr ScheduleEvent multiply(int partA, int partB) {
  return {.kind = Kind::Multiply, .part = partA, .partB = partB};
}
constexpr ScheduleEvent kBarrier{.kind = Kind::Barrier};
constexpr ScheduleEvent kFence{.kind = Kind::Fence};

// One row is one phase. No table holds a wait: tile-insert-waits derives them.
// clang-format off
constexpr std::array kSimple{
    kBarrier,
    read(A, 0), read(B, 0), copy(B, 0, -1), copy(A, 0, -1), kFence,
    multiply(0, 0)};

constexpr std::array kLookahead{
    read(B, 1),                multiply(0, 0), kFence,
    read(A, 1),                multiply(0, 1), kBarrier,
    read(A, 0, 1), copy(A, 0), multiply(1, 0), kFence,
    read(B, 0, 1), copy(B, 0), multiply(1, 1)};

constexpr std::array kInterleave{
    kBarrier,
    read(B, 1),    copy(A, 0), multiply(0, 0), kFence,
    read(A, 1),    copy(B, 0), multiply(0, 1), kBarrier,
    read(A, 0, 1), copy(B, 1), multiply(1, 0), kFence,
    read(B, 0, 1), copy(A, 1), multiply(1, 1)};

constexpr std::array kPingPong{
    read(A, 0),    copy(B, 0), kBarrier, multiply(0, 0), kBarrier,
    read(B, 1),    copy(A, 0), kBarrier, multiply(0, 1), kBarrier,
    read(A, 1),    copy(B, 1), kBarrier, multiply(1, 0), kBarrier,
    read(B, 0, 1), copy(A, 1), kBarrier, multiply(1, 1), kBarrier};
// clang-format on

// Indexed by ScheduleKind.
constexpr std::array kSchedules{
    Schedule{.parts = 1, .copyParts = 1, .staggered = false, .events = kSimple},
    Schedule{.parts = 2, .copyParts = 1, .staggered = false, .events = kLookahead},
    Schedule{.parts = 2, .copyParts = 2, .staggered = false, .events = kInterleave},
    Schedule{.parts = 2, .copyParts = 2, .staggered = true, .events = kPingPong},
    // Barriers in shared memory order the roles, so no table does.
    Schedule{.parts = 1, .copyParts = 1, .staggered = false, .events = {}},
    Schedule{.parts = 1, .copyParts = 1, .staggered = false, .events = {}},
    Schedule{.parts = 1, .copyParts = 1, .staggered = false, .events = {}},
};

} // namespace

const Schedule &scheduleOf(ScheduleKind kind) { return kSchedules[static_cast<size_t>(kind)]; }

} // namespace tilegemm
