#include "tilegemm/Runtime/Matmul/Scaling.h"

#include "tilegemm/Runtime/Tensor.h"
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

std::string warningOf(const AmbiguousScale &scale, const char *operand, const char *rowAxis) {
  return concat(operand, "_scale has shape ", formatShape(std::span(scale.shape).first(scale.rank)),
                ", which is read as ", explain(*scale.taken, rowAxis, false),
                " but could also mean ", explain(*scale.rival, rowAxis, scale.rivalIsPerGroup),
                "; set ", operand, "_scaling to ", scale.taken->name, " or ", scale.rival->name,
                " to say which");
}

/// Formatting takes longer than the rest of a launch's checks, so a repeated warning is kept.
struct LatestWarning {
  void give(const AmbiguousScale &found, const char *operand, const char *rowAxis) {
    if (found != scale)
      message = warningOf(found, operand, rowAxis);
    scale = found;
    warn(message);
  }

  AmbiguousScale scale;
  std::string message;
};

template <typename Row>
Result<const Row *> findRow(std::span<const Row> rows, std::string_view name,
                            std::string_view what) {
  if (auto found = std::ranges::find(rows, name, &Row::name); found != rows.end())
    return &*found;
  std::string allowed;
  for (const Row &row : rows)
    allowed += concat(allowed.empty() ? "" : ", ", row.name);
  return fail(what, " is '", name, "'; allowed: ", allowed);
}

} // namespace

Result<const Scaling *> findScaling(std::string_view name, std::string_view what) {
  return findRow<Scaling>(allScalings(), name, what);
}

Result<const OutScaling *> findOutScaling(std::string_view name) {
  return findRow<OutScaling>(kOutScalings, name, "out_scaling");
}

const Scaling &scalingOf(const Scale &scale) {
  if (const Scaling *format = findBlockFormat(scale.type, scale.kBlock);
      format && scale.rowBlock == 1)
    return *format;
  return *std::ranges::find_if(allScalings(), [&](const Scaling &scaling) {
    return !scaling.format && scaling.rowBlock == scale.rowBlock && scaling.kBlock == scale.kBlock;
  });
}

void warnOfAmbiguousScale(const AmbiguousScale &scale, const char *operand, const char *rowAxis) {
  warn(warningOf(scale, operand, rowAxis));
}

void warnOfAmbiguousScales(const std::optional<AmbiguousScale> &ofA,
                           const std::optional<AmbiguousScale> &ofB) {
  if (!ofA && !ofB)
    return;
  thread_local LatestWarning latestOfA, latestOfB;
  if (ofA)
    latestOfA.give(*ofA, "a", "M");
  if (ofB)
    latestOfB.give(*ofB, "b", "N");
}

} // namespace tilegemm
