// Branches, waits, barriers, cache control and the wave's modes.
#include "Instructions/Decoder.h"
#include "Machine/Cluster.h"

namespace tilegemm::emu {
namespace {

void define(Decoder &decoder, Class kind, std::function<void(Wave &)> execute) {
  decoder.instruction.kind = kind;
  decoder.instruction.execute = std::move(execute);
  decoder.syntax.ignoreModifiers();
}

u64 nextAddress(const Decoder &decoder) {
  return decoder.instruction.address + decoder.instruction.size;
}

/// For what changes only timing, or state that the emulator does not model.
template <Class Kind>
void decodeHint(Decoder &decoder) {
  define(decoder, Kind, [](Wave &) {});
}

void decodeNop(Decoder &decoder) {
  decodeHint<Class::Other>(decoder);
  decoder.instruction.timing.waitStates = decoder.immediate() % 16 + 1;
}

void decodeEnd(Decoder &decoder) {
  define(decoder, Class::Other, [](Wave &wave) { wave.group.endWave(wave); });
}

void decodeTrap(Decoder &decoder) {
  define(decoder, Class::Other, [](Wave &) { fault("the kernel trapped"); });
}

void decodeBranch(Decoder &decoder) {
  u64 target = nextAddress(decoder) + 4 * signExtend(decoder.immediate(), 16);
  std::string_view name = decoder.syntax.mnemonic;
  if (!consumePrefix(name, "s_cbranch_"))
    return define(decoder, Class::Branch, [target](Wave &wave) { wave.jump(target); });
  Operand tested = decoder.read(name.starts_with("scc")   ? Operand::scalar(kScc)
                                : name.starts_with("vcc") ? decoder.laneMask(kVcc)
                                                          : decoder.laneMask(kExec));
  bool ifSet = name.ends_with("nz") || name.ends_with("1");
  define(decoder, Class::Branch, [=](Wave &wave) {
    Tracked condition = wave.readScalar(tested);
    if (condition.undefined && !(condition.value & ~condition.undefined))
      wave.faultUndefined("the condition of a branch");
    if ((condition.value != 0) == ifSet)
      wave.jump(target);
  });
}

template <bool Links, bool Jumps>
void decodeProgramCounter(Decoder &decoder) {
  Operand link = Links ? decoder.write(decoder.syntax.operand(0)) : Operand();
  Operand target = Jumps ? decoder.read(decoder.syntax.operand(Links)) : Operand();
  define(decoder, Jumps ? Class::Branch : Class::Salu,
         [link, target, next = nextAddress(decoder)](Wave &wave) {
           u64 base = wave.launch.imageAddress();
           u64 address = wave.requireScalar(target, "the target of a jump");
           wave.writeScalar(link, {base + next});
           if (Jumps)
             wave.jump(address - base);
         });
}

void decodeRelativeJump(Decoder &decoder) {
  Operand offset = decoder.read(decoder.syntax.operand(0));
  if (!offset.isRegister() && decoder.instruction.size == 8)
    offset.value = signExtend(offset.value, 32);
  define(decoder, Class::Branch, [offset, next = nextAddress(decoder)](Wave &wave) {
    wave.jump(next + wave.requireScalar(offset, "the target of a jump"));
  });
}

void defineWait(Decoder &decoder, std::vector<std::pair<Queue, u32>> limits) {
  define(decoder, Class::Wait, [limits = std::move(limits)](Wave &wave) {
    for (auto [queue, allowed] : limits)
      wave.wait(queue, allowed);
  });
}

void decodeCombinedWait(Decoder &decoder) {
  if (!decoder.chip.isCdna4())
    throw Unsupported("on this chip");
  u16 bits = decoder.immediate();
  u32 vector = bitField(bits, 0, 4) | bitField(bits, 14, 2) << 4, other = bitField(bits, 8, 4);
  defineWait(decoder, {{Queue::Load, vector}, {Queue::Lds, other}, {Queue::Scalar, other}});
}

template <Queue... Queues>
void decodeWait(Decoder &decoder) {
  defineWait(decoder, {{Queues, decoder.immediate() % 64}...});
}

template <Queue Upper>
void decodeWaitWithLds(Decoder &decoder) {
  u16 bits = decoder.immediate();
  defineWait(decoder, {{Upper, bitField(bits, 8, 6)}, {Queue::Lds, bitField(bits, 0, 6)}});
}

void decodeWaitIdle(Decoder &decoder) {
  define(decoder, Class::Wait, [](Wave &wave) { wave.waitForAll(); });
}

template <bool Signals, bool Waits>
void decodeBarrier(Decoder &decoder) {
  constexpr i64 kWorkgroup = -1, kCluster = -3;
  i64 id = Signals && Waits ? kWorkgroup : signExtend(decoder.syntax.operand(0).value, 16);
  if (id != kWorkgroup && id != kCluster)
    throw Unsupported("named barriers");
  bool tellsFirst = decoder.syntax.mnemonic.ends_with("isfirst");
  define(decoder, Class::Barrier, [=](Wave &wave) {
    Cluster &cluster = wave.group.cluster;
    bool alone = (id == kCluster ? cluster.workgroups.size() : wave.group.waves.size()) == 1;
    Barrier &barrier = id == kCluster ? cluster.barrier : wave.group.barrier;
    bool first = Signals && (alone || barrier.signal(wave));
    if (tellsFirst)
      wave.writeScalar(Operand::scalar(kScc), {first});
    // The wave stops even if it could pass, so that others get their turn.
    if (Waits && !alone) {
      wave.barrier = &barrier;
      wave.state = Wave::State::AtBarrier;
    }
  });
}

template <void (*Operation)(Wave &), Queue CountedIn>
void decodeCacheControl(Decoder &decoder) {
  std::string scope = decoder.syntax.word("scope").value_or("");
  bool wholeDevice = decoder.syntax.flag("sc1") || scope == "SCOPE_DEV" || scope == "SCOPE_SYS";
  decoder.instruction.queue = CountedIn;
  define(decoder, Class::Vmem, [wholeDevice](Wave &wave) {
    if (wholeDevice && wave.launch.checks)
      Operation(wave);
  });
}

void decodeVgprMsb(Decoder &decoder) {
  define(decoder, Class::Other, [bits = decoder.immediate()](Wave &wave) {
    for (unsigned slot = 0; slot < 4; ++slot)
      wave.slotOffsets[slot] = bitField(bits, 2 * slot, 2) * 256;
  });
}

void decodeIndexingOn(Decoder &decoder) {
  Operand source = decoder.read(decoder.syntax.operand(0));
  Operand m0 = decoder.write(Operand::scalar(kM0));
  define(decoder, Class::Salu, [=, slots = bitField(decoder.firstWord, 8, 4)](Wave &wave) {
    u64 offset = wave.requireScalar(source, "a register index", 0xFF) & 0xFF;
    Tracked old = wave.readScalar(m0);
    wave.writeScalar(m0, {(old.value & ~0xF0FF) | slots << 12 | offset, old.undefined & ~0xF0FF});
    for (unsigned slot = 0; slot < 4; ++slot)
      wave.slotOffsets[slot] = bitField(slots, slot, 1) * offset;
  });
}

void decodeIndexingOff(Decoder &decoder) {
  define(decoder, Class::Salu, [](Wave &wave) { wave.slotOffsets = {}; });
}

void decodeVectorSkip(Decoder &decoder) {
  Operand mask = decoder.read(decoder.syntax.operand(0));
  Operand place = decoder.read(decoder.syntax.operand(1));
  define(decoder, Class::Salu, [=](Wave &wave) {
    u64 bit = u64{1} << (wave.requireScalar(place, "a bit's number", 31) & 31);
    wave.skipsVectors =
        (wave.requireScalar(mask, "the skip of vector instructions", bit) & bit) != 0;
  });
}

/// The operand of s_getreg and s_setreg.
struct HardwareField {
  static constexpr unsigned kMode = 1, kSchedulingMode = 26, kStatus2 = 28;

