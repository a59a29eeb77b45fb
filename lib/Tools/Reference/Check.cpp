#include "Reference.h"

#include "Block.h"
#include "Parallel.h"

#include <algorithm>
#include <cstring>
#include <mutex>

namespace tilegemm {
namespace {

std::vector<Block> divideIntoBlocks(const Problem &problem, const std::vector<Product> &products) {
  constexpr int64_t kPanelElements = int64_t{1} << 21, kFewestRows = 12, kMostRows = 240;
  const int64_t columns = problem.outColumns();
  std::vector<Block> blocks;
  for (const Product &product : products) {
    const int64_t height =
        std::clamp(kPanelElements / std::max<int64_t>(product.k, 1), kFewestRows, kMostRows);
    const int64_t width =
        roundUp(height / problem.epilogue.columnRatio(), std::max(problem.epilogue.outBlock, 1));
    for (int64_t row = 0; row < product.rows; row += height)
      for (int64_t column = 0; column < columns; column += width)
        blocks.push_back({&product, product.firstRow + row, std::min(height, product.rows - row),
                          column, std::min(width, columns - column)});
  }
  return blocks;
}

Result<> checkBlocks(const std::vector<Block> &blocks, const BlockChecker &prototype,
                     std::atomic<double> &fractionDone) {
  std::mutex mutex;
  Faults faults;
  shareJobs(blocks, fractionDone, [&](auto next) {
    BlockChecker checker = prototype;
    while (const Block *block = next())
      checker.check(*block);
    const std::scoped_lock lock(mutex);
    faults.merge(checker.faults);
  });
  if (faults.count > 0)
    return fail(faults.count, " elements are wrong; ", faults.firstMessage);
  return {};
}

BoundTensor withStrides(const std::string &name, const Tensor &dense) {
  return {name, dense, dense.rank == 3 ? dense.strides[0] : 0, dense.strides[dense.rank - 2]};
}

Result<> checkIdleRows(const std::vector<Product> &products, const BoundTensor &result,
                       const HostMemory &memory, const HostTensor &initial) {
  const BoundTensor before = withStrides(result.name, initial.view);
  const UsedBytes usedNow = memory.used(), usedBefore = initial.memory->used();
  auto checkRows = [&](int64_t group, int64_t first, int64_t end) -> Result<> {
    if (usedNow.isZero(rowOf(result, group, first), (end - first) * result.rowStride) &&
        usedBefore.isZero(rowOf(before, group, first), (end - first) * before.rowStride))
      return {};
    for (int64_t row = first; row < end; ++row)
      if (std::memcmp(rowOf(result, group, row), rowOf(before, group, row), before.rowStride) != 0)
        return fail(formatRow(result, group, row), "] belongs to no group, but was written");
    return {};
  };
  // The products are in the order of their rows in out, so the idle rows lie between them.
  const Tensor &view = result.view;
  const bool isStacked = view.rank == 3;
  auto product = products.begin();
  for (int64_t group = 0; group < (isStacked ? view.shape[0] : 1); ++group) {
    int64_t first = 0;
    for (; product != products.end() && (!isStacked || product->group == group); ++product) {
      TILEGEMM_TRY(checkRows(group, first, product->firstRow));
      first = product->firstRow + product->rows;
    }
    TILEGEMM_TRY(checkRows(group, first, view.shape[view.rank - 2]));
  }
  return {};
}

} // namespace

Result<> verifyCheckable(const Problem &problem) {
  if (!problem.epilogue.region.empty())
    return fail("--check cannot compute an epilogue's own region on the host; allowed with it: "
                "named activations only");
  TILEGEMM_TRY(HostActivation::find(problem.epilogue.activation));
  return {};
}

Result<> checkResult(const Description &call, const HostTensors &results,
                     const HostTensors &initial, double tolerance,
                     std::atomic<double> &fractionDone) {
  TILEGEMM_TRY(verifyCheckable(call.problem));
  const std::vector<Product> products = productsOf(call);
  const BoundTensor initialOut = withStrides("out", initial.at("out").view);
  const BlockChecker checker(call, initialOut,
                             *HostActivation::find(call.problem.epilogue.activation), tolerance);
  TILEGEMM_TRY(checkBlocks(divideIntoBlocks(call.problem, products), checker, fractionDone));
  for (const auto &[name, result] : results)
    TILEGEMM_TRY(checkIdleRows(products, call.binding[name], *result.memory, initial.at(name)));
  return {};
}

} // namespace tilegemm
