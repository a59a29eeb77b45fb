// The ds_* instructions that touch LDS memory.
#include "Instructions/Decoder.h"
#include "Instructions/LaneData.h"
#include "Machine/Cluster.h"

namespace tilegemm::emu {
namespace {

/// A transposing load: element n of lane l is element l % (elements per lane) of another lane.
struct Transpose {
  std::string_view names;
  unsigned bytes;
  unsigned elementBits;
  unsigned (*sourceLane)(unsigned lane, unsigned element);
};

constexpr Transpose kTransposes[] = {
    {"ds_read_b64_tr_b4", 8, 4, [](unsigned lane, unsigned n) { return (lane & ~15U) + n; }},
    {"ds_read_b64_tr_b8", 8, 8,
     [](unsigned lane, unsigned n) { return (lane & ~15U) + 2 * n + lane / 8 % 2; }},
    {"ds_read_b64_tr_b16", 8, 16,
     [](unsigned lane, unsigned n) { return (lane & ~15U) + 4 * n + lane / 4 % 4; }},
    {"ds_load_tr4_b64", 8, 4,
     [](unsigned lane, unsigned n) { return lane / 16 * 8 + n % 8 + n / 8 * 16; }},
    {"ds_load_tr8_b64", 8, 8,
     [](unsigned lane, unsigned n) {
       return (lane & ~15U) + lane / 8 % 2 * 4 + n % 4 + n / 4 * 8;
     }},
    {"ds_load_tr16_b128", 16, 16, [](unsigned lane, unsigned n) { return (lane & ~7U) + n; }},
};

/// One access by each lane. An instruction such as ds_read2 has two.
struct Piece {
  Operand data;
  u32 offset;
};

void defineLoad(Decoder &decoder, const Operand &address, std::vector<Piece> pieces,
                DataShape shape) {
  decoder.instruction.execute = [=, pieces = std::move(pieces)](Wave &wave) {
    u64 mask = wave.exec();
    std::array<LaneData, 2> data;
    for (size_t i = 0; i < pieces.size(); ++i)
      data[i].readLds(wave, readAddresses(wave, address, pieces[i].offset, mask), mask,
                      shape.bytes);
    for (size_t i = 0; i < pieces.size(); ++i)
      data[i].giveTo(wave, pieces[i].data, shape, mask);
  };
}

void defineStore(Decoder &decoder, const Operand &address, std::vector<Piece> pieces,
                 DataShape shape) {
  decoder.instruction.execute = [=, pieces = std::move(pieces)](Wave &wave) {
    u64 mask = wave.exec();
    for (const Piece &piece : pieces) {
      LaneData data;
      data.takeFrom(wave, piece.data, shape);
      data.writeLds(wave, readAddresses(wave, address, piece.offset, mask), mask, shape.bytes);
    }
  };
}

bool decodeLoadOrStore(Decoder &decoder, std::string_view name) {
  Syntax &syntax = decoder.syntax;
  bool loads = consumePrefix(name, "ds_read") || consumePrefix(name, "ds_load");
  if (!loads && !consumePrefix(name, "ds_write") && !consumePrefix(name, "ds_store"))
    return false;
  bool paired = consumePrefix(name, "2") || consumePrefix(name, "_2addr");
  unsigned stride = consumePrefix(name, "st64") || consumePrefix(name, "_stride64") ? 64 : 1;
  std::optional<DataShape> shape = consumePrefix(name, "_") ? DataShape::parse(name) : std::nullopt;
  if (!shape)
    return false;

  Operand address = decoder.read(syntax.operand(loads), Slot::Source0);
  Operand first =
      loads ? decoder.write(syntax.operand(0)) : decoder.read(syntax.operand(1), Slot::Source1);
  std::vector<Piece> pieces{{first, static_cast<u32>(syntax.number("offset"))}};
  if (paired) {
    Operand second =
        loads ? first.word(shape->bytes / 4) : decoder.read(syntax.operand(2), Slot::Source2);
    pieces = {{first, static_cast<u32>(syntax.number("offset0") * stride * shape->bytes)},
              {second, static_cast<u32>(syntax.number("offset1") * stride * shape->bytes)}};
  }
  (loads ? defineLoad : defineStore)(decoder, address, std::move(pieces), *shape);
  return true;
}

void transposeLanes(const Transpose &form, unsigned lanes, u8 *(LaneData::*bytesOf)(unsigned),
                    LaneData &from, LaneData &to) {
  unsigned elements = form.bytes * 8 / form.elementBits, size = form.elementBits / 8;
  for (unsigned lane = 0; lane < lanes; ++lane) {
    u8 *target = (to.*bytesOf)(lane);
    for (size_t n = 0; n < elements; ++n) {
      const u8 *source = (from.*bytesOf)(form.sourceLane(lane, n));
      size_t taken = lane % elements;
      if (size == 0)
        target[n / 2] |= bitField(source[taken / 2], taken % 2 * 4, 4) << (n % 2 * 4);
      for (size_t byte = 0; byte < size; ++byte)
        target[n * size + byte] = source[taken * size + byte];
    }
  }
}

bool decodeTranspose(Decoder &decoder, std::string_view name) {
  static const MnemonicTable<Transpose> kTable(kTransposes);
  const Transpose *form = kTable.find(name);
  if (!form)
    return false;
  Operand result = decoder.write(decoder.syntax.operand(0));
  Operand address = decoder.read(decoder.syntax.operand(1), Slot::Source0);
  decoder.instruction.execute = [=, offset = decoder.syntax.number("offset")](Wave &wave) {
    u64 all = wave.allLanes();
    if (wave.exec() != all && wave.launch.chip.isCdna4())
      fault("a transposing load needs every lane active, and EXEC is ", Hex{wave.exec()});
    LaneData read, turned;
    read.readLds(wave, readAddresses(wave, address, offset, all), all, form->bytes);
    turned.clear();
    transposeLanes(*form, wave.lanes, &LaneData::bytes, read, turned);
    if (read.hasUndefined)
      transposeLanes(*form, wave.lanes, &LaneData::undefinedBytes, read, turned);
    turned.giveTo(wave, result, {static_cast<u8>(form->bytes)}, all);
  };
  return true;
}

bool decodeAtomic(Decoder &decoder, std::string name) {
  size_t marker = name.find("_rtn");
  bool returns = marker != std::string::npos;
  if (returns)
    name.erase(marker, std::strlen("_rtn"));
  const AtomicOperation *operation = findAtomic(name.substr(std::strlen("ds_")));
  if (!operation)
    return false;
  Operand result = returns ? decoder.write(decoder.syntax.operand(0)) : Operand();
  Operand address = decoder.read(decoder.syntax.operand(returns), Slot::Source0);
  Operand source = decoder.read(decoder.syntax.operand(returns + 1), Slot::Source1);
  decoder.instruction.isLdsAtomic = true;
  decoder.instruction.execute = [=, offset = decoder.syntax.number("offset")](Wave &wave) {
    DataShape shape{operation->bytes};
    Lanes addresses = readAddresses(wave, address, offset, wave.exec());
    LaneData data, old;
    data.takeFrom(wave, source, shape);
    forEachLane(wave.exec(), [&](unsigned lane) {
      old.readLds(wave, addresses, u64{1} << lane, shape.bytes);
      u64 before = old.asInteger(lane, shape.bytes), operand = data.asInteger(lane, shape.bytes);
      u64 value = operation->update(before, operand, 0);
      std::memcpy(data.bytes(lane), &value, shape.bytes);
      if (old.isUndefined(lane, shape.bytes) && value != operation->update(~before, operand, 0))
        std::memset(data.undefinedBytes(lane), 0xFF, shape.bytes);
      data.writeLds(wave, addresses, u64{1} << lane, shape.bytes);
    });
    if (returns)
      old.giveTo(wave, result, shape, wave.exec());
  };
  return true;
}

} // namespace

bool decodeLds(Decoder &decoder) {
  const std::string &name = decoder.syntax.mnemonic;
  if (!name.starts_with("ds_"))
    return false;
  decoder.instruction.kind = Class::Lds;
  decoder.instruction.queue = Queue::Lds;
  return decodeTranspose(decoder, name) || decodeLoadOrStore(decoder, name) ||
         decodeAtomic(decoder, name);
}

} // namespace tilegemm::emu
