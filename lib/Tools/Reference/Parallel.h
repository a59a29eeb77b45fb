// Shares a list of jobs among the host's cores.
#pragma once

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

namespace tilegemm {

/// Each thread calls `work(next)` once. `next()` gives it a job, or null when none is left.
template <typename Job, typename Work>
void shareJobs(const std::vector<Job> &jobs, std::atomic<double> &fractionDone, Work work) {
  std::atomic<size_t> taken = 0;
  auto next = [&]() -> const Job * {
    const size_t index = taken++;
    if (index >= jobs.size())
      return nullptr;
    fractionDone = static_cast<double>(index) / static_cast<double>(jobs.size());
    return &jobs[index];
  };
  std::vector<std::jthread> workers;
  while (workers.size() + 1 < std::min<size_t>(std::thread::hardware_concurrency(), jobs.size()))
    workers.emplace_back([&] { work(next); });
  work(next);
}

} // namespace tilegemm
