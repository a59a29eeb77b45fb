#include "JoinHalves.h"

namespace tilegemm {
namespace {

constexpr int64_t kBlockRows = 128;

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

} // namespace

Result<StoredTensor> joinHalves(const std::string &suffix, StoredTensor gate, StoredTensor up,
                                int64_t experts, int64_t rows) {
  if (gate.dtype != up.dtype || gate.shape != up.shape || gate.order != up.order)
    return fail("up", suffix, " is ", up.dtype, " ", formatShape(up.shape),
                "; allowed: ", gate.dtype, " ", formatShape(gate.shape), ", as for gate", suffix);
  StoredTensor joined{gate.dtype, gate.shape, {}, gate.order};
  std::vector<int64_t> &shape = joined.shape;
  const bool isScale = suffix == "_scale";
  if (isScale && shape.size() < 3)
    shape.resize(3, 1);
  const int64_t entries = shape.size() < 2 ? 0 : shape[1];
  const bool isBlocked = isScale && (entries == 1 || entries == ceilDiv(rows, kBlockRows));
  if (experts == 0 || rows == 0 || (entries != rows && !isBlocked) || shape[0] != experts)
    return fail("gate", suffix, " has shape ", formatShape(gate.shape), "; allowed: ", experts,
                " experts of ", rows, " rows", isScale ? ", or of blocks of 128 rows" : "");

  const bool isSpread = entries != rows && entries * kBlockRows != rows;
  const int64_t parts = isSpread ? entries : 1, covered = entries == 1 ? rows : kBlockRows;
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
