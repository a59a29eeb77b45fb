#include "Checks/LdsRaces.h"

#include "Machine/Cluster.h"

#include <utility>

namespace tilegemm::emu {

void LdsRaces::reset() {
  footprint.clear();
  for (Line &line : lines) {
    line.touched = 0;
    line.undefined = ~u64{0};
    line.writes.clear();
    line.reads.clear();
  }
}

LdsRaces::Access LdsRaces::currentAccess(const Wave &wave) {
  Queue queue = wave.current->queue;
  return {0,     wave.issued[queue],       wave.current->index, static_cast<u8>(wave.id),
          queue, wave.current->isLdsAtomic};
}

bool LdsRaces::isOrdered(const Wave &wave, const Access &earlier, const Access &now) {
  return earlier.ticket <= wave.completedBy(earlier.wave)[earlier.queue] ||
         (earlier.atomic && now.atomic) ||
         (earlier.wave == now.wave && earlier.queue == now.queue && now.queue != Queue::AsyncLoad);
}

/// A ds_read that has issued is over long before a later copy can come back from global memory.
/// AMD's kernels count on that, though no source promises it, so only strict launches may not.
bool LdsRaces::outrunsCopy(const Wave &wave, const Access &read, const Access &write) {
  return !wave.launch.strict && read.queue == Queue::Lds && write.queue != Queue::Lds &&
         read.ticket <= wave.ldsIssuedBy(read.wave);
}

std::string LdsRaces::describe(const Wave &wave, const Access &access) {
  return join(wave.launch.program.instructions[access.instruction].describe(), ", ",
              describeWave(wave.launch, wave.group.waves[access.wave].serial()));
}

void LdsRaces::report(Wave &wave, const Access &earlier, bool wasWrite, u32 line, u64 bytes) {
  Hex address{line * kLineBytes + std::countr_zero(bytes)};
  std::string_view earlierKind = wasWrite ? "write" : "read", kind = wasWrite ? "read" : "write";
  if (earlier.wave == wave.id)
    fault("missing wait: this ", kind, " of LDS byte ", address,
          " comes before the wait that covers the same wave's ", earlierKind,
          "\n  other party: ", describe(wave, earlier));
  bool waited = earlier.ticket <= wave.group.waves[earlier.wave].completed[earlier.queue];
  fault("LDS race (", kind, " after ", earlierKind, ") on byte ", address, ": ",
        waited ? "no barrier lies between the other wave's wait for its "
               : "the other wave has not waited for its ",
        earlierKind, waited ? " and this access" : "",
        "\n  other party: ", describe(wave, earlier));
}

bool LdsRaces::finishRead(Wave &wave) {
  Access now = currentAccess(wave);
  u64 undefined = 0;
  for (u32 index : footprint) {
    Line &line = lines[index];
    now.bytes = std::exchange(line.touched, 0);
    undefined |= line.undefined & now.bytes;
    for (const Access &write : line.writes)
      if ((write.bytes & now.bytes) && !isOrdered(wave, write, now))
        report(wave, write, true, index, write.bytes & now.bytes);

    // This read completes after the wave's earlier ones in its queue, so it stands for them.
    Access *spare = nullptr;
    for (Access &read : line.reads) {
      if (read.wave == now.wave && read.queue == now.queue)
        read.bytes &= ~now.bytes;
      spare = read.bytes ? spare : &read;
    }
    (spare ? *spare : line.reads.emplace_back()) = now;
  }
  footprint.clear();
  return undefined != 0;
}

void LdsRaces::finishWrite(Wave &wave, const u8 *memory) {
  Access now = currentAccess(wave);
  auto isSpent = [](const Access &access) { return access.bytes == 0; };
  for (u32 index : footprint) {
    Line &line = lines[index];
    now.bytes = std::exchange(line.touched, 0);
    for (Access &read : line.reads) {
      if ((read.bytes & now.bytes) && !isOrdered(wave, read, now) && !outrunsCopy(wave, read, now))
        report(wave, read, false, index, read.bytes & now.bytes);
      read.bytes &= ~now.bytes;
    }
    // Writes that race are harmless if they agree or if nothing reads the result.
    u64 contested = 0;
    for (Access &write : line.writes) {
      if (isOrdered(wave, write, now))
        write.bytes &= ~now.bytes;
      else
        contested |= write.bytes & now.bytes;
    }
    line.undefined &= ~now.bytes | contested;
    forEachLane(contested, [&](unsigned byte) {
      line.undefined |= u64{oldBytes[index][byte] != memory[index * kLineBytes + byte]} << byte;
    });
    std::erase_if(line.reads, isSpent);
    std::erase_if(line.writes, isSpent);
    line.writes.push_back(now);
  }
  footprint.clear();
}

bool LdsRaces::isUndefined(Wave &wave, u32 address) const {
  u64 byte = u64{1} << (address % kLineBytes);
  if (address / kLineBytes >= lines.size() || !(lines[address / kLineBytes].undefined & byte))
    return false;
  const Access *first = nullptr;
  for (const Access &write : lines[address / kLineBytes].writes) {
    if (!(write.bytes & byte))
      continue;
    if (first)
      fault("LDS race (write after write) on byte ", Hex{address},
            ", which is read here: nothing orders two writes of different values\n  one party: ",
            describe(wave, *first), "\n  other party: ", describe(wave, write));
    first = &write;
  }
  wave.origin = {Origin::Kind::Lds, address, wave.current};
  return true;
}

void LdsRaces::markUndefined(u32 address) {
  if (address / kLineBytes < lines.size())
    lines[address / kLineBytes].undefined |= u64{1} << (address % kLineBytes);
}

} // namespace tilegemm::emu
