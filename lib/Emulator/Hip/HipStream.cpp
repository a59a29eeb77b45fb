// HIP's calls about streams, events, capture and graphs.
#include "Hip/Device.h"

#include <algorithm>

using namespace tilegemm::emu;

namespace {

void doNothing() {}

/// Null if the event was never recorded.
std::shared_ptr<Task> recordOf(void *handle) {
  std::shared_ptr<Event> event = device().events.get(handle);
  std::lock_guard lock(device().mutex);
  if (event->capture)
    refuse(Status::CapturedEvent, "the event was last recorded in a capture");
  return event->task;
}

void waitInCapture(StreamHandle &stream, const Event &event) {
  if (!event.capture || !event.capture->isOpen ||
      (stream.isCapturing() && stream.capture != event.capture))
    refuse(Status::StreamCaptureUnsupported,
           "a capture can wait only for its own events, and only while it is open");
  stream.capture = event.capture;
  event.capture->joined[event.capturedStream] = true;
}

} // namespace

TILEGEMM_EXPORT Status hipStreamCreateWithFlags(void **stream, unsigned flags) {
  constexpr unsigned kNonBlocking = 1;
  return guard([&] {
    void *&handle = deref(stream);
    handle = device().streams.add(
        std::make_shared<StreamHandle>(device().scheduler.createStream(!(flags & kNonBlocking))));
  });
}

TILEGEMM_EXPORT Status hipStreamCreate(void **stream) {
  return hipStreamCreateWithFlags(stream, 0);
}

TILEGEMM_EXPORT Status hipStreamCreateWithPriority(void **stream, unsigned flags, int) {
  return hipStreamCreateWithFlags(stream, flags);
}

TILEGEMM_EXPORT Status hipStreamDestroy(void *stream) {
  return guard([&] {
    device().scheduler.destroyStream(device().streams.get(stream)->stream);
    device().streams.remove(stream);
  });
}

TILEGEMM_EXPORT Status hipStreamSynchronize(void *stream) {
  return guard([&] { device().synchronize(stream); });
}

TILEGEMM_EXPORT Status hipStreamQuery(void *handle) {
  return guard([&] {
    std::shared_ptr<Stream> stream = device().stream(handle)->stream;
    if (!device().scheduler.isIdle(*stream))
      refuse(Status::NotReady);
    device().synchronize(handle);
  });
}

TILEGEMM_EXPORT Status hipLaunchHostFunc(void *stream, void (*function)(void *), void *user) {
  return guard([&] {
    if (!function)
      refuse(Status::InvalidValue, "the host function is null");
    device().submit(stream, {[=] { function(user); }});
  });
}

TILEGEMM_EXPORT Status hipEventCreate(void **event) {
  return guard([&] {
    void *&handle = deref(event);
    handle = device().events.add(std::make_shared<Event>());
  });
}

TILEGEMM_EXPORT Status hipEventCreateWithFlags(void **event, unsigned) {
  return hipEventCreate(event);
}

TILEGEMM_EXPORT Status hipEventDestroy(void *event) {
  return guard([&] { device().events.remove(event); });
}

TILEGEMM_EXPORT Status hipEventRecord(void *eventHandle, void *streamHandle) {
  return guard([&] {
    std::shared_ptr<Event> event = device().events.get(eventHandle);
    std::shared_ptr<StreamHandle> stream = device().stream(streamHandle);
    std::lock_guard lock(device().mutex);
    *event = stream->isCapturing() ? Event{nullptr, stream->capture, streamHandle}
                                   : Event{device().scheduler.enqueue(stream->stream, {doNothing})};
  });
}

TILEGEMM_EXPORT Status hipStreamWaitEvent(void *streamHandle, void *eventHandle, unsigned) {
  return guard([&] {
    std::shared_ptr<Event> event = device().events.get(eventHandle);
    std::shared_ptr<StreamHandle> stream = device().stream(streamHandle);
    std::lock_guard lock(device().mutex);
    if (event->capture || stream->isCapturing())
      waitInCapture(*stream, *event);
    else if (event->task)
      device().scheduler.enqueue(stream->stream, {doNothing}, event->task);
  });
}

