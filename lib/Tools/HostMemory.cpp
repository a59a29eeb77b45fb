#include "HostMemory.h"

#include <cerrno>
#include <sys/mman.h>
#include <system_error>
#include <unistd.h>

namespace tilegemm {
namespace {

constexpr size_t kGuardBytes = size_t{1} << 20;
constexpr int kPrivate = MAP_PRIVATE | MAP_NORESERVE;

} // namespace

Result<std::shared_ptr<HostMemory>> HostMemory::zeros(int64_t bytes) { return map(-1, 0, bytes); }

Result<std::shared_ptr<HostMemory>> HostMemory::map(int descriptor, int64_t offset, int64_t bytes) {
  auto refuse = [&] {
    std::string reason = std::generic_category().message(errno);
    return fail("cannot map ", bytes, " bytes of memory: ", reason);
  };
  int64_t lead = offset % sysconf(_SC_PAGESIZE);
  size_t total = lead + bytes + 2 * kGuardBytes;
  void *reserved = mmap(nullptr, total, PROT_NONE, kPrivate | MAP_ANONYMOUS, -1, 0);
  if (reserved == MAP_FAILED)
    return refuse();
  auto memory = std::make_shared<HostMemory>();
  memory->reserved = reserved;
  memory->reservedBytes = total;
  char *start = static_cast<char *>(reserved) + kGuardBytes;
  memory->first = start + lead;
  memory->size = bytes;
  int flags = kPrivate | MAP_FIXED | (descriptor < 0 ? MAP_ANONYMOUS : 0);
  if (bytes > 0 && mmap(start, lead + bytes, PROT_READ | PROT_WRITE, flags, descriptor,
                        offset - lead) == MAP_FAILED)
    return refuse();
  if (descriptor >= 0)
    for (auto [first, end] : dataInFile(descriptor, {offset, offset + bytes}))
      memory->fromFile.add(memory->first + (first - offset), end - first);
  return memory;
}

UsedBytes HostMemory::used() const {
  UsedBytes used = fromFile;
  used.addTouchedPages(first, size);
  return used;
}

HostMemory::~HostMemory() {
  if (reserved)
    munmap(reserved, reservedBytes);
}

Result<> HostTensor::allocate() {
  auto zeros = HostMemory::zeros(spanBytes(view));
  TILEGEMM_TRY(zeros);
  memory = *zeros;
  view.data = memory->data();
  return {};
}

} // namespace tilegemm
