// Runs VALU instructions.
#include "Instructions/VectorAlu.h"

#include "Machine/Wave.h"

namespace tilegemm::emu {
namespace {

constexpr Lanes kZeros{};

/// One word of a source in each lane, with room for when it is not simply a register.
struct Word {
  const u32 *values;
  /// Null if all is defined.
  const u32 *undefined;
  Lanes valueStore;
  Lanes undefinedStore;

  /// Applies a function that moves bits without changing them.
  template <typename Move>
  void rearrange(unsigned lanes, Move move) {
    auto apply = [&](const u32 *&source, Lanes &store) {
      Lanes moved;
      for (unsigned lane = 0; lane < lanes; ++lane)
        moved[lane] = move(source, lane);
      store = moved;
      source = store.data();
    };
    apply(values, valueStore);
    if (undefined)
      apply(undefined, undefinedStore);
  }

  template <typename Change>
  void changeValues(unsigned lanes, Change change) {
    for (unsigned lane = 0; lane < lanes; ++lane)
      valueStore[lane] = change(values[lane]);
    values = valueStore.data();
  }
};

void fetchWord(Wave &wave, const LaneSource &source, unsigned position, Word &word) {
  if (source.operand.isVector()) {
    unsigned index = wave.resolve(source.operand) + position;
    word.values = wave.vector(index);
    word.undefined = wave.undefinedBits(index);
    return;
  }
  auto spread = [&](u64 bits, Lanes &store) {
    if (source.type.width == 1)
      for (unsigned lane = 0; lane < kMaxLanes; ++lane)
        store[lane] = bits >> lane & 1;
    else
      store.fill(bits >> (32 * position));
    return store.data();
  };
  Tracked scalar = wave.readScalar(source.operand);
  word.values = spread(scalar.value, word.valueStore);
  word.undefined = scalar.undefined ? spread(scalar.undefined, word.undefinedStore) : nullptr;
}

void selectField(const LaneSource &source, unsigned lanes, Word &word) {
  using Widening = LaneSource::Widening;
  unsigned left = 32 - source.field.offset - source.field.width, right = 32 - source.field.width;
  word.rearrange(lanes, [&](const u32 *from, unsigned lane) -> u32 {
    u32 top = from[lane] << left;
    if (source.widening == Widening::FromBf16)
      return top & 0xFFFF0000;
    return source.widening == Widening::Sign ? static_cast<i32>(top) >> right : top >> right;
  });
  if (source.widening != Widening::FromHalf)
    return;
  word.changeValues(lanes, [](u32 bits) { return asBits(fromHalf(bits)); });
  for (unsigned lane = 0; word.undefined && lane < lanes; ++lane)
    word.undefinedStore[lane] = word.undefined[lane] ? ~0U : 0;
}

u64 lanesWithSource(const Dpp &dpp, u64 exec, unsigned lanes) {
  u64 valid = 0;
  for (unsigned lane = 0; lane < lanes; ++lane)
    if (u8 from = dpp.sourceLanes[lane]; from != Dpp::kNoLane)
      valid |= (dpp.readsInactive ? 1 : bitField(exec, from, 1)) << lane;
  return valid;
}

/// Applies the output multiplier and `clamp` to a float, or to each of a pair.
u64 modifyResult(const LanePart &part, u64 bits, Overflow overflow) {
  auto modify = [&](double value) {
    value *= part.multiplier;
    return part.clamp ? minNumber(maxNumber(value, 0.0), 1.0) : value;
  };
  const LaneType &type = part.operation->result;
  if (type.width == 64)
    return std::bit_cast<u64>(modify(std::bit_cast<double>(bits)));
  if (!type.narrow)
    return asBits(static_cast<float>(modify(asFloat(bits))));
  auto modifyHalf = [&](u16 half) {
    return type.narrow == Format::F16
               ? encodeElement<Format::F16>(modify(fromHalf(half)), overflow)
               : encodeElement<Format::BF16>(modify(fromBf16(half)), overflow);
  };
  return packHalves(modifyHalf(bits), type.width == 32 ? modifyHalf(bits >> 16) : 0);
}

/// The sources of one part and its results.
class Evaluation {
public:
  void compute(Wave &wave, const LanePart &part, const Dpp *dpp) {
    lanes = part.result.isScalar() ? 1 : wave.lanes;
    overflow = static_cast<Overflow>(bitField(wave.mode, kClampsOverflowBit, 1));
    hasUndefined = false;
    LaneSources sources{.overflow = overflow};
    for (unsigned i = 0; i < part.operation->sourceCount; ++i) {
      fetch(wave, part.sources[i], part.sources[i].takesDpp ? dpp : nullptr, words[i]);
      sources.values[i] = {words[i][0].values, words[i][1].values};
    }
    apply(part, sources, results);
    if (hasUndefined)
      findUndefined(part);
  }