  explicit HardwareField(u16 bits)
      : id(bitField(bits, 0, 6)), offset(bitField(bits, 6, 5)), width(bitField(bits, 11, 5) + 1) {}
  unsigned id, offset, width;
};

/// Where MODE keeps each slot's VGPR MSBs.
constexpr unsigned kMsbOffsets[] = {14, 16, 18, 12};

u32 readMode(const Wave &wave) {
  if (wave.launch.chip.isCdna4())
    return wave.mode;
  u32 mode = wave.mode & ~0xFF000;
  for (unsigned slot = 0; slot < 4; ++slot)
    mode |= wave.slotOffsets[slot] / 256 << kMsbOffsets[slot];
  return mode;
}

void decodeGetRegister(Decoder &decoder) {
  HardwareField field(decoder.immediate());
  if (field.id != HardwareField::kMode && field.id != HardwareField::kStatus2)
    throw Unsupported("this hardware register");
  define(decoder, Class::Salu, [=, result = decoder.write(decoder.syntax.operand(0))](Wave &wave) {
    u32 clusterStatus = wave.group.cluster.isReal() ? 1 << 6 | wave.group.rank << 21 : 0;
    u32 value = field.id == HardwareField::kMode ? readMode(wave) : clusterStatus;
    wave.writeScalar(result, {bitField(value, field.offset, field.width)});
  });
}

void decodeSetRegister(Decoder &decoder) {
  HardwareField field(decoder.immediate());
  if (field.id == HardwareField::kSchedulingMode)
    return decodeHint<Class::Salu>(decoder);
  if (field.id != HardwareField::kMode)
    throw Unsupported("this hardware register");
  define(decoder, Class::Salu, [=, source = decoder.read(decoder.syntax.operand(0))](Wave &wave) {
    u64 mask = lowBits(field.width), value = wave.requireScalar(source, "a mode", mask);
    wave.mode = (wave.mode & ~(mask << field.offset)) | (value & mask) << field.offset;
    if (bitField(wave.mode, 0, 4))
      fault("unknown instruction: the emulator rounds only to nearest even");
    // Whatever the field, the VGPR MSBs come from their bits of the source. LLVM sets them so.
    for (unsigned slot = 0; slot < 4 && !wave.launch.chip.isCdna4(); ++slot)
      wave.slotOffsets[slot] = bitField(value, kMsbOffsets[slot], 2) * 256;
  });
}

struct Row {
  std::string_view names;
  void (*decode)(Decoder &);
};

constexpr Row kRows[] = {
    {"s_nop", decodeNop},
    {"v_nop", decodeHint<Class::Valu>},
    {"s_setprio s_setprio_inc_wg s_sleep s_wakeup s_clause s_delay_alu s_version s_sendmsg "
     "s_denorm_mode s_icache_inv s_dcache_inv s_dcache_wb s_ttracedata s_ttracedata_imm "
     "s_prefetch_inst s_prefetch_inst_pc_rel s_prefetch_data s_prefetch_data_pc_rel "
     "global_prefetch_b8 flat_prefetch_b8",
     decodeHint<Class::Other>},
    {"s_endpgm", decodeEnd},
    {"s_trap s_code_end s_sethalt", decodeTrap},

    {"s_branch s_cbranch_scc0 s_cbranch_scc1 s_cbranch_vccz s_cbranch_vccnz s_cbranch_execz "
     "s_cbranch_execnz",
     decodeBranch},
    {"s_getpc_b64 s_get_pc_i64", decodeProgramCounter<true, false>},
    {"s_setpc_b64 s_set_pc_i64", decodeProgramCounter<false, true>},
    {"s_swappc_b64 s_swap_pc_i64", decodeProgramCounter<true, true>},
    {"s_add_pc_i64", decodeRelativeJump},

    {"s_waitcnt", decodeCombinedWait},
    {"s_wait_loadcnt", decodeWait<Queue::Load>},
    {"s_wait_storecnt", decodeWait<Queue::Store>},
    {"s_wait_dscnt", decodeWait<Queue::Lds>},
    {"s_wait_kmcnt", decodeWait<Queue::Scalar>},
    {"s_wait_tensorcnt", decodeWait<Queue::Tensor>},
    {"s_wait_asynccnt", decodeWait<Queue::AsyncLoad, Queue::AsyncStore>},
    {"s_wait_loadcnt_dscnt", decodeWaitWithLds<Queue::Load>},
    {"s_wait_storecnt_dscnt", decodeWaitWithLds<Queue::Store>},
    {"s_wait_idle", decodeWaitIdle},
    {"s_wait_xcnt s_wait_alu", decodeHint<Class::Wait>},

    {"s_barrier", decodeBarrier<true, true>},
    {"s_barrier_signal s_barrier_signal_isfirst", decodeBarrier<true, false>},
    {"s_barrier_wait", decodeBarrier<false, true>},

    {"buffer_wbl2", decodeCacheControl<writeBackCaches, Queue::Load>},
    {"global_wb", decodeCacheControl<writeBackCaches, Queue::Store>},
    {"buffer_inv global_inv", decodeCacheControl<invalidateCaches, Queue::Load>},

    {"s_set_vgpr_msb", decodeVgprMsb},
    {"s_set_gpr_idx_on", decodeIndexingOn},
    {"s_set_gpr_idx_off", decodeIndexingOff},
    {"s_setvskip", decodeVectorSkip},
    {"s_getreg_b32", decodeGetRegister},
    {"s_setreg_b32 s_setreg_imm32_b32", decodeSetRegister},
};

} // namespace

bool decodeControl(Decoder &decoder) {
  static const MnemonicTable<Row> kTable(kRows);
  const Row *row = kTable.find(decoder.syntax.mnemonic);
  if (row)
    row->decode(decoder);
  return row;
}

} // namespace tilegemm::emu
