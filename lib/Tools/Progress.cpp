#include "Progress.h"

#include <chrono>
#include <cstdio>
#include <unistd.h>

namespace tilegemm {

using namespace std::chrono_literals;

Progress::Progress(std::string activity, std::function<double()> fraction)
    : activity(std::move(activity)), fraction(std::move(fraction)), watcher([this] { watch(); }) {}

Progress::~Progress() {
  {
    std::scoped_lock lock(mutex);
    isDone = true;
  }
  wake.notify_one();
  watcher.join();
}

void Progress::watch() {
  constexpr const char *eraseLine = "\r\033[K";
  bool isTerminal = isatty(STDERR_FILENO), hasSpoken = false;
  auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex);
  for (auto pause = 2000ms; !wake.wait_for(lock, pause, [&] { return isDone; });
       pause = isTerminal ? 500ms : 5000ms) {
    double done = fraction();
    if (done < 0)
      continue;
    std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::fprintf(stderr, "%s%s: %.0f%% after %.0f s%s", isTerminal ? eraseLine : "",
                 activity.c_str(), 100 * done, elapsed.count(), isTerminal ? "" : "\n");
    hasSpoken = true;
  }
  if (isTerminal && hasSpoken)
    std::fputs(eraseLine, stderr);
}

} // namespace tilegemm
