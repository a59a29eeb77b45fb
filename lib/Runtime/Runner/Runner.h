// What the files of the runner share.
#pragma once

#include "tilegemm-c/Runner.h"
#include "tilegemm/Runtime/Driver.h"

#include <span>

namespace tilegemm::runner {

/// Opened once for each target, and never closed.
Result<std::shared_ptr<const Driver>> driverFor(std::string_view target);

/// Runs `body` unless this thread has kept a failure, and sees to its own. `place` may be empty.
void guarded(std::string_view place, const std::function<Result<>()> &body) noexcept;

/// Fills a program's `loaded` pointer on first use.
Result<void *> loadOnce(void **loaded, const std::function<Result<void *>()> &load);

/// A memref, read from its descriptor.
struct View {
  explicit View(const TileGemmRunnerBuffer &buffer);

  int64_t elements() const;

  char *base;
  int64_t offset, bits;
  std::span<const int64_t> shape, strides;
};

} // namespace tilegemm::runner
