// Searches for a workload's fastest config.
#pragma once

#include "Timer.h"
#include "tilegemm/Runtime/Matmul/Selection.h"

namespace tilegemm::bench {

Result<std::unique_ptr<Kernel>> loadKernel(const std::shared_ptr<const Driver> &driver,
                                           const Choice &choice);

/// The cost model's favourites, best first. So that the search is wide, no tile shape gets a third
/// place before every other has had two. A `count` of 0 keeps all.
std::vector<KernelConfig> shortlist(const std::vector<KernelConfig> &ranked, size_t count);

/// How many of `rows` a check takes, if each costs the host so many multiplies.
int64_t checkedRows(int64_t rows, int tileRows, double productsInRow);

/// Runs the kernel on random data, with fewer rows and groups than the workload has, and compares
/// the result with the host's.
Result<> checkKernel(const Kernel &kernel, Workload workload, Prepared prepared);

} // namespace tilegemm::bench
