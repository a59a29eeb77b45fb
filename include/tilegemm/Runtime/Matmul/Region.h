// What the runtime can tell from a region's text without MLIR.
#pragma once

#include <string_view>
#include <vector>

namespace tilegemm {

/// The names of the block's last `count` arguments, without `%`. Empty if it has fewer.
std::vector<std::string_view> inputArgumentsOf(std::string_view region, size_t count);

} // namespace tilegemm
