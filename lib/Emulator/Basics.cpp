#include "Basics.h"

#include <charconv>

namespace tilegemm::emu {

void append(std::string &text, std::string_view part) { text += part; }

void append(std::string &text, i64 part) { text += std::to_string(part); }

void append(std::string &text, Hex part) {
  std::array<char, 16> digits{};
  text += "0x";
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), part.value, 16).ptr);
}

void append(std::string &text, const Dim3 &part) {
  text += join("(", part[0], ", ", part[1], ", ", part[2], ")");
}

} // namespace tilegemm::emu
