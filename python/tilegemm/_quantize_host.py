"""Quantisation and its inverse in the array library's own operations. The kernels give its bits."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _sharded
from ._aiter_order import refuse_aiter_order
from ._arrays import (
    FLOATS,
    ArrayT,
    ceil_div,
    check_array,
    check_choice,
    contiguous,
    convert,
    crop,
    is_tensor,
    library,
    pad,
    reinterpret,
    type_name,
)
from ._scalings import BLOCK_FORMATS, FORMATS, FormatFacts
from ._shuffle import is_shuffled_weight
from ._torch import is_compiling, require, surely

_FRACTION = 0x7FFFFF
_SMALLEST_NORMAL = 2.0**-126
_PACKED = ("uint8", "float4_e2m1fn_x2")
_E8M0 = ("float8_e8m0fnu", "uint8")


def in_blocks(x: Any, block: tuple[int, int]) -> Any:
    """As [..., row blocks, rows, column blocks, columns], padded with zeros."""
    rows, columns = x.shape[-2:]
    height, width = block[0] or max(rows, 1), block[1] or max(columns, 1)
    down = ceil_div(rows, height) if block[0] else 1
    across = ceil_div(columns, width) if block[1] else 1
    return pad(x, down * height, across * width).reshape(*x.shape[:-2], down, height, across, width)


def from_blocks(blocks: Any, rows: int, columns: int) -> Any:
    *groups, down, height, across, width = blocks.shape
    return crop(blocks.reshape(*groups, down * height, across * width), rows, columns)


def _e8m0_exponent(largest: Any, form: FormatFacts, rounding: str) -> Any:
    """Works on the bits, so it is exact and does not mind whether denormals are flushed."""
    carry = {
        "floor": 0,
        "up": _FRACTION - form.largest_fraction,
        "ceil": _FRACTION,
        "even": 1 << (22 - form.mantissa_bits),
    }[rounding]
    return (((reinterpret(largest, "int32") + carry) >> 23) - form.largest_exponent).clip(0, 253)


def divide(x: Any, divisor: Any) -> Any:
    """The float32 quotient, correctly rounded on every device.

    On a GPU, torch multiplies by the reciprocal of a plain number, and the kernels that it compiles
    divide only approximately. In float64 neither can change the rounded result, as a quotient of
    float32s is never within 2^-49 of a tie.
    """
    wide = x.double() if is_tensor(x) else x.astype(np.float64)
    return convert(wide / divisor, "float32")


def _scale_to_nearest(blocks: Any, largest: Any, form: FormatFacts) -> tuple[Any, Any]:
    scale = divide(largest, form.largest).clip(_SMALLEST_NORMAL, None)
    divisor = scale[..., None, :, None]
    # Eager division by a tensor is correctly rounded, and saves a float64 copy of the elements.
    blocks = divide(blocks, divisor) if is_compiling() else blocks / divisor
    return blocks.clip(-form.largest, form.largest), scale


def _scale_by_power(blocks: Any, exponent: Any, form: FormatFacts) -> Any:
    # Under the largest scale, an element of 2^emax would stand for 2^128, which is past float32.
    below_overflow = 2.0**form.largest_exponent * (1 - 0.5 ** (form.mantissa_bits + 1))
    is_largest = exponent == 255 - form.largest_exponent
    limit = convert(library(blocks).where(is_largest, below_overflow, form.largest), "float32")
    limit, factor = limit[..., None, :, None], reinterpret((254 - exponent) << 23, "float32")
    return (blocks * factor[..., None, :, None]).clip(-limit, limit)


def quantize_blocks(x: Any, block: tuple[int, int], format: str, rounding: str) -> tuple[Any, Any]:
    xp, form = library(x), FORMATS[format]
    blocks = in_blocks(convert(x, "float32"), block)
    largest = xp.amax(abs(blocks), (-3, -1))
    is_finite = xp.isfinite(largest)
    largest = xp.where(is_finite, largest, 0)
    blocks = xp.where(is_finite[..., None, :, None], blocks, 0)
    if rounding == "nearest":
        blocks, scale = _scale_to_nearest(blocks, largest, form)
        scale = contiguous(xp.where(is_finite, scale, float("nan")))
    else:
        exponent = _e8m0_exponent(largest, form, rounding)
        blocks = _scale_by_power(blocks, exponent, form)
        scale = contiguous(convert(xp.where(is_finite, exponent, 255), "uint8"))
        scale = reinterpret(scale, "float8_e8m0fnu")
    values = from_blocks(blocks, *x.shape[-2:])
    return encode_e2m1(values) if format == "e2m1" else convert(values, form.dtype), scale


def encode_e2m1(x: Any) -> Any:
    size = abs(x)
    # A tie goes to the even code.
    code = convert(reinterpret(x, "int32") < 0, "uint8") * 8
    for midpoint in (0.25, 1.25, 2.5, 5.0):
        code = code + convert(size > midpoint, "uint8")
    for midpoint in (0.75, 1.75, 3.5):
        code = code + convert(size >= midpoint, "uint8")
    return contiguous(code[..., 0::2] | (code[..., 1::2] << 4))


def _decode_e2m1(pairs: Any) -> Any:
    xp = library(pairs)
    code = xp.stack([pairs & 15, pairs >> 4], -1).reshape(*pairs.shape[:-1], 2 * pairs.shape[-1])
    step = convert(code & 7, "float32")
    size = xp.where(step <= 4, step / 2, xp.where(step <= 6, step - 2, step - 1))
    return xp.where(code >= 8, -size, size)


def _decode_e8m0(scale: Any) -> Any:
    exponent = convert(reinterpret(scale, "uint8"), "int32")
    # With this bit set, 0 becomes the denormal 2^-127 and 255 a NaN.
    marker = convert((exponent == 0) | (exponent == 255), "int32") << 22
    return reinterpret((exponent << 23) | marker, "float32")


def _block_size(size: int, count: int, scale: Any, data: Any) -> int:
    dtype = type_name(scale.dtype)
    kind = "e8m0" if dtype in _E8M0 else "e4m3" if dtype == "float8_e4m3fn" else None
    of_formats = [row.block for row in BLOCK_FORMATS.values() if row.scale == kind]
    for block in [1, *of_formats] if kind == "e4m3" else [0, 1, 128, 32, 64, *of_formats]:
        if surely(count == (ceil_div(size, block) if block else 1)):
            return block
    if not surely(count != size):  # Both come from tensors, as the rows of a selection do.
        require(count == size)
        return 1
    raise ValueError(
        f"scale has shape {list(scale.shape)} for elements of shape {list(data.shape)}; allowed "
        f"along the axis of {size}: 1, {size}, {ceil_div(size, 128)}, {ceil_div(size, 64)} or "
        f"{ceil_div(size, 32)}"
    )


def _factors(scale: Any, data: Any) -> Any:
    """The scale in float32, with at least two axes."""
    groups = enumerate(scale.shape[:-2])
    odd = [axis for axis, size in groups if surely(size != 1) and surely(size != data.shape[axis])]
    if odd or (scale.ndim == 1 and scale.shape[0] != 1):
        raise ValueError(
            f"scale has shape {list(scale.shape)}; allowed: one element, or the rank and the "
            f"groups of data, which has shape {list(data.shape)}"
        )
    factors = scale.reshape(-1, 1) if scale.ndim < 2 else scale
    return _decode_e8m0(factors) if type_name(scale.dtype) in _E8M0 else convert(factors, "float32")


def _dequantize(data: Any, scale: Any, dtype: str) -> Any:
    refuse_aiter_order("data", data)
    is_packed = type_name(data.dtype) in _PACKED
    values = _decode_e2m1(reinterpret(data, "uint8")) if is_packed else convert(data, "float32")
    factors = _factors(scale, data)
    rows, columns = values.shape[-2:]
    block = (
        _block_size(rows, factors.shape[-2], scale, values),
        _block_size(columns, factors.shape[-1], scale, values),
    )
    values = from_blocks(in_blocks(values, block) * factors[..., None, :, None], rows, columns)
    if dtype == "float16":
        values = library(values).where(abs(values) == 2.0**16, values * (1 - 2.0**-11), values)
    return convert(values, dtype)


def dequantize(data: ArrayT, scale: ArrayT, dtype: Any = "float32") -> ArrayT:
    """Returns `data * scale`, multiplied in float32 and rounded to nearest, ties to even.

    The scale has the rank of `data`, and its shape gives the blocks; or it has one element.
    A global scale is left to the caller.
    The largest float16s quantise to 2^16, so in float16 that value gives 65504, not infinity.
    """
    check_array("data", data, ("float8_e4m3fn", "float8_e5m2", *_PACKED), None)
    check_array("scale", scale, (*FLOATS, *_E8M0, "float8_e4m3fn"), (0, 1, data.ndim))
    check_choice("dtype", type_name(dtype), FLOATS)
    if is_shuffled_weight(data):
        raise ValueError(
            f"data has shape {list(data.shape)}, as a shuffled weight does; allowed: a plain one"
        )
    values = _dequantize(_sharded.whole(data), _sharded.whole(scale), type_name(dtype))
    result: ArrayT = _sharded.replicated_like(data, values)
    return result
