// Reads and writes the JSON of manifests, for the ABI and for each op's own part of it.
#pragma once

#include "tilegemm/Abi/JsonLimits.h"
#include "tilegemm/Support/Names.h"

#include <nlohmann/json.hpp>

#include <optional>

namespace tilegemm {

using Json = nlohmann::json;

inline std::string dump(const Json &json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

/// Reads typed fields from one object. The first failure is kept, and later reads give defaults.
class JsonFields {
public:
  JsonFields(const Json &object, std::string path, std::optional<Error> &error)
      : object(object), path(std::move(path)), error(error) {
    if (!object.is_object())
      refuse(concat(this->path, " is a JSON ", object.type_name(), "; allowed: an object"));
  }

  bool has(const char *key) const { return !find(key).is_null(); }

  JsonFields child(const char *key) { return {find(key), nameFor(key), error}; }

  std::vector<JsonFields> children(const char *key) {
    std::vector<JsonFields> elements;
    if (!find(key).is_array())
      mismatch(key, "an array");
    else
      for (const Json &element : find(key))
        elements.emplace_back(element, concat(nameFor(key), "[", elements.size(), "]"), error);
    return elements;
  }

  std::vector<JsonFields> childrenIfAny(const char *key) {
    return has(key) ? children(key) : std::vector<JsonFields>();
  }

  std::string text(const char *key) {
    if (find(key).is_string())
      return find(key).get<std::string>();
    mismatch(key, "a string");
    return {};
  }

  float number(const char *key) {
    if (find(key).is_number())
      return find(key).get<float>();
    mismatch(key, "a number");
    return 0;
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

  template <typename Integer>
  Integer integerOr(const char *key, Integer least, Integer most, Integer fallback) {
    return has(key) ? integer(key, least, most) : fallback;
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

/// Calls `read` with the fields of the object in `text`, and gives the first failure of any.
template <typename Read>
auto readJson(std::string_view text, const std::string &name, Read read)
    -> Result<decltype(read(std::declval<JsonFields>(), std::declval<const Json &>()))> {
  TILEGEMM_TRY(verifyJsonLimits(text, "the " + name));
  const Json root = Json::parse(text);
  std::optional<Error> error;
  auto value = read(JsonFields(root, name, error), root);
  if (error)
    return tl::unexpected<Error>(*error);
  return value;
}

} // namespace tilegemm
