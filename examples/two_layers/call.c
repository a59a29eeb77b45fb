// Calls the compiled @model of model.mlir, on the values that @demo gives it.
#include "tilegemm-c/Runner.h"

#include <stdio.h>
#include <stdlib.h>

enum { kTokens = 4, kWidth = 256, kHidden = 128, kOutputs = 4 };

typedef struct {
  TileGemmMemRef base;
  int64_t extent, stride;
} Vector;

typedef struct {
  TileGemmMemRef base;
  int64_t extents[2], strides[2];
} Matrix;

// The result comes first. NOLINTNEXTLINE(*-reserved-identifier, *-identifier-naming)
void _mlir_ciface_model(Matrix *y, Matrix *x, Matrix *w1, Matrix *scale1, Vector *bias1, Matrix *w2,
                        TileGemmMemRef *scale2);

static Matrix matrix(void *data, int64_t rows, int64_t columns) {
  return (Matrix){{data, data, 0}, {rows, columns}, {columns, 1}};
}

/// Whole numbers from -3 to 3, in E4M3.
static Matrix pattern(int64_t rows, int64_t columns) {
  static const uint8_t kCodes[] = {0xC4, 0xC0, 0xB8, 0x00, 0x38, 0x40, 0x44};
  uint8_t *data = malloc(rows * columns);
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t k = 0; k < columns; ++k)
      data[row * columns + k] = kCodes[(row * row + row * k + k) % 7];
  return matrix(data, rows, columns);
}

int main(void) {
  float scales[kHidden], biases[kHidden], half = 0.5F;
  for (int index = 0; index < kHidden; ++index) {
    scales[index] = 0.125F;
    biases[index] = 1;
  }
  Matrix x = pattern(kTokens, kWidth), w1 = pattern(kHidden, kWidth);
  Matrix w2 = pattern(kOutputs, kHidden), scale1 = matrix(scales, kHidden, 1), y;
  Vector bias1 = {{biases, biases, 0}, kHidden, 1};
  TileGemmMemRef scale2 = {&half, &half, 0};

  tilegemmRunnerKeepErrors(1);
  _mlir_ciface_model(&y, &x, &w1, &scale1, &bias1, &w2, &scale2);
  const char *message = NULL;
  const int hasFailed = tilegemmRunnerTakeError(&message) != TileGemmStatusOk;
  if (hasFailed)
    fprintf(stderr, "the model failed: %s\n", message);
  for (int64_t token = 0; !hasFailed && token < kTokens; ++token) {
    const float *row = (float *)y.base.aligned + token * y.strides[0];
    printf("[%g, %g, %g, %g]\n", row[0], row[1], row[2], row[3]);
  }
  free(y.base.allocated);
  free(x.base.allocated);
  free(w1.base.allocated);
  free(w2.base.allocated);
  return hasFailed;
}
