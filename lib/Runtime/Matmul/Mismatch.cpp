// Says how two problems differ, from their signatures and their JSON.
#include "Inference.h"

#include <nlohmann/json.hpp>

namespace tilegemm {
namespace {

struct Difference {
  std::string what, found, wanted;
};
using MaybeDifference = std::optional<Difference>;

/// Among the fields of the problems' JSON whose paths start with `prefix`.
MaybeDifference inFields(const Problem &found, const Problem &wanted, std::string_view prefix) {
  using Json = nlohmann::json;
  const Json has = Json::parse(toJson(found)).flatten();
  const Json needs = Json::parse(toJson(wanted)).flatten();
  auto textOf = [](const Json &fields, const std::string &path) {
    const Json value = fields.value(path, Json("absent"));
    if (value.is_number_float())
      return concat(value.get<float>());
    return value.is_string() ? value.get<std::string>() : value.dump();
  };
  for (const Json *fields : {&has, &needs})
    for (const auto &[path, value] : fields->items())
      if (path.starts_with(prefix) && has.value(path, Json()) != needs.value(path, Json()))
        return Difference{path.substr(path.rfind('/') + 1), textOf(has, path), textOf(needs, path)};
  return std::nullopt;
}

MaybeDifference inOptions(const Problem &found, const Problem &wanted) {
  for (const auto &[what, path] : {std::pair{"the kind", "/kind"},
                                   {"the layout", "/layout"},
                                   {"activation", "/epilogue/activation/name"},
                                   {"the block of out_scale", "/epilogue/out_block"}})
    if (const MaybeDifference field = inFields(found, wanted, path))
      return Difference{what, field->found, field->wanted};
  if (found.epilogue.region != wanted.epilogue.region)
    return Difference{"the epilogue", found.epilogue.region.empty() ? "absent" : "a region",
                      wanted.epilogue.region.empty() ? "none" : "the text in its manifest"};
  return inFields(found, wanted, "/epilogue/gate_up_order");
}

MaybeDifference inSizes(const Signature &found, const Signature &wanted) {
  for (const Size &size : found.sizes)
    if (const Size *other = wanted.size(size.name); other && other->value != size.value)
      return Difference{size.symbol, concat(size.value.value_or(0)),
                        concat(other->value.value_or(0))};
  return std::nullopt;
}

/// For example `[G, M, K/128]`.
std::string formatAxes(const TensorSpec &tensor, const Signature &signature) {
  std::string text;
  for (const Axis &axis : tensor.axes) {
    const Size *size = axis.block == kWholeAxis ? nullptr : signature.size(axis.size);
    text += concat(text.empty() ? "" : ", ", size ? size->symbol : "1",
                   axis.block > 1 ? concat("/", axis.block) : "");
  }
  return "[" + text + "]";
}

std::string formatStorage(const TensorSpec &tensor) {
  if (tensor.storage == Storage::Words)
    return "contiguous along K in rows aligned to 4 bytes";
  return isShuffled(tensor.storage) ? concat(nameOf(tensor.storage)) : "plain";
}

MaybeDifference inTensor(const std::string &name, const Signature &found, const Signature &wanted) {
  const TensorSpec *has = found.tensor(name), *needs = wanted.tensor(name);
  if (!has || !needs)
    return Difference{name, concat(has ? nameOf(has->type) : "absent"),
                      concat(needs ? nameOf(needs->type) : "absent")};
  if (has->type != needs->type)
    return Difference{"the type of " + name, concat(nameOf(has->type)),
                      concat(nameOf(needs->type))};
  if (has->axes != needs->axes)
    return Difference{"the shape of " + name, formatAxes(*has, found), formatAxes(*needs, wanted)};
  if (has->storage != needs->storage)
    return Difference{"the order of " + name, formatStorage(*has), formatStorage(*needs)};
  if (has->alignment != needs->alignment)
    return Difference{"the alignment of " + name, concat(has->alignment, " bytes"),
                      concat(needs->alignment, " bytes")};
  return std::nullopt;
}

MaybeDifference firstDifference(const Problem &found, const Problem &wanted) {
  const Signature has = tensorSignatureOf(found), needs = tensorSignatureOf(wanted);
  MaybeDifference difference = inOptions(found, wanted);
  if (!difference)
    difference = inSizes(has, needs);
  for (const Signature *signature : {&has, &needs})
    for (const TensorSpec &tensor : signature->tensors)
      if (!difference)
        difference = inTensor(tensor.name, has, needs);
  return difference ? difference : inFields(found, wanted, "/");
}

} // namespace

std::string explainMismatch(const Problem &found, const Problem &wanted, std::string_view why) {
  const Difference difference =
      firstDifference(found, wanted)
          .value_or(Difference{"the problem", toJson(found), toJson(wanted)});
  return concat(difference.what, " is ", difference.found, "; ", why, ": ", difference.wanted);
}

} // namespace tilegemm
