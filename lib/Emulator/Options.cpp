#include "Options.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <mutex>
#include <vector>

namespace tilegemm::emu {
namespace {

u64 parseNumber(std::string_view name, std::string_view value, u64 most) {
  u64 number = 0;
  auto [end, error] = std::from_chars(value.begin(), value.end(), number);
  if (error != std::errc() || end != value.end() || number > most)
    refuse(Status::InvalidValue, "emulator option ", name, " is '", value,
           "'; it must be an integer from 0 to ", std::to_string(most));
  return number;
}

size_t parseChoice(std::string_view name, std::string_view value,
                   const std::vector<std::string_view> &choices) {
  auto found = std::ranges::find(choices, value);
  if (found != choices.end())
    return found - choices.begin();
  std::string allowed;
  for (std::string_view choice : choices)
    allowed += join(allowed.empty() ? "" : ", ", choice);
  refuse(Status::InvalidValue, "emulator option ", name, " is '", value, "'; it must be one of ",
         allowed);
}

Options fromEnvironment() {
  Options options;
  for (std::string_view name :
       {"target", "seed", "threads", "checks", "disputed", "simd", "limit", "log"}) {
    std::string variable = "TILEGEMM_EMU_";
    for (char letter : name)
      variable += static_cast<char>(letter - 'a' + 'A');
    const char *value = std::getenv(variable.c_str());
    try {
      if (value && *value)
        options.set(name, value);
    } catch (const Failure &failure) {
      refuse(failure.status, variable, ": ", failure.what());
    }
  }
  return options;
}

std::mutex optionsMutex;

Options &sharedOptions() {
  static Options options = fromEnvironment();
  return options;
}

} // namespace

void Options::set(std::string_view name, std::string_view value) {
  if (name == "target") {
    std::vector<std::string_view> names;
    for (const Chip &known : allChips())
      names.push_back(known.name);
    chip = &allChips()[parseChoice(name, value, names)];
  } else if (name == "seed") {
    seed = parseNumber(name, value, ~u64{0});
  } else if (name == "threads") {
    threads = parseNumber(name, value, 1024);
  } else if (name == "limit") {
    limit = parseNumber(name, value, 1'000'000'000);
  } else if (name == "checks" || name == "log") {
    (name == "log" ? log : checks) = parseChoice(name, value, {"off", "on", "0", "1"}) % 2;
  } else if (name == "disputed") {
    disputed = static_cast<Disputed>(parseChoice(name, value, {"auto", "error", "warning"}));
  } else if (name == "simd") {
    size_t level = parseChoice(name, value, {"portable", "avx2", "avx512", "avx512bf16", "auto"});
    if (value != "auto" && static_cast<Simd>(level) > bestSimd())
      refuse(Status::NotSupported, "emulator option simd is '", value,
             "', which this processor lacks");
    simd = std::min(static_cast<Simd>(level), bestSimd());
  } else {
    refuse(Status::InvalidValue, "there is no emulator option '", name,
           "'; there are target, seed, threads, checks, disputed, simd, limit and log");
  }
}

Options currentOptions() {
  std::lock_guard lock(optionsMutex);
  return sharedOptions();
}

void setOption(std::string_view name, std::string_view value) {
  std::lock_guard lock(optionsMutex);
  sharedOptions().set(name, value);
}

} // namespace tilegemm::emu
