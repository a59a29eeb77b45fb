#include "DriverErrors.h"

#include <algorithm>
#include <array>

namespace tilegemm {
namespace {

struct Codes {
  int first, last;
  Error::Kind kind;
};

using enum Error::Kind;

// From CUresult in cuda.h. Any other code blames the call's arguments.
constexpr auto kCodes = std::to_array<Codes>({
    {2, 4, Unavailable},     // Out of memory; the driver is not started, or has shut down
    {34, 36, Unavailable},   // A stub library, or a driver that is too old
    {46, 46, Unavailable},   // The device is taken by another process
    {100, 100, Unavailable}, // No device
    {102, 102, Unavailable}, // No licence
    {214, 214, Unavailable}, // An uncorrectable ECC error
    {220, 223, Unavailable}, // An NVLink error; the JIT compiler is missing, too old or turned off
    {226, 226, Unavailable}, // A hardware error that the GPU contained
    {304, 304, Unavailable}, // A call to the operating system failed
    {700, 700, KernelFault}, // An illegal address
    {702, 702, KernelFault}, // A timeout
    {710, 710, KernelFault}, // An assertion
    {714, 719, KernelFault}, // A bad stack, instruction, alignment, address space or PC; any other
    {801, 810, Unavailable}, // Not supported; the system or its MPS server is not fit for use
    {912, 912, Unavailable}, // The cluster does not fit
    {999, 999, Unavailable}, // An error inside the driver
});

} // namespace

Error::Kind kindOfStatus(int status) {
  auto found = std::ranges::find_if(
      kCodes, [&](const Codes &codes) { return codes.first <= status && status <= codes.last; });
  return found == kCodes.end() ? BadInput : found->kind;
}

Error driverError(int status, std::string_view call, std::string_view detail) {
  Error::Kind kind = kindOfStatus(status);
  if (kind == KernelFault)
    return {concat("the kernel faulted: ", detail, " (error ", status, " from ", call, ")"), kind};
  return {concat(call, " failed with error ", status, ": ", detail), kind};
}

} // namespace tilegemm
