// Tells the user how far a long step has come.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace tilegemm {

/// Writes to standard error for as long as it lives, but says nothing about a short step.
class Progress {
public:
  /// `fraction` is called from another thread, and is negative when it is not known.
  Progress(std::string activity, std::function<double()> fraction);
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress();

private:
  void watch();

  std::string activity;
  std::function<double()> fraction;
  std::mutex mutex;
  std::condition_variable wake;
  bool isDone = false;
  std::thread watcher;
};

} // namespace tilegemm
