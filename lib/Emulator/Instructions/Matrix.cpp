// MFMA and WMMA: where their elements and scales lie in the registers.
//
// Lanes are taken sixteen at a time, one for each row of A or column of B, so each instruction is
// one or more 16x16 tiles. K is cut into runs, which are dealt in turn to the groups of lanes.
#include "Instructions/Arithmetic.h"
#include "Instructions/Decoder.h"
#include "Machine/Cluster.h"

namespace tilegemm::emu {
namespace {

enum class ScaleFormat : u8 { E8M0, E5M3, E4M3 };

const std::array<float, 256> &scaleValues(ScaleFormat format) {
  static const auto kTables = [] {
    std::array<std::array<float, 256>, 3> tables{};
    for (int bits = 0; bits < 256; ++bits) {
      int exponent = bits >> 3, mantissa = bits & 7;
      tables[0][bits] = std::ldexp(1.0F, bits - 127);
      tables[1][bits] =
          std::ldexp(static_cast<float>(mantissa + (exponent ? 8 : 0)), std::max(exponent, 1) - 18);
      tables[2][bits] = decodeElement(Format::E4M3, bits);
    }
    tables[0][255] = tables[1][255] = std::numeric_limits<float>::quiet_NaN();
    return tables;
  }();
  return kTables[static_cast<size_t>(format)];
}

/// A register of a tuple, and the first of sixteen lanes.
struct Slice {
  u8 word;
  u8 lane;
};

/// Sixteen rows of A or columns of B.
struct PanelLayout {
  std::vector<Slice> words;
  /// For each block of K, with the byte of the scale register.
  std::vector<std::pair<Slice, u8>> scales;
};

struct Side {
  Operand data;
  Operand scale;
  Format format = Format::E4M3;
  ScaleFormat scaleFormat = ScaleFormat::E8M0;
  /// MFMA: the scale's byte. WMMA: the half of the wave that holds the scales.
  unsigned scaleSelect = 0;
  std::vector<PanelLayout> panels;
};

struct Tile {
  unsigned panelA;
  unsigned panelB;
  std::array<Slice, kTile> rows;
};

struct MatrixOperation {
  std::array<Side, 2> sides;
  Operand addend;
  Operand result;
  unsigned depth = 0;
  unsigned blockDepth = 0;
  std::vector<Tile> tiles;

