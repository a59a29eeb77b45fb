// Samples a launch whose workgroups differ, as the work that some compute units are given.
#pragma once

#include "Recorder.h"

#include <functional>

namespace tilegemm::timing {

/// Fills `trace.samples` and `trace.queues`. The rest of the trace is complete.
void sampleQueues(Recorder &recorder, Trace &trace, int64_t workgroups,
                  const std::function<bool(int64_t)> &isBusy);

} // namespace tilegemm::timing
