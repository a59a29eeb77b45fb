// An assertion on a Result's message.
#pragma once

#include "tilegemm/Support/Result.h"

#include <gtest/gtest.h>

template <typename T>
testing::AssertionResult failsWith(const tilegemm::Result<T> &result, std::string_view text) {
  if (result)
    return testing::AssertionFailure() << "it succeeded";
  if (result.error().message.find(text) == std::string::npos)
    return testing::AssertionFailure() << "the error is: " << result.error().message;
  return testing::AssertionSuccess();
}
