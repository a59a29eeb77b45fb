#include "Block.h"

#include "tilegemm/Ops/Matmul/Signature.h"

#include "Numbers.h"

#include <cmath>
#include <iomanip>

namespace tilegemm {
namespace {

/// What f32 arithmetic on the way to a scale or a quotient may add, as a share.
constexpr double kF32Error = 0x1p-22;

bool agrees(double found, Estimate expected, const Rounding &rounding) {
  if (!std::isfinite(expected.value))
    return found == expected.value || (std::isnan(found) && std::isnan(expected.value));
  const double allowed = expected.error + rounding.absolute +
                         rounding.relative * (std::abs(expected.value) + expected.error);
  if (std::isinf(found))
    return std::copysign(1.0, found) * expected.value + allowed > rounding.largest;
  return std::abs(found - expected.value) <= allowed;
}

} // namespace

void Faults::merge(const Faults &others) {
  if (others.count > 0 && (count == 0 || others.firstPlace < firstPlace)) {
    firstPlace = others.firstPlace;
    firstMessage = others.firstMessage;
  }
  count += others.count;
}

std::string formatRow(const BoundTensor &tensor, int64_t group, int64_t row) {
  return concat(tensor.name, "[", tensor.view.rank == 3 ? concat(group, ", ") : "", row);
}

BlockChecker::BlockChecker(const Description &call, const BoundTensor &initialOut,
                           HostActivation activation, double tolerance)
    : call(call), problem(call.problem), out(call.binding["out"]),
      outScale(call.binding["out_scale"]), initialOut(initialOut), bias(call.binding["bias"]),
      activation(std::move(activation)), tolerance(tolerance),
      a(call, problem.a, "a", problem.layout == Layout::TN),
      b(call, problem.b, "b", problem.layout != Layout::NT) {}

void BlockChecker::readPanels() {
  std::vector<int64_t> aRows;
  for (int64_t row = block.firstRow; row < block.firstRow + block.rows; ++row)
    aRows.push_back(sourceRow(call, block.product->group, row));
  bRows.clear();
  for (int64_t column = block.firstColumn; column < block.firstColumn + block.columns; ++column) {
    if (!problem.epilogue.gateUp)
      bRows.push_back(column);
    else if (problem.epilogue.gateUp == GateUpOrder::Halves)
      bRows.insert(bRows.end(), {column, problem.outColumns() + column});
    else
      bRows.insert(bRows.end(), {2 * column, 2 * column + 1});
  }
  a.read(*block.product, aRows, aPanel);
  b.read(*block.product, bRows, bPanel);
}

void BlockChecker::check(const Block &next) {
  block = next;
  readPanels();
  multiply(aPanel, bPanel, sums);
  const int width = problem.epilogue.outBlock;
  const auto checkRun = width != 0 ? &BlockChecker::checkQuantised : &BlockChecker::checkElement;
  for (int64_t row = 0; row < block.rows; ++row)
    for (int64_t column = 0; column < block.columns; column += std::max(width, 1))
      if (!(this->*checkRun)(row, column, Effort::Quick))
        (this->*checkRun)(row, column, Effort::Exact);
}

Estimate BlockChecker::sumAt(int64_t row, int64_t index, Effort effort) const {
  const double added = problem.biasType ? decode(*problem.biasType,
                                                 rowOf(bias, block.product->group, 0), bRows[index])
                                        : 0;
  double factor = 1;
  for (const char *name : kGlobalScales)
    if (problem.namedTensors.contains(name) && block.product->k > 0)
      factor *= decode(ElementType::F32, rowOf(call.binding[name], block.product->group, 0));
  if (problem.namedTensors.contains(kGateUpGlobalScale) && block.product->k > 0)
    factor *= decode(ElementType::F32,
                     rowOf(call.binding[kGateUpGlobalScale], block.product->group, 0), index % 2);
  // A sum is no larger than the sum of its terms' magnitudes, so most elements pass on it alone.
  if (const double quick = factor * sums[row * bPanel.rows + index]; effort == Effort::Quick)
    return {quick + added, tolerance * std::abs(quick)};
  double sum = added, magnitude = std::abs(added);
  for (int64_t k = 0; k < block.product->k; ++k) {
    const double term = factor * aPanel.row(row)[k] * bPanel.row(index)[k];
    sum += term;
    magnitude += std::abs(term);
  }
  return {sum, tolerance * magnitude};
}

Estimate BlockChecker::expectedAt(int64_t row, int64_t column, Effort effort) const {
  const int64_t first = column * problem.epilogue.columnRatio();
  const Estimate result =
      activation(sumAt(row, first, effort),
                 problem.epilogue.gateUp ? sumAt(row, first + 1, effort) : Estimate());
  if (!problem.accumulate)
    return result;
  const double initial =
      decode(problem.outType, rowOf(initialOut, block.product->group, block.firstRow + row),
             block.firstColumn + column);
  return {result.value + initial, result.error + tolerance * std::abs(initial)};
}

bool BlockChecker::checkElement(int64_t row, int64_t column, Effort effort) {
  const double found =
      decode(problem.outType, rowOf(out, block.product->group, block.firstRow + row),
             block.firstColumn + column);
  const Estimate expected = expectedAt(row, column, effort);
  return agrees(found, expected, roundingOf(problem.outType)) ||
         refuse(out, row, block.firstColumn + column, found, expected.value, effort);
}

/// The scale must be that of some amax which the estimates allow, and each element within one
/// rounding under the scale that the kernel took.
bool BlockChecker::checkQuantised(int64_t row, int64_t firstColumn, Effort effort) {
  const int width = problem.epilogue.outBlock;
  std::vector<Estimate> values;
  double least = 0, most = 0;
  bool isFinite = true;
  for (int64_t column = firstColumn; column < std::min(firstColumn + width, block.columns);
       ++column) {
    const Estimate value = values.emplace_back(expectedAt(row, column, effort));
    least = std::max(least, std::abs(value.value) - value.error);
    most = std::max(most, std::abs(value.value) + value.error);
    isFinite &= std::abs(value.value) <= std::numeric_limits<float>::max();
  }
  const int64_t group = block.product->group, column = block.firstColumn + firstColumn;
  const ElementType scaleType = typeOf(outScale.view);
  const double scale = decode(scaleType, rowOf(outScale, group, block.firstRow + row) +
                                             column / width * outScale.kStride);
  auto scaleAt = [&](double amax) { return scaleFor(amax, problem.outType, scaleType); };
  if (isFinite
          ? !(scale >= scaleAt(least * (1 - kF32Error)) && scale <= scaleAt(most * (1 + kF32Error)))
          : !std::isnan(scale))
    return refuse(outScale, row, column / width, scale,
                  isFinite ? scaleAt((least + most) / 2) : NAN, effort);

  bool isRight = true;
  for (int64_t index = 0; index < std::ssize(values); ++index) {
    const auto [value, error] = values[index];
    const Estimate expected =
        isFinite ? Estimate{value / scale, (error + kF32Error * std::abs(value)) / scale}
                 : Estimate();
    const double found =
        decode(problem.outType, rowOf(out, group, block.firstRow + row), column + index);
    isRight &= agrees(found, expected, roundingOf(problem.outType)) ||
               refuse(out, row, column + index, found, expected.value, effort);
  }
  return isRight;
}

bool BlockChecker::refuse(const BoundTensor &tensor, int64_t row, int64_t column, double found,
                          double expected, Effort effort) {
  if (effort == Effort::Quick)
    return false;
  const int64_t group = block.product->group;
  row += block.firstRow;
  if (const std::tuple place(group, row, column);
      faults.count++ == 0 || place < faults.firstPlace) {
    faults.firstPlace = place;
    faults.firstMessage = concat(std::setprecision(9), formatRow(tensor, group, row), ", ", column,
                                 "] is ", found, ", but the host computes ", expected);
  }
  return false;
}

} // namespace tilegemm
