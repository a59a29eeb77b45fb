#include "tilegemm/Tools/Main.h"

int main(int argc, char **argv) { return tilegemm::gemmCompileMain(argc, argv); }
