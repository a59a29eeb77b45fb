// Streams, and the host threads that run their work. The threads take one cluster at a time from a
// stream that the seed picks, so streams interleave even on one thread.
#pragma once

#include "Hip/Dispatch.h"
#include "Hip/Memory.h"

#include <condition_variable>
#include <variant>

namespace tilegemm::emu {

/// A kernel launch, or anything else that a stream does in one step.
using Work = std::variant<std::function<void()>, LaunchRequest>;

struct Stream;

struct Task {
  Work work;
  std::weak_ptr<Stream> stream;
  /// Tasks of other streams.
  std::vector<std::shared_ptr<Task>> prerequisites;
  bool begun = false;
  std::unique_ptr<Dispatch> dispatch;
  std::atomic<bool> done = false;
  std::chrono::steady_clock::time_point endedAt;
};

/// Only the scheduler touches these fields.
struct Stream {
  /// Whether it takes turns with the null stream.
  bool blocking;
  std::deque<std::shared_ptr<Task>> tasks;
  /// Until a call returns it, the stream drops its work.
  std::optional<Failure> failure;

  /// The launch that is running, or null.
  Dispatch *dispatch() const { return tasks.empty() ? nullptr : tasks.front()->dispatch.get(); }
};

/// See tilegemmEmuSetInterruptCheck.
struct InterruptCheck {
  int (*function)(void *) = nullptr;
  void *user = nullptr;
};

/// The calling thread's.
InterruptCheck &interruptCheck();

class Scheduler {
public:
  explicit Scheduler(const Memory &memory) : memory(memory) {}

  const std::shared_ptr<Stream> nullStream = std::make_shared<Stream>(true);

  std::shared_ptr<Stream> createStream(bool blocking);
  void destroyStream(const std::shared_ptr<Stream> &stream);
  /// Returns the last task, after adding all at once. `works` may not be empty.
  std::shared_ptr<Task> enqueue(const std::shared_ptr<Stream> &stream, std::vector<Work> works,
                                std::shared_ptr<Task> after = nullptr);

  /// Each waits for the work that has been enqueued so far, and throws a fault in it once. The
  /// thread's interrupt check may cancel that work.
  void synchronize(const Task &task);
  void synchronize(const std::shared_ptr<Stream> &stream);
  void synchronizeAll();
  /// Waits likewise, but cancels nothing, and leaves faults for a later call.
  void drain();
  bool isIdle(const Stream &stream);
  /// For the child of a fork, in which the thread that holds the lock may be gone.
  bool hadThreadsAtFork();

  std::string lastReport();
  /// Finished workgroups, and all workgroups, of the running launches.
  std::pair<u64, u64> progress();

private:
  using Lock = std::unique_lock<std::mutex>;
  using Streams = std::vector<std::shared_ptr<Stream>>;

  bool waitsFor(const Stream &stream, const Stream &other) const;
  void startThreads(u64 wanted);
  /// Returns false if the check interrupts the wait.
  bool waitFor(Lock &lock, const Task &task, InterruptCheck check = {});
  void waitFor(Lock &lock, const Streams &awaited, InterruptCheck check = {});
  void cancel(Stream &stream);
  void dropFailedWork(Stream &stream);
  void work();
  std::vector<Stream *> readyStreams();
  void advance(Lock &lock, Stream &stream);
  void finish(Stream &stream);
  void awaitWork(Lock &lock);

  const Memory &memory;
  std::mutex mutex;
  std::condition_variable changed;
  Streams streams{nullStream};
  Random random{0};
  u64 unfinishedTasks = 0;
  unsigned threads = 0;
  unsigned busyThreads = 0;
  unsigned blockedCallers = 0;
  /// Counts the events that may have changed memory.
  u64 epoch = 0;
  std::string report;
};

} // namespace tilegemm::emu
