// Defined in a source file that the build generates. See cmake/WriteVersion.cmake.
#pragma once

namespace tilegemm {

const char *projectVersion();

/// The project's version and a hash of every source that can change a kernel's code.
const char *compilerVersion();

} // namespace tilegemm
