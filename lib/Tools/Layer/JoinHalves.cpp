#include "JoinHalves.h"

#include "tilegemm/Abi/Scaling.h"

namespace tilegemm {
namespace {

/// The rows that each of a scale's `entries` covers, or 0 if no block fits.
int64_t blockOf(int64_t rows, int64_t entries) {
  for (const int block : kRowBlocks)
    if (block != kWholeAxis && entries == ceilDiv(rows, block))
      return block;
  return entries == 1 ? rows : 0;
}

/// Takes the next bytes of a tensor, none of which may lie in two pieces.
class PieceReader {
public:
  explicit PieceReader(const StoredTensor &tensor) : piece(tensor.pieces.begin()) {}

  StoredTensor::Piece next(int64_t bytes, int64_t copies) {
    if (taken == piece->bytes && bytes != 0) {
      ++piece;
      taken = 0;
    }
    taken += bytes;
    return {piece->file, piece->offset + taken - bytes, bytes, copies};
  }

private:
  std::vector<StoredTensor::Piece>::const_iterator piece;
  int64_t taken = 0;
};

/// Each half has one value for each expert, or one for all. The result has a pair.
Result<StoredTensor> joinGlobalScales(const StoredTensor &gate, const StoredTensor &up,
                                      int64_t experts) {
  const int64_t count = gate.bytes() / int64_t{sizeof(float)};
  if (gate.shape.size() > 1 || (count != 1 && count != experts) ||
      gate.isReciprocal != up.isReciprocal)
    return fail("gate_global_scale has shape ", formatShape(gate.shape), "; allowed: [", experts,
                "] or one value, stored as up_global_scale is");
  StoredTensor joined{.dtype = gate.dtype, .shape = {count, 2}, .isReciprocal = gate.isReciprocal};
  std::array halves{PieceReader(gate), PieceReader(up)};
  for (int64_t expert = 0; expert < count; ++expert)
    for (PieceReader &half : halves)
      joined.pieces.push_back(half.next(sizeof(float), 1));
  return joined;
}

} // namespace

Result<StoredTensor> joinHalves(const std::string &suffix, StoredTensor gate, StoredTensor up,
                                int64_t experts, int64_t rows) {
  if (gate.dtype != up.dtype || gate.shape != up.shape || gate.order != up.order)
    return fail("up", suffix, " is ", up.dtype, " ", formatShape(up.shape),
                "; allowed: ", gate.dtype, " ", formatShape(gate.shape), ", as for gate", suffix);
  if (suffix == "_global_scale")
    return joinGlobalScales(gate, up, experts);
  StoredTensor joined{gate.dtype, gate.shape, {}, gate.order};
  std::vector<int64_t> &shape = joined.shape;
  const bool isScale = suffix == "_scale";
  if (isScale && shape.size() < 3)
    shape.resize(3, 1);
  const int64_t entries = shape.size() < 2 ? 0 : shape[1];
  const int64_t covered = isScale ? blockOf(rows, entries) : int64_t{entries == rows};
  if (experts == 0 || rows == 0 || covered == 0 || shape[0] != experts)
    return fail("gate", suffix, " has shape ", formatShape(gate.shape), "; allowed: ", experts,
                " experts of ", rows, " rows",
                isScale ? ", or of blocks of 32, 64 or 128 rows" : "");

  const bool isSpread =
      entries != rows && (entries * covered != rows || (entries == 1 && rows != 128));
  const int64_t parts = isSpread ? entries : 1;
  const int64_t partBytes = gate.bytes() / experts / parts;
  std::array halves{PieceReader(gate), PieceReader(up)};
  for (int64_t expert = 0; expert < experts; ++expert)
    for (PieceReader &half : halves)
      for (int64_t part = 0; part < parts; ++part)
        joined.pieces.push_back(
            half.next(partBytes, isSpread ? std::min(covered, rows - part * covered) : 1));
  shape[1] = 2 * (isSpread ? rows : entries);
  return joined;
}

} // namespace tilegemm
