// The exit statuses and error messages that every tool shares.
#pragma once

#include "OutputFile.h"
#include "tilegemm/Support/Version.h"

#include <CLI/CLI.hpp>

#include <csignal>
#include <fcntl.h>
#include <iostream>
#include <unistd.h>

namespace tilegemm {

enum ExitStatus : int { Success = 0, BadInput = 1, BadUsage = 2, KernelFault = 3 };

/// If a standard stream is closed, the next file opened takes its number and receives its text.
/// This puts a descriptor there that cannot be written.
inline void holdStandardDescriptors() {
  for (int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(descriptor, F_GETFD) < 0)
      open("/dev/null", O_RDONLY);
}

/// Parses the command line, calls `finish`, which may throw a usage error, and then `body`.
template <typename Finish, typename Body>
int runTool(CLI::App &app, int argc, char **argv, Finish finish, Body body) {
  auto complain = [&](ExitStatus status, std::string_view message) {
    std::cerr << concat(app.get_name(), ": error: ", message, "\n");
    return status;
  };
  // A file that outgrows its limit should be an error with a message, like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  holdStandardDescriptors();
  try {
    app.parse(argc, argv);
    finish();
    Result<> result = body();
    if (result)
      return Success;
    return complain(result.error().kind == Error::Kind::KernelFault ? KernelFault : BadInput,
                    result.error().message);
  } catch (const CLI::ParseError &error) {
    if (error.get_exit_code() != 0)
      return complain(BadUsage, concat(error.what(), " (see --help)"));
    std::ostringstream helpOrVersion;
    app.exit(error, helpOrVersion);
    Result<> printed = writeOutput("-", helpOrVersion.str());
    return printed ? Success : complain(BadInput, printed.error().message);
  } catch (const std::bad_alloc &) {
    return complain(BadInput, "there is not enough memory");
  } catch (const std::exception &error) {
    return complain(BadInput, error.what());
  }
}

inline void setUp(CLI::App &app) {
  app.set_version_flag("--version", concat(app.get_name(), " ", compilerVersion()));
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

} // namespace tilegemm
