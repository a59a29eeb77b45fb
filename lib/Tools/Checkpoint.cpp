#include "Checkpoint.h"

#include "CheckpointForms.h"

#include <algorithm>
#include <charconv>

namespace tilegemm {
namespace {

namespace fs = std::filesystem;

std::optional<int64_t> parseIndex(std::string_view text) {
  int64_t value = 0;
  auto [stop, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc() || stop != text.data() + text.size() || value < 0 || value > kMaxGroups)
    return std::nullopt;
  return value;
}

std::vector<fs::path> filesEndingIn(const fs::path &folder, std::string_view ending) {
  std::vector<fs::path> files;
  std::error_code ignored;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder, ignored))
    if (entry.path().string().ends_with(ending))
      files.push_back(entry.path());
  std::ranges::sort(files);
  return files;
}

} // namespace

Result<> sliceExperts(const std::string &name, const ExpertRange &experts, StoredTensor &tensor) {
  int64_t count = tensor.shape[0], end = experts.end.value_or(count);
  if (experts.first >= end || end > count)
    return fail("the experts are ", experts.first, ":", end, "; allowed for ", name, " ",
                formatShape(tensor.shape), ": within 0:", count);
  StoredTensor::Piece &piece = tensor.pieces[0];
  int64_t expertBytes = piece.bytes / count;
  piece.offset += experts.first * expertBytes;
  piece.bytes = (end - experts.first) * expertBytes;
  tensor.shape[0] = end - experts.first;
  if (!experts.keepsAxis)
    tensor.shape.erase(tensor.shape.begin());
  return {};
}

Result<ExpertRange> parseExpertRange(std::string_view text) {
  size_t colon = text.find(':');
  if (auto index = parseIndex(text))
    return ExpertRange{*index, *index + 1, /*keepsAxis=*/false};
  if (colon != std::string_view::npos) {
    std::string_view endText = text.substr(colon + 1);
    auto first = colon ? parseIndex(text.substr(0, colon)) : 0;
    auto end = parseIndex(endText);
    if (first && (endText.empty() || (end && *end > *first)))
      return ExpertRange{*first, end};
  }
  return fail("the experts are '", text, "'; allowed: INDEX, or FIRST:END with FIRST below END");
}

Result<Checkpoint> Checkpoint::open(const fs::path &path) {
  Checkpoint checkpoint;
  checkpoint.name = path.string();
  std::vector<fs::path> files{path};
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    files = filesEndingIn(path, ".safetensors.index.json");
    if (files.empty())
      files = filesEndingIn(path, ".safetensors");
    if (files.empty())
      return fail("the folder ", checkpoint.name, " holds no safetensors file");
  }
  checkpoint.allFiles.insert(files.begin(), files.end());
  auto add = [&](const std::string &tensor, const fs::path &shard) -> Result<> {
    checkpoint.allFiles.insert(shard);
    auto [entry, isNew] = checkpoint.shardOf.emplace(tensor, shard);
    if (!isNew)
      return fail("the tensor ", tensor, " is in both ", entry->second.string(), " and ",
                  shard.string());
    return {};
  };
  for (const fs::path &file : files) {
    if (file.extension() == ".json") {
      auto index = readShardIndex(file);
      TILEGEMM_TRY(index);
      for (const auto &[tensor, shard] : *index)
        TILEGEMM_TRY(add(tensor, file.parent_path() / shard));
      continue;
    }
    auto shard = openSafetensors(file);
    TILEGEMM_TRY(shard);
    for (const auto &entry : shard->tensors)
      TILEGEMM_TRY(add(entry.first, file));
  }
  return checkpoint;
}

std::vector<int64_t> Checkpoint::expertsMatching(const std::string &pattern) const {
  size_t star = pattern.find('*');
  std::string before = pattern.substr(0, star), after = pattern.substr(star + 1);
  std::vector<int64_t> experts;
  for (auto entry = shardOf.lower_bound(before);
       entry != shardOf.end() && entry->first.starts_with(before); ++entry) {
    std::string_view rest = std::string_view(entry->first).substr(before.size());
    if (rest.ends_with(after))
      if (auto expert = parseIndex(rest.substr(0, rest.size() - after.size())))
        experts.push_back(*expert);
  }
  return experts;
}

bool Checkpoint::has(const std::string &pattern) const {
  return pattern.find('*') == std::string::npos ? shardOf.contains(pattern)
                                                : !expertsMatching(pattern).empty();
}

