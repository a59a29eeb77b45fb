// The rules for the entries of index tensors, for callers who hold them in host memory.
#include "tilegemm/Runtime/Call.h"

namespace tilegemm {
namespace {

Result<> verifyOffsets(const Call &call, const char *axis, int64_t end, int multiple) {
  std::string_view name = nameOf(call.problem.kind);
  int64_t previous = 0;
  for (int64_t position = 0; position <= call.sizes.groups; ++position) {
    int64_t offset = indexValue(call, position);
    if (offset < previous || offset > end)
      return fail(name, "[", position, "] is ", offset, "; allowed: ", previous,
                  position ? " (the entry before it)" : "", " to ", end, " (", axis, ")");
    if (offset % multiple && !(position == call.sizes.groups && offset == end))
      return fail(name, "[", position, "] is ", offset, "; allowed: a multiple of ", multiple);
    previous = offset;
  }
  return {};
}

Result<> verifyLabels(const Call &call) {
  int64_t previous = 0;
  for (int64_t row = 0; row < call.sizes.m; ++row) {
    int64_t label = indexValue(call, row);
    if (label < -1 || label >= call.sizes.groups)
      return fail("m_indices[", row, "] is ", label, "; allowed: -1 to ", call.sizes.groups - 1);
    if (row % kLabelBlockRows && label != previous && label != -1)
      return fail("m_indices[", row, "] is ", label, " after ", previous,
                  "; allowed: one label in each block of ", kLabelBlockRows,
                  " rows, with -1 only at the block's end");
    previous = label;
  }
  return {};
}

Result<> verifyMasks(const Call &call) {
  for (int64_t group = 0; group < call.sizes.groups; ++group)
    if (int64_t rows = indexValue(call, group); rows < 0 || rows > call.sizes.m)
      return fail("masked_m[", group, "] is ", rows, "; allowed: 0 to ", call.sizes.m, " (M)");
  return {};
}

} // namespace

int64_t indexValue(const Call &call, int64_t position) {
  if (call.problem.indexType == ElementType::I32)
    return call.pointer<const int32_t>(Argument::Groups)[position];
  return call.pointer<const int64_t>(Argument::Groups)[position];
}

Result<> verifyIndexValues(const Call &call) {
  switch (call.problem.kind) {
  case GroupKind::Offsets:
    return verifyOffsets(call, "M", call.sizes.m, 1);
  case GroupKind::KOffsets:
    return verifyOffsets(call, "K", call.sizes.k, kOffsetAlignment(call.problem));
  case GroupKind::Indices:
    return verifyLabels(call);
  case GroupKind::Masked:
    return verifyMasks(call);
  case GroupKind::Dense:
  case GroupKind::Table:
    break;
  }
  return {};
}

} // namespace tilegemm
