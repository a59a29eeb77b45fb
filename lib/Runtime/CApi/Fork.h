// The child of a fork has only the thread that forked. Locks that other threads held, ours and
// LLVM's, stay held there for ever, so such a child is refused instead of left to hang.
#pragma once

namespace tilegemm {

/// Marks a call of the C API for as long as it lives.
struct RunningCall {
  RunningCall();
  RunningCall(const RunningCall &) = delete;
  RunningCall &operator=(const RunningCall &) = delete;
  ~RunningCall();
};

bool wasForkedDuringCall();

} // namespace tilegemm
