// The command-line tools. Each returns its exit status.
#pragma once

namespace tilegemm {

int gemmRunMain(int argc, char **argv);
int gemmCompileMain(int argc, char **argv);

} // namespace tilegemm
