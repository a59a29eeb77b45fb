#include "Instructions/Addressing.h"

#include "Instructions/LaneData.h"

namespace tilegemm::emu {
namespace {

struct BufferResource {
  u64 base;
  u64 records;
  u32 stride;
  bool isUsable;
};

BufferResource readResource(Wave &wave, const Operand &operand) {
  u64 low = wave.requireScalar(Operand::scalar(operand.index, 2), "a buffer resource");
  u64 high = wave.requireScalar(Operand::scalar(operand.index + 2, 2), "a buffer resource");
  bool cdna4 = wave.launch.chip.isCdna4();
  if (cdna4 ? bitField(low, 63, 1) || bitField(high, 55, 1) : bitField(high, 60, 2))
    fault("unknown instruction: the emulator has no swizzled or lane-indexed buffers");
  bool isBuffer = bitField(high, 62, 2) == 0;
  if (!cdna4) {
    constexpr u32 kStrideScales[] = {1, 4, 8, 32};
    return {bitField(low, 0, 57), bitField(low, 57, 7) | bitField(high, 0, 38) << 7,
            static_cast<u32>(bitField(high, 44, 14) * kStrideScales[bitField(high, 58, 2)]),
            isBuffer};
  }
  return {bitField(low, 0, 48), bitField(high, 0, 32), static_cast<u32>(bitField(low, 48, 14)),
          isBuffer && bitField(high, 47, 4) != 0};
}

void locateInBuffer(const Addressing &form, Wave &wave, u64 mask, LaneAddresses &lanes) {
  BufferResource buffer = readResource(wave, form.base);
  if (!buffer.isUsable) {
    wave.dispute("disputed access: the buffer resource has data format 0 or a type other than 0, "
                 "so it is unbound");
    buffer.records = 0;
  }
  u64 scalarOffset = static_cast<u32>(wave.requireScalar(form.scalarOffset, "an address"));
  Lanes offsets = readAddresses(wave, form.laneOffset, form.immediate, mask);
  bool cdna4 = wave.launch.chip.isCdna4(), indexed = form.laneIndex.isPresent();
  Lanes indices = indexed ? readAddresses(wave, form.laneIndex, 0, mask) : Lanes();
  u64 unit = form.isAtomic ? form.bytes : std::min<u64>(form.bytes, 4);

  forEachLane(mask, [&](unsigned lane) {
    u64 offset = scalarOffset + offsets[lane] + u64{indices[lane]} * buffer.stride;
    lanes.address[lane] = buffer.base + offset;
    lanes.inRange[lane] = form.bytes;
    if (cdna4 && indexed && buffer.stride) {
      lanes.inRange[lane] = indices[lane] < buffer.records ? form.bytes : 0;
    } else if (offset + form.bytes > buffer.records) {
      auto roomFrom = [&](u64 start) { return buffer.records - std::min(start, buffer.records); };
      lanes.inRange[lane] = roomFrom(offset) / unit * unit;
      u64 byGuide = std::min<u64>(roundUp(roomFrom(offsets[lane]), unit), form.bytes);
      if (cdna4 && byGuide != lanes.inRange[lane])
        wave.dispute("disputed access: lane ", lane, " has offset ", offsets[lane], " and soffset ",
                     scalarOffset, " in a buffer of ", buffer.records,
                     " bytes. The ISA guide puts ", byGuide, " of its ", form.bytes,
                     " bytes in range; AMD's simulator, which ",
                     "counts soffset and needs whole dwords, puts ", lanes.inRange[lane]);
    }
  });
}

void locateFlat(const Addressing &form, Wave &wave, u64 mask, LaneAddresses &lanes) {
  u64 base = wave.requireScalar(form.base, "an address") + form.immediate;
  bool wide = form.laneOffset.count == 2, isSigned = !wave.launch.chip.isCdna4();
  Lanes low = readAddresses(wave, form.laneOffset, 0, mask);
  Lanes high = wide ? readAddresses(wave, form.laneOffset.word(1), 0, mask) : Lanes();
  forEachLane(mask, [&](unsigned lane) {
    u64 offset = isSigned && !wide ? signExtend(low[lane], 32) : joinWords(low[lane], high[lane]);
    lanes.address[lane] = base + offset * (form.scalesOffset ? form.bytes : 1);
    lanes.inRange[lane] = form.bytes;
  });
}

} // namespace

void Addressing::locate(Wave &wave, u64 mask, LaneAddresses &lanes) const {
  if (!mask)
    return;
  (space == Space::Buffer ? locateInBuffer : locateFlat)(*this, wave, mask, lanes);
  u64 alignment = std::min<u64>(bytes, 4);
  forEachLane(space == Space::Scratch ? 0 : mask, [&](unsigned lane) {
    if ((lanes.address[lane] & (alignment - 1)) && lanes.inRange[lane])
      wave.dispute("disputed access: lane ", lane, " has address ", Hex{lanes.address[lane]},
                   ", which is not a multiple of ", alignment,
                   ", and whether the hardware drops the low bits depends on a mode");
  });
}

} // namespace tilegemm::emu
