#include "tilegemm/Runtime/Warnings.h"

#include <cstdio>
#include <mutex>
#include <unordered_set>

namespace tilegemm {
namespace {

struct Channel {
  std::mutex mutex;
  TileGemmWarningHandler handler = nullptr;
  void *context = nullptr;
  std::unordered_set<std::string> printed;
};

/// Never destroyed, since other threads may still launch while the process exits.
Channel &channel() {
  static Channel &instance = *new Channel;
  return instance;
}

} // namespace

void setWarningHandler(TileGemmWarningHandler handler, void *context) {
  std::scoped_lock lock(channel().mutex);
  channel().handler = handler;
  channel().context = context;
}

void warn(const std::string &message) {
  std::unique_lock lock(channel().mutex);
  TileGemmWarningHandler handler = channel().handler;
  void *context = channel().context;
  bool prints = !handler && channel().printed.insert(message).second;
  lock.unlock(); // A handler may call the runtime, or wait for a lock of its own.
  if (handler)
    handler(message.c_str(), context);
  if (prints)
    std::fprintf(stderr, "tilegemm: warning: %s\n", message.c_str());
}

} // namespace tilegemm