  void commit(Wave &wave, const LanePart &part, u64 active) {
    if (part.result.isScalar()) {
      wave.writeScalar(part.result, {results.low[0], hasUndefined ? undefined.low[0] : 0});
    } else if (part.result.isPresent()) {
      unsigned index = wave.resolve(part.result);
      if (!part.field.isWhole()) {
        place(part, results.low);
        if (hasUndefined)
          place(part, undefined.low);
      }
      u32 bits =
          part.rest == LanePart::Rest::Keep ? lowBits(part.field.width) << part.field.offset : ~0U;
      wave.writeVector(index, results.low.data(), hasUndefined ? undefined.low.data() : nullptr,
                       active, bits);
      if (part.operation->result.width == 64)
        wave.writeVector(index + 1, results.high.data(),
                         hasUndefined ? undefined.high.data() : nullptr, active);
    }
    if (part.operation->carries) {
      Tracked mask{gather(results.carry) & active,
                   hasUndefined ? gather(undefined.carry) & active : 0};
      wave.writeScalar(part.mask, mask);
      wave.writeScalar(part.exec, mask);
    }
  }

private:
  void fetch(Wave &wave, const LaneSource &source, const Dpp *dpp, std::array<Word, 2> &pair) {
    unsigned count = divideUp(source.type.width, 32);
    for (unsigned position = 0; position < 2; ++position) {
      Word &word = pair[position];
      if (position >= count) {
        word.values = kZeros.data();
        word.undefined = nullptr;
        continue;
      }
      fetchWord(wave, source, position, word);
      hasUndefined |= word.undefined != nullptr;
      if (dpp)
        word.rearrange(lanes, [&, valid = lanesWithSource(*dpp, wave.exec(), lanes)](
                                  const u32 *from, unsigned lane) {
          return valid >> lane & 1 ? from[dpp->sourceLanes[lane]] : 0;
        });
    }
    if (!source.field.isWhole())
      selectField(source, lanes, pair[0]);
    if (source.operand.absolute || source.operand.negate) {
      u32 sign = 1U << ((source.type.width - 1) % 32);
      u32 clear = source.operand.absolute ? sign : 0, flip = source.operand.negate ? sign : 0;
      pair[count - 1].changeValues(lanes, [=](u32 bits) { return (bits & ~clear) ^ flip; });
    }
  }

  void apply(const LanePart &part, const LaneSources &sources, LaneResults &into) const {
    part.operation->apply(sources, into, lanes);
    if (!part.clamp && part.multiplier == 1)
      return;
    for (unsigned lane = 0; lane < lanes; ++lane) {
      u32 high = part.operation->result.width == 64 ? into.high[lane] : 0;
      u64 bits = modifyResult(part, joinWords(into.low[lane], high), overflow);
      into.low[lane] = bits;
      into.high[lane] = bits >> 32;
    }
  }

  void findUndefined(const LanePart &part) {
    const LaneOperation &operation = *part.operation;
    undefined = {};
    for (unsigned trial = 0; trial < kTrials; ++trial) {
      std::array<std::array<Lanes, 2>, kMaxSources> tried;
      auto vary = [&](const Word &word, Lanes &store) {
        for (unsigned lane = 0; word.undefined && lane < lanes; ++lane)
          store[lane] = trialValue({word.values[lane], word.undefined[lane]}, trial);
        return word.undefined ? store.data() : word.values;
      };
      LaneSources sources{.overflow = overflow};
      for (unsigned i = 0; i < operation.sourceCount; ++i)
        sources.values[i] = {vary(words[i][0], tried[i][0]), vary(words[i][1], tried[i][1])};
      LaneResults other;
      apply(part, sources, other);
      auto compare = [&](bool written, Lanes LaneResults::*output) {
        for (unsigned lane = 0; written && lane < lanes; ++lane)
          (undefined.*output)[lane] |= (other.*output)[lane] ^ (results.*output)[lane];
      };
      compare(operation.result.width != 0, &LaneResults::low);
      compare(operation.result.width == 64, &LaneResults::high);
      compare(operation.carries, &LaneResults::carry);
    }
  }

  void place(const LanePart &part, Lanes &values) const {
    for (u32 &bits : std::span(values).first(lanes))
      bits = (part.rest == LanePart::Rest::Sign ? signExtend(bits, part.field.width)
                                                : bitField(bits, 0, part.field.width))
             << part.field.offset;
  }

  u64 gather(const Lanes &flags) const {
    u64 mask = 0;
    for (unsigned lane = 0; lane < lanes; ++lane)
      mask |= u64{flags[lane]} << lane;
    return mask;
  }

  unsigned lanes;
  Overflow overflow;
  bool hasUndefined;
  std::array<std::array<Word, 2>, kMaxSources> words;
  LaneResults results;
  LaneResults undefined;
};

} // namespace

void VectorOperation::operator()(Wave &wave) const {
  u64 active = wave.exec();
  if (dpp)
    active &=
        dpp->writableLanes & (dpp->readsZero ? ~u64{0} : lanesWithSource(*dpp, active, wave.lanes));
  std::array<Evaluation, kMaxParts> evaluations;
  for (size_t i = 0; i < parts.size(); ++i)
    evaluations[i].compute(wave, parts[i], dpp ? &*dpp : nullptr);
  for (size_t i = 0; i < parts.size(); ++i)
    evaluations[i].commit(wave, parts[i], active);
}

} // namespace tilegemm::emu
