#include "SafetensorsHeader.h"

#include "tilegemm/Abi/JsonLimits.h"
#include "tilegemm/Runtime/Files.h"

#include <nlohmann/json.hpp>

namespace tilegemm {
namespace {

using Json = nlohmann::json;

/// By `ElementType`.
constexpr std::array kDtypes{"F8_E4M3", "F8_E5M2", "F4",  "F8_E8M0", "BF16",
                             "F16",     "F32",     "I32", "I64"};
constexpr const char *kBytes = "U8";

std::optional<std::vector<int64_t>> readSizes(const Json &entry, const char *key) {
  auto list = entry.find(key);
  if (list == entry.end() || !list->is_array())
    return std::nullopt;
  std::vector<int64_t> sizes;
  for (const Json &size : *list) {
    if (!size.is_number_unsigned() || size.get<int64_t>() < 0)
      return std::nullopt;
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

/// The first number in a dtype's name is its width, as in BF16, F8_E4M3 and C64.
int64_t bitsOf(const std::string &dtype) {
  size_t digit = std::min(dtype.find_first_of("0123456789"), dtype.size());
  return dtype == "BOOL" ? 8 : std::strtoll(dtype.c_str() + digit, nullptr, 10);
}

bool fillsItsBytes(const StoredTensor &tensor) {
  if (std::ranges::count(tensor.shape, 0))
    return tensor.pieces[0].bytes == 0;
  int64_t bits = bitsOf(tensor.dtype);
  for (int64_t extent : tensor.shape)
    if (__builtin_mul_overflow(bits, extent, &bits))
      return false;
  return bits % 8 == 0 && bits / 8 == tensor.pieces[0].bytes;
}

Result<StoredTensor> readEntry(const std::string &name, const Json &entry,
                               const StoredTensor::Piece &data) {
  const auto &[file, dataStart, dataBytes, copies] = data;
  auto shape = readSizes(entry, "shape"), span = readSizes(entry, "data_offsets");
  auto dtype = entry.find("dtype");
  if (!shape || !span || span->size() != 2 || (*span)[0] > (*span)[1] || dtype == entry.end() ||
      !dtype->is_string())
    return fail(file->name, ": the tensor ", name, " lacks a valid dtype, shape or data_offsets");
  auto [first, last] = std::pair((*span)[0], (*span)[1]);
  if (last > dataBytes)
    return fail(file->name, " is truncated: the tensor ", name, " ends at byte ", last,
                " of the data, but there are only ", dataBytes);
  StoredTensor tensor{dtype->get<std::string>(), *shape, {{file, dataStart + first, last - first}}};
  if (!fillsItsBytes(tensor))
    return fail(file->name, ": the tensor ", name, " is ", tensor.dtype, " ", formatShape(*shape),
                ", which does not match its ", last - first, " bytes");
  return tensor;
}

/// The format lets no byte lie between or after the tensors. That rule is what exposes a wrong
/// length of the header, which would shift every tensor.
Result<> verifyPacked(const StoredTensors &tensors, const StoredTensor::Piece &data) {
  std::vector<std::tuple<int64_t, int64_t, std::string_view>> spans;
  for (const auto &[name, tensor] : tensors)
    spans.emplace_back(tensor.pieces[0].offset - data.offset, tensor.pieces[0].bytes, name);
  std::ranges::sort(spans);
  spans.emplace_back(data.bytes, 0, "");
  int64_t end = 0;
  std::string_view previous;
  for (auto [offset, bytes, name] : spans) {
    if (offset < end)
      return fail(data.file->name, ": the tensors ", previous, " and ", name, " overlap");
    if (offset > end)
      return fail(data.file->name, ": the bytes from ", end, " to ", offset,
                  " of the data belong to no tensor; allowed: no gaps");
    end = offset + bytes;
    previous = name;
  }
  return {};
}

Result<std::map<std::string, std::string>> readStrings(const Json &object, std::string_view what) {
  if (!object.is_object())
    return fail(what, " is a JSON ", object.type_name(), "; allowed: an object of strings");
  std::map<std::string, std::string> strings;
  for (const auto &item : object.items()) {
    if (!item.value().is_string())
      return fail(what, " gives '", item.key(), "' a JSON ", item.value().type_name(),
                  "; allowed: a string");
    strings.emplace(item.key(), item.value().get<std::string>());
  }
  return strings;
}

} // namespace

Result<SafetensorsFile> parseSafetensorsHeader(std::string_view text,
                                               const StoredTensor::Piece &data) {
  const std::string &name = data.file->name;
  TILEGEMM_TRY(verifyJsonLimits(text, name + ": the safetensors header", kMaxJsonTensors));
  Json header = Json::parse(text);
  if (!header.is_object())
    return fail(name, " is not a safetensors file: its header is not a JSON object");
  SafetensorsFile result;
  for (const auto &item : header.items()) {
    if (item.key() != "__metadata__") {
      auto tensor = readEntry(item.key(), item.value(), data);
      TILEGEMM_TRY(tensor);
      result.tensors.emplace(item.key(), std::move(*tensor));
    } else if (!item.value().is_null()) {
      auto metadata = readStrings(item.value(), name + ": the metadata");
      TILEGEMM_TRY(metadata);
      result.metadata = std::move(*metadata);
    }
  }
  TILEGEMM_TRY(verifyPacked(result.tensors, data));
  return result;
}

std::string safetensorsHeaderFor(std::span<const std::pair<std::string, Tensor>> tensors) {
  Json header = Json::object();
  int64_t offset = 0;
  for (const auto &[name, tensor] : tensors) {
    std::vector<int64_t> shape;
    for (int axis = 0; axis < tensor.rank; ++axis)
      shape.push_back(stepCount(tensor, axis));
    header[name] = {{"dtype", typeOf(tensor) == ElementType::E2M1 ? kBytes : kDtypes[tensor.type]},
                    {"shape", shape},
                    {"data_offsets", {offset, offset + spanBytes(tensor)}}};
    offset += spanBytes(tensor);
    if (tensor.order != TileGemmOrderPlain)
      header["__metadata__"][name + ".order"] = nameOf(static_cast<TileGemmOrder>(tensor.order));
  }
  return header.dump();
}

std::string dtypesOf(std::span<const ElementType> types) {
  std::string text;
  for (const ElementType type : types)
    text += concat(text.empty() ? "" : ", ", kDtypes[static_cast<size_t>(type)]);
  const bool takesBytes = std::ranges::any_of(types, [](ElementType type) {
    return type == ElementType::E2M1 || type == ElementType::E8M0;
  });
  return takesBytes ? concat(text, ", ", kBytes) : text;
}

Result<Tensor> viewOf(const std::string &name, const StoredTensor &stored, bool bytesArePairs) {
  const std::optional<ElementType> type = typeOfDtype(stored.dtype);
  if (!type && stored.dtype != kBytes)
    return fail(name, " has dtype ", stored.dtype, ", which no kernel takes");
  if (stored.shape.size() > TILEGEMM_MAX_RANK)
    return fail(name, " has shape ", formatShape(stored.shape),
                "; allowed: at most 3 axes, or a shape from shuffle_weight or shuffle_scale");
  const ElementType byteType = bytesArePairs ? ElementType::E2M1 : ElementType::E8M0;
  Tensor tensor{.type = static_cast<int32_t>(type.value_or(byteType)),
                .order = stored.order,
                .rank = static_cast<int32_t>(stored.shape.size())};
  std::ranges::copy(stored.shape, tensor.shape);
  TILEGEMM_TRY(verifyTensor(name, tensor));
  if (!type && bytesArePairs && tensor.rank > 0)
    tensor.shape[tensor.rank - 1] *= 2;
  setDenseStrides(tensor);
  return tensor;
}

std::optional<ElementType> typeOfDtype(std::string_view dtype) {
  for (size_t index = 0; index < kDtypes.size(); ++index)
    if (dtype == kDtypes[index])
      return static_cast<ElementType>(index);
  return std::nullopt;
}

Result<std::map<std::string, std::string>> readShardIndex(const std::filesystem::path &path) {
  auto text = readFile(path);
  TILEGEMM_TRY(text);
  TILEGEMM_TRY(verifyJsonLimits(*text, path.string(), kMaxJsonTensors));
  Json index = Json::parse(*text);
  if (!index.contains("weight_map"))
    return fail(path.string(), " is not a checkpoint's index: it has no weight_map");
  return readStrings(index["weight_map"], path.string() + ": the weight_map");
}

} // namespace tilegemm
