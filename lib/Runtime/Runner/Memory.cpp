// A program's device memory, and its copies.
#include "Runner.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

using namespace tilegemm;
using namespace tilegemm::runner;

namespace {

/// A driver's own free waits for the whole device. So freed blocks are kept for their stream, whose
/// order protects them.
class Pool {
public:
  Result<void *> allocate(const Driver &driver, size_t bytes, void *stream) {
    const std::scoped_lock lock(mutex);
    std::multimap<size_t, void *> &kept = unused[{&driver, stream}];
    if (const auto fit = kept.lower_bound(bytes); fit != kept.end() && fit->first <= 2 * bytes) {
      used[fit->second] = {&driver, fit->first};
      return kept.extract(fit).mapped();
    }
    Result<void *> memory = driver.allocate(bytes);
    if (!memory) {
      releaseUnused();
      memory = driver.allocate(bytes);
    }
    if (memory)
      used[*memory] = {&driver, bytes};
    return memory;
  }

  Result<> release(void *memory, void *stream) {
    const std::scoped_lock lock(mutex);
    const auto block = used.extract(memory);
    if (!block)
      return fail("the memory at ", memory,
                  " is freed; allowed: once, and only if it came from "
                  "tilegemmRunnerAllocate");
    unused[{block.mapped().first, stream}].emplace(block.mapped().second, memory);
    return {};
  }

private:
  void releaseUnused() {
    for (auto &[owner, kept] : unused)
      for (const auto &[bytes, memory] : std::exchange(kept, {}))
        (void)owner.first->release(memory);
  }

  std::mutex mutex;
  std::map<void *, std::pair<const Driver *, size_t>> used;
  std::map<std::pair<const Driver *, void *>, std::multimap<size_t, void *>> unused;
};

Pool &pool() {
  static Pool &pool = *new Pool;
  return pool;
}

/// The bytes that hold a view's elements, as offsets from its base.
std::pair<int64_t, int64_t> spanOf(const View &view) {
  int64_t first = view.offset, last = view.offset;
  for (size_t axis = 0; axis < view.shape.size(); ++axis)
    (view.strides[axis] < 0 ? first : last) += (view.shape[axis] - 1) * view.strides[axis];
  return {first * view.bits >> 3, ((last + 1) * view.bits + 7) >> 3};
}

void copyElements(const View &from, int64_t source, const View &to, int64_t target, size_t axis) {
  const size_t rank = from.shape.size();
  const bool isRun = axis + 1 == rank && from.strides[axis] == 1 && to.strides[axis] == 1;
  if (from.bits >= 8 && (isRun || axis == rank)) {
    const int64_t bytes = from.bits / 8;
    std::memmove(to.base + target * bytes, from.base + source * bytes,
                 (isRun ? from.shape[axis] : 1) * bytes);
  } else if (axis == rank) {
    const int nibble = from.base[source >> 1] >> 4 * (source & 1) & 0xF;
    char &byte = to.base[target >> 1];
    byte =
        static_cast<char>((target & 1) != 0 ? (byte & 0xF) | nibble << 4 : (byte & 0xF0) | nibble);
  } else {
    for (int64_t step = 0; step < from.shape[axis]; ++step)
      copyElements(from, source + step * from.strides[axis], to, target + step * to.strides[axis],
                   axis + 1);
  }
}

/// A buffer as the host can reach it: itself, or a copy of all the bytes that it spans.
class Mirror {
public:
  explicit Mirror(const TileGemmRunnerBuffer &buffer) : view(buffer) {
    if (!buffer.isOnDevice)
      return;
    const auto [first, end] = spanOf(view);
    device = view.base + first;
    bytes.resize(end - first);
    view.base = bytes.data() - first;
  }

  bool hasGaps() const { return std::ssize(bytes) * 8 != view.elements() * view.bits; }
  Result<> download(const Driver &driver) {
    return device ? driver.copyToHost(bytes.data(), device, bytes.size()) : Result<>();
  }
  Result<> upload(const Driver &driver) const {
    return device ? driver.copyToDevice(device, bytes.data(), bytes.size()) : Result<>();
  }

  View view;

private:
  char *device = nullptr;
  std::vector<char> bytes;
};

Result<> copy(const char *target, const TileGemmRunnerBuffer &from, const TileGemmRunnerBuffer &to,
              void *stream) {
  if (!std::ranges::equal(View(from).shape, View(to).shape) || from.elementBits != to.elementBits)
    return fail("a copy has buffers of two shapes or types; allowed: one");
  if (View(from).elements() == 0)
    return {};
  Mirror source(from), destination(to);
  std::shared_ptr<const Driver> driver;
  if (from.isOnDevice || to.isOnDevice) {
    TILEGEMM_TRY(driverFor(target).map([&](const auto &opened) { driver = opened; }));
    TILEGEMM_TRY(driver->synchronize(stream));
    TILEGEMM_TRY(source.download(*driver));
    if (destination.hasGaps())
      TILEGEMM_TRY(destination.download(*driver));
  }
  copyElements(source.view, source.view.offset, destination.view, destination.view.offset, 0);
  return driver ? destination.upload(*driver) : Result<>();
}

void withDriver(const char *target, const std::function<Result<>(const Driver &)> &use) {
  guarded("", [&] {
    return driverFor(target).and_then([&](const auto &driver) { return use(*driver); });
  });
}

} // namespace

void *tilegemmRunnerAllocate(const char *target, int64_t bytes, void *stream) {
  void *memory = nullptr;
  withDriver(target, [&](const Driver &driver) {
    return pool().allocate(driver, std::max<int64_t>(bytes, 1), stream).map([&](void *block) {
      memory = block;
    });
  });
  return memory;
}

void tilegemmRunnerFree(void *memory, void *stream) {
  if (const Result<> outcome = memory ? pool().release(memory, stream) : Result<>(); !outcome)
    guarded("", [&] { return outcome; });
}

void tilegemmRunnerCopy(const char *target, const TileGemmRunnerBuffer *from,
                        const TileGemmRunnerBuffer *to, void *stream) {
  guarded("", [&] { return copy(target, *from, *to, stream); });
}

void tilegemmRunnerClear(const char *target, const TileGemmRunnerBuffer *buffer, void *stream) {
  withDriver(target, [&](const Driver &driver) {
    const View view(*buffer);
    const auto [first, end] = spanOf(view);
    return view.elements() == 0 ? Result<>() : driver.clear(view.base + first, end - first, stream);
  });
}

void *tilegemmRunnerUpload(const char *target, void **loaded, const void *data, int64_t bytes) {
  void *memory = nullptr;
  withDriver(target, [&](const Driver &driver) {
    auto upload = [&]() -> Result<void *> {
      const Result<void *> copy = driver.allocate(std::max<int64_t>(bytes, 1));
      TILEGEMM_TRY(copy);
      TILEGEMM_TRY(driver.copyToDevice(*copy, data, bytes));
      return copy;
    };
    return loadOnce(loaded, upload).map([&](void *copy) { memory = copy; });
  });
  return memory;
}
