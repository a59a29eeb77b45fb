#include "Hip/Device.h"

#include <algorithm>

#include <pthread.h>

namespace tilegemm::emu {
namespace {

std::atomic<unsigned> runningCalls = 0;
bool forkedInUse = false;

// A child has only the thread that forked. The locks of the others stay held, and their work stays
// half done.
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] {
  forkedInUse = forkedInUse || runningCalls != 0 || device().scheduler.hadThreadsAtFork();
});

} // namespace

Device &device() {
  // Never destroyed: its threads may outlive main.
  static auto *instance = new Device;
  return *instance;
}

std::shared_ptr<StreamHandle> Device::stream(const void *handle) {
  constexpr u64 kPerThreadStream = 2;
  if (addressOf(handle) <= kPerThreadStream)
    return std::make_shared<StreamHandle>(scheduler.nullStream);
  return streams.get(handle);
}

bool Device::isCapturing(const void *handle) {
  std::shared_ptr<StreamHandle> target = stream(handle);
  std::lock_guard lock(mutex);
  return target->isCapturing();
}

void Device::submit(const void *handle, std::vector<Work> works) {
  std::shared_ptr<StreamHandle> target = stream(handle);
  std::lock_guard lock(mutex);
  if (!target->isCapturing()) {
    if (!works.empty())
      scheduler.enqueue(target->stream, std::move(works));
    return;
  }
  Capture &capture = *target->capture;
  if (capture.invalidated)
    refuse(Status::StreamCaptureInvalidated, "an earlier error has spoilt the stream's capture");
  std::ranges::move(works, std::back_inserter(capture.graph.works));
  if (handle != capture.origin)
    capture.joined[handle] = false;
}

void Device::synchronize(const void *handle) {
  std::shared_ptr<StreamHandle> target = stream(handle);
  if (std::lock_guard lock(mutex); target->isCapturing()) {
    target->capture->invalidated = true;
    refuse(Status::StreamCaptureUnsupported, "a stream cannot be waited for while it is captured");
  }
  scheduler.synchronize(target->stream);
}

Status &lastStatus() {
  thread_local Status status = Status::Success;
  return status;
}

std::string lastErrorText() {
  if (forkedInUse)
    return "the emulator cannot be used in this process, which was forked while a kernel or "
           "another thread's call was running; fork before or after, or spawn the process";
  std::lock_guard lock(device().mutex);
  return device().lastError;
}

static Status statusOf(const std::function<void()> &body) {
  auto record = [](Status status, const char *text) {
    if (status == Status::NotReady)
      return status;
    std::lock_guard lock(device().mutex);
    device().lastError = text;
    // Names from a damaged code object may be any bytes.
    std::ranges::replace_if(device().lastError, [](char letter) { return letter & 0x80; }, '?');
    return lastStatus() = status;
  };
  try {
    body();
    return Status::Success;
  } catch (const Failure &failure) {
    return record(failure.status, failure.what());
  } catch (const std::bad_alloc &) {
    return record(Status::OutOfMemory, "the host is out of memory");
  } catch (const std::exception &error) {
    return record(Status::Unknown, error.what());
  }
}

Status guard(const std::function<void()> &body) noexcept {
  if (forkedInUse)
    return lastStatus() = Status::IllegalState;
  ++runningCalls;
  Status status = statusOf(body);
  --runningCalls;
  return status;
}

} // namespace tilegemm::emu
