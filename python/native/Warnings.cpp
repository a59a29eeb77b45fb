#include "Warnings.h"

#include <cstdio>
#include <utility>

namespace tilegemm::python {
namespace {

nanobind::handle warningFunction;
thread_local std::vector<std::string> *held = nullptr;

void hold(const char *message, void * /*context*/) {
  if (held)
    held->emplace_back(message);
  else // The handler serves the whole process, whose other code may use the C API too.
    std::fprintf(stderr, "tilegemm: warning: %s\n", message);
}

} // namespace

void setWarningFunction(nanobind::handle warn) {
  warningFunction = warn.inc_ref();
  tilegemmSetWarningHandler(hold, nullptr);
}

HeldWarnings::HeldWarnings() : outer(std::exchange(held, &messages)) {}

HeldWarnings::~HeldWarnings() { held = outer; }

void HeldWarnings::give() const {
  for (const std::string &message : messages)
    warningFunction(message.c_str());
}

} // namespace tilegemm::python
