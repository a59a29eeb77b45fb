// Reads the structs of a caller whose header may be older or newer than this library.
#include "Guard.h"
#include "tilegemm/Support/Version.h"

#include <algorithm>

namespace tilegemm {

Result<> copyStruct(const char *name, const char *type, const void *given, size_t firstSize,
                    std::span<std::byte> copy) {
  constexpr size_t kMaxSize = 4096;
  if (!given)
    return fail("the argument ", name, " is null");
  const size_t size = *static_cast<const size_t *>(given);
  if (size < firstSize || size > kMaxSize)
    return fail("structSize is ", size, "; allowed: sizeof(", type, "), here ", copy.size());
  const std::span bytes(static_cast<const std::byte *>(given), size);
  const size_t known = std::min(size, copy.size());
  if (std::ranges::any_of(bytes.subspan(known), [](std::byte byte) { return byte != std::byte(); }))
    return fail(name, " sets a field that version ", projectVersion(), " does not know");
  std::ranges::copy(bytes.first(known), copy.begin());
  return {};
}

} // namespace tilegemm