bool Checkpoint::hasMatrix(const std::string &prefix) const {
  auto hasWeights = [&](const MatrixForm &form) { return has(prefix + form.weights); };
  auto hasUnread = [&](const UnreadTensor &unread) { return has(prefix + unread.suffix); };
  return std::ranges::any_of(kMatrixForms, hasWeights) ||
         std::ranges::any_of(kUnreadTensors, hasUnread);
}

Result<LayerNames> Checkpoint::findLayer(const std::string &prefix) const {
  // Taken as a bare name, the weights' own would hide their bias.
  if (constexpr std::string_view kOwn = ".weight"; prefix.ends_with(kOwn) && has(prefix))
    return findLayer(prefix.substr(0, prefix.size() - kOwn.size()));
  LayerNames names;
  for (const auto [suffix, divides] : kGlobalScaleForms)
    if (has(prefix + suffix))
      names = {.globalScale = prefix + suffix, .globalScaleDivides = divides};
  for (const auto [suffix, meaning] : kUnreadTensors)
    if (has(prefix + suffix))
      return fail(prefix, suffix, " holds ", meaning,
                  "; allowed: FP8 or FP4 weights and their scales");
  std::string tried;
  for (const MatrixForm &suffixes : kMatrixForms) {
    if (*suffixes.weights)
      tried += concat(tried.empty() ? "" : ", ", suffixes.weights);
    if (!has(prefix + suffixes.weights))
      continue;
    names.weights = prefix + suffixes.weights;
    for (const char *scale : suffixes.scales)
      if (scale && names.scale.empty() && has(prefix + scale))
        names.scale = prefix + scale;
    if (has(prefix + suffixes.bias))
      names.bias = prefix + suffixes.bias;
    return names;
  }
  return fail(name, " has no tensor named ", prefix, " followed by any of ", tried);
}

Result<StoredTensor> Checkpoint::findOne(const std::string &tensor) {
  auto shard = shardOf.find(tensor);
  if (shard == shardOf.end())
    return fail(name, " has no tensor named ", tensor);
  if (!openShards.contains(shard->second)) {
    auto file = openSafetensors(shard->second);
    TILEGEMM_TRY(file);
    openShards.emplace(shard->second, std::move(*file));
  }
  const StoredTensors &tensors = openShards.at(shard->second).tensors;
  if (!tensors.contains(tensor))
    return fail(shard->second.string(), " lacks the tensor ", tensor, " that the index puts there");
  return tensors.at(tensor);
}

Result<StoredTensor> Checkpoint::stack(const std::string &pattern, const ExpertRange &experts) {
  if (!has(pattern))
    return fail(name, " has no tensor that matches ", pattern);
  int64_t end = std::max(experts.end.value_or(countExperts(pattern)), experts.first + 1);
  StoredTensor stacked;
  for (int64_t expert = experts.first; expert < end; ++expert) {
    std::string member = pattern;
    member.replace(pattern.find('*'), 1, std::to_string(expert));
    auto tensor = findOne(member);
    TILEGEMM_TRY(tensor);
    if (expert == experts.first)
      stacked = *tensor;
    else if (tensor->dtype != stacked.dtype || tensor->shape != stacked.shape)
      return fail(member, " is ", tensor->dtype, " ", formatShape(tensor->shape),
                  "; allowed: ", stacked.dtype, " ", formatShape(stacked.shape), ", as for expert ",
                  experts.first);
    else
      stacked.pieces.push_back(tensor->pieces[0]);
  }
  if (!experts.keepsAxis)
    return stacked;
  // One scalar for each expert becomes [G, 1, 1], which cannot be taken for [N].
  if (stacked.shape.empty() || stacked.shape == std::vector<int64_t>{1})
    stacked.shape = {1, 1};
  stacked.shape.insert(stacked.shape.begin(), end - experts.first);
  return stacked;
}

Result<StoredTensor> Checkpoint::find(const std::string &pattern, const ExpertRange &experts) {
  if (std::ranges::count(pattern, '*') > 1)
    return fail("the pattern is ", pattern, "; allowed: at most one *");
  return pattern.find('*') == std::string::npos ? findOne(pattern) : stack(pattern, experts);
}

int64_t Checkpoint::countExperts(const std::string &pattern) const {
  return std::ranges::max(expertsMatching(pattern)) + 1;
}

} // namespace tilegemm