  void operator()(Wave &wave) const;

private:
  void computeTile(Wave &wave, const Tile &tile, TileProduct &product) const;
  bool findUndefined(Wave &wave, std::array<Lanes, 16> &undefined) const;
};

void gatherPanel(Wave &wave, const Side &side, const PanelLayout &layout, Panel &panel) {
  panel.format = side.format;
  unsigned first = wave.resolve(side.data);
  for (size_t i = 0; i < layout.words.size(); ++i)
    panel.words[i] = wave.vector(first + layout.words[i].word) + layout.words[i].lane;
  const std::array<float, 256> &values = scaleValues(side.scaleFormat);
  for (size_t block = 0; block < layout.scales.size(); ++block) {
    auto [slice, byte] = layout.scales[block];
    if (!side.scale.isVector()) {
      panel.scales[block].fill(side.scale.isScalar()
                                   ? values[wave.requireScalar(side.scale, "a scale", 0xFF) & 0xFF]
                                   : 1);
      continue;
    }
    const u32 *packed = wave.vector(side.scale.index + slice.word) + slice.lane;
    for (unsigned row = 0; row < kTile; ++row)
      panel.scales[block][row] = values[packed[row] >> (8 * byte) & 0xFF];
  }
}

/// The rows of a panel that hold an undefined element or scale.
u32 undefinedRows(Wave &wave, const Side &side, const PanelLayout &layout) {
  u32 rows = 0;
  auto scan = [&](unsigned first, Slice slice, u32 bits) {
    if (const u32 *undefined = wave.undefinedBits(first + slice.word))
      for (unsigned row = 0; row < kTile; ++row)
        rows |= u32{(undefined[slice.lane + row] & bits) != 0} << row;
  };
  for (Slice slice : layout.words)
    scan(wave.resolve(side.data), slice, ~0U);
  if (side.scale.isVector())
    for (auto [slice, byte] : layout.scales)
      scan(side.scale.index, slice, 0xFFU << (8 * byte));
  return rows;
}

bool MatrixOperation::findUndefined(Wave &wave, std::array<Lanes, 16> &undefined) const {
  bool any = false;
  for (const Operand *operand :
       {&addend, &sides[0].data, &sides[1].data, &sides[0].scale, &sides[1].scale})
    for (unsigned word = 0; operand->isVector() && word < operand->count; ++word)
      any |= wave.undefinedBits(wave.resolve(*operand) + word) != nullptr;
  if (!any)
    return false;
  for (const Tile &tile : tiles) {
    u32 rows = undefinedRows(wave, sides[0], sides[0].panels[tile.panelA]);
    u32 columns = undefinedRows(wave, sides[1], sides[1].panels[tile.panelB]);
    for (unsigned row = 0; row < kTile; ++row) {
      auto [word, lane] = tile.rows[row];
      const u32 *old =
          addend.isVector() ? wave.undefinedBits(wave.resolve(addend) + word) : nullptr;
      for (unsigned column = 0; column < kTile; ++column)
        undefined[word][lane + column] =
            ((rows >> row | columns >> column) & 1) || (old && old[lane + column]) ? ~0U : 0;
    }
  }
  return true;
}

void MatrixOperation::computeTile(Wave &wave, const Tile &tile, TileProduct &product) const {
  product.depth = depth;
  product.blockDepth = blockDepth;
  product.scaled = sides[0].scale.isPresent();
  gatherPanel(wave, sides[0], sides[0].panels[tile.panelA], product.a);
  gatherPanel(wave, sides[1], sides[1].panels[tile.panelB], product.b);
  for (unsigned row = 0; row < kTile; ++row) {
    auto [word, lane] = tile.rows[row];
    if (addend.isVector())
      std::memcpy(&product.sum[row], wave.vector(wave.resolve(addend) + word) + lane,
                  sizeof(product.sum[row]));
    else
      product.sum[row].fill(asFloat(addend.value));
  }
  multiply(wave.launch.request.options.simd, product);
}

void MatrixOperation::operator()(Wave &wave) const {
  ++wave.group.matrixInstructions;
  if (wave.group.cluster.observer)
    return;
  if (!wave.launch.chip.isCdna4() && wave.exec() != wave.allLanes())
    fault("a WMMA needs every lane active, and EXEC is ", Hex{wave.exec()});
  std::array<Lanes, 16> undefined;
  bool hasUndefined = findUndefined(wave, undefined);
  std::array<TileProduct, 4> products;
  for (size_t i = 0; i < tiles.size(); ++i)
    computeTile(wave, tiles[i], products[i]);
  unsigned first = wave.resolve(result);
  for (size_t i = 0; i < tiles.size(); ++i)
    for (unsigned row = 0; row < kTile; ++row)
      std::memcpy(wave.overwriteVector(first + tiles[i].rows[row].word) + tiles[i].rows[row].lane,
                  &products[i].sum[row], sizeof(products[i].sum[row]));
  for (unsigned word = 0; hasUndefined && word < result.count; ++word)
    wave.writeVector(first + word, wave.vector(first + word), undefined[word].data(),
                     wave.allLanes());
}

struct Shape {
  unsigned rows = 0;
  unsigned columns = 0;
  unsigned depth = 0;
  /// 0 without scales.
  unsigned blockDepth = 0;
};

struct Form {
  std::string_view names;
  Shape shape;
  /// The elements of one run, for elements of 8 bits or more. Narrower ones have 32.
  unsigned run;
  /// Timing::matrixPasses and cautiousPasses, with an 8-bit operand and with none.
  std::array<u8, 2> passes;
  std::array<u8, 2> cautiousPasses{};
};

// "_8" stands for each pairing of fp8 and bf8, and "_16" for f16 and bf16.
constexpr Form kForms[] = {
    {"v_mfma_f32_16x16x128_f8f6f4", {16, 16, 128}, 16, {8, 4}},
    {"v_mfma_f32_32x32x64_f8f6f4", {32, 32, 64}, 16, {16, 8}},
    {"v_mfma_scale_f32_16x16x128_f8f6f4", {16, 16, 128, 32}, 16, {8, 4}},
    {"v_mfma_scale_f32_32x32x64_f8f6f4", {32, 32, 64, 32}, 16, {16, 8}},
    {"v_mfma_f32_16x16x32_8 v_mfma_f32_16x16x32_16", {16, 16, 32}, 8, {4}},
    {"v_mfma_f32_32x32x16_8 v_mfma_f32_32x32x16_16", {32, 32, 16}, 8, {8}},
    {"v_mfma_f32_16x16x16_16", {16, 16, 16}, 4, {4}},
    {"v_mfma_f32_32x32x8_16", {32, 32, 8}, 4, {8}},
    {"v_mfma_f32_16x16x4_f32", {16, 16, 4}, 1, {8}},
    {"v_mfma_f32_32x32x2_f32", {32, 32, 2}, 1, {16}},
    {"v_mfma_i32_16x16x32_i8", {16, 16, 32}, 8, {4}},
    {"v_mfma_i32_32x32x16_i8", {32, 32, 16}, 8, {8}},
    {"v_mfma_i32_16x16x64_i8", {16, 16, 64}, 16, {4}},
    {"v_mfma_i32_32x32x32_i8", {32, 32, 32}, 16, {8}},
    {"v_wmma_f32_16x16x4_f32", {16, 16, 4}, 2},
    {"v_wmma_i32_16x16x64_iu8", {16, 16, 64}, 8, {4}, {8}},
    {"v_wmma_f32_16x16x32_16", {16, 16, 32}, 8, {4}, {4}},
    {"v_wmma_f32_16x16x64_8", {16, 16, 64}, 8, {1}, {4}},
    {"v_wmma_f32_16x16x128_8", {16, 16, 128}, 8, {4}, {4}},
    {"v_wmma_f32_16x16x128_f8f6f4", {16, 16, 128}, 16, {4, 1}, {8, 4}},
    {"v_wmma_scale_f32_16x16x128_f8f6f4", {16, 16, 128, 32}, 16, {4, 1}, {8, 4}},
    {"v_wmma_scale16_f32_16x16x128_f8f6f4", {16, 16, 128, 16}, 16, {4, 1}, {8, 4}},
    {"v_wmma_f32_32x16x128_f4", {32, 16, 128}, 32, {0, 4}, {0, 4}},
    {"v_wmma_scale_f32_32x16x128_f4", {32, 16, 128, 32}, 32, {0, 4}, {0, 4}},
    {"v_wmma_scale16_f32_32x16x128_f4", {32, 16, 128, 16}, 32, {0, 4}, {0, 4}},
};

/// Reads the element formats that the mnemonic gives, and finds its row.
const Form *findForm(std::string_view name, std::array<Side, 2> &sides) {
  static const MnemonicTable<Form> kTable(kForms);
  std::string_view family;
  for (Side *side : {&sides[1], &sides[0]}) {
    bool isE5M2 = consumeSuffix(name, "_bf8");
    family = isE5M2 || consumeSuffix(name, "_fp8") ? "_8" : family;
    side->format = isE5M2 ? Format::E5M2 : name.ends_with("_f4") ? Format::E2M1 : Format::E4M3;
  }
  if (bool isBf16 = consumeSuffix(name, "_bf16"); isBf16 || consumeSuffix(name, "_f16")) {
    sides[0].format = sides[1].format = isBf16 ? Format::BF16 : Format::F16;
    family = "_16";
  }
  if (name.ends_with("_f32") || name.ends_with("_i8") || name.ends_with("_iu8"))
    sides[0].format = sides[1].format = name.ends_with("_f32") ? Format::F32 : Format::I8;
  return kTable.find(join(name, family));
}

void readModifiers(Syntax &syntax, std::array<Side, 2> &sides) {
  unsigned low = syntax.bits("op_sel"), high = syntax.bits("op_sel_hi");
  unsigned areSigned = syntax.mnemonic.ends_with("_iu8") ? syntax.bits("neg_lo") : 0;
  for (unsigned i = 0; i < 2; ++i) {
    Side &side = sides[i];
    std::string prefix = i ? "matrix_b_" : "matrix_a_";
    if (syntax.mnemonic.ends_with("f8f6f4")) {
      i64 code =
          syntax.number(i ? "blgp" : "cbsz") +
          syntax.choice(prefix + "fmt", {"MATRIX_FMT_FP8", "MATRIX_FMT_BF8", "MATRIX_FMT_FP6",
                                         "MATRIX_FMT_BF6", "MATRIX_FMT_FP4"});
      if (code > static_cast<i64>(Format::E2M1))
        throw Unsupported(join("format ", code));
      side.format = static_cast<Format>(code);
    }
    if (syntax.mnemonic.ends_with("_iu8") && !bitField(areSigned, i, 1))
      side.format = Format::U8;
    side.scaleSelect = bitField(low, i, 1) + 2 * bitField(high, i, 1) +
                       syntax.choice(prefix + "scale", {"MATRIX_SCALE_ROW0", "MATRIX_SCALE_ROW1"});
    side.scaleFormat = static_cast<ScaleFormat>(
        syntax.choice(prefix + "scale_fmt",
                      {"MATRIX_SCALE_FMT_E8", "MATRIX_SCALE_FMT_E5M3", "MATRIX_SCALE_FMT_E4M3"}));
    syntax.word(prefix + "reuse");
  }
}

Slice slice(unsigned word, unsigned lane) { return {static_cast<u8>(word), static_cast<u8>(lane)}; }

/// An MFMA spreads an operand's 32 rows over 32 lanes; a WMMA puts the second 16 in more registers.
void layOutSide(const Chip &chip, const Form &form, unsigned rows, Side &side) {
  bool mfma = chip.isCdna4();
  unsigned bits = bitsOf(side.format), wordsPerRun = (bits < 8 ? 32 : form.run) * bits / 32;
  unsigned lanesPerGroup = mfma ? rows : kTile, groups = chip.lanes / lanesPerGroup;
  unsigned words = form.shape.depth * bits / 32;
  if (side.data.count < rows * words / chip.lanes)
    throw Unsupported("with too few registers for its format");
  for (unsigned panel = 0; panel < rows / kTile; ++panel) {
    PanelLayout &layout = side.panels.emplace_back();
    unsigned firstLane = mfma ? panel * kTile : 0, firstWord = mfma ? 0 : panel * words / groups;
    for (unsigned word = 0; word < words; ++word) {
      unsigned run = word / wordsPerRun;
      layout.words.push_back(slice(firstWord + run / groups * wordsPerRun + word % wordsPerRun,
                                   firstLane + run % groups * lanesPerGroup));
    }
    unsigned blocks = form.shape.blockDepth ? form.shape.depth / form.shape.blockDepth : 0;
    for (unsigned block = 0; block < blocks; ++block) {
      if (mfma)
        layout.scales.emplace_back(slice(0, firstLane + block * rows), side.scaleSelect);
      else
        layout.scales.emplace_back(
            slice(block / 4, kTile * (rows == kTile ? side.scaleSelect : panel)), block % 4);
    }
  }
}

/// Where a row of the result starts, in the panel of columns `panelB`.
Slice locateRow(const Chip &chip, const Shape &shape, unsigned row, unsigned panelB) {
  if (!chip.isCdna4())
    return slice(row / 16 * 8 + row % 8, row / 8 % 2 * kTile);
  unsigned groups = chip.lanes / shape.columns;
  return slice(row / 4 / groups * 4 + row % 4, row / 4 % groups * shape.columns + panelB * kTile);
}

} // namespace

bool decodeMatrix(Decoder &decoder) {
  Syntax &syntax = decoder.syntax;
  MatrixOperation operation;
  const Form *form = findForm(syntax.mnemonic, operation.sides);
  if (!form)
    return false;
  Instruction &instruction = decoder.instruction;
  instruction.kind = Class::Matrix;
  const Shape &shape = form->shape;
  readModifiers(syntax, operation.sides);
  operation.depth = shape.depth;
  operation.blockDepth = shape.blockDepth ? shape.blockDepth : std::min(shape.depth, 32U);
  operation.result = decoder.write(syntax.operand(0));
  operation.addend = decoder.read(syntax.operand(3), Slot::Source2, Role::MatrixAddend);
  if (operation.addend.isScalar())
    throw Unsupported("with a scalar addend");
  operation.addend.value = constantBits(operation.addend, 32);
  for (unsigned i = 0; i < 2; ++i) {
    Side &side = operation.sides[i];
    side.data = decoder.read(syntax.operand(1 + i), static_cast<Slot>(i), Role::MatrixInput);
    if (shape.blockDepth)
      side.scale = decoder.read(syntax.operand(4 + i));
    // WMMA takes one byte of an SGPR for all blocks, and the constant 0 as 1.0.
    if (side.scale.isPresent() && !side.scale.isVector() &&
        (decoder.chip.isCdna4() || side.scale.value != 0))
      throw Unsupported("with such a scale operand, whose meaning no source gives");
    layOutSide(decoder.chip, *form, i ? shape.columns : shape.rows, side);
  }
  for (unsigned panelA = 0; panelA < shape.rows / kTile; ++panelA) {
    for (unsigned panelB = 0; panelB < shape.columns / kTile; ++panelB) {
      Tile &tile = operation.tiles.emplace_back(Tile{panelA, panelB, {}});
      for (unsigned row = 0; row < kTile; ++row)
        tile.rows[row] = locateRow(decoder.chip, shape, panelA * kTile + row, panelB);
    }
  }

  bool narrow = bitsOf(operation.sides[0].format) < 8 && bitsOf(operation.sides[1].format) < 8;
  instruction.timing.matrixPasses = form->passes[narrow];
  instruction.timing.cautiousPasses = form->cautiousPasses[narrow];
  instruction.timing.sharesValu = operation.sides[0].format == Format::F32;
  instruction.flops = 2 * shape.rows * shape.columns * shape.depth;
  instruction.execute = std::move(operation);
  return true;
}

} // namespace tilegemm::emu