TILEGEMM_EXPORT Status hipEventSynchronize(void *event) {
  return guard([&] {
    if (std::shared_ptr<Task> task = recordOf(event))
      device().scheduler.synchronize(*task);
  });
}

TILEGEMM_EXPORT Status hipEventQuery(void *event) {
  return guard([&] {
    if (std::shared_ptr<Task> task = recordOf(event); task && !task->done)
      refuse(Status::NotReady);
  });
}

/// The time is the host's, and says nothing about a GPU.
TILEGEMM_EXPORT Status hipEventElapsedTime(float *milliseconds, void *start, void *stop) {
  return guard([&] {
    std::shared_ptr<Task> first = recordOf(start), second = recordOf(stop);
    if (!first || !second)
      refuse(Status::InvalidHandle, "an event was never recorded");
    if (!first->done || !second->done)
      refuse(Status::NotReady);
    deref(milliseconds) =
        std::chrono::duration<float, std::milli>(second->endedAt - first->endedAt).count();
  });
}

TILEGEMM_EXPORT Status hipStreamBeginCapture(void *handle, int) {
  return guard([&] {
    std::shared_ptr<StreamHandle> stream = device().stream(handle);
    std::lock_guard lock(device().mutex);
    if (stream->stream == device().scheduler.nullStream)
      refuse(Status::StreamCaptureUnsupported, "the null stream cannot be captured");
    if (stream->isCapturing())
      refuse(Status::IllegalState, "the stream is already being captured");
    stream->capture = std::make_shared<Capture>(Graph(), handle);
  });
}

TILEGEMM_EXPORT Status hipStreamIsCapturing(void *handle, int *state) {
  return guard([&] {
    std::shared_ptr<StreamHandle> stream = device().stream(handle);
    std::lock_guard lock(device().mutex);
    deref(state) = stream->isCapturing() ? 1 + stream->capture->invalidated : 0;
  });
}

TILEGEMM_EXPORT Status hipStreamEndCapture(void *handle, void **graph) {
  return guard([&] {
    std::shared_ptr<StreamHandle> stream = device().stream(handle);
    std::lock_guard lock(device().mutex);
    deref(graph) = nullptr;
    if (!stream->isCapturing())
      refuse(Status::IllegalState, "the stream is not being captured");
    Capture &capture = *stream->capture;
    if (capture.origin != handle)
      refuse(Status::StreamCaptureUnmatched, "a capture must end on the stream where it began");
    capture.isOpen = false;
    if (capture.invalidated)
      refuse(Status::StreamCaptureInvalidated, "an earlier error has spoilt the capture");
    if (!std::ranges::all_of(capture.joined, [](const auto &fork) { return fork.second; }))
      refuse(Status::StreamCaptureUnjoined, "a stream that forked from the capture was not joined");
    *graph = device().graphs.add(std::make_shared<Graph>(std::move(capture.graph)));
  });
}

TILEGEMM_EXPORT Status hipGraphInstantiateWithFlags(void **executable, void *graph,
                                                    unsigned long long) {
  return guard([&] {
    void *&handle = deref(executable);
    handle = device().executableGraphs.add(std::make_shared<Graph>(*device().graphs.get(graph)));
  });
}

TILEGEMM_EXPORT Status hipGraphInstantiate(void **executable, void *graph, void **, char *,
                                           size_t) {
  return hipGraphInstantiateWithFlags(executable, graph, 0);
}

TILEGEMM_EXPORT Status hipGraphLaunch(void *executable, void *stream) {
  return guard([&] {
    std::vector<Work> works = device().executableGraphs.get(executable)->works;
    for (Work &work : works)
      if (auto *request = std::get_if<LaunchRequest>(&work))
        request->options = currentOptions();
    device().submit(stream, std::move(works));
  });
}

TILEGEMM_EXPORT Status hipGraphExecDestroy(void *executable) {
  return guard([&] { device().executableGraphs.remove(executable); });
}

TILEGEMM_EXPORT Status hipGraphDestroy(void *graph) {
  return guard([&] { device().graphs.remove(graph); });
}
