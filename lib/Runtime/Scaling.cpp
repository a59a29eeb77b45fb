#include "tilegemm/Runtime/Scaling.h"

#include "tilegemm/Runtime/Call.h"
#include "tilegemm/Runtime/Warnings.h"

#include <algorithm>

namespace tilegemm {
namespace {

/// For example `row (a scale for each row of N, over all of K)`.
std::string explain(const Scaling &scaling, const char *rowAxis, bool isPerGroup) {
  std::string rows = scaling.rowBlock == kWholeAxis ? "all"
                     : scaling.rowBlock == 1        ? "each row"
                                                    : concat("each ", scaling.rowBlock, " rows");
  std::string k = scaling.kBlock == kWholeAxis ? "all" : concat("each ", scaling.kBlock);
  return concat(scaling.name, " (a scale for ", isPerGroup ? "each group, " : "", rows, " of ",
                rowAxis, " and ", k, " of K)");
}

std::string warningOf(const AmbiguousScale &scale, const OperandArguments &operand) {
  return concat(
      operand.scaleName, " has shape ", formatShape(std::span(scale.shape).first(scale.rank)),
      ", which is read as ", explain(*scale.taken, operand.rowAxis, false), " but could also mean ",
      explain(*scale.rival, operand.rowAxis, scale.rivalIsPerGroup), "; set ", operand.scalingName,
      " to ", scale.taken->name, " or ", scale.rival->name, " to say which");
}

/// Formatting takes longer than the rest of a launch's checks, so a repeated warning is kept.
struct LatestWarning {
  void give(const AmbiguousScale &found, const OperandArguments &operand) {
    if (found != scale)
      message = warningOf(found, operand);
    scale = found;
    warn(message);
  }

  AmbiguousScale scale;
  std::string message;
};

} // namespace

Result<const Scaling *> findScaling(std::string_view name, std::string_view what) {
  if (auto found = std::ranges::find(kScalings, name, &Scaling::name); found != kScalings.end())
    return &*found;
  std::string allowed;
  for (const Scaling &scaling : kScalings)
    allowed += concat(allowed.empty() ? "" : ", ", scaling.name);
  return fail(what, " is '", name, "'; allowed: ", allowed);
}

const Scaling &scalingOf(const Scale &scale) {
  return *std::ranges::find_if(kScalings, [&](const Scaling &scaling) {
    return scaling.rowBlock == scale.rowBlock && scaling.kBlock == scale.kBlock;
  });
}

void warnOfAmbiguousScales(const Call &call) {
  if (!call.ambiguousAScale && !call.ambiguousBScale)
    return;
  thread_local LatestWarning ofA, ofB;
  if (call.ambiguousAScale)
    ofA.give(*call.ambiguousAScale, kArgumentsOfA);
  if (call.ambiguousBScale)
    ofB.give(*call.ambiguousBScale, kArgumentsOfB);
}

} // namespace tilegemm
