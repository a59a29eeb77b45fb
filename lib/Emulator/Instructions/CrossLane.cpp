// Instructions that move data between lanes.
#include "Instructions/Decoder.h"
#include "Instructions/VectorAlu.h"
#include "Machine/Cluster.h"

namespace tilegemm::emu {
namespace {

constexpr unsigned kRow = 16;
constexpr unsigned kNoLane = Dpp::kNoLane;

/// A copy of a register, for instructions that may overwrite their source.
struct Snapshot {
  Lanes values{};
  Lanes undefined{};

  Snapshot() = default;
  Snapshot(Wave &wave, const Operand &operand) {
    unsigned index = wave.resolve(operand);
    std::copy_n(wave.vector(index), wave.lanes, values.data());
    if (const u32 *bits = wave.undefinedBits(index))
      std::copy_n(bits, wave.lanes, undefined.data());
  }

  Tracked operator[](unsigned lane) const { return {values[lane], undefined[lane]}; }
  void set(unsigned lane, Tracked value) {
    values[lane] = value.value;
    undefined[lane] = value.undefined;
  }
  void write(Wave &wave, const Operand &operand, u64 mask) const {
    wave.writeVector(wave.resolve(operand), values.data(),
                     undefined == Lanes{} ? nullptr : undefined.data(), mask);
  }
};

Operand readSelect(Decoder &decoder, size_t position) {
  return decoder.read(decoder.syntax.operand(position), Slot::Fixed, Role::LaneSelect);
}

unsigned selectedLane(Wave &wave, const Operand &select) {
  return wave.requireScalar(select, "a lane number", wave.lanes - 1) % wave.lanes;
}

template <bool First>
void decodeReadLane(Decoder &decoder) {
  Operand result = decoder.write(decoder.syntax.operand(0));
  Operand source = decoder.read(decoder.syntax.operand(1), Slot::Source0);
  Operand select = First ? Operand() : readSelect(decoder, 2);
  decoder.instruction.timing.readsLane = true;
  decoder.instruction.execute = [=](Wave &wave) {
    unsigned lane = First ? std::countr_zero(wave.exec()) % 64 : selectedLane(wave, select);
    unsigned index = wave.resolve(source);
    const u32 *undefined = wave.undefinedBits(index);
    wave.writeScalar(result, {wave.vector(index)[lane], undefined ? undefined[lane] : 0});
  };
}

void decodeWriteLane(Decoder &decoder) {
  Operand result = decoder.write(decoder.syntax.operand(0));
  Operand source = decoder.read(decoder.syntax.operand(1)), select = readSelect(decoder, 2);
  if (!source.isRegister())
    source = Operand::integer(constantBits(source, 32));
  decoder.instruction.execute = [=](Wave &wave) {
    unsigned lane = selectedLane(wave, select);
    Snapshot data;
    data.set(lane, wave.readScalar(source));
    data.write(wave, result, u64{1} << lane);
  };
}

/// Swaps the odd groups of lanes of one register with the even groups of another.
template <unsigned Group>
void decodeSwap(Decoder &decoder) {
  Operand first = decoder.read(decoder.write(decoder.syntax.operand(0)), Slot::Result);
  Operand second = decoder.write(decoder.syntax.operand(1), Slot::Source0);
  decoder.read(second, Slot::Source0);
  decoder.instruction.timing.crossLane = true;
  decoder.instruction.execute = [=](Wave &wave) {
    Snapshot odd(wave, first), even(wave, second);
    for (unsigned lane = 0; lane < wave.lanes; ++lane) {
      if (!(lane & Group))
        continue;
      std::swap(odd.values[lane], even.values[lane - Group]);
      std::swap(odd.undefined[lane], even.undefined[lane - Group]);
    }
    odd.write(wave, first, wave.exec());
    even.write(wave, second, wave.exec());
  };
}

/// Each lane reads a lane of its own row, or of the other row.
template <unsigned RowFlip>
void decodePermuteInRows(Decoder &decoder) {
  Operand result = decoder.write(decoder.syntax.operand(0));
  Operand source = decoder.read(decoder.syntax.operand(1), Slot::Source0);
  Operand low = readSelect(decoder, 2), high = readSelect(decoder, 3);
  unsigned flags = decoder.syntax.bits("op_sel");
  decoder.instruction.execute = [=](Wave &wave) {
    bool readsInactive = flags & 1, readsZero = flags & 2;
    u64 selects = joinWords(wave.requireScalar(low, "lane numbers"),
                            wave.requireScalar(high, "lane numbers"));
    Snapshot from(wave, source), to;
    u64 written = wave.exec();
    for (unsigned lane = 0; lane < wave.lanes; ++lane) {
      unsigned other = ((lane & kRow) ^ RowFlip) | bitField(selects, 4 * (lane % kRow), 4);
      if (readsInactive || bitField(wave.exec(), other, 1))
        to.set(lane, from[other]);
      else if (!readsZero)
        written &= ~(u64{1} << lane);
    }
    to.write(wave, result, written);
  };
}

/// Each active lane reads the lane that `choose(wave, lane)` gives, whether that is active or not.
template <typename Choose>
void defineGather(Decoder &decoder, Choose choose) {
  Operand result = decoder.write(decoder.syntax.operand(0));
  Operand source = decoder.read(decoder.syntax.operand(1), Slot::Source0);
  decoder.instruction.execute = [=](Wave &wave) {
    Snapshot from(wave, source), to;
    forEachLane(wave.exec(),
                [&](unsigned lane) { to.set(lane, from[choose(wave, lane) % wave.lanes]); });
    to.write(wave, result, wave.exec());
  };
}

template <unsigned RowFlip>
void decodePermuteByLane(Decoder &decoder) {
  Operand selects = decoder.read(decoder.syntax.operand(2), Slot::Source1);
  defineGather(decoder, [=](Wave &wave, unsigned lane) {
    unsigned index = wave.resolve(selects);
    if (const u32 *undefined = wave.undefinedBits(index); undefined && undefined[lane] % kRow)
      wave.faultUndefined("a lane number");
    return ((lane & kRow) ^ RowFlip) | wave.vector(index)[lane] % kRow;
  });
}

enum class GroupMove : u8 { Broadcast, Up, Down, Xor };

/// Moves data inside groups of lanes. A lane whose source is outside its group keeps its own.
template <GroupMove Move>
void decodePermuteInGroups(Decoder &decoder) {
  Operand amount = readSelect(decoder, 2), size = readSelect(decoder, 3);
  defineGather(decoder, [=](Wave &wave, unsigned lane) {
    u64 n = static_cast<u32>(wave.requireScalar(amount, "a lane number"));
    u32 width = wave.requireScalar(size, "a number of lanes");
    if (!std::has_single_bit(width) || width > wave.lanes)
      fault("a group of ", width, " lanes; it must be a power of two up to ", wave.lanes);
    u64 own = lane % width;
    u64 other = std::array{n % width, own - n, own + n, own ^ n}[static_cast<size_t>(Move)];
    return other < width ? lane - own + other : lane;
  });
}

/// These use the LDS unit's crossbar, but not its memory.
void useCrossbar(Decoder &decoder) {
  decoder.instruction.kind = Class::Lds;
  decoder.instruction.queue = Queue::Lds;
}

template <bool Backward, bool ReadsInactive = false>
void decodeLdsPermute(Decoder &decoder) {
  useCrossbar(decoder);
  Operand result = decoder.write(decoder.syntax.operand(0));
  Operand address = decoder.read(decoder.syntax.operand(1), Slot::Source0);
  Operand source = decoder.read(decoder.syntax.operand(2), Slot::Source1);
  decoder.instruction.execute = [=, offset = decoder.syntax.number("offset")](Wave &wave) {
    Snapshot addresses(wave, address), from(wave, source), to;
    forEachLane(wave.exec(), [&](unsigned lane) {
      unsigned other = (addresses.values[lane] + offset) / 4 % wave.lanes;
      if (!Backward)
        to.set(other, from[lane]);
      else if (ReadsInactive || bitField(wave.exec(), other, 1))
        to.set(lane, from[other]);
      if (addresses.undefined[lane] / 4 % wave.lanes)
        to.undefined[Backward ? lane : other] = ~0U;
    });
    to.write(wave, result, wave.exec());
  };
}

unsigned swizzledLane(u16 pattern, unsigned lane) {
  if (pattern >= 0xE000)
    throw Unsupported("the FFT pattern");
  if (pattern >= 0xC000) {
    unsigned fixed = bitField(pattern, 0, 5), turn = bitField(pattern, 5, 5);
    unsigned turned = bitField(pattern, 10, 1) ? lane - turn : lane + turn;
    return (lane & (fixed | 32)) | (turned & ~fixed & 31);
  }
  if (pattern >= 0x8000)
    return (lane & ~3U) | bitField(pattern, 2 * (lane % 4), 2);
  return ((lane & (bitField(pattern, 0, 5) | 32)) | bitField(pattern, 5, 5)) ^
         bitField(pattern, 10, 5);
}

void decodeSwizzle(Decoder &decoder) {
  useCrossbar(decoder);
  Operand result = decoder.write(decoder.syntax.operand(0));
  Operand source = decoder.read(decoder.syntax.operand(1), Slot::Source0);
  decoder.syntax.word("offset");
  std::array<u8, kMaxLanes> others{};
  for (unsigned lane = 0; lane < kMaxLanes; ++lane)
    others[lane] = swizzledLane(decoder.immediate(), lane);
  decoder.instruction.execute = [=](Wave &wave) {
    Snapshot from(wave, source), to;
    for (unsigned lane = 0; lane < wave.lanes; ++lane)
      if (bitField(wave.exec(), others[lane], 1))
        to.set(lane, from[others[lane]]);
    to.write(wave, result, wave.exec());
  };
}

struct Row {
  std::string_view names;
  void (*decode)(Decoder &);
};

constexpr Row kRows[] = {
    {"v_readfirstlane_b32", decodeReadLane<true>},
    {"v_readlane_b32", decodeReadLane<false>},
    {"v_writelane_b32", decodeWriteLane},
    {"v_permlane16_swap_b32", decodeSwap<16>},
    {"v_permlane32_swap_b32", decodeSwap<32>},
    {"v_permlane16_b32", decodePermuteInRows<0>},
    {"v_permlanex16_b32", decodePermuteInRows<kRow>},
    {"v_permlane16_var_b32", decodePermuteByLane<0>},
    {"v_permlanex16_var_b32", decodePermuteByLane<kRow>},
    {"v_permlane_bcast_b32", decodePermuteInGroups<GroupMove::Broadcast>},
    {"v_permlane_up_b32", decodePermuteInGroups<GroupMove::Up>},
    {"v_permlane_down_b32", decodePermuteInGroups<GroupMove::Down>},
    {"v_permlane_xor_b32", decodePermuteInGroups<GroupMove::Xor>},
    {"ds_permute_b32", decodeLdsPermute<false>},
    {"ds_bpermute_b32", decodeLdsPermute<true>},
    {"ds_bpermute_fi_b32", decodeLdsPermute<true, true>},
    {"ds_swizzle_b32", decodeSwizzle},
};

struct DppControl {
  std::string_view name;
  unsigned (*sourceLane)(unsigned lane, unsigned amount);
};

constexpr unsigned inRow(unsigned lane, unsigned position) {
  return lane / kRow * kRow + position % kRow;
}

constexpr DppControl kDppControls[] = {
    {"row_shl",
     [](unsigned lane, unsigned n) { return lane % kRow + n < kRow ? lane + n : kNoLane; }},
    {"row_shr", [](unsigned lane, unsigned n) { return lane % kRow >= n ? lane - n : kNoLane; }},
    {"row_ror", [](unsigned lane, unsigned n) { return inRow(lane, lane - n); }},
    {"row_mirror", [](unsigned lane, unsigned) { return lane ^ 15; }},
    {"row_half_mirror", [](unsigned lane, unsigned) { return lane ^ 7; }},
    {"row_xmask", [](unsigned lane, unsigned n) { return lane ^ n; }},
    {"row_share", inRow},
    {"row_newbcast", inRow},
    {"row_bcast", [](unsigned lane, unsigned n) { return lane <= n ? kNoLane : (lane & ~n) - 1; }},
    {"wave_shl", [](unsigned lane, unsigned) { return lane < 63 ? lane + 1 : kNoLane; }},
    {"wave_shr", [](unsigned lane, unsigned) { return lane > 0 ? lane - 1 : kNoLane; }},
    {"wave_rol", [](unsigned lane, unsigned) { return (lane + 1) % 64; }},
    {"wave_ror", [](unsigned lane, unsigned) { return (lane - 1) % 64; }},
};

} // namespace

std::optional<Dpp> decodeDpp(Syntax &syntax, unsigned lanes) {
  std::function<unsigned(unsigned)> sourceLane;
  std::vector<unsigned> eight = syntax.list("dpp8");
  if (auto order = eight.empty() ? syntax.list("quad_perm") : eight; !order.empty())
    sourceLane = [order](unsigned lane) {
      return lane - lane % order.size() + order[lane % order.size()];
    };
  for (const DppControl &control : kDppControls)
    if (std::optional<std::string> value = syntax.word(control.name))
      sourceLane = [&control, amount = value->empty() ? 0 : std::stoi(*value)](unsigned lane) {
        return control.sourceLane(lane, amount);
      };
  if (!sourceLane)
    return std::nullopt;

  Dpp dpp{.readsZero = syntax.number("bound_ctrl") || !eight.empty(),
          .readsInactive = syntax.number("fi") != 0};
  u64 rows = syntax.number("row_mask", 15), banks = syntax.number("bank_mask", 15);
  for (unsigned lane = 0; lane < lanes; ++lane) {
    dpp.sourceLanes[lane] = sourceLane(lane);
    dpp.writableLanes |= (rows >> (lane / kRow) & banks >> (lane % kRow / 4) & 1) << lane;
  }
  return dpp;
}

bool decodeCrossLane(Decoder &decoder) {
  static const MnemonicTable<Row> kTable(kRows);
  const Row *row = kTable.find(decoder.syntax.mnemonic);
  if (!row)
    return false;
  decoder.instruction.kind = Class::Valu;
  row->decode(decoder);
  return true;
}

} // namespace tilegemm::emu
