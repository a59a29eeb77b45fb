// What the files of the C API share. No exception leaves them.
#pragma once

#include "Fork.h"
#include "tilegemm-c/Runtime.h"
#include "tilegemm/Runtime/Matmul/Selection.h"
#include "tilegemm/Runtime/Moe/Selection.h"
#include "tilegemm/Runtime/Quantize.h"

struct TileGemmBlob {
  std::string bytes;
};

struct TileGemmDevice : tilegemm::Device {
  explicit TileGemmDevice(std::shared_ptr<const tilegemm::Driver> driver)
      : Device(std::move(driver)), targetName(this->driver()->info().target->name) {}

  std::string targetName;
  tilegemm::MatmulKernels matmuls{*this};
  tilegemm::QuantizeKernels quantizers{*this};
  tilegemm::MoeKernels layers{*this};
};

namespace tilegemm {

inline const Kernel &unwrap(const TileGemmKernel *kernel) {
  return *reinterpret_cast<const Kernel *>(kernel);
}

inline const TileGemmKernel *wrap(const Kernel *kernel) {
  return reinterpret_cast<const TileGemmKernel *>(kernel);
}

/// Keeps the message for tilegemmLastError.
TileGemmStatus report(const Error &error);

struct Required {
  const char *name;
  const void *pointer;
};

template <typename Body>
TileGemmStatus guarded(std::initializer_list<Required> required, Body body) noexcept {
  const RunningCall running;
  try {
    if (wasForkedDuringCall())
      return report({"TileGEMM cannot be used in this process, which was forked during another "
                     "thread's call; fork before or after, or spawn the process",
                     Error::Kind::Unavailable});
    for (const Required &argument : required)
      if (!argument.pointer)
        return report({concat("the argument ", argument.name, " is null")});
    Result<> result = body();
    return result ? TileGemmStatusOk : report(result.error());
  } catch (const std::exception &exception) {
    return report({exception.what(), Error::Kind::Unavailable});
  }
}

template <typename Value, typename Slot>
Result<> deliver(const Result<Value> &value, Slot *slot) {
  TILEGEMM_TRY(value);
  *slot = *value;
  return {};
}

/// A caller who does not want the count passes null.
inline Result<> deliverCount(const Result<int64_t> &value, int64_t *count) {
  int64_t unwanted = 0;
  return deliver(value, count ? count : &unwanted);
}

inline Result<const Target *> findChip(const char *target, int computeUnits) {
  if (computeUnits < 0)
    return fail("computeUnits is ", computeUnits, "; allowed: 1 or more, or 0 for the whole chip");
  return findTarget(target);
}

inline Result<> deliverBlob(Result<std::string> bytes, TileGemmBlob **blob) {
  TILEGEMM_TRY(bytes);
  *blob = new TileGemmBlob{std::move(*bytes)};
  return {};
}

/// Sets all of `slot` but its address.
inline Result<> deliverShape(const Result<Tensor> &shape, Tensor *slot) {
  void *data = slot->data;
  TILEGEMM_TRY(deliver(shape, slot));
  slot->data = data;
  return {};
}

/// Copies a caller's struct, which starts with its size, into one of this version. Fields that the
/// caller's header lacks stay as they are. `firstSize` is the size in the struct's first release.
Result<> copyStruct(const char *name, const char *type, const void *given, size_t firstSize,
                    std::span<std::byte> copy);

/// Hands over a call whose tensors all have addresses.
Result<> deliverCall(Result<std::unique_ptr<Call>> bound, TileGemmCall **call);

} // namespace tilegemm
