// Users' text: into UTF-8, and out to a terminal or an SVG file.
#pragma once

#include "tilegemm/Support/Result.h"

namespace tilegemm::bench {

/// `encoding` is a name that iconv knows. A character that the end of the bytes cuts short is lost.
Result<std::string> toUtf8(std::string bytes, const std::string &encoding);

/// Bytes that are not UTF-8 become U+FFFD.
std::string withValidUtf8(const std::string &text);

/// Replaces control characters, which XML forbids and a terminal obeys, by their pictures.
std::string printable(std::string_view text);

std::string toLower(std::string text);
std::string replaceAll(std::string_view text, std::string_view from, std::string_view to);

} // namespace tilegemm::bench
