"""tilegemm.quantize_nvfp4."""

from __future__ import annotations

from ._arrays import ArrayT
from ._two_levels import quantize_in_two_levels


def quantize_nvfp4(
    x: ArrayT, global_scale: ArrayT | None = None, *, target: str | None = None
) -> tuple[ArrayT, ArrayT, ArrayT]:
    """Returns `(data, scale, global_scale)` for `matmul`, whose product is close to `x`.

    `data` is E2M1 in uint8, and `scale` is float8_e4m3fn, with one entry for 16 elements of a row.
    A block that holds a NaN or an infinity gets a NaN scale. Kernels run where those of `quantize`
    do.

    Args:
        x: A matrix or any stack of matrices, whose columns are a multiple of 16.
        global_scale: float32, one value or one for each matrix, such as a checkpoint's
            `input_scale`. By default it is the matrix's largest magnitude over 6 * 448, which takes
            one more pass over `x`.
        target: The chip on whose emulator to run the kernel, or that the GPU must be.
    """
    return quantize_in_two_levels("nvfp4", x, global_scale, target)
