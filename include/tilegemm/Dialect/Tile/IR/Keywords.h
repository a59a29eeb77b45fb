// The enums that attributes and types spell as keywords.
#pragma once

#include "tilegemm/Ops/Matmul/Layout/Staging.h"
#include "tilegemm/Ops/Matmul/Names.h"

#include "mlir/IR/OpImplementation.h"

namespace tilegemm::tile {

enum class Role : uint8_t { A, B, Acc, PerRow, PerColumn };
enum class StoreMode : uint8_t { Overwrite, Staged, Accumulate, Atomic };
enum class BarrierScope : uint8_t {
  Workgroup,
  EarlyHalf,
  LateHalf,
  Cluster,
  Signal,
  Wait,
  Multipliers
};

} // namespace tilegemm::tile

namespace tilegemm {

template <>
struct Names<tile::Role> {
  static constexpr std::array all{"a", "b", "acc", "per_row", "per_column"};
};
template <>
struct Names<tile::StoreMode> {
  static constexpr std::array all{"overwrite", "staged", "accumulate", "atomic"};
};
template <>
struct Names<tile::BarrierScope> {
  static constexpr std::array all{"workgroup", "early_half", "late_half",  "cluster",
                                  "signal",    "wait",       "multipliers"};
};

template <typename Enum>
mlir::FailureOr<Enum> parseKeyword(mlir::AsmParser &parser) {
  const llvm::SMLoc location = parser.getCurrentLocation();
  std::string text;
  if (parser.parseKeywordOrString(&text))
    return mlir::failure();
  Result<Enum> value = parseName<Enum>(text, "the keyword");
  if (!value)
    return static_cast<mlir::LogicalResult>(parser.emitError(location, value.error().message));
  return *value;
}

} // namespace tilegemm
