// The path that version 0.1 gave this header.
#pragma once

#include "tilegemm/Chips/Target.h"
#include "tilegemm/Ops/Matmul/Problem.h"
