#include "DeviceIndices.h"

#include "GroupTable.h"
#include "SharedLibrary.h"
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

Result<> verifyTable(const Matmul &matmul, const std::vector<int64_t> &found) {
  auto expected = groupTable(matmul);
  TILEGEMM_TRY(expected);
  auto [has, needs] = std::ranges::mismatch(found, *expected);
  if (has == found.end())
    return {};
  int64_t position = has - found.begin();
  return fail("group_table[", position / kTableFields, ", ", position % kTableFields, "] is ", *has,
              "; allowed: ", *needs, ", which tilegemmFillGroupTable gives for these tensors");
}

Result<> verifyCopy(const Driver &driver, const Matmul &matmul, Call call, void *stream) {
  int64_t bytes = spanBytes(*matmul.groups);
  std::vector<int64_t> copy(divideRoundingUp(bytes, sizeof(int64_t)));
  TILEGEMM_TRY(driver.synchronize(stream)); // Earlier work on it may write the values.
  TILEGEMM_TRY(driver.copyToHost(copy.data(), matmul.groups->data, bytes));
  if (call.problem.kind == GroupKind::Table)
    return verifyTable(matmul, copy);
  call[Argument::Groups] = reinterpret_cast<intptr_t>(copy.data());
  return verifyIndexValues(call);
}

/// The variable reaches launches whose caller knows nothing of it, so it must not end a capture.
Result<> reportCapture(const Matmul &matmul) {
  constexpr const char *kWhy = " cannot run under stream capture, as it waits for the stream";
  if (matmul.checkIndices)
    return fail("the check of index values", kWhy, "; capture with check_indices off");
  warn(concat("the check of index values that ", kVariable, " asks for", kWhy,
              "; this launch and its replays are not checked"));
  return {};
}

} // namespace

Result<> checkDeviceIndices(const Driver &driver, const Matmul &matmul, const Call &call,
                            void *stream) {
  if (!matmul.groups)
    return {};
  static const Result<bool> isAlwaysOn = readVariable();
  TILEGEMM_TRY(isAlwaysOn);
  if ((!matmul.checkIndices && !*isAlwaysOn) || isEmpty(*matmul.groups))
    return {};
  auto isCapturing = driver.isCapturing(stream);
  TILEGEMM_TRY(isCapturing);
  return *isCapturing ? reportCapture(matmul) : verifyCopy(driver, matmul, call, stream);
}

} // namespace tilegemm
