#include "Text.h"

#include <nlohmann/json.hpp>

#include <iconv.h>

namespace tilegemm::bench {

Result<std::string> toUtf8(std::string bytes, const std::string &encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1)
    return fail("the encoding is '", encoding, "'; allowed: one that `iconv --list` names");
  std::string text(4 * bytes.size(), '\0'); // No character takes more.
  char *from = bytes.data(), *to = text.data();
  size_t unread = bytes.size(), room = text.size();
  bool isBad = iconv(converter, &from, &unread, &to, &room) == SIZE_MAX && errno != EINVAL;
  iconv_close(converter);
  if (isBad)
    return fail("byte ", bytes.size() - unread, " is not ", encoding, " text");
  return text.substr(0, text.size() - room);
}

std::string withValidUtf8(const std::string &text) {
  using Json = nlohmann::json;
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::string printable(std::string_view text) {
  std::string shown;
  for (unsigned char c : text)
    if (c < ' ') // Their pictures are U+2400 to U+241F.
      shown += {'\xE2', '\x90', static_cast<char>(0x80 + c)};
    else
      shown += static_cast<char>(c);
  // XML also forbids these two.
  return replaceAll(replaceAll(shown, "\uFFFE", "\uFFFD"), "\uFFFF", "\uFFFD");
}

std::string toLower(std::string text) {
  for (char &c : text)
    c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

std::string replaceAll(std::string_view text, std::string_view from, std::string_view to) {
  std::string replaced;
  for (size_t at; (at = text.find(from)) != text.npos; text.remove_prefix(at + from.size()))
    replaced.append(text.substr(0, at)).append(to);
  return replaced.append(text);
}

} // namespace tilegemm::bench
