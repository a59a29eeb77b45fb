#include "Reference.h"

#include "Products.h"
#include "Rearrange.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <iomanip>
#include <limits>
#include <mutex>
#include <thread>

namespace tilegemm {
namespace {

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// The value of a sign-exponent-mantissa code. `hasInfinity` is IEEE's rule for the top exponent.
float minifloat(unsigned code, int exponentBits, int mantissaBits, bool hasInfinity) {
  int mantissa = code & ((1 << mantissaBits) - 1), top = (1 << exponentBits) - 1;
  int exponent = code >> mantissaBits & top;
  float magnitude = std::ldexp(static_cast<float>(mantissa + (exponent ? 1 << mantissaBits : 0)),
                               std::max(exponent, 1) - top / 2 - mantissaBits);
  if (hasInfinity && exponent == top)
    magnitude = mantissa ? kNaN : kInfinity;
  return code >> (exponentBits + mantissaBits) & 1 ? -magnitude : magnitude;
}

template <typename T>
T loadAs(const char *address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

/// For E2M1, the low nibble.
float decode(ElementType type, const char *address) {
  auto byte = static_cast<uint8_t>(*address);
  switch (type) {
  case ElementType::E4M3:
    return (byte & 0x7F) == 0x7F ? kNaN : minifloat(byte, 4, 3, false);
  case ElementType::E5M2:
    return minifloat(byte, 5, 2, true);
  case ElementType::E2M1:
    return minifloat(byte, 2, 1, false);
  case ElementType::E8M0:
    return byte == 0xFF ? kNaN : std::ldexp(1.0F, byte - 127);
  case ElementType::BF16:
    return std::bit_cast<float>(uint32_t{loadAs<uint16_t>(address)} << 16);
  case ElementType::F16:
    return minifloat(loadAs<uint16_t>(address), 5, 10, true);
  default:
    return loadAs<float>(address);
  }
}

constexpr int kLanes = 8;
constexpr int kRowsAtOnce = 4, kColumnsAtOnce = 3;
constexpr int kRowMultiple = kRowsAtOnce * kColumnsAtOnce;

/// Rows of scaled elements, padded with zeros to whole vectors and whole groups of rows.
struct Panel {
  std::vector<float> values;
  int64_t stride = 0;

  const float *row(int64_t index) const { return values.data() + index * stride; }
};

/// Reads a or b, with its scale applied, whatever its layout and order.
class OperandReader {
public:
  OperandReader(const Description &call, const Operand &operand, const std::string &name,
                bool isTransposed)
      : data(call.binding[name]), scales(call.binding[name + "_scale"]), operand(operand),
        isTransposed(isTransposed) {
    for (size_t code = 0; code < table.size(); ++code) {
      auto byte = static_cast<char>(code);
      table[code] = decode(operand.type, &byte);
    }
  }

  void read(const Product &product, int64_t firstRow, int64_t rows, Panel &panel) const {
    panel.stride = ceilDiv(product.k, kLanes) * kLanes;
    panel.values.assign(ceilDiv(rows, kRowMultiple) * kRowMultiple * panel.stride, 0.0F);
    // K ranges start on multiples of 32, so a run of 16 has one scale and lies in one tile.
    constexpr int64_t run = 16;
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t k = 0; k < product.k; k += run)
        readRun(product.group, firstRow + row, product.firstK + k, std::min(run, product.k - k),
                &panel.values[row * panel.stride + k]);
  }

private:
  void readRun(int64_t group, int64_t row, int64_t k, int64_t count, float *to) const {
    bool isPacked = operand.type == ElementType::E2M1;
    int64_t stride = data.rowStride, column = isPacked ? k / 2 : k;
    int64_t offset = isTransposed ? k * stride + row : row * stride + column;
    if (operand.order == WeightOrder::Tiled16)
      offset = tiled16Offset(row, column, stride);
    const uint8_t *bytes = data.data<const uint8_t>() + group * data.groupStride + offset;
    float factor = scale(group, row, k);
    int64_t step = isTransposed ? stride : 1;
    for (int64_t index = 0; index < count; ++index)
      to[index] =
          factor * table[isPacked ? bytes[index / 2] >> index % 2 * 4 : bytes[index * step]];
  }

  float scale(int64_t group, int64_t row, int64_t k) const {
    if (!operand.scale)
      return 1;
    const Scale &scale = *operand.scale;
    int64_t rowIndex = scale.rowBlock == kWholeAxis ? 0 : row / scale.rowBlock;
    int64_t kIndex = scale.kBlock == kWholeAxis ? 0 : k / scale.kBlock;
    int64_t stride = scales.rowStride;
    int64_t offset = scale.order == ScaleOrder::Strided
                         ? rowIndex * stride + kIndex * scales.kStride
                         : shuffledScaleOffset(scale.order, rowIndex, kIndex, stride);
    return decode(scale.type, scales.data() + group * scales.groupStride + offset);
  }

  const BoundTensor &data, &scales;
  const Operand &operand;
  bool isTransposed;
  std::array<float, 256> table{};
};

using Sums = std::array<std::array<float, kColumnsAtOnce>, kRowsAtOnce>;

#ifdef __x86_64__
__attribute__((target_clones("fma", "default")))
#endif
void dotProducts(const float *a, const float *b, int64_t stride, Sums &sums) {
  using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));
  Vector partial[kRowsAtOnce][kColumnsAtOnce] = {};
  for (int64_t k = 0; k < stride; k += kLanes)
    for (int row = 0; row < kRowsAtOnce; ++row)
      for (int column = 0; column < kColumnsAtOnce; ++column) {
        Vector left, right;
        std::memcpy(&left, a + row * stride + k, sizeof left);
        std::memcpy(&right, b + column * stride + k, sizeof right);
        partial[row][column] += left * right;
      }
  for (int row = 0; row < kRowsAtOnce; ++row)
    for (int column = 0; column < kColumnsAtOnce; ++column) {
      sums[row][column] = 0;
      for (int lane = 0; lane < kLanes; ++lane)
        sums[row][column] += partial[row][column][lane];
    }
}

