// The settings of tilegemmEmuSetOption and of the TILEGEMM_EMU_* variables.
#pragma once

#include "Chip.h"
#include "Matrix/Multiply.h"

namespace tilegemm::emu {

enum class Disputed : u8 { Auto, Error, Warning };

struct Options {
  const Chip *chip = allChips().data();
  u64 seed = 0;
  unsigned threads = 0;
  bool checks = true;
  bool log = true;
  Disputed disputed = Disputed::Auto;
  Simd simd = bestSimd();
  /// A wave that runs more instructions than this is taken to be in an endless loop.
  u64 limit = 100'000'000;

  void set(std::string_view name, std::string_view value);
};

/// Refuses while a variable of the environment holds a bad value.
Options currentOptions();
void setOption(std::string_view name, std::string_view value);

} // namespace tilegemm::emu
