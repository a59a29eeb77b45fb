"""Random operands in plain row-major order, their exact product, and the peers' shuffles."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

E2M1_MAGNITUDES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
E2M1_VALUES = np.concatenate([E2M1_MAGNITUDES, -E2M1_MAGNITUDES])
FP8_TYPES = {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}

WHOLE = 1 << 30
# The rows and the elements of K under one scale, for a and for b.
SCALE_BLOCKS = {
    "f32_per_tensor": ((WHOLE, WHOLE), (WHOLE, WHOLE)),
    "f32_per_token_per_channel": ((1, WHOLE), (1, WHOLE)),
    "f32_1x128_128x128": ((1, 128), (128, 128)),
    "e8m0_1x32": ((1, 32), (1, 32)),
    "e4m3_1x16": ((1, 16), (1, 16)),
}


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def round_up(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple


@dataclass(frozen=True)
class Format:
    a_type: str
    b_type: str
    scaling: str


@dataclass(frozen=True)
class Shape:
    m: int
    n: int
    k: int
    split_k: int = 1
    groups: int = 1  # Each has m rows and weights of its own.


@dataclass(frozen=True)
class Operand:
    data: Array  # Bytes; E2M1 has two elements to each.
    scales: Array
    values: Array  # The scaled elements, exactly.


def random_scales(
    rng: np.random.Generator, kind: str, shape: tuple[int, int]
) -> tuple[Array, Array]:
    """As stored, and their values."""
    if kind == "e8m0":
        exponents = rng.integers(-3, 4, shape)
        return (exponents + 127).astype(np.uint8), 2.0**exponents
    stored = rng.uniform(0.25, 2, shape).astype(FP8_TYPES.get(kind, np.float32))
    return stored.view(np.uint8) if kind in FP8_TYPES else stored, stored.astype(np.float64)


def random_operand(rng: np.random.Generator, fmt: Format, side: int, rows: int, k: int) -> Operand:
    element = (fmt.a_type, fmt.b_type)[side]
    data: Array
    if element == "e2m1":
        codes = rng.integers(0, 16, (rows, k), dtype=np.uint8)
        data, values = codes[:, 0::2] | codes[:, 1::2] << 4, E2M1_VALUES[codes]
    else:
        elements = rng.standard_normal((rows, k), np.float32).astype(FP8_TYPES[element])
        data, values = elements.view(np.uint8), elements.astype(np.float64)
    row_block, k_block = SCALE_BLOCKS[fmt.scaling][side]
    blocks = (ceil_div(rows, row_block), ceil_div(k, k_block))
    scales, factors = random_scales(rng, fmt.scaling.split("_")[0], blocks)
    spread = factors[np.arange(rows) // row_block][:, np.arange(k) // k_block]
    return Operand(data, scales, values * spread)


def pad(array: Array, row_multiple: int, column_multiple: int = 1) -> Array:
    rows, columns = array.shape
    return np.pad(array, ((0, -rows % row_multiple), (0, -columns % column_multiple)))


def tile(array: Array, rows: int, columns: int) -> Array:
    """Makes each block of `rows` by `columns` contiguous, padding the array to whole blocks."""
    array = pad(array, rows, columns)
    return array.reshape(-1, rows, array.shape[1] // columns, columns).swapaxes(1, 2).ravel()


def shuffle_gfx950_scales(scales: Array) -> Array:
    """Each lane's dword holds two rows 16 apart by two blocks 4 apart."""
    scales = pad(scales, 256, 8)
    axes = scales.reshape(-1, 2, 16, scales.shape[1] // 8, 2, 4)
    return axes.transpose(0, 3, 5, 2, 4, 1).ravel()
