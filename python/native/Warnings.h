// Turns the runtime's warnings into Python's.
#pragma once

#include "tilegemm-c/Runtime.h"

#include <nanobind/nanobind.h>

#include <string>
#include <vector>

namespace tilegemm::python {

/// `warn` is called with the text of each warning.
void setWarningFunction(nanobind::handle warn);

/// The runtime may warn while the GIL is released, and a Python warning may raise. So this keeps
/// the warnings of its thread for as long as it lives, to be given after the call.
class HeldWarnings {
public:
  HeldWarnings();
  HeldWarnings(const HeldWarnings &) = delete;
  HeldWarnings &operator=(const HeldWarnings &) = delete;
  ~HeldWarnings();

  void give() const;

private:
  std::vector<std::string> messages;
  std::vector<std::string> *outer;
};

} // namespace tilegemm::python
