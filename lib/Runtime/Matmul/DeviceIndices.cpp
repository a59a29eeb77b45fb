// The opt-in check of index values that lie on the device.
#include "../SharedLibrary.h"
#include "GroupTable.h"
#include "tilegemm/Runtime/Matmul/Call.h"
#include "tilegemm/Runtime/Warnings.h"

#include <algorithm>

namespace tilegemm {
namespace {

constexpr const char *kVariable = "TILEGEMM_CHECK_INDICES";

Result<bool> readVariable() {
  std::string value = environment(kVariable);
  if (!value.empty() && value != "0" && value != "1")
    return fail(kVariable, " is '", value, "'; allowed: 0, 1");
  return value == "1";
}

Result<> verifyTable(const std::vector<int64_t> &found, const std::vector<int64_t> &expected) {
  auto [has, needs] = std::ranges::mismatch(found, expected);
  if (has == found.end())
    return {};
  int64_t position = has - found.begin();
  return fail("group_table[", position / kTableFields, ", ", position % kTableFields, "] is ", *has,
              "; allowed: ", *needs, ", which tilegemmFillGroupTable gives for these tensors");
}

/// The variable reaches launches whose caller knows nothing of it, so it must not end a capture.
Result<> reportCapture(bool wasAskedFor) {
  constexpr const char *kWhy = " cannot run under stream capture, as it waits for the stream";
  if (wasAskedFor)
    return fail("the check of index values", kWhy, "; capture with check_indices off");
  warn(concat("the check of index values that ", kVariable, " asks for", kWhy,
              "; this launch and its replays are not checked"));
  return {};
}

} // namespace

Result<> MatmulCall::verifyCopyOfIndices(void *stream) const {
  const Driver &driver = kernel().driver();
  Tensor indices = binding()["groups"].view;
  std::vector<int64_t> copy(ceilDiv(spanBytes(indices), sizeof(int64_t)));
  TILEGEMM_TRY(driver.synchronize(stream)); // Earlier work on it may write the values.
  TILEGEMM_TRY(driver.copyToHost(copy.data(), indices.data, spanBytes(indices)));
  if (!groups.empty())
    return verifyTable(copy, tableEntries(groups));
  indices.data = copy.data();
  return verifyIndexValues(problem(), launchSizes, indices);
}

Result<> MatmulCall::verifyDeviceValues(void *stream) const {
  if (!hasIndexTensor(problem().kind))
    return {};
  const Tensor &indices = binding()["groups"].view;
  if (indices.rank == 0)
    return fail("the tensor ", nameOf(problem().kind), " is missing");
  static const Result<bool> isAlwaysOn = readVariable();
  TILEGEMM_TRY(isAlwaysOn);
  if ((!checksIndices && !*isAlwaysOn) || isEmpty(indices))
    return {};
  const Result<bool> isCapturing = kernel().driver().isCapturing(stream);
  TILEGEMM_TRY(isCapturing);
  return *isCapturing ? reportCapture(checksIndices) : verifyCopyOfIndices(stream);
}

} // namespace tilegemm
