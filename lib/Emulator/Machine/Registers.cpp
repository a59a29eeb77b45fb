#include "Machine/Registers.h"

#include <algorithm>

namespace tilegemm::emu {
namespace {

constexpr u32 kJunkWord = kJunkByte * 0x01010101U;

constexpr Lanes kAllUndefined = [] {
  Lanes all{};
  all.fill(~0U);
  return all;
}();

} // namespace

Registers::Registers(unsigned lanes, unsigned vgprs, unsigned agprs)
    : lanes(lanes), vgprs(vgprs), agprs(agprs),
      registerEnd(agprs ? std::max(kFirstAccumulator + agprs, kFirstVector + vgprs)
                        : kFirstVector + vgprs),
      vectors(size_t{registerEnd - kFirstVector} * lanes), undefinedVectors(vectors.size()),
      states(registerEnd), origins(registerEnd) {}

void Registers::resetRegisters(bool track) {
  scalars.fill(kJunkWord);
  scalars[kScc] = 1;
  undefinedScalars.fill(track ? ~0U : 0);
  undefinedScalars[kScc] &= 1;
  std::memset(vectors.data(), kJunkByte, vectors.size() * sizeof(u32));
  std::ranges::fill(states, track ? State::Unwritten : State::Defined);
  std::ranges::fill(origins, Origin());
  slotOffsets = {};
}

u64 Registers::hashVectors() const {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char *>(vectors.data()), vectors.size() * sizeof(u32)});
}

void Registers::noteUndefined(unsigned index) {
  origin = origins[index].reader ? origins[index] : Origin{Origin::Kind::Register, index, current};
}

void Registers::writeScalar(const Operand &operand, Tracked value) {
  for (unsigned word = 0; word < operand.count; ++word) {
    unsigned index = operand.index + word;
    scalars[index] = value.value >> (32 * word);
    undefinedScalars[index] = value.undefined >> (32 * word);
    if (!undefinedScalars[index])
      continue;
    origins[index] = origin;
    if (index - kExec < lanes / 32)
      faultUndefined("the mask of active lanes");
  }
}

u64 Registers::requireScalar(const Operand &operand, std::string_view use, u64 used) {
  Tracked read = readScalar(operand);
  if (read.undefined & used)
    faultUndefined(use);
  return read.value;
}

const u32 *Registers::findUndefinedBits(unsigned index) {
  noteUndefined(index);
  return states[index] == State::Unwritten
             ? kAllUndefined.data()
             : &undefinedVectors[(index - kFirstVector) * size_t{lanes}];
}

u64 Registers::undefinedLanes(unsigned index, unsigned count) {
  u64 mask = 0;
  for (unsigned word = 0; word < count; ++word)
    if (const u32 *undefined = undefinedBits(index + word))
      for (unsigned lane = 0; lane < lanes; ++lane)
        mask |= u64{undefined[lane] != 0} << lane;
  return mask;
}

void Registers::writeVector(unsigned index, const u32 *values, const u32 *undefined, u64 mask,
                            u32 bits) {
  if (mask == allLanes() && bits == ~0U && !undefined) {
    std::memmove(overwriteVector(index), values, lanes * sizeof(u32));
    return;
  }
  size_t first = (index - kFirstVector) * size_t{lanes};
  auto merge = [&](u32 *target, const u32 *source) {
    forEachLane(mask, [&](unsigned lane) {
      target[lane] = (target[lane] & ~bits) | (source ? source[lane] & bits : 0);
    });
  };
  merge(&vectors[first], values);
  State &state = states[index];
  if (state == State::Defined && !undefined)
    return;
  u32 *marks = &undefinedVectors[first];
  if (state != State::Mixed)
    std::fill_n(marks, lanes, state == State::Unwritten ? ~0U : 0);
  merge(marks, undefined);
  if (undefined)
    origins[index] = origin;
  u32 any = 0;
  for (unsigned lane = 0; lane < lanes; ++lane)
    any |= marks[lane];
  state = any ? State::Mixed : State::Defined;
}

void Registers::faultUndefined(std::string_view use) const {
  std::string place =
      origin.kind == Origin::Kind::Register
          ? nameOf(origin.place)
          : join(origin.kind == Origin::Kind::Lds ? "LDS" : "scratch", " byte ", Hex{origin.place});
  fault("uninitialised value: it is used as ", use, ". It comes from ", place, ", which ",
        origin.reader->describe(), " read when ",
        origin.kind == Origin::Kind::Register ? "it had never been written"
                                              : "no defined value had been written there");
}

} // namespace tilegemm::emu
