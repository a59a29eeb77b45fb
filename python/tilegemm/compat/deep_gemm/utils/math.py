"""DeepGEMM's casts. They round as `tilegemm.quantize` does, with torch's operations."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from .... import _arrays
from ...._quantize_host import dequantize, quantize_blocks

__all__ = [
    "align",
    "cast_back_from_fp4",
    "ceil_div",
    "ceil_to_ue8m0",
    "pack_ue8m0_to_int",
    "per_block_cast_to_fp8",
    "per_channel_cast_to_fp8",
    "per_custom_dims_cast_to_fp8",
    "per_token_cast_to_fp4",
    "per_token_cast_to_fp8",
    "transpose_packed_fp4",
    "unpack_ue8m0_from_int",
]

_FRACTION_BITS = 23


def ceil_div(x: int, y: int) -> int:
    return _arrays.ceil_div(x, y)


def align(value: int, multiple: int) -> int:
    return _arrays.round_up(value, multiple)


def ceil_to_ue8m0(x: Tensor) -> Tensor:
    """The least normal power of two that is no smaller than each magnitude."""
    bits = x.float().abs().clamp(2.0**-126, 2.0**127).view(torch.int32)
    unit = 1 << _FRACTION_BITS
    return ((bits + (unit - 1)) // unit * unit).view(torch.float32)


def pack_ue8m0_to_int(x: Tensor) -> Tensor:
    """The exponents of float32 powers of two, four to a word. A last word is padded with zeros."""
    exponents = (x.view(torch.int32) >> _FRACTION_BITS).to(torch.uint8)
    return torch.nn.functional.pad(exponents, (0, -x.shape[-1] % 4)).contiguous().view(torch.int32)


def unpack_ue8m0_from_int(packed_sf: Tensor) -> Tensor:
    return (packed_sf.contiguous().view(torch.uint8).int() << _FRACTION_BITS).view(torch.float32)


def _cast(
    x: Tensor, block: tuple[int, int], format: str, use_ue8m0: bool, is_packed: bool = False
) -> tuple[Tensor, Tensor]:
    _arrays.check_array("x", x, _arrays.FLOATS, (2,))
    if is_packed and not use_ue8m0:
        raise ValueError("use_packed_ue8m0 is True; allowed without use_ue8m0: False")
    data, scales = quantize_blocks(x.detach(), block, format, "up" if use_ue8m0 else "nearest")
    return data, pack_ue8m0_to_int(scales.float()) if is_packed else scales.float()


def per_token_cast_to_fp8(
    x: Tensor, use_ue8m0: bool, gran_k: int = 128, use_packed_ue8m0: bool = False
) -> tuple[Tensor, Tensor]:
    return _cast(x, (1, gran_k), "e4m3", use_ue8m0, use_packed_ue8m0)


def per_channel_cast_to_fp8(x: Tensor, use_ue8m0: bool, gran_k: int = 128) -> tuple[Tensor, Tensor]:
    return _cast(x, (gran_k, 1), "e4m3", use_ue8m0)


def per_block_cast_to_fp8(x: Tensor, use_ue8m0: bool, gran_k: int = 128) -> tuple[Tensor, Tensor]:
    return _cast(x, (gran_k, gran_k), "e4m3", use_ue8m0)


def per_custom_dims_cast_to_fp8(
    x: Tensor, dims: Sequence[int], use_ue8m0: bool
) -> tuple[Tensor, Tensor]:
    """One scale for each index along `dims`."""
    kept = [axis for axis in range(x.ndim) if axis in dims]
    moved = x.movedim(kept, list(range(len(kept))))
    leading = moved.shape[: len(kept)]
    data, scales = _cast(moved.reshape(leading.numel(), -1), (1, 0), "e4m3", use_ue8m0)
    data = data.view(moved.shape).movedim(list(range(len(kept))), kept)
    return data.contiguous(), scales.view(leading).squeeze()


def per_token_cast_to_fp4(
    x: Tensor, use_ue8m0: bool, gran_k: int = 128, use_packed_ue8m0: bool = False
) -> tuple[Tensor, Tensor]:
    if x.shape[-1] % 2:
        raise ValueError(f"x has {x.shape[-1]} columns; allowed: an even number")
    data, scales = _cast(x, (1, gran_k), "e2m1", use_ue8m0, use_packed_ue8m0)
    return data.view(torch.int8), scales


def transpose_packed_fp4(a: Tensor) -> Tensor:
    """From [..., M, N / 2] to [..., N, M / 2], in int8."""
    if a.shape[-2] % 2:
        raise ValueError(f"a has {a.shape[-2]} rows; allowed: an even number")
    upper, lower = a.view(torch.uint8)[..., 0::2, :].mT, a.view(torch.uint8)[..., 1::2, :].mT
    columns = (upper & 0x0F) | (lower << 4), (upper >> 4) | (lower & 0xF0)
    return torch.stack(columns, -2).flatten(-3, -2).contiguous().view(torch.int8)


def cast_back_from_fp4(
    packed: Tensor, sf: Tensor, gran_k: int = 128, use_packed_ue8m0: bool = False
) -> Tensor:
    scales = unpack_ue8m0_from_int(sf) if use_packed_ue8m0 else sf
    values: Tensor = dequantize(packed.view(torch.uint8), scales.new_ones(1))
    return values * scales.repeat_interleave(gran_k, -1)[..., : values.shape[-1]]
