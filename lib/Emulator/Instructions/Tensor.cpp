// The Tensor Data Mover: one instruction copies a tile of up to five dimensions between global
// memory and LDS.
#include "Instructions/Decoder.h"
#include "Machine/Cluster.h"
#include "Machine/GlobalAccess.h"

#include <utility>

namespace tilegemm::emu {
namespace {

constexpr unsigned kRank = 5;

/// The four groups of SGPRs. Only the fields that are read need be defined.
class Descriptor {
public:
  Descriptor(Wave &wave, const std::array<Operand, 4> &groups) : wave(wave), groups(groups) {}

  u64 field(unsigned group, unsigned low, unsigned width) const {
    u64 value = 0;
    for (unsigned done = 0; done < width;) {
      unsigned bit = (low + done) % 32, size = std::min(width - done, 32 - bit);
      u64 word = wave.requireScalar(groups[group].word((low + done) / 32), "a tensor descriptor",
                                    lowBits(size) << bit);
      value |= bitField(word, bit, size) << done;
      done += size;
    }
    return value;
  }

private:
  Wave &wave;
  const std::array<Operand, 4> &groups;
};

/// Sizes along dimension 0 and all strides are in bytes.
struct Transfer {
  u64 global;
  u32 lds;
  u32 mask;
  std::array<u64, kRank> tile{0, 1, 1, 1, 1};
  /// What remains of the tensor from the tile's origin.
  std::array<u64, kRank> extent{0, 1, 1, 1, 1};
  std::array<u64, kRank> stride{};
  u64 padInterval = 0;
  u64 padBytes = 0;
  /// In gather mode, the tensor's row for each row of the tile.
  std::vector<u64> rows;

