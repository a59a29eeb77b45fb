#include "tilegemm/Ops/Matmul/Tuning/Tuning.h"

#include "tilegemm/Abi/JsonLimits.h"
#include "tilegemm/Ops/Matmul/Legality.h"
#include "tilegemm/Ops/Matmul/Manifest.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace tilegemm {
namespace {

using Json = nlohmann::ordered_json;

constexpr double kFarthestRatio = 1.25;

/// What every entry has. It may also have expected_m, and the fields of its share of the chip.
constexpr std::array<std::pair<const char *, std::string_view>, 8> kFieldTypes{
    {{"target", "string"},
     {"problem", "object"},
     {"m", "number"},
     {"k", "number"},
     {"groups", "number"},
     {"config", "string"},
     {"us", "number"},
     {"source", "string"}}};

double ratio(int64_t first, int64_t second) {
  auto [small, large] = std::minmax({std::max<int64_t>(first, 1), std::max<int64_t>(second, 1)});
  return static_cast<double>(large) / static_cast<double>(small);
}

/// 1 for the same sizes.
double distance(const Sizes &first, const Sizes &second) {
  return ratio(first.expectedM.value_or(first.m), second.expectedM.value_or(second.m)) *
         ratio(first.k, second.k);
}

bool isFor(const TunedConfig &entry, const Problem &problem, std::string_view target,
           const Sizes &sizes, const ChipShare &share) {
  if (entry.problem.n != problem.n || entry.target != target ||
      entry.sizes.groups != sizes.groups ||
      (entry.share ? *entry.share != share : share.maxWorkgroups != 0))
    return false;
  Problem tuned = entry.problem;
  tuned.indexType = problem.indexType; // It has no bearing on speed.
  return tuned == problem;
}

/// The library would turn `true`, 1.5 or 1e300 into an integer without a word.
Result<> verifySizes(const Json &entry) {
  for (const char *key :
       {"m", "k", "groups", "expected_m", "compute_units", "dies", "max_workgroups"})
    if (auto size = entry.find(key); size != entry.end())
      if (double value = size->is_number() ? size->get<double>() : -1;
          value < 0 || value > kMaxExtent || value != std::floor(value))
        return fail(key, " is ", *size, "; allowed: a whole number from 0 to ", kMaxExtent);
  return {};
}

Result<> verifyFields(const Json &entry) {
  for (auto [key, type] : kFieldTypes)
    if (auto field = entry.find(key); field == entry.end() || field->type_name() != type)
      return fail(key, " is ",
                  field == entry.end() ? "missing" : concat("a JSON ", field->type_name()),
                  "; allowed: a JSON ", type);
  return {};
}

Result<TunedConfig> parseEntry(const Json &json) {
  TILEGEMM_TRY(verifySizes(json));
  TILEGEMM_TRY(verifyFields(json));
  auto problem = parseProblem(json.at("problem").dump());
  TILEGEMM_TRY(problem);
  auto request = parseConfigRequest(json.at("config").get<std::string>());
  TILEGEMM_TRY(request);
  std::optional<KernelConfig> config = request->complete();
  if (!config)
    return fail("config is ", json.at("config"), "; allowed: a whole config name");
  Sizes sizes{.m = json.at("m"), .k = json.at("k"), .groups = json.at("groups")};
  if (json.contains("expected_m"))
    sizes.expectedM = json.at("expected_m").get<int64_t>();
  TunedConfig entry{json.at("target"), *problem,      sizes,
                    *config,           json.at("us"), json.at("source") == "measured"};
  if (json.contains("compute_units") != json.contains("dies"))
    return fail("only one of compute_units and dies is given; allowed: both or neither");
  if (json.contains("compute_units"))
    entry.share = {json.at("compute_units"), json.at("dies"), json.value("max_workgroups", 0)};
  return entry;
}

} // namespace

Result<TuningTable> TuningTable::parse(std::string_view text) try {
  TILEGEMM_TRY(verifyJsonLimits(text, "it"));
  Json json = Json::parse(text);
  if (json.at("version") != kTuningVersion)
    return fail("version is ", json.at("version"), "; allowed: ", kTuningVersion);
  if (!json.at("entries").is_array())
    return fail("entries is a JSON ", json.at("entries").type_name(), "; allowed: an array");
  TuningTable table;
  for (const Json &item : json.at("entries")) {
    auto entry = parseEntry(item);
    if (!entry)
      return fail("entry ", table.entries.size(), ": ", entry.error().message);
    table.entries.push_back(std::move(*entry));
  }
  return table;
} catch (const Json::exception &error) {
  return fail("it is not a tuning file: ", error.what());
}

std::string TuningTable::toJson() const {
  Json list = Json::array();
  for (const TunedConfig &entry : entries) {
    Json &item = list.emplace_back(Json{{"target", entry.target},
                                        {"problem", Json::parse(tilegemm::toJson(entry.problem))},
                                        {"m", entry.sizes.m},
                                        {"k", entry.sizes.k},
                                        {"groups", entry.sizes.groups},
                                        {"config", configName(entry.config)},
                                        {"us", entry.microseconds},
                                        {"source", entry.measured ? "measured" : "modelled"}});
    if (entry.sizes.expectedM)
      item["expected_m"] = *entry.sizes.expectedM;
    if (!entry.share)
      continue;
    item["compute_units"] = entry.share->computeUnits;
    item["dies"] = entry.share->dies;
    if (entry.share->maxWorkgroups != 0)
      item["max_workgroups"] = entry.share->maxWorkgroups;
  }
  return Json{{"version", kTuningVersion}, {"entries", list}}.dump(1) + "\n";
}

void TuningTable::add(const TunedConfig &entry) {
  auto old = std::ranges::find_if(entries, [&](const TunedConfig &other) {
    return isFor(other, entry.problem, entry.target, entry.sizes,
                 entry.share.value_or(ChipShare())) &&
           distance(other.sizes, entry.sizes) == 1;
  });
  if (old == entries.end())
    entries.push_back(entry);
  else if (entry.measured || !old->measured)
    *old = entry;
}

std::optional<KernelConfig> TuningTable::find(const Problem &problem, const Target &target,
                                              const Sizes &sizes,
                                              std::optional<ChipShare> share) const {
  const ChipShare device = share.value_or(ChipShare::of(target));
  std::optional<KernelConfig> best;
  double nearest = kFarthestRatio;
  for (const TunedConfig &entry : entries)
    // Fast accumulation must be asked for by the call, whatever was tuned.
    if (distance(entry.sizes, sizes) <= nearest && !entry.config.accumulatesFast() &&
        isFor(entry, problem, target.name, sizes, device) &&
        verifyConfig(problem, entry.config, target)) {
      nearest = distance(entry.sizes, sizes);
      best = entry.config;
    }
  return best;
}

} // namespace tilegemm
