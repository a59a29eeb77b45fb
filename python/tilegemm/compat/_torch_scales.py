"""Reads the scales of PyTorch's `scaled_mm`, by recipe and swizzle, as `matmul` takes them."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._arrays import FLOATS, ceil_div, round_up, type_name
from .._shuffle import SCALE_TILES, SCALE_TYPES
from ._checks import check_shape, check_tensor, differs, require_default

# By the names in torch.nn.functional.ScalingType.
SCALINGS = {
    "TensorWise": "tensor",
    "RowWise": "row",
    "BlockWise1x32": "mx",
    "BlockWise1x128": "1x128",
    "BlockWise128x128": "128x128",
}
# By the names in SwizzleType: the multiples to which rows and blocks of K are padded.
_PADDING = {
    "SWIZZLE_32_4_4": (128, 4),
    "SWIZZLE_32_8": (32, 8),
    "SWIZZLE_MN_K4": (4, 4),
    "SWIZZLE_128": (1, 4),
}


def only(name: str, value: Any) -> Any:
    """These arguments may be lists, with an entry for each level of scales."""
    if not isinstance(value, (list, tuple)):
        return value
    if len(value) > 1:
        raise NotImplementedError(f"{name} has {len(value)} levels; supported: one")
    return value[0] if value else None


def name_of(name: str, member: Any, supported: Any) -> str:
    """An enum's member is known by its name, as the enums are newer than torch 2.8."""
    member = only(name, member)
    text = member if isinstance(member, str) or member is None else member.name
    require_default(name, text, *supported)
    return str(text)


def swizzle_of(name: str, swizzle: Any) -> str | None:
    text = name_of(name, swizzle, (None, "NO_SWIZZLE", *_PADDING))
    return text if text in _PADDING else None


def depth_of(operand: Tensor) -> int:
    return operand.shape[-1] * (1 if type_name(operand.dtype).startswith("float8") else 2)


def _unswizzled(name: str, scale: Tensor, swizzle: str, rows: int, blocks: int) -> Tensor:
    check_tensor(name, scale, SCALE_TYPES, 1, 2, 3)
    height, width = round_up(rows, _PADDING[swizzle][0]), round_up(blocks, _PADDING[swizzle][1])
    if differs([scale.numel()], [height * width]):
        raise ValueError(
            f"{name} has {scale.numel()} values; allowed for {swizzle}: {height * width}"
        )
    flat = scale.view(torch.uint8).flatten()
    if swizzle == "SWIZZLE_32_8":  # Kernels read this order in place.
        return flat.view(height // 32, width // 8, *SCALE_TILES["n32k8"])
    if swizzle == "SWIZZLE_32_4_4":
        plain = flat.view(height // 128, width // 4, 32, 4, 4).permute(0, 3, 2, 1, 4)
    else:
        plain = flat.view(width // 4, height, 4).transpose(0, 1)
    return plain.reshape(height, width)[:rows, :blocks]


def dense_scale(name: str, scale: Any, recipe: str, swizzle: str | None, operand: Tensor) -> Tensor:
    """`operand` is [rows, K], whichever side of the product it is on."""
    rows, k = operand.shape[0], depth_of(operand)
    block = 32 if recipe == "BlockWise1x32" else 128
    if recipe in ("BlockWise1x32", "BlockWise1x128") and swizzle is not None:
        return _unswizzled(name, scale, swizzle, rows, ceil_div(k, block))
    check_tensor(name, scale, (*FLOATS, *SCALE_TYPES), 0, 1, 2)
    result: Tensor = scale
    if recipe == "TensorWise":
        check_shape(name, scale, [], [1], [1, 1])
        return result.reshape(1, 1)
    if recipe == "RowWise":
        check_shape(name, scale, [rows], [rows, 1], [1, rows])
        return result.reshape(rows, 1)
    blocks = ceil_div(k, block)
    if recipe == "BlockWise128x128":
        require_default(f"the swizzle of {name}", swizzle, None)
        check_shape(name, scale, *([n, ceil_div(rows, 128)] for n in (round_up(blocks, 4), blocks)))
        return result[:blocks].mT
    check_shape(name, scale, [rows, blocks], [round_up(rows, 128), round_up(blocks, 4)])
    return result[:rows, :blocks]
