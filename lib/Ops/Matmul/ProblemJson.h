// The JSON form of problems. Readers ignore fields that they do not know.
#pragma once

#include "../../Abi/JsonFields.h"
#include "tilegemm/Ops/Matmul/Names.h"

namespace tilegemm {

Json writeEpilogue(const Epilogue &epilogue);
Epilogue readEpilogue(JsonFields fields);

Json writeProblem(const Problem &problem);
Problem readProblem(JsonFields fields);

} // namespace tilegemm
