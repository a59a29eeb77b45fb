// The JSON form of problems and manifests. Readers ignore fields that they do not know.
#include "tilegemm/Ops/Matmul/Manifest.h"

#include "tilegemm/Abi/JsonLimits.h"

#include <nlohmann/json.hpp>

namespace tilegemm {
namespace {

using Json = nlohmann::json;

constexpr int kMaxThreads = 1024;
constexpr int kMaxBlock = 1 << 20;

/// Reads typed fields from one object. The first failure is kept, and later reads give defaults.
class Fields {
public:
  Fields(const Json &object, std::string path, std::optional<Error> &error)
      : object(object), path(std::move(path)), error(error) {
    if (!object.is_object())
      refuse(concat(this->path, " is a JSON ", object.type_name(), "; allowed: an object"));
  }

  bool has(const char *key) const { return !find(key).is_null(); }

  Fields child(const char *key) { return {find(key), nameFor(key), error}; }

  std::vector<Fields> children(const char *key) {
    std::vector<Fields> elements;
    if (!find(key).is_array())
      mismatch(key, "an array");
    else
      for (const Json &element : find(key))
        elements.emplace_back(element, concat(nameFor(key), "[", elements.size(), "]"), error);
    return elements;
  }

  std::string text(const char *key) {
    if (find(key).is_string())
      return find(key).get<std::string>();
    mismatch(key, "a string");
    return {};
  }

  /// A missing flag is false.
  bool flag(const char *key) {
    if (find(key).is_boolean())
      return find(key).get<bool>();
    if (has(key))
      mismatch(key, "true or false");
    return false;
  }

  template <typename Integer>
  Integer integer(const char *key, Integer least, Integer most) {
    if (find(key).is_number_unsigned())
      if (auto value = find(key).get<int64_t>(); value >= least && value <= most)
        return static_cast<Integer>(value);
    mismatch(key, concat("an integer from ", least, " to ", most));
    return least;
  }

  template <typename Enum>
  Enum name(const char *key) {
    Result<Enum> value = parseName<Enum>(text(key), nameFor(key));
    if (!value)
      refuse(value.error().message);
    return value.value_or(Enum{});
  }

  template <typename Enum>
  Enum nameOr(const char *key, Enum fallback) {
    return has(key) ? name<Enum>(key) : fallback;
  }

private:
  const Json &find(const char *key) const {
    static const Json missing;
    auto found = object.find(key);
    return found == object.end() ? missing : *found;
  }

  std::string nameFor(const char *key) const { return concat(path, ".", key); }

  void mismatch(const char *key, std::string_view allowed) {
    const Json &value = find(key);
    std::string found = value.is_structured() ? concat("a JSON ", value.type_name()) : value.dump();
    refuse(concat(nameFor(key), " is ", has(key) ? found : "missing", "; allowed: ", allowed));
  }

  void refuse(std::string message) {
    if (!error)
      error = Error{std::move(message)};
  }

