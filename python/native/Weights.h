// Finds weights in checkpoints, with the reader of the command-line tools.
#pragma once

#include <nanobind/nanobind.h>

namespace tilegemm::python {

void bindCheckpoints(nanobind::module_ &module);

} // namespace tilegemm::python
