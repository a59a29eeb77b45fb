// The one emulated device, with the objects that HIP's handles stand for.
#pragma once

#include "Hip/Scheduler.h"

#include "tilegemm-c/Emulator.h"

#include <utility>

namespace tilegemm::emu {

/// The work of a capture, in an order that respects its streams and events.
struct Graph {
  std::vector<Work> works;
};

struct Capture {
  Graph graph;
  const void *origin;
  bool isOpen = true;
  bool invalidated = false;
  /// For each stream that has forked from the origin, whether another has waited for its latest
  /// work.
  std::map<const void *, bool> joined;
};

struct StreamHandle {
  std::shared_ptr<Stream> stream;
  std::shared_ptr<Capture> capture;

  bool isCapturing() const { return capture && capture->isOpen; }
};

struct Event {
  /// The last record: a task, or a place in a capture.
  std::shared_ptr<Task> task;
  std::shared_ptr<Capture> capture;
  const void *capturedStream = nullptr;
};

/// Objects by their addresses, which are the handles, so that a stale one is an error.
template <typename T>
class Handles {
public:
  explicit Handles(std::string_view noun) : noun(noun) {}

  void *add(const std::shared_ptr<T> &object) {
    std::lock_guard lock(mutex);
    objects.emplace(object.get(), object);
    return const_cast<std::remove_const_t<T> *>(object.get());
  }
  std::shared_ptr<T> get(const void *handle) const {
    std::lock_guard lock(mutex);
    auto found = objects.find(handle);
    if (found == objects.end())
      refuse(Status::InvalidHandle, Hex{addressOf(handle)}, " is not a live ", noun);
    return found->second;
  }
  void remove(const void *handle) {
    std::shared_ptr<T> object = get(handle);
    std::lock_guard lock(mutex);
    objects.erase(handle);
  }
  template <typename Predicate>
  void removeIf(Predicate matches) {
    std::lock_guard lock(mutex);
    std::erase_if(objects, [&](const auto &entry) { return matches(*entry.second); });
  }

private:
  std::string_view noun;
  mutable std::mutex mutex;
  std::map<const void *, std::shared_ptr<T>> objects;
};

struct Tracer {
  void (*function)(void *, const TilegemmEmuLaunch *) = nullptr;
  void *user = nullptr;
};

struct Device {
  Memory memory;
  Scheduler scheduler{memory};
  Handles<const CodeObject> modules{"module"};
  Handles<const Kernel> functions{"function"};
  Handles<StreamHandle> streams{"stream"};
  Handles<Event> events{"event"};
  Handles<Graph> graphs{"graph"};
  Handles<Graph> executableGraphs{"executable graph"};

  /// Guards the fields below, and those of events, stream handles and captures.
  std::mutex mutex;
  std::string lastError;
  Tracer tracer;

  /// Also takes the null stream and its two aliases.
  std::shared_ptr<StreamHandle> stream(const void *handle);
  bool isCapturing(const void *stream);
  /// Enqueues the work, or adds it to the stream's capture.
  void submit(const void *stream, std::vector<Work> works);
  /// Refuses, and spoils the capture, if the stream is being captured.
  void synchronize(const void *stream);
};

Device &device();

/// Calls the tracer with a way to run the launch's workgroups one by one.
void traceLaunch(const Tracer &tracer, LaunchRequest request);

/// Runs the body of a HIP call, and turns what it throws into a status.
Status guard(const std::function<void()> &body) noexcept;
/// What hipGetLastError returns.
Status &lastStatus();
std::string lastErrorText();

template <typename T>
T &deref(T *pointer) {
  if (!pointer)
    refuse(Status::InvalidValue, "a pointer argument is null");
  return *pointer;
}

} // namespace tilegemm::emu

/// Exports.map hides every other symbol.
#define TILEGEMM_EXPORT extern "C"