struct Rounding {
  double relative, absolute, largest;
};

Rounding roundingOf(ElementType type) {
  if (type == ElementType::F16)
    return {0x1p-11, 0x1p-25, 65504};
  return {type == ElementType::BF16 ? 0x1p-8 : 0x1p-24, 0x1p-126, 0x1.FEp127};
}

/// Rows and columns of one product, few enough for a thread to hold both panels.
struct Block {
  const Product *product;
  int64_t firstRow, rows, firstColumn, columns;
};

class Checker {
public:
  Checker(const Description &call, const Tensor &initialOut, double tolerance)
      : call(call), problem(call.problem), out(call.binding["out"]), biases(call.binding["bias"]),
        initialOut(initialOut), tolerance(tolerance), rounding(roundingOf(problem.outType)),
        elementBytes(bitWidth(problem.outType) / 8),
        a(call, problem.a, "a", problem.layout == Layout::TN),
        b(call, problem.b, "b", problem.layout != Layout::NT), products(productsOf(call)) {}

  Result<> checkProducts(std::atomic<double> &fractionDone) {
    std::vector<Block> blocks = divideIntoBlocks();
    std::atomic<size_t> next = 0;
    auto work = [&] {
      Panel aPanel, bPanel;
      for (size_t index = next++; index < blocks.size(); index = next++) {
        checkBlock(blocks[index], aPanel, bPanel);
        fractionDone = static_cast<double>(index + 1) / static_cast<double>(blocks.size());
      }
    };
    {
      std::vector<std::jthread> workers;
      while (workers.size() + 1 <
             std::min<size_t>(std::thread::hardware_concurrency(), blocks.size()))
        workers.emplace_back(work);
      work();
    }
    if (wrongCount)
      return fail(wrongCount, " elements are wrong; ", firstMessage);
    return {};
  }

  /// `usedNow` and `usedAtFirst` are of out and of its initial copy.
  Result<> checkIdleRows(const UsedBytes &usedNow, const UsedBytes &usedAtFirst) const {
    int64_t rows = call.sizes.m, bytes = rowBytes(initialOut);
    auto checkRows = [&](int64_t group, int64_t first, int64_t end) -> Result<> {
      if (usedNow.isZero(rowOf(out, group, first), (end - first) * out.rowStride) &&
          usedAtFirst.isZero(initialRow(group, first), (end - first) * bytes))
        return {};
      for (int64_t row = first; row < end; ++row)
        if (std::memcmp(rowOf(out, group, row), initialRow(group, row), bytes) != 0)
          return fail("out[", position(group, row), "] belongs to no group, but was written");
      return {};
    };
    // The products are in the order of their rows in out, so the idle rows lie between them.
    bool isStacked = initialOut.rank == 3;
    auto product = products.begin();
    for (int64_t group = 0; group < (isStacked ? call.sizes.groups : 1); ++group) {
      int64_t first = 0;
      for (; product != products.end() && (!isStacked || product->group == group); ++product) {
        TILEGEMM_TRY(checkRows(group, first, product->firstRow));
        first = product->firstRow + product->rows;
      }
      TILEGEMM_TRY(checkRows(group, first, rows));
    }
    return {};
  }

private:
  std::vector<Block> divideIntoBlocks() const {
    constexpr int64_t panelElements = int64_t{1} << 21, mostRows = 20 * kRowMultiple;
    std::vector<Block> blocks;
    for (const Product &product : products) {
      int64_t side = std::clamp<int64_t>(panelElements / std::max<int64_t>(product.k, 1),
                                         kRowMultiple, mostRows);
      for (int64_t row = 0; row < product.rows; row += side)
        for (int64_t column = 0; column < problem.n; column += side)
          blocks.push_back({&product, product.firstRow + row, std::min(side, product.rows - row),
                            column, std::min(side, problem.n - column)});
    }
    return blocks;
  }

