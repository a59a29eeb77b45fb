// The rules for the entries of index tensors, for callers who hold them in host memory.
#include "tilegemm/Runtime/Matmul/Description.h"

namespace tilegemm {
namespace {

Result<> verifyOffsets(const Tensor &groups, GroupKind kind, const char *axis, int64_t end,
                       int multiple) {
  std::string_view name = nameOf(kind);
  const int64_t last = groups.shape[0] - 1;
  int64_t previous = 0;
  for (int64_t position = 0; position <= last; ++position) {
    int64_t offset = indexValue(groups, position);
    if (offset < previous || offset > end)
      return fail(name, "[", position, "] is ", offset, "; allowed: ", previous,
                  position ? " (the entry before it)" : "", " to ", end, " (", axis, ")");
    if (offset % multiple && !(position == last && offset == end))
      return fail(name, "[", position, "] is ", offset, "; allowed: a multiple of ", multiple);
    previous = offset;
  }
  return {};
}

Result<> verifyLabels(const Tensor &groups, const Sizes &sizes) {
  int64_t previous = 0;
  for (int64_t row = 0; row < sizes.m; ++row) {
    int64_t label = indexValue(groups, row);
    if (label < -1 || label >= sizes.groups)
      return fail("m_indices[", row, "] is ", label, "; allowed: -1 to ", sizes.groups - 1);
    if (row % kLabelBlockRows && label != previous && label != -1)
      return fail("m_indices[", row, "] is ", label, " after ", previous,
                  "; allowed: one label in each block of ", kLabelBlockRows,
                  " rows, with -1 only at the block's end");
    previous = label;
  }
  return {};
}

Result<> verifyMasks(const Tensor &groups, const Sizes &sizes) {
  for (int64_t group = 0; group < sizes.groups; ++group)
    if (int64_t rows = indexValue(groups, group); rows < 0 || rows > sizes.m)
      return fail("masked_m[", group, "] is ", rows, "; allowed: 0 to ", sizes.m, " (M)");
  return {};
}

} // namespace

int64_t indexValue(const Tensor &indices, int64_t position) {
  if (typeOf(indices) == ElementType::I32)
    return static_cast<const int32_t *>(indices.data)[position];
  return static_cast<const int64_t *>(indices.data)[position];
}

Result<> verifyIndexValues(const Problem &problem, const Sizes &sizes, const Tensor &groups) {
  switch (problem.kind) {
  case GroupKind::Offsets:
    return verifyOffsets(groups, problem.kind, "M", sizes.m, 1);
  case GroupKind::KOffsets:
    return verifyOffsets(groups, problem.kind, "K", sizes.k, kOffsetAlignment(problem));
  case GroupKind::Indices:
    return verifyLabels(groups, sizes);
  case GroupKind::Masked:
    return verifyMasks(groups, sizes);
  case GroupKind::Dense:
  case GroupKind::Table:
  case GroupKind::Batch:
    break;
  }
  return {};
}

} // namespace tilegemm
