// Zeroed memory that costs nothing until it is touched.
#pragma once

#include "Basics.h"

#include <sys/mman.h>

namespace tilegemm::emu {

class Mapping {
public:
  explicit Mapping(u64 size)
      : start(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)),
        size(size) {
    if (start == MAP_FAILED)
      refuse(Status::OutOfMemory, "the host cannot map ", size, " bytes");
  }
  Mapping(const Mapping &) = delete;
  ~Mapping() { munmap(start, size); }

  template <typename T>
  T *as() const {
    return static_cast<T *>(start);
  }

private:
  void *start;
  u64 size;
};

} // namespace tilegemm::emu
