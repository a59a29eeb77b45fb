#include "tilegemm/Ops/Matmul/KernelConfig.h"

#include "tilegemm/Ops/Matmul/Names.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>

namespace tilegemm {
namespace {

constexpr std::string_view kKernelPrefix = "tilegemm_";

// Keeps products of a few fields far from overflow. Legality has the real limits.
constexpr int kMaxFieldValue = 4096;

/// A split's name without hyphens, which a symbol cannot hold.
std::string symbolName(std::string_view name) {
  std::string symbol(name);
  std::erase(symbol, '-');
  return symbol;
}

template <typename T>
Result<> assignOnce(std::optional<T> &slot, T value, std::string_view field) {
  if (slot && *slot != value)
    return fail("config field '", field, "' contradicts an earlier field");
  slot = value;
  return {};
}

/// Reads numbers joined by `x` into `slots`, of which the first `required` must be given.
Result<> parseNumbers(std::string_view field, std::string_view numbers, std::string_view form,
                      size_t required, std::initializer_list<std::optional<int> *> slots) {
  size_t count = 0;
  for (std::optional<int> *slot : slots) {
    size_t end = std::min(numbers.find('x'), numbers.size());
    int value = 0;
    auto [stop, status] = std::from_chars(numbers.data(), numbers.data() + end, value);
    if (status != std::errc() || stop != numbers.data() + end || value < 1 ||
        value > kMaxFieldValue)
      break;
    TILEGEMM_TRY(assignOnce(*slot, value, field));
    ++count;
    if (end == numbers.size()) {
      if (count >= required)
        return {};
      break;
    }
    numbers.remove_prefix(end + 1);
  }
  return fail("config field is '", field, "'; allowed: ", form, " with numbers from 1 to ",
              kMaxFieldValue);
}

Result<> parseField(std::string_view field, ConfigRequest &request) {
  if (auto schedule = parseName<ScheduleKind>(field, "schedule"))
    return assignOnce(request.schedule, *schedule, field);

  std::string symbol = symbolName(field);
  for (size_t index = 0; index < Names<WorkSplit>::all.size(); ++index)
    if (symbol == symbolName(Names<WorkSplit>::all[index]))
      return assignOnce(request.split, static_cast<WorkSplit>(index), field);
  if (std::string prefix = symbolName(nameOf(WorkSplit::SplitK)); symbol.starts_with(prefix)) {
    TILEGEMM_TRY(assignOnce(request.split, WorkSplit::SplitK, field));
    return parseNumbers(field, std::string_view(symbol).substr(prefix.size()), "splitk<parts>", 1,
                        {&request.splitCount});
  }

  std::string_view numbers = field.substr(1);
  switch (numbers.find_first_of("0123456789") == 0 ? field[0] : '\0') {
  case 't':
    return parseNumbers(field, numbers, "t<M>x<N>[x<K>]", 2,
                        {&request.tileM, &request.tileN, &request.tileK});
  case 'w':
    return parseNumbers(field, numbers, "w<M>x<N>", 2, {&request.wavesM, &request.wavesN});
  case 'b':
    return parseNumbers(field, numbers, "b<buffers>", 1, {&request.buffers});
  case 'c':
    TILEGEMM_TRY(parseNumbers(field, numbers, "c<M>x<N>[x<K>]", 2,
                              {&request.clusterM, &request.clusterN, &request.clusterK}));
    request.clusterK = request.clusterK.value_or(1);
    return {};
  default:
    break;
  }
  std::string words;
  for (std::string_view name : Names<ScheduleKind>::all)
    words += concat(", ", name);
  for (std::string_view name : Names<WorkSplit>::all)
    words += concat(", ", symbolName(name), name == nameOf(WorkSplit::SplitK) ? "[<parts>]" : "");
  return fail("config field is '", field,
              "'; allowed: t<M>x<N>[x<K>], w<M>x<N>, b<buffers>, c<M>x<N>[x<K>]", words);
}

} // namespace

ConfigRequest ConfigRequest::exactly(const KernelConfig &config) {
  return {.tileM = config.tileM,
          .tileN = config.tileN,
          .tileK = config.tileK,
          .wavesM = config.wavesM,
          .wavesN = config.wavesN,
          .buffers = config.buffers,
          .schedule = config.schedule,
          .split = config.split,
          .splitCount = config.splitCount,
          .clusterM = config.clusterM,
          .clusterN = config.clusterN,
          .clusterK = config.clusterK};
}

std::optional<KernelConfig> ConfigRequest::complete() const {
  if (!tileM || !tileN || !tileK || !wavesM || !wavesN || !buffers || !schedule || !split ||
      !clusterM || !clusterN || (*split == WorkSplit::SplitK && !splitCount))
    return std::nullopt;
  return appliedTo({});
}

KernelConfig ConfigRequest::appliedTo(const KernelConfig &config) const {
  return {.tileM = tileM.value_or(config.tileM),
          .tileN = tileN.value_or(config.tileN),
          .tileK = tileK.value_or(config.tileK),
          .wavesM = wavesM.value_or(config.wavesM),
          .wavesN = wavesN.value_or(config.wavesN),
          .buffers = buffers.value_or(config.buffers),
          .schedule = schedule.value_or(config.schedule),
          .split = split.value_or(config.split),
          .splitCount = splitCount.value_or(config.splitCount),
          .clusterM = clusterM.value_or(config.clusterM),
          .clusterN = clusterN.value_or(config.clusterN),
          .clusterK = clusterK.value_or(config.clusterK)};
}

std::string configName(const KernelConfig &config) {
  std::string split = symbolName(nameOf(config.split));
  if (config.split == WorkSplit::SplitK)
    split += std::to_string(config.splitCount);
  return concat("t", config.tileM, "x", config.tileN, "x", config.tileK, "_w", config.wavesM, "x",
                config.wavesN, "_b", config.buffers, "_", nameOf(config.schedule), "_", split, "_c",
                config.clusterM, "x", config.clusterN,
                config.clusterK > 1 ? concat("x", config.clusterK) : "");
}

Result<ConfigRequest> parseConfigRequest(std::string_view text) {
  if (text.starts_with(kKernelPrefix))
    text.remove_prefix(kKernelPrefix.size());
  ConfigRequest request;
  while (!text.empty()) {
    size_t end = std::min(text.find_first_of("_,"), text.size());
    if (end > 0)
      TILEGEMM_TRY(parseField(text.substr(0, end), request));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  if (request.split && *request.split != WorkSplit::SplitK)
    request.splitCount = 1;
  return request;
}

Result<ConfigRequest> parseConfigRequest(std::string_view config, std::string_view workSplit) {
  auto request = parseConfigRequest(config == "auto" ? "" : config);
  if (!request || workSplit.empty() || workSplit == "auto")
    return request;
  auto split = parseName<WorkSplit>(workSplit, "the work split");
  if (!split)
    return fail(split.error().message, ", auto");
  if (request->split && *request->split != *split)
    return fail("the work split is ", workSplit, ", but the config asks for ",
                nameOf(*request->split));
  request->split = *split;
  if (*split != WorkSplit::SplitK)
    request->splitCount = 1;
  return request;
}

std::string kernelName(const KernelConfig &config) {
  return concat(kKernelPrefix, configName(config));
}

} // namespace tilegemm
