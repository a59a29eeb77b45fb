#include "Hip/Scheduler.h"

#include <algorithm>
#include <cfenv>
#include <thread>
#include <utility>

#include <sched.h>

namespace tilegemm::emu {
namespace {

unsigned availableCores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0
             ? CPU_COUNT(&allowed)
             : std::max(std::thread::hardware_concurrency(), 1U);
}

void throwFailure(Stream &stream) {
  if (std::optional<Failure> failure = std::exchange(stream.failure, std::nullopt))
    throw Failure(*failure);
}

bool canBegin(Task &task) {
  std::erase_if(task.prerequisites, [](const auto &other) { return other->done.load(); });
  return !task.begun && task.prerequisites.empty();
}

} // namespace

InterruptCheck &interruptCheck() {
  thread_local InterruptCheck check;
  return check;
}

std::shared_ptr<Stream> Scheduler::createStream(bool blocking) {
  Lock lock(mutex);
  return streams.emplace_back(std::make_shared<Stream>(blocking));
}

void Scheduler::destroyStream(const std::shared_ptr<Stream> &stream) {
  Lock lock(mutex);
  changed.wait(lock, [&] { return stream->tasks.empty(); });
  std::erase(streams, stream);
}

bool Scheduler::waitsFor(const Stream &stream, const Stream &other) const {
  return stream.blocking && other.blocking &&
         (&stream == nullStream.get()) != (&other == nullStream.get());
}

std::shared_ptr<Task> Scheduler::enqueue(const std::shared_ptr<Stream> &stream,
                                         std::vector<Work> works, std::shared_ptr<Task> after) {
  Options options = currentOptions();
  Lock lock(mutex);
  if (unfinishedTasks == 0)
    random = Random(options.seed);
  std::vector<std::shared_ptr<Task>> prerequisites;
  if (after)
    prerequisites.push_back(std::move(after));
  for (const auto &other : streams)
    if (waitsFor(*stream, *other) && !other->tasks.empty())
      prerequisites.push_back(other->tasks.back());

  u64 useful = threads + 1;
  for (const Work &item : works)
    if (const auto *request = std::get_if<LaunchRequest>(&item))
      useful += volume(request->grid) / volume(request->cluster) - 1;
  startThreads(std::min<u64>(useful, options.threads ? options.threads : availableCores()));
  for (Work &item : works) {
    stream->tasks.push_back(
        std::make_shared<Task>(std::move(item), stream, std::exchange(prerequisites, {})));
    ++unfinishedTasks;
  }
  changed.notify_all();
  return stream->tasks.back();
}

/// Threads end when the work does, so an idle process has none. One is enough to do the work.
void Scheduler::startThreads(u64 wanted) {
  try {
    for (; threads < wanted; ++threads)
      std::thread(&Scheduler::work, this).detach();
  } catch (const std::system_error &error) {
    if (threads == 0)
      refuse(Status::OutOfMemory, "the host cannot start a thread: ", error.what());
  }
}

bool Scheduler::waitFor(Lock &lock, const Task &task, InterruptCheck check) {
  constexpr std::chrono::milliseconds kCheckInterval(50);
  bool interrupted = false;
  ++blockedCallers;
  while (!interrupted &&
         !changed.wait_for(lock, kCheckInterval, [&] { return task.done.load(); })) {
    lock.unlock();
    interrupted = check.function && check.function(check.user);
    lock.lock();
  }
  --blockedCallers;
  return !interrupted;
}

void Scheduler::waitFor(Lock &lock, const Streams &awaited, InterruptCheck check) {
  std::vector<std::shared_ptr<Task>> last;
  for (const auto &stream : awaited)
    if (!stream->tasks.empty())
      last.push_back(stream->tasks.back());
  for (const auto &task : last) {
    if (waitFor(lock, *task, check))
      continue;
    for (const auto &stream : awaited)
      cancel(*stream);
    check = {};
    waitFor(lock, *task);
  }
  // Waiting for idle threads to end lets the caller fork, or change how many there are.
  changed.wait(lock, [&] { return unfinishedTasks != 0 || threads == 0; });
}

void Scheduler::cancel(Stream &stream) {
  Failure cancelled(Status::LaunchFailure, "cancelled: the caller interrupted its wait");
  if (Dispatch *dispatch = stream.dispatch()) {
    dispatch->fail(cancelled);
    if (dispatch->isOver())
      finish(stream);
  } else if (!stream.tasks.empty() && !stream.failure) {
    stream.failure = cancelled;
  }
  dropFailedWork(stream);
}

/// This needs no turn on a thread, for which other streams' workgroups could make it wait long.
void Scheduler::dropFailedWork(Stream &stream) {
  while (stream.failure && !stream.tasks.empty() && canBegin(*stream.tasks.front()))
    finish(stream);
}

