// The path that version 0.1 gave this header.
#pragma once

#include "tilegemm/Ops/Matmul/Manifest.h"