  u64 hash() const {
    u64 value = 0;
    for (const auto &list : {tile, extent, stride})
      for (u64 item : list)
        value = Random(value).next() ^ item;
    return value;
  }
};

Transfer readTransfer(const Descriptor &descriptor) {
  if (descriptor.field(0, 126, 2) != 2)
    fault("the tensor descriptor's type is ", descriptor.field(0, 126, 2), ", and it must be 2");
  if (descriptor.field(1, 18, 2))
    fault("unknown instruction: the emulator's tensor copies neither iterate nor arrive at an LDS "
          "barrier");
  Transfer transfer{descriptor.field(0, 64, 57), static_cast<u32>(descriptor.field(0, 32, 32)),
                    static_cast<u32>(descriptor.field(1, 0, 16))};
  unsigned size = 1 << descriptor.field(1, 16, 2);
  transfer.tile[0] = descriptor.field(1, 112, 16) * size;
  transfer.extent[0] = descriptor.field(1, 48, 32) * size;
  if (descriptor.field(1, 20, 1)) {
    transfer.padInterval = 8 << descriptor.field(1, 22, 3);
    transfer.padBytes = 4 * (descriptor.field(1, 25, 7) + 1);
  }

  // The group and the first bit of each further dimension's size, extent and stride.
  struct Place {
    unsigned group, low;
  };
  constexpr Place kFields[kRank - 1][3] = {{{1, 128}, {1, 80}, {1, 160}},
                                           {{1, 144}, {2, 0}, {1, 208}},
                                           {{2, 112}, {2, 32}, {2, 64}},
                                           {{3, 80}, {3, 48}, {3, 0}}};
  bool gathers = descriptor.field(0, 31, 1);
  for (unsigned axis = 1; axis < (gathers ? 2 : kRank); ++axis) {
    const auto &[tile, extent, stride] = kFields[axis - 1];
    u64 count = descriptor.field(tile.group, tile.low, 16);
    if (count == 0)
      break;
    transfer.tile[axis] = count;
    transfer.extent[axis] = descriptor.field(extent.group, extent.low, 32);
    transfer.stride[axis] = descriptor.field(stride.group, stride.low, 48) * size;
  }
  unsigned indexBits = descriptor.field(0, 30, 1) ? 32 : 16;
  if (gathers && transfer.tile[1] * indexBits > 256)
    fault("the tensor descriptor gathers ", transfer.tile[1], " rows, and it has room for ",
          256 / indexBits);
  for (unsigned bit = 0; gathers && bit < transfer.tile[1] * indexBits; bit += indexBits)
    transfer.rows.push_back(descriptor.field(2 + bit / 128, bit % 128, indexBits));
  return transfer;
}

/// Bytes that are contiguous on both sides.
struct Stretch {
  u64 global;
  u32 lds;
  u32 length;
  /// How much of it, from the start, is inside the tensor.
  u32 inside;
};

std::vector<Stretch> cutIntoStretches(const Wave &wave, const Transfer &transfer) {
  u64 total = 1;
  for (u64 size : transfer.tile)
    total = std::min<u64>(total * size, ~0U);
  if (total > wave.launch.chip.ldsBytes || transfer.lds > wave.launch.chip.ldsBytes)
    fault("LDS out of range: the tensor descriptor has a tile of ", total, " bytes at ",
          Hex{transfer.lds});
  std::vector<Stretch> stretches;
  std::array<u64, kRank> at{};
  for (u64 dense = 0; dense < total;) {
    u64 global = transfer.global + at[0], length = transfer.tile[0] - at[0];
    u64 inside = transfer.extent[0] - std::min(at[0], transfer.extent[0]);
    for (unsigned axis = 1; axis < kRank; ++axis) {
      u64 index = axis == 1 && !transfer.rows.empty() ? transfer.rows[at[axis]] : at[axis];
      global += index * transfer.stride[axis];
      inside = index < transfer.extent[axis] ? inside : 0;
    }
    u64 lds = transfer.lds + dense;
    if (u64 interval = transfer.padInterval) {
      lds += (dense >> std::countr_zero(interval)) * transfer.padBytes;
      length = std::min(length, interval - (dense & (interval - 1)));
    }
    stretches.push_back({global, static_cast<u32>(lds), static_cast<u32>(length),
                         static_cast<u32>(std::min(inside, length))});
    dense += length;
    at[0] += length;
    for (unsigned axis = 0; axis + 1 < kRank && at[axis] == transfer.tile[axis]; ++at[++axis])
      at[axis] = 0;
  }
  return stretches;
}

Footprint footprintOf(const std::vector<Stretch> &stretches, u32 Stretch::*bytes) {
  std::vector<Span> spans;
  spans.reserve(stretches.size());
  for (const Stretch &stretch : stretches)
    spans.push_back({stretch.lds, stretch.lds + stretch.*bytes});
  return Footprint::of(std::move(spans));
}

void loadTile(Wave &wave, const Transfer &transfer, GlobalAccess &memory) {
  if (transfer.padInterval && transfer.tile[0] % 4)
    wave.dispute("disputed access: padding needs rows of a multiple of 4 bytes, and these have ",
                 transfer.tile[0]);
  wave.group.cluster.multicasts.add(wave, transfer.mask, transfer.global, transfer.hash());
  std::vector<Stretch> stretches = cutIntoStretches(wave, transfer);
  if (stretches.empty())
    return;
  Lds &lds = wave.group.lds;
  lds.beginWrite(wave, footprintOf(stretches, &Stretch::length));
  for (const Stretch &stretch : stretches)
    __builtin_prefetch(hostPointer(stretch.global));
  std::vector<u8> row(transfer.tile[0]);
  for (auto [global, address, length, inside] : stretches) {
    if (inside)
      memory.load(global, row.data(), inside);
    std::fill_n(row.data() + inside, length - inside, 0);
    lds.write(address, row.data(), length);
  }
  lds.endWrite();
}

void storeTile(Wave &wave, Transfer transfer, GlobalAccess &memory) {
  if (std::exchange(transfer.padInterval, 0))
    wave.dispute("disputed access: the sources disagree on whether a tensor store skips padding");
  std::vector<Stretch> stretches = cutIntoStretches(wave, transfer);
  std::erase_if(stretches, [](const Stretch &stretch) { return stretch.inside == 0; });
  if (stretches.empty())
    return;
  Lds &lds = wave.group.lds;
  bool someUndefined = lds.beginRead(wave, footprintOf(stretches, &Stretch::inside));
  std::vector<u8> row(transfer.tile[0]);
  for (auto [global, address, length, inside] : stretches) {
    for (u32 byte = 0; someUndefined && byte < inside; ++byte)
      if (lds.isUndefined(wave, address + byte))
        wave.faultUndefined("the data of a tensor store");
    lds.read(address, row.data(), inside);
    memory.store(global, row.data(), inside);
  }
}

} // namespace

bool decodeTensor(Decoder &decoder) {
  Syntax &syntax = decoder.syntax;
  bool loads = syntax.mnemonic == "tensor_load_to_lds";
  if (!loads && syntax.mnemonic != "tensor_store_from_lds")
    return false;
  decoder.instruction.kind = Class::Tensor;
  decoder.instruction.queue = Queue::Tensor;
  std::array<Operand, 4> groups{};
  for (size_t i = 0; i < syntax.operands.size(); ++i)
    groups.at(i) = decoder.read(syntax.operand(i));
  std::string scope = syntax.word("scope").value_or("");
  bool coherent = scope == "SCOPE_DEV" || scope == "SCOPE_SYS";
  syntax.word("th");
  syntax.word("nv");
  decoder.instruction.execute = [=](Wave &wave) {
    Descriptor descriptor(wave, groups);
    if (descriptor.field(0, 0, 2) == 0)
      return;
    GlobalAccess memory(wave, coherent, /*laneBytes=*/16);
    if (loads)
      loadTile(wave, readTransfer(descriptor), memory);
    else
      storeTile(wave, readTransfer(descriptor), memory);
  };
  return true;
}

} // namespace tilegemm::emu
