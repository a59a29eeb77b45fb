"""Seeded arguments for a function, from the text of its MLIR types."""

import re

import ml_dtypes
import numpy as np

TYPES = {
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f32": np.float32,
}


def parse(text):
    """`16x32xf32` as a shape and a dtype. A dynamic extent is 24."""
    *shape, element = re.split(r"(?<=[\d?])x", text)
    return tuple(24 if extent == "?" else int(extent) for extent in shape), TYPES[element]


def draw(types):
    """FP8 elements are normal. All else may be a scale, so it lies between 1/16 and 1/2."""
    random, arrays = np.random.RandomState(0), []
    for shape, dtype in map(parse, types):
        is_data = dtype in (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2)
        values = random.normal(size=shape) if is_data else random.uniform(1 / 16, 1 / 2, shape)
        arrays.append(np.asarray(values, np.float32).astype(dtype))
    return arrays
