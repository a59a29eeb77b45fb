#include "tilegemm/Abi/Shapes.h"

#include <algorithm>

namespace tilegemm {
namespace {

template <typename Range, typename Format>
std::string inBrackets(const Range &items, Format format) {
  std::string text;
  for (const auto &item : items)
    text += concat(text.empty() ? "" : ", ", format(item));
  return "[" + text + "]";
}

std::string formatExtent(int64_t extent) { return extent < 0 ? "?" : std::to_string(extent); }

} // namespace

int64_t Shapes::size(std::string_view name) const {
  const auto found = std::ranges::find(sizes, name, &Size::name);
  return found == sizes.end() ? kUnknownExtent : found->value.value_or(kUnknownExtent);
}

int64_t Shapes::extent(const Axis &axis) const {
  const int64_t value = size(axis.size);
  const bool needsSize = !axis.size.empty() && axis.block != kWholeAxis;
  return needsSize && value < 0 ? kUnknownExtent : axis.extent(value);
}

std::vector<int64_t> Shapes::shapeOf(const TensorSpec &tensor) const {
  std::vector<int64_t> shape;
  for (const Axis &axis : tensor.axes)
    shape.push_back(extent(axis));
  return shape;
}

bool Shapes::agrees(const Axis &axis, int64_t found) {
  if (found < 0 || (found == 1 && axis.mayBroadcast))
    return true;
  if (const int64_t known = extent(axis); known >= 0)
    return found == known;
  const auto size = std::ranges::find(sizes, axis.size, &Size::name);
  if (axis.block == 1 && found >= axis.extra && size != sizes.end())
    size->value = found - axis.extra;
  return found >= axis.extra;
}

Result<> Shapes::match(const TensorSpec &tensor, std::span<const int64_t> shape) {
  const std::span<const Axis> axes = tensor.axes;
  if (shape.size() > axes.size() ||
      !std::ranges::all_of(axes.first(axes.size() - shape.size()), &Axis::mayBroadcast))
    return mismatch(tensor, shape);
  for (size_t index = 0; index < shape.size(); ++index)
    if (!agrees(axes.last(shape.size())[index], shape[index]))
      return mismatch(tensor, shape);
  return {};
}

/// For example `G+1`, `K/128` or `G or 1`.
std::string Shapes::format(const Axis &axis) const {
  const auto size = std::ranges::find(sizes, axis.size, &Size::name);
  if (size == sizes.end() || axis.block == kWholeAxis)
    return formatExtent(extent(axis));
  return concat(size->symbol, axis.block > 1 ? concat("/", axis.block) : "",
                axis.extra > 0 ? concat("+", axis.extra) : "", axis.mayBroadcast ? " or 1" : "");
}

tl::unexpected<Error> Shapes::mismatch(const TensorSpec &tensor,
                                       std::span<const int64_t> shape) const {
  return fail(tensor.name, " has shape ", inBrackets(shape, formatExtent), "; allowed: ",
              inBrackets(tensor.axes, [&](const Axis &axis) { return format(axis); }), " = ",
              inBrackets(shapeOf(tensor), formatExtent));
}

} // namespace tilegemm
