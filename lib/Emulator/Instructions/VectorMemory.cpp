// Buffer, global, flat and scratch instructions, including those that copy to and from LDS.
#include "Instructions/Addressing.h"
#include "Instructions/Arithmetic.h"
#include "Instructions/Decoder.h"
#include "Instructions/LaneData.h"
#include "Machine/Cluster.h"

namespace tilegemm::emu {
namespace {

using Space = Addressing::Space;

struct MemoryOperation {
  enum class Action : u8 { Load, Store, Atomic, LoadToLds, StoreFromLds };

  Action action = Action::Load;
  Addressing addressing;
  DataShape shape;
  const AtomicOperation *atomic = nullptr;
  Operand result;
  Operand source;
  /// Each lane's LDS address, or M0 if the lanes write one after another from there.
  Operand ldsAddress;
  Operand multicastMask;
  bool coherent = false;

  void operator()(Wave &wave) const;

private:
  void load(Wave &wave, const LaneAddresses &lanes, LaneData &data) const;
  void store(Wave &wave, const LaneAddresses &lanes, LaneData &data) const;
  void update(Wave &wave, const LaneAddresses &lanes, LaneData &data) const;
  void writeToLds(Wave &wave, LaneData &data) const;
  void logMulticast(Wave &wave, const LaneAddresses &lanes) const;
};

size_t scratchOffset(const Wave &wave, unsigned lane, u32 address, unsigned bytes) {
  u64 size = wave.launch.kernel.scratchBytes;
  if (u64{address} + bytes > size)
    refuse(Status::IllegalAddress, "illegal address: ", bytes, " bytes at ", Hex{address},
           " of scratch, and each lane has ", size);
  return lane * size + address;
}

void MemoryOperation::load(Wave &wave, const LaneAddresses &lanes, LaneData &data) const {
  data.clear();
  forEachLane(wave.exec(),
              [&](unsigned lane) { __builtin_prefetch(hostPointer(lanes.address[lane])); });
  GlobalAccess memory(wave, coherent, shape.bytes);
  forEachLane(wave.exec(), [&](unsigned lane) {
    if (addressing.space == Space::Scratch) {
      size_t offset = scratchOffset(wave, lane, lanes.address[lane], shape.bytes);
      std::memcpy(data.bytes(lane), &wave.scratch[offset], shape.bytes);
      std::memcpy(data.undefinedBytes(lane), &wave.undefinedScratch[offset], shape.bytes);
      wave.origin = {Origin::Kind::Scratch, static_cast<u32>(lanes.address[lane]), wave.current};
    } else if (lanes.inRange[lane] == 16) {
      memory.load(lanes.address[lane], data.bytes(lane), 16);
    } else if (lanes.inRange[lane]) {
      memory.load(lanes.address[lane], data.bytes(lane), lanes.inRange[lane]);
    }
  });
}

void MemoryOperation::store(Wave &wave, const LaneAddresses &lanes, LaneData &data) const {
  GlobalAccess memory(wave, coherent, shape.bytes);
  forEachLane(wave.exec(), [&](unsigned lane) {
    if (addressing.space == Space::Scratch) {
      size_t offset = scratchOffset(wave, lane, lanes.address[lane], shape.bytes);
      std::memcpy(&wave.scratch[offset], data.bytes(lane), shape.bytes);
      std::memcpy(&wave.undefinedScratch[offset], data.undefinedBytes(lane), shape.bytes);
    } else if (lanes.inRange[lane]) {
      if (data.isUndefined(lane, lanes.inRange[lane]))
        wave.faultUndefined(join("the data that lane ", lane, " stores"));
      memory.store(lanes.address[lane], data.bytes(lane), lanes.inRange[lane]);
    }
  });
}

void MemoryOperation::update(Wave &wave, const LaneAddresses &lanes, LaneData &data) const {
  u8 operandBytes = shape.bytes * (atomic->compares ? 2 : 1);
  data.takeFrom(wave, source, {operandBytes});
  GlobalAccess memory(wave, coherent, shape.bytes);
  forEachLane(wave.exec(), [&](unsigned lane) {
    u64 old = 0, compare = 0;
    if (lanes.inRange[lane]) {
      if (data.isUndefined(lane, operandBytes))
        wave.faultUndefined(join("the operand of lane ", lane, "'s atomic"));
      std::memcpy(&compare, data.bytes(lane) + shape.bytes, operandBytes - shape.bytes);
      old = memory.atomic(lanes.address[lane], shape.bytes, atomic->update,
                          data.asInteger(lane, shape.bytes), compare, !atomic->isFloat,
                          result.isPresent());
    }
    std::memcpy(data.bytes(lane), &old, sizeof(old));
  });
  data.hasUndefined = false;
}

void MemoryOperation::writeToLds(Wave &wave, LaneData &data) const {
  if (ldsAddress.isVector())
    return data.writeLds(wave, readAddresses(wave, ldsAddress, addressing.immediate, wave.exec()),
                         wave.exec(), shape.bytes);
  constexpr u64 kBaseBits = 0x3FFFF;
  u32 base = (wave.requireScalar(ldsAddress, "an LDS address", kBaseBits) & kBaseBits) +
             addressing.immediate;
  if (base % 4)
    wave.dispute("disputed access: the LDS address ", Hex{base}, " is not a multiple of 4");
  // Bytes and shorts are widened to a dword, and three dwords take the room of four.
  unsigned bytes = std::max<unsigned>(shape.bytes, 4);
  Lanes addresses{};
  for (unsigned lane = 0; lane < wave.lanes; ++lane) {
    addresses[lane] = base + lane * std::bit_ceil(bytes);
    if (shape.isSigned) {
      u32 word = signExtend(data.asInteger(lane, 4), 8 * shape.bytes);
      std::memcpy(data.bytes(lane), &word, sizeof(word));
    }
  }
  data.writeLds(wave, addresses, wave.exec(), bytes);
}

void MemoryOperation::logMulticast(Wave &wave, const LaneAddresses &lanes) const {
  if (!wave.exec() || !wave.group.cluster.isReal())
    return;
  u64 hash = shape.bytes;
  forEachLane(wave.exec(),
              [&](unsigned lane) { hash = Random(hash).next() ^ lanes.address[lane]; });
  wave.group.cluster.multicasts.add(wave,
                                    wave.requireScalar(multicastMask, "a mask", 0xFFFF) & 0xFFFF,
                                    lanes.address[std::countr_zero(wave.exec())], hash);
}

void MemoryOperation::operator()(Wave &wave) const {
  LaneAddresses lanes;
  addressing.locate(wave, wave.exec(), lanes);
  if (multicastMask.isPresent())
    logMulticast(wave, lanes);
  LaneData data;
  switch (action) {
  case Action::Load:
    load(wave, lanes, data);
    break;
  case Action::LoadToLds:
    load(wave, lanes, data);
    writeToLds(wave, data);
    break;
  case Action::Store:
    data.takeFrom(wave, source, shape);
    store(wave, lanes, data);
    break;
  case Action::StoreFromLds:
    data.readLds(wave, readAddresses(wave, ldsAddress, addressing.immediate, wave.exec()),
                 wave.exec(), shape.bytes);
    store(wave, lanes, data);
    break;
  case Action::Atomic:
    update(wave, lanes, data);
    break;
  }
  if (result.isPresent())
    data.giveTo(wave, result, shape, wave.exec());
}

using Action = MemoryOperation::Action;

/// Reads the action and the size from the mnemonic.
bool parseMnemonic(Decoder &decoder, MemoryOperation &operation) {
  std::string_view name = decoder.syntax.mnemonic;
  if (consumePrefix(name, "buffer_"))
    operation.addressing.space = Space::Buffer;
  else if (consumePrefix(name, "scratch_"))
    operation.addressing.space = Space::Scratch;
  else if (consumePrefix(name, "cluster_"))
    operation.multicastMask = Operand::scalar(kM0);
  else if (!consumePrefix(name, "global_") && !consumePrefix(name, "flat_"))
    return false;

  if (consumePrefix(name, "atomic_")) {
    operation.action = Action::Atomic;
    operation.atomic = findAtomic(name);
    operation.shape.bytes = operation.atomic ? operation.atomic->bytes : 0;
    return operation.atomic;
  }
  if (consumePrefix(name, "load_lds_") || consumePrefix(name, "load_async_to_lds_"))
    operation.action = Action::LoadToLds;
  else if (consumePrefix(name, "store_async_from_lds_"))
    operation.action = Action::StoreFromLds;
  else if (consumePrefix(name, "load_"))
    operation.action = decoder.syntax.flag("lds") ? Action::LoadToLds : Action::Load;
  else if (consumePrefix(name, "store_"))
    operation.action = Action::Store;
  else
    return false;
  std::optional<DataShape> shape = DataShape::parse(name);
  operation.shape = shape.value_or(DataShape());
  return shape.has_value();
}

/// Reads the cache policy, and returns whether an atomic gives back the old value.
bool parsePolicy(Decoder &decoder, MemoryOperation &operation) {
  Syntax &syntax = decoder.syntax;
  bool isAtomic = operation.action == Action::Atomic, sc0 = syntax.flag("sc0");
  std::string scope = syntax.word("scope").value_or(""), hint = syntax.word("th").value_or("");
  // A CDNA4 atomic has no scope below the device.
  operation.coherent = syntax.flag("sc1") || scope == "SCOPE_DEV" || scope == "SCOPE_SYS" ||
                       (isAtomic && decoder.chip.isCdna4());
  syntax.word("nt");
  syntax.word("nv");
  return isAtomic && (sc0 || hint.ends_with("RETURN"));
}

/// Operands are [data,] address, resource, soffset. The data comes first even in a store.
void decodeBufferOperands(Decoder &decoder, MemoryOperation &operation, bool writesResult) {
  Syntax &syntax = decoder.syntax;
  Addressing &addressing = operation.addressing;
  size_t next = operation.action != Action::LoadToLds;
  Operand address = decoder.read(syntax.operand(next), Slot::Source0);
  addressing.base = decoder.read(syntax.operand(next + 1));
  addressing.scalarOffset = decoder.read(syntax.operand(next + 2));
  if (!addressing.scalarOffset.isRegister())
    addressing.scalarOffset.value = constantBits(addressing.scalarOffset, 32);
  bool indexed = syntax.flag("idxen");
  if (indexed)
    addressing.laneIndex = address.word(0);
  if (syntax.flag("offen"))
    addressing.laneOffset = address.word(indexed);
  if (operation.action == Action::Store || operation.action == Action::Atomic) {
    bool holdsData = syntax.operand(0).count > 2 && !addressing.scalarOffset.isRegister();
    operation.source = decoder.read(syntax.operand(0), Slot::Result,
                                    holdsData ? Role::WideStoreData : Role::Plain);
  }
  if (writesResult) {
    Operand result = syntax.operand(0);
    result.count = divideUp(operation.shape.bytes, 4);
    operation.result = decoder.write(result);
  }
}

/// Operands are [result,] address, [data,] [base]. An asynchronous copy has its LDS address in the
/// place of the result or the data.
void decodeFlatOperands(Decoder &decoder, MemoryOperation &operation, bool writesResult) {
  Syntax &syntax = decoder.syntax;
  Addressing &addressing = operation.addressing;
  size_t next = 0;
  if (writesResult)
    operation.result = decoder.write(syntax.operand(next++));
  if (operation.action == Action::LoadToLds && !decoder.chip.isCdna4())
    operation.ldsAddress = decoder.read(syntax.operand(next++), Slot::Result);
  addressing.laneOffset = decoder.read(syntax.operand(next++), Slot::Source0);
  if (operation.action == Action::StoreFromLds)
    operation.ldsAddress = decoder.read(syntax.operand(next++), Slot::Source1);
  if (operation.action == Action::Store || operation.action == Action::Atomic) {
    Operand data = syntax.operand(next++);
    operation.source =
        decoder.read(data, Slot::Source1, data.count > 2 ? Role::WideStoreData : Role::Plain);
  }
  if (next < syntax.operands.size())
    addressing.base = decoder.read(syntax.operand(next));
  addressing.scalesOffset = syntax.flag("scale_offset");
}

Queue queueOf(const Chip &chip, const MemoryOperation &operation) {
  if (chip.isCdna4() || operation.result.isPresent())
    return Queue::Load;
  if (operation.action == Action::LoadToLds)
    return Queue::AsyncLoad;
  return operation.action == Action::StoreFromLds ? Queue::AsyncStore : Queue::Store;
}

} // namespace

bool decodeVectorMemory(Decoder &decoder) {
  MemoryOperation operation;
  if (!parseMnemonic(decoder, operation))
    return false;
  decoder.instruction.kind = Class::Vmem;
  bool writesResult = parsePolicy(decoder, operation) || operation.action == Action::Load;
  Addressing &addressing = operation.addressing;
  addressing.bytes = operation.shape.bytes;
  addressing.isAtomic = operation.atomic;
  addressing.immediate = static_cast<i32>(decoder.syntax.number("offset"));
  (addressing.space == Space::Buffer ? decodeBufferOperands
                                     : decodeFlatOperands)(decoder, operation, writesResult);
  if (operation.action == Action::LoadToLds && decoder.chip.isCdna4())
    operation.ldsAddress = decoder.read(Operand::scalar(kM0), Slot::Fixed, Role::LdsBase);
  decoder.read(operation.multicastMask);
  decoder.instruction.queue = queueOf(decoder.chip, operation);
  decoder.instruction.execute = operation;
  return true;
}

} // namespace tilegemm::emu
