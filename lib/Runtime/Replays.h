// Times the replays of a captured graph. HIP and CUDA differ only in the names of the calls.
#pragma once

#include "tilegemm/Runtime/Driver.h"

namespace tilegemm {

struct GraphCalls {
  std::function<Result<>(void *stream)> beginCapture;
  std::function<Result<>(void *stream, void **graph)> endCapture;
  std::function<Result<>(void **executable, void *graph)> instantiate;
  std::function<Result<>(void *executable, void *stream)> launch;
  std::function<Result<>(void **event)> createEvent;
  std::function<Result<>(void *event, void *stream)> record;
  std::function<Result<>(float *milliseconds, void *start, void *stop)> elapsed;
  std::function<void(void *)> destroyGraph, destroyExecutable, destroyEvent;
};

/// See Driver::timeReplays. The driver's device must be current.
Result<std::vector<double>> timeGraph(const Driver &driver, const GraphCalls &calls,
                                      const std::function<Result<>(void *stream)> &enqueue,
                                      int replays);

} // namespace tilegemm