void Scheduler::synchronize(const Task &task) {
  Lock lock(mutex);
  bool interrupted = !waitFor(lock, task, interruptCheck());
  std::shared_ptr<Stream> stream = task.stream.lock();
  if (stream && interrupted) {
    cancel(*stream);
    waitFor(lock, Streams{stream});
  }
  if (stream)
    throwFailure(*stream);
}

void Scheduler::synchronize(const std::shared_ptr<Stream> &stream) {
  Lock lock(mutex);
  Streams awaited{stream};
  for (const auto &other : streams)
    if (stream == nullStream && waitsFor(*stream, *other))
      awaited.push_back(other);
  waitFor(lock, awaited, interruptCheck());
  for (const auto &each : awaited)
    throwFailure(*each);
}

void Scheduler::synchronizeAll() {
  Lock lock(mutex);
  waitFor(lock, streams, interruptCheck());
  for (const auto &stream : streams)
    throwFailure(*stream);
}

void Scheduler::drain() {
  Lock lock(mutex);
  waitFor(lock, streams);
}

bool Scheduler::isIdle(const Stream &stream) {
  Lock lock(mutex);
  return stream.tasks.empty();
}

bool Scheduler::hadThreadsAtFork() {
  Lock lock(mutex, std::try_to_lock);
  return !lock || threads != 0;
}

std::string Scheduler::lastReport() {
  Lock lock(mutex);
  return report;
}

std::pair<u64, u64> Scheduler::progress() {
  Lock lock(mutex);
  std::pair<u64, u64> counts;
  for (const auto &stream : streams) {
    if (const Dispatch *dispatch = stream->dispatch()) {
      counts.first += dispatch->finishedWorkgroups();
      counts.second += volume(dispatch->launch.request.grid);
    }
  }
  return counts;
}

void Scheduler::work() {
  // The caller may have turned denormals off, and a new thread inherits that.
  std::fesetenv(FE_DFL_ENV);
  Lock lock(mutex);
  while (unfinishedTasks) {
    if (std::vector<Stream *> ready = readyStreams(); !ready.empty())
      advance(lock, *ready[random.below(ready.size())]);
    else
      awaitWork(lock);
  }
  --threads;
  changed.notify_all();
}

std::vector<Stream *> Scheduler::readyStreams() {
  std::vector<Stream *> ready;
  for (const auto &stream : streams) {
    if (stream->tasks.empty())
      continue;
    Task &task = *stream->tasks.front();
    if (task.dispatch ? task.dispatch->hasTurn(epoch) : canBegin(task))
      ready.push_back(stream.get());
  }
  return ready;
}

void Scheduler::advance(Lock &lock, Stream &stream) {
  auto unlocked = [&](const auto &body) {
    ++busyThreads;
    lock.unlock();
    body();
    lock.lock();
    --busyThreads;
  };
  Task &task = *stream.tasks.front();
  if (!std::exchange(task.begun, true)) {
    if (stream.failure)
      return finish(stream);
    if (auto *action = std::get_if<std::function<void()>>(&task.work)) {
      unlocked(*action);
      return finish(stream);
    }
    task.dispatch =
        std::make_unique<Dispatch>(std::move(std::get<LaunchRequest>(task.work)), memory.ranges());
    changed.notify_all();
  }
  Dispatch::Turn turn = task.dispatch->takeTurn(epoch);
  unlocked([&] { task.dispatch->run(turn); });
  epoch += task.dispatch->finishTurn(std::move(turn));
  if (task.dispatch->isOver())
    finish(stream);
  else if (task.dispatch->hasWaitingClusters())
    changed.notify_all();
  dropFailedWork(stream);
}

void Scheduler::finish(Stream &stream) {
  Task &task = *stream.tasks.front();
  if (task.dispatch) {
    stream.failure = task.dispatch->failure;
    report = task.dispatch->report();
    task.dispatch->log();
  }
  task.dispatch.reset();
  task.work = {};
  task.endedAt = std::chrono::steady_clock::now();
  task.done = true;
  stream.tasks.pop_front();
  --unfinishedTasks;
  ++epoch;
  changed.notify_all();
}

void Scheduler::awaitWork(Lock &lock) {
  if (busyThreads)
    return changed.wait(lock);
  // Only spinning clusters are left. The host may yet enqueue what frees them, above all while it
  // is not itself waiting.
  constexpr std::chrono::milliseconds kGrace(250);
  constexpr unsigned kMostGraces = 20;
  auto mayGoOn = [&, before = epoch] {
    return epoch != before || busyThreads || !readyStreams().empty();
  };
  for (unsigned graces = 0; graces == 0 || (!blockedCallers && graces < kMostGraces); ++graces)
    if (changed.wait_for(lock, kGrace, mayGoOn))
      return;
  for (const auto &stream : streams) {
    if (Dispatch *dispatch = stream->dispatch(); dispatch && dispatch->hasWaitingClusters()) {
      dispatch->failAsDeadlocked();
      finish(*stream);
    }
  }
}

} // namespace tilegemm::emu