  void checkBlock(const Block &block, Panel &aPanel, Panel &bPanel) {
    a.read(*block.product, block.firstRow, block.rows, aPanel);
    b.read(*block.product, block.firstColumn, block.columns, bPanel);
    for (int64_t row = 0; row < block.rows; row += kRowsAtOnce)
      for (int64_t column = 0; column < block.columns; column += kColumnsAtOnce) {
        Sums sums;
        dotProducts(aPanel.row(row), bPanel.row(column), aPanel.stride, sums);
        for (int64_t i = row; i < std::min(row + kRowsAtOnce, block.rows); ++i)
          for (int64_t j = column; j < std::min(column + kColumnsAtOnce, block.columns); ++j)
            checkElement(*block.product, block.firstRow + i, block.firstColumn + j,
                         sums[i - row][j - column], aPanel.row(i), bPanel.row(j));
      }
  }

  void checkElement(const Product &product, int64_t row, int64_t column, float quickSum,
                    const float *aRow, const float *bRow) {
    int64_t group = product.group;
    double bias = 0, initial = 0;
    if (problem.biasType)
      bias = decode(*problem.biasType, biases.data() + group * biases.groupStride +
                                           column * bitWidth(*problem.biasType) / 8);
    if (problem.accumulate)
      initial = decode(problem.outType, initialRow(group, row) + column * elementBytes);
    double found = decode(problem.outType, rowOf(out, group, row) + column * elementBytes);
    // A sum is no larger than the sum of its terms' magnitudes, so most elements pass on it alone.
    if (agrees(found, quickSum + bias + initial, std::abs(quickSum)))
      return;
    double sum = bias + initial, magnitude = std::abs(bias) + std::abs(initial);
    for (int64_t k = 0; k < product.k; ++k) {
      double term = double{aRow[k]} * bRow[k];
      sum += term;
      magnitude += std::abs(term);
    }
    if (agrees(found, sum, magnitude))
      return;
    std::scoped_lock lock(mutex);
    if (std::tuple place(group, row, column); wrongCount++ == 0 || place < firstPlace) {
      firstPlace = place;
      firstMessage = concat(std::setprecision(9), "out[", position(group, row), ", ", column,
                            "] is ", found, ", but the host computes ", sum);
    }
  }

  bool agrees(double found, double expected, double magnitude) const {
    if (!std::isfinite(expected))
      return found == expected || (std::isnan(found) && std::isnan(expected));
    double allowed =
        tolerance * magnitude + rounding.relative * std::abs(expected) + rounding.absolute;
    if (std::isinf(found))
      return std::copysign(1.0, found) * expected + allowed > rounding.largest;
    return std::abs(found - expected) <= allowed;
  }

  const char *initialRow(int64_t group, int64_t row) const {
    int64_t index = initialOut.rank == 3 ? group * call.sizes.m + row : row;
    return static_cast<const char *>(initialOut.data) + index * problem.n * elementBytes;
  }

  std::string position(int64_t group, int64_t row) const {
    return initialOut.rank == 3 ? concat(group, ", ", row) : concat(row);
  }

  const Description &call;
  const Problem &problem;
  const BoundTensor &out, &biases;
  const Tensor &initialOut;
  double tolerance;
  Rounding rounding;
  int64_t elementBytes;
  OperandReader a, b;
  std::vector<Product> products;

  std::mutex mutex;
  int64_t wrongCount = 0;
  std::tuple<int64_t, int64_t, int64_t> firstPlace;
  std::string firstMessage;
};

} // namespace

Result<> checkResult(const Description &call, const HostTensor &out, const HostTensor &initialOut,
                     double tolerance, std::atomic<double> &fractionDone) {
  Checker checker(call, initialOut.view, tolerance);
  TILEGEMM_TRY(checker.checkProducts(fractionDone));
  return checker.checkIdleRows(out.memory->used(), initialOut.memory->used());
}

} // namespace tilegemm
