#include "Instructions/LaneData.h"

#include "Instructions/Arithmetic.h"
#include "Instructions/Decoder.h"
#include "Machine/Cluster.h"

#include <utility>

namespace tilegemm::emu {
namespace {

struct SizeName {
  std::string_view names;
  u8 bytes;
  bool isSigned = false;
};

constexpr SizeName kSizes[] = {
    {"byte ubyte b8 u8", 1}, {"sbyte i8", 1, true}, {"short ushort b16 u16", 2},
    {"sshort i16", 2, true}, {"dword b32", 4},      {"dwordx2 b64", 8},
    {"dwordx3 b96", 12},     {"dwordx4 b128", 16},  {"dwordx8 b256", 32},
    {"dwordx16 b512", 64},
};

template <float (*Widen)(u16), u16 (*Narrow)(float)>
u64 addPacked(u64 old, u64 data, u64) {
  return packHalves(Narrow(Widen(old) + Widen(data)), Narrow(Widen(old >> 16) + Widen(data >> 16)));
}

#define UPDATE(...) [](u64 old, u64 data, u64 compare) -> u64 { return __VA_ARGS__; }

constexpr AtomicOperation kAtomics[] = {
    {"add add_u32", 4, UPDATE(old + data)},
    {"add_x2 add_u64", 8, UPDATE(old + data)},
    {"sub sub_u32", 4, UPDATE(old - data)},
    {"sub_x2 sub_u64", 8, UPDATE(old - data)},
    {"inc inc_u32", 4, UPDATE(old >= data ? 0 : old + 1)},
    {"dec dec_u32", 4, UPDATE(old == 0 || old > data ? data : old - 1)},
    {"and and_b32", 4, UPDATE(data & old)},
    {"or or_b32", 4, UPDATE(data | old)},
    {"xor xor_b32", 4, UPDATE(data ^ old)},
    {"and_x2 and_b64", 8, UPDATE(data & old)},
    {"or_x2 or_b64", 8, UPDATE(data | old)},
    {"umin min_u32", 4, UPDATE(std::min(old, data))},
    {"umax max_u32", 4, UPDATE(std::max(old, data))},
    {"smin min_i32", 4, UPDATE(std::min(signExtend(old, 32), signExtend(data, 32)))},
    {"smax max_i32", 4, UPDATE(std::max(signExtend(old, 32), signExtend(data, 32)))},
    {"swap swap_b32 wrxchg_b32 storexchg_b32", 4, UPDATE(data)},
    {"swap_x2 swap_b64", 8, UPDATE(data)},
    {"cmpswap cmpswap_b32", 4, UPDATE(old == compare ? data : old), false, true},
    {"cmpswap_x2 cmpswap_b64", 8, UPDATE(old == compare ? data : old), false, true},
    {"add_f32", 4, UPDATE(asBits(asFloat(old) + asFloat(data))), true},
    {"min_num_f32", 4, UPDATE(asBits(minNumber(asFloat(old), asFloat(data)))), true},
    {"max_num_f32", 4, UPDATE(asBits(maxNumber(asFloat(old), asFloat(data)))), true},
    {"pk_add_f16", 4, addPacked<fromHalf, toHalf>, true},
    {"pk_add_bf16", 4, addPacked<fromBf16, toBf16>, true},
};

#undef UPDATE

/// For a ds_* instruction, also checks alignment and counts bank conflicts. No source says what a
/// copy from global memory needs or costs.
const Footprint &findFootprint(Wave &wave, const Lanes &addresses, u64 mask, unsigned bytes,
                               bool write) {
  Workgroup &group = wave.group;
  const LanePattern &pattern =
      group.lds.patterns.find(wave.launch.chip, addresses, mask, bytes, write);
  if (wave.current->kind != Class::Lds)
    return pattern.footprint;
  if (!pattern.isAligned)
    wave.dispute("disputed access: an LDS address is not a multiple of ", std::bit_ceil(bytes),
                 ", and whether the hardware rounds it down depends on a mode");
  group.statistics.ldsCycles += pattern.cycles;
  group.statistics.conflictCycles[wave.current->index] += pattern.conflicts;
  if (group.cluster.observer)
    group.cluster.observer->ldsCycles += pattern.cycles;
  return pattern.footprint;
}

/// Calls `body` with the size as a constant, where it is a common one, so that copies are inlined.
template <typename Body>
void withSize(unsigned count, Body body) {
  if (count == 16)
    body(std::integral_constant<unsigned, 16>());
  else if (count == 8)
    body(std::integral_constant<unsigned, 8>());
  else if (count == 4)
    body(std::integral_constant<unsigned, 4>());
  else
    body(count);
}

} // namespace

std::optional<DataShape> DataShape::parse(std::string_view name) {
  static const MnemonicTable<SizeName> kTable(kSizes);
  Half half = Half::None;
  if (consumePrefix(name, "d16_hi_") || consumeSuffix(name, "_d16_hi"))
    half = Half::High;
  else if (consumePrefix(name, "d16_") || consumeSuffix(name, "_d16"))
    half = Half::Low;
  const SizeName *size = kTable.find(name);
  return size ? std::optional(DataShape{size->bytes, size->isSigned, half}) : std::nullopt;
}

const AtomicOperation *findAtomic(std::string_view name) {
  static const MnemonicTable<AtomicOperation> kTable(kAtomics);
  return kTable.find(name);
}

u8 *LaneData::undefinedBytes(unsigned lane) {
  if (!std::exchange(hasUndefined, true))
    undefined = {};
  return reinterpret_cast<u8 *>(undefined[lane].data());
}

bool LaneData::isUndefined(unsigned lane, unsigned count) const {
  const auto *marks = reinterpret_cast<const u8 *>(undefined[lane].data());
  return hasUndefined && std::any_of(marks, marks + count, [](u8 mark) { return mark != 0; });
}

u64 LaneData::asInteger(unsigned lane, unsigned count) {
  return count == 4 ? values[lane][0] : joinWords(values[lane][0], values[lane][1]);
}

void LaneData::takeFrom(Wave &wave, const Operand &source, DataShape shape) {
  unsigned shift = shape.half == DataShape::Half::High ? 16 : 0, lanes = wave.lanes;
  for (unsigned word = 0; word < divideUp(shape.bytes, 4); ++word) {
    unsigned index = wave.resolve(source) + word;
    const u32 *from = wave.vector(index);
    for (unsigned lane = 0; lane < lanes; ++lane)
      values[lane][word] = from[lane] >> shift;
    if (const u32 *marks = wave.undefinedBits(index)) {
      undefinedBytes(0);
      for (unsigned lane = 0; lane < lanes; ++lane)
        undefined[lane][word] = marks[lane] >> shift;
    }
  }
}

void LaneData::giveTo(Wave &wave, const Operand &result, DataShape shape, u64 mask) {
  unsigned first = wave.resolve(result), lanes = wave.lanes;
  if (shape.bytes == 16 && mask == wave.allLanes() && !hasUndefined) {
    std::array<u32 *, 4> to{};
    for (unsigned word = 0; word < 4; ++word)
      to[word] = wave.overwriteVector(first + word);
    using Quad [[gnu::vector_size(16)]] = u32;
    for (unsigned lane = 0; lane < lanes; lane += 4) {
      std::array<Quad, 4> rows;
      std::memcpy(&rows, &values[lane], sizeof(rows));
      for (unsigned word = 0; word < 4; ++word) {
        Quad column{rows[0][word], rows[1][word], rows[2][word], rows[3][word]};
        std::memcpy(to[word] + lane, &column, sizeof(column));
      }
    }
    return;
  }

  unsigned width = std::min(8U * shape.bytes, 32U);
  unsigned shift = shape.half == DataShape::Half::High ? 16 : 0;
  u32 bits = shape.half == DataShape::Half::None ? ~0U : 0xFFFFU << shift;
  for (unsigned word = 0; word < divideUp(shape.bytes, 4); ++word) {
    auto extract = [&](const Words &from, Lanes &to) {
      for (unsigned lane = 0; lane < lanes; ++lane) {
        u32 top = from[lane][word] << (32 - width);
        to[lane] = (shape.isSigned ? static_cast<i32>(top) >> (32 - width) : top >> (32 - width))
                   << shift;
      }
      return to.data();
    };
    Lanes loaded, marks;
    wave.writeVector(first + word, extract(values, loaded),
                     hasUndefined ? extract(undefined, marks) : nullptr, mask, bits);
  }
}

void LaneData::readLds(Wave &wave, const Lanes &addresses, u64 mask, unsigned count) {
  if (!mask)
    return;
  Lds &lds = wave.group.lds;
  bool someUndefined = lds.beginRead(wave, findFootprint(wave, addresses, mask, count, false));
  withSize(count, [&](auto size) {
    forEachLane(mask, [&](unsigned lane) { lds.read(addresses[lane], bytes(lane), size); });
  });
  forEachLane(someUndefined ? mask : 0, [&](unsigned lane) {
    for (unsigned byte = 0; byte < count; ++byte)
      undefinedBytes(lane)[byte] = lds.isUndefined(wave, addresses[lane] + byte) ? 0xFF : 0;
  });
}

void LaneData::writeLds(Wave &wave, const Lanes &addresses, u64 mask, unsigned count) {
  if (!mask)
    return;
  Lds &lds = wave.group.lds;
  lds.beginWrite(wave, findFootprint(wave, addresses, mask, count, true));
  withSize(count, [&](auto size) {
    forEachLane(mask, [&](unsigned lane) { lds.write(addresses[lane], bytes(lane), size); });
  });
  lds.endWrite();
  forEachLane(hasUndefined ? mask : 0, [&](unsigned lane) {
    for (unsigned byte = 0; byte < count; ++byte)
      if (undefinedBytes(lane)[byte])
        lds.markUndefined(addresses[lane] + byte);
  });
}

Lanes readAddresses(Wave &wave, const Operand &operand, u32 offset, u64 mask) {
  Lanes addresses{};
  if (!operand.isPresent()) {
    addresses.fill(offset);
    return addresses;
  }
  unsigned index = wave.resolve(operand), lanes = wave.lanes;
  if (wave.undefinedLanes(index) & mask)
    wave.faultUndefined("an address");
  const u32 *values = wave.vector(index);
  for (unsigned lane = 0; lane < lanes; ++lane)
    addresses[lane] = values[lane] + offset;
  return addresses;
}

} // namespace tilegemm::emu
