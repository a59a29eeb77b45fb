// Checks some rows and columns of one product's result.
#pragma once

#include "Activations.h"
#include "Panels.h"

namespace tilegemm {

/// Of the result, and few enough for a thread to hold both panels. It has whole blocks of scales.
struct Block {
  const Product *product;
  int64_t firstRow, rows, firstColumn, columns;
};

struct Faults {
  int64_t count = 0;
  std::tuple<int64_t, int64_t, int64_t> firstPlace; ///< The group, the row and the column.
  std::string firstMessage;

  void merge(const Faults &others);
};

/// For example `out[2, 17`, with the group only if the tensor has that axis.
std::string formatRow(const BoundTensor &tensor, int64_t group, int64_t row);

/// One for each thread.
class BlockChecker {
public:
  BlockChecker(const Description &call, const BoundTensor &initialOut, HostActivation activation,
               double tolerance);

  void check(const Block &block);

  Faults faults;

private:
  /// Quick estimates come from sums in f32, and allow less error than exact ones do.
  enum class Effort : uint8_t { Quick, Exact };

  void readPanels();
  Estimate sumAt(int64_t row, int64_t index, Effort effort) const;
  /// `row` and `column` count from the block's start, here and below.
  Estimate expectedAt(int64_t row, int64_t column, Effort effort) const;
  /// Checks one element, or one block of a quantised result. The result says if all is well, and
  /// an exact check also records what is not.
  bool checkElement(int64_t row, int64_t column, Effort effort);
  bool checkQuantised(int64_t row, int64_t firstColumn, Effort effort);
  bool refuse(const BoundTensor &tensor, int64_t row, int64_t column, double found, double expected,
              Effort effort);

  const Description &call;
  const Problem &problem;
  const BoundTensor &out, &outScale, &initialOut, &bias;
  HostActivation activation;
  double tolerance;
  OperandReader a, b;

  Block block{};
  /// The rows of b in `bPanel`. With a gate, each column has two in turn: the gate's and the up's.
  std::vector<int64_t> bRows;
  Panel aPanel, bPanel;
  std::vector<float> sums;
};

} // namespace tilegemm