  const Json &object;
  std::string path;
  std::optional<Error> &error;
};

Json write(const Operand &operand) {
  Json json{{"type", nameOf(operand.type)}, {"order", nameOf(operand.order)}};
  if (operand.scale)
    json["scale"] = {{"type", nameOf(operand.scale->type)},
                     {"row_block", operand.scale->rowBlock},
                     {"k_block", operand.scale->kBlock},
                     {"order", nameOf(operand.scale->order)},
                     {"word_aligned", operand.scale->wordAligned}};
  return json;
}

Json write(const Problem &problem) {
  Json json{{"kind", nameOf(problem.kind)},
            {"layout", nameOf(problem.layout)},
            {"n", problem.n},
            {"k", problem.k},
            {"a", write(problem.a)},
            {"b", write(problem.b)},
            {"out_type", nameOf(problem.outType)},
            {"out_alignment", problem.outAlignment},
            {"index_type", nameOf(problem.indexType)},
            {"accumulate", problem.accumulate}};
  if (problem.biasType)
    json["bias_type"] = nameOf(*problem.biasType);
  return json;
}

Operand readOperand(Fields fields) {
  Operand operand{.type = fields.name<ElementType>("type"),
                  .order = fields.nameOr("order", WeightOrder::Plain)};
  if (fields.has("scale")) {
    Fields scale = fields.child("scale");
    operand.scale = Scale{.type = scale.name<ElementType>("type"),
                          .rowBlock = scale.integer("row_block", 0, kMaxBlock),
                          .kBlock = scale.integer("k_block", 0, kMaxBlock),
                          .order = scale.nameOr("order", ScaleOrder::Strided),
                          .wordAligned = scale.flag("word_aligned")};
  }
  return operand;
}

Problem readProblem(Fields fields) {
  Problem problem{.kind = fields.nameOr("kind", GroupKind::Dense),
                  .layout = fields.nameOr("layout", Layout::NT),
                  .n = fields.integer<int64_t>("n", 1, kMaxExtent),
                  .k = fields.integer<int64_t>("k", 0, kMaxExtent),
                  .a = readOperand(fields.child("a")),
                  .b = readOperand(fields.child("b")),
                  .outType = fields.nameOr("out_type", ElementType::BF16),
                  .indexType = fields.nameOr("index_type", ElementType::I32),
                  .accumulate = fields.flag("accumulate")};
  problem.outAlignment = fields.has("out_alignment")
                             ? fields.integer("out_alignment", 1, 16)
                             : naturalOutAlignment(problem.n, problem.outType);
  if (fields.has("bias_type"))
    problem.biasType = fields.name<ElementType>("bias_type");
  return problem;
}

Result<KernelConfig> parseWholeConfig(const std::string &name) {
  auto request = parseConfigRequest(name);
  TILEGEMM_TRY(request);
  if (auto config = request->complete())
    return *config;
  return fail("manifest.config is '", name, "'; allowed: a config name with every field");
}

Result<> verifyArguments(const Manifest &manifest) {
  for (const ArgumentSlot &slot : manifest.arguments) {
    int size = sizeOf(slot.argument);
    if (slot.offset % size || slot.offset + size > manifest.argumentBytes)
      return fail("the manifest puts the argument ", nameOf(slot.argument), " at offset ",
                  slot.offset, "; allowed: a multiple of ", size, " inside the block of ",
                  manifest.argumentBytes, " bytes");
  }
  return {};
}

std::string dump(const Json &json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

} // namespace

std::string toJson(const Problem &problem) { return dump(write(problem)); }

std::string toJson(const Manifest &manifest) {
  Json arguments = Json::array();
  for (const ArgumentSlot &slot : manifest.arguments) {
    arguments.push_back({{"name", nameOf(slot.argument)},
                         {"offset", slot.offset},
                         {"size", sizeOf(slot.argument)}});
    if (isTensorMap(slot.argument))
      arguments.back()["box"] = {{"rows", slot.box.rows}, {"bytes", slot.box.bytes}};
  }
  return dump({{"version", kManifestVersion},
               {"compiler_version", manifest.compilerVersion},
               {"target", manifest.target},
               {"kernel", manifest.kernel},
               {"problem", write(manifest.problem)},
               {"config", configName(manifest.config)},
               {"arguments", arguments},
               {"argument_bytes", manifest.argumentBytes},
               {"threads", manifest.threads},
               {"shared_bytes", manifest.sharedBytes},
               {"row_alignment", manifest.rowAlignment}});
}

Result<Problem> parseProblem(std::string_view json) {
  TILEGEMM_TRY(verifyJsonLimits(json, "the problem"));
  Json root = Json::parse(json);
  std::optional<Error> error;
  Problem problem = readProblem(Fields(root, "problem", error));
  if (error)
    return tl::unexpected<Error>(*error);
  TILEGEMM_TRY(verifyProblem(problem));
  return problem;
}

Result<Manifest> parseManifest(std::string_view json) {
  TILEGEMM_TRY(verifyJsonLimits(json, "the manifest"));
  Json root = Json::parse(json);
  std::optional<Error> error;
  Fields fields(root, "manifest", error);
  if (int version = fields.integer("version", 1, kMaxBlock); version > kManifestVersion)
    return fail("the manifest has version ", version, "; this runtime reads up to version ",
                kManifestVersion);

  Manifest manifest{.compilerVersion = fields.text("compiler_version"),
                    .target = fields.text("target"),
                    .kernel = fields.text("kernel"),
                    .problem = readProblem(fields.child("problem")),
                    .argumentBytes = fields.integer("argument_bytes", 0, kMaxArgumentBytes),
                    .threads = fields.integer("threads", 1, kMaxThreads),
                    .sharedBytes = fields.integer("shared_bytes", 0, kMaxBlock),
                    .rowAlignment = fields.integer("row_alignment", 1, kMaxBlock)};
  for (Fields &slot : fields.children("arguments")) {
    manifest.arguments.push_back(
        {slot.name<Argument>("name"), slot.integer("offset", 0, kMaxArgumentBytes)});
    if (isTensorMap(manifest.arguments.back().argument)) {
      Fields box = slot.child("box");
      manifest.arguments.back().box = {box.integer("rows", 1, 256), box.integer("bytes", 32, 128)};
    }
  }
  auto config = parseWholeConfig(fields.text("config"));
  if (error)
    return tl::unexpected<Error>(*error);
  TILEGEMM_TRY(config);
  manifest.config = *config;
  TILEGEMM_TRY(verifyProblem(manifest.problem));
  TILEGEMM_TRY(verifyArguments(manifest));
  return manifest;
}

} // namespace tilegemm
