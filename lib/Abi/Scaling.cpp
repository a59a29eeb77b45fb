#include "tilegemm/Abi/Scaling.h"

#include <algorithm>

namespace tilegemm {
namespace {

using enum ElementType;

constexpr int kMxBlock = 32;

[[maybe_unused]] constexpr Scaling named(std::string_view name, BlockFormat format) {
  return {name, 1, format.block, true, format};
}

constexpr auto kScalings = std::to_array<Scaling>({
    {"tensor", kWholeAxis, kWholeAxis, true},
    {"row", 1, kWholeAxis, true},
    {"1x128", 1, 128, true},
    {"128x128", 128, 128, true},
    {"mx", 1, 32, true},
    named("nvfp4", {.element = E2M1, .scale = E4M3, .block = 16}),
    {"1x32", 1, 32},
    {"128x32", 128, 32},
    {"128xall", 128, kWholeAxis},
    {"allx128", kWholeAxis, 128},
    {"allx32", kWholeAxis, 32},
    {"1x64", 1, 64},
    {"32x32", 32, 32},
    {"32x64", 32, 64},
    {"32x128", 32, 128},
    {"32xall", 32, kWholeAxis},
    {"64x32", 64, 32},
    {"64x64", 64, 64},
    {"64x128", 64, 128},
    {"64xall", 64, kWholeAxis},
    {"128x64", 128, 64},
    {"allx64", kWholeAxis, 64},
});

/// For example `blocks of 1x16, as NAME`.
std::string describeFormats(ElementType scale) {
  std::string text;
  for (const Scaling &row : kScalings)
    if (row.format && row.format->scale == scale)
      text += concat(text.empty() ? "" : " or ", "blocks of 1x", row.kBlock, ", as ", row.name);
  return text;
}

} // namespace

std::span<const Scaling> allScalings() { return kScalings; }

std::vector<BlockFormat> blockFormatsWith(ElementType scale) {
  std::vector<BlockFormat> formats;
  for (const Scaling &row : kScalings)
    if (row.format && row.format->scale == scale)
      formats.push_back(*row.format);
  return formats;
}

const Scaling *findBlockFormat(ElementType scale, int kBlock) {
  const auto *found = std::ranges::find_if(kScalings, [&](const Scaling &row) {
    return row.format && row.format->scale == scale && row.kBlock == kBlock;
  });
  return found == kScalings.end() ? nullptr : found;
}

bool fillsWords(ElementType scale, int kBlock) {
  return (scale == E8M0 && kBlock == kMxBlock) || findBlockFormat(scale, kBlock);
}

Result<> verifyScaling(std::string_view name, ElementType element, ElementType scale, int rowBlock,
                       int kBlock) {
  if (const Scaling *row = findBlockFormat(scale, kBlock); row && rowBlock == 1) {
    if (element == row->format->element)
      return {};
    return fail(name, "_scale is ", nameOf(scale), ", and ", name, " is ", nameOf(element),
                "; allowed with such a scale, as ", row->name, ": ", nameOf(row->format->element));
  }
  if (std::ranges::count(kScaleTypes, scale) == 0) {
    const std::string formats = describeFormats(scale);
    if (formats.empty())
      return verifyType(concat(name, "_scale"), scale, kScaleTypes);
    return fail(name, "_scale is ", nameOf(scale), " in blocks of ", rowBlock, "x", kBlock,
                "; allowed for that type: ", formats);
  }
  if (std::ranges::count(kRowBlocks, rowBlock) == 0)
    return fail(name, "_scale covers blocks of ", rowBlock,
                " rows; allowed: 1, 32, 64, 128 or all rows");
  if (std::ranges::count(kKBlocks, kBlock) == 0)
    return fail(name, "_scale covers blocks of ", kBlock,
                " along K; allowed: 32, 64, 128 or all of K");
  return {};
}

} // namespace tilegemm
