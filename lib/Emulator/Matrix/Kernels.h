// The versions of multiply(), one for each SIMD level.
#pragma once

#include "Matrix/Multiply.h"

namespace tilegemm::emu {

void multiplyPortable(TileProduct &product);
void multiplyAvx2(TileProduct &product);
void multiplyAvx512(TileProduct &product);
/// For 8-bit and 4-bit elements only.
void multiplyAvx512Bf16(TileProduct &product);

/// For any operands. It multiplies the scales in double precision, so it also serves when their
/// product is out of float's range.
void multiplyGeneral(TileProduct &product);

/// The value of each element of a format of at most 8 bits.
const std::array<float, 256> &valueTable(Format format);

} // namespace tilegemm::emu
