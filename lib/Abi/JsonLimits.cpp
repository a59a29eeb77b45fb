#include "tilegemm/Abi/JsonLimits.h"

#include <nlohmann/json.hpp>

#include <set>

namespace tilegemm {
namespace {

using Json = nlohmann::json;

/// The parser's message may quote a number of any length.
constexpr size_t kMaxReasonBytes = 200;

/// Follows the parser's events, and stops it at the first breach of a limit.
class LimitChecker final : public Json::json_sax_t {
public:
  explicit LimitChecker(size_t maxKeys) : maxKeys(maxKeys) {}

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t &) override { return true; }
  bool string(string_t &) override { return true; }
  bool binary(binary_t &) override { return true; }
  bool start_object(size_t) override { return enter(); }
  bool start_array(size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t &name) override {
    if (!keysByLevel.back().insert(name).second)
      return refuse("gives the key '", name, "' twice");
    return keysByLevel.back().size() <= maxKeys ||
           refuse("has an object with too many keys; allowed: at most ", maxKeys);
  }

  bool parse_error(size_t, const std::string &, const Json::exception &error) override {
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find(' ') + 1);            // The exception's id comes first.
    reason = reason.substr(0, reason.find("; last read")); // Those bytes may be no text.
    return refuse("is not valid JSON: ", reason.substr(0, kMaxReasonBytes));
  }

  std::string breach;

private:
  bool enter() {
    keysByLevel.emplace_back();
    return keysByLevel.size() <= kMaxJsonDepth ||
           refuse("is nested too deep; allowed: at most ", kMaxJsonDepth, " levels");
  }

  bool leave() {
    keysByLevel.pop_back();
    return true;
  }

  template <typename... Parts>
  bool refuse(const Parts &...parts) {
    breach = concat(parts...);
    return false;
  }

  size_t maxKeys;
  std::vector<std::set<std::string>> keysByLevel;
};

} // namespace

Result<> verifyJsonLimits(std::string_view text, std::string_view subject, size_t maxKeys) {
  LimitChecker checker(maxKeys);
  if (!Json::sax_parse(text, &checker))
    return fail(subject, " ", checker.breach);
  // The parser takes a zero byte for the end of the text.
  if (size_t zero = text.find('\0'); zero != std::string_view::npos)
    return fail(subject, " is not valid JSON: its byte ", zero, " is zero");
  return {};
}

} // namespace tilegemm
