#include "StoredShapes.h"

#include <algorithm>

namespace tilegemm {
namespace {

struct Tile {
  bool isOfScale;
  std::array<int64_t, 2> shape;
  int64_t rows; ///< Of the matrix.
  TileGemmOrder order;
};

constexpr std::array kTiles{Tile{false, {16, 16}, 16, TileGemmOrderTiled16},
                            Tile{true, {64, 4}, 32, TileGemmOrderN32K8},
                            Tile{true, {32, 4}, 32, TileGemmOrderN32K4}};

} // namespace

void mergeBlocks(StoredTensor &weights, size_t matrixRank) {
  std::vector<int64_t> &shape = weights.shape;
  if (weights.dtype != "U8" || shape.size() != matrixRank + 1 || shape.back() != 16 ||
      std::ranges::max(shape) > kMaxExtent)
    return;
  shape.pop_back();
  shape.back() *= 16;
}

void dropBlockAxes(StoredTensor &scale) {
  std::vector<int64_t> &shape = scale.shape;
  if (shape.size() < 4 || shape.back() != 1 || shape.end()[-3] != 1)
    return;
  shape.pop_back();
  shape.erase(shape.end() - 2);
}

void mergeTiles(std::string_view name, StoredTensor &tensor) {
  std::vector<int64_t> &shape = tensor.shape;
  bool isScale = name.ends_with("_scale");
  if ((name != "b" && !isScale) || (shape.size() != 4 && shape.size() != 5) ||
      std::ranges::max(shape) > kMaxExtent)
    return;
  // F4's last extent counts elements, two to a byte.
  int64_t perByte = tensor.dtype == "F4" ? 2 : 1, height = shape.end()[-2], width = shape.back();
  auto tile = std::ranges::find_if(kTiles, [&](const Tile &known) {
    return known.isOfScale == isScale && known.shape[0] == height &&
           known.shape[1] * perByte == width;
  });
  if (tile == kTiles.end())
    return;
  shape.resize(shape.size() - 2);
  shape.end()[-2] *= tile->rows;
  shape.back() *= height * width / tile->rows;
  tensor.order = tile->order;
}

} // namespace tilegemm
