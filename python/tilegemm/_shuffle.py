"""The orders in which kernels read weights and MX scales fastest.

A shuffled tensor has two more axes, which are one tile. Its shape is its only mark, so the order
survives Parameter, .to(), state dicts and files, and cannot be applied twice.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from ._aiter_order import refuse_aiter_order
from ._arrays import (
    ArrayT,
    check_array,
    check_choice,
    crop,
    pad,
    permute_last,
    reinterpret,
    round_up,
    type_name,
)
from ._torch import surely

ScaleOrder: TypeAlias = Literal["n32k8", "n32k4", "gfx950", "gfx1250"]

WEIGHT_TYPES = ("float8_e4m3fn", "float8_e5m2", "float4_e2m1fn_x2", "uint8")
SCALE_TYPES = ("float8_e8m0fnu", "uint8")
WEIGHT_TILE = (16, 16)
SCALE_TILES = {"n32k8": (64, 4), "n32k4": (32, 4)}
NATIVE_SCALE_ORDERS = {"gfx950": "n32k8", "gfx1250": "n32k4"}
_E8M0_ONE = 127


def is_shuffled_weight(x: Any) -> bool:
    return x.ndim > 3 and tuple(x.shape[-2:]) == WEIGHT_TILE


def _check_plain(name: str, x: Any, types: Sequence[str]) -> None:
    check_array(name, x, types, (2, 3, 4, 5))
    if x.ndim > 3:
        raise ValueError(
            f"{name} has shape {list(x.shape)}, as one that is already shuffled does; "
            "allowed: a matrix or a stack of matrices"
        )


def _check_tiled(name: str, x: Any, types: Sequence[str], tiles: Sequence[Any]) -> None:
    check_array(name, x, types, (2, 3, 4, 5))
    if x.ndim < 4 or tuple(x.shape[-2:]) not in tiles:
        raise ValueError(f"{name} has shape {list(x.shape)}; allowed: that of a shuffled {name}")


def _rearrange(
    x: Any, like: Any, split: Sequence[int], order: Sequence[int], shape: Sequence[int]
) -> Any:
    """Splits the axes after the groups' into `split`, orders them, and joins them into `shape`."""
    groups = x.shape[: x.ndim % 2]
    moved = permute_last(reinterpret(x, "uint8").reshape(*groups, *split), order)
    return reinterpret(moved.reshape(*groups, *shape), type_name(like.dtype))


def shuffle_weight(weight: ArrayT) -> ArrayT:
    """From [..., N, B] bytes to [..., N/16, B/16, 16, 16], for use as `b` in the layout "nt"."""
    _check_plain("weight", weight, WEIGHT_TYPES)
    refuse_aiter_order("weight", weight)
    return tile_weight(weight)


def tile_weight(weight: ArrayT) -> ArrayT:
    rows, columns = weight.shape[-2:]
    if rows % 16 or columns % 16:
        raise ValueError(
            f"weight has shape {list(weight.shape)}; allowed: multiples of 16 rows and 16 bytes"
        )
    down, across = rows // 16, columns // 16
    shuffled: ArrayT = _rearrange(
        weight, weight, (down, 16, across, 16), (0, 2, 1, 3), (down, across, *WEIGHT_TILE)
    )
    return shuffled


def unshuffle_weight(weight: ArrayT) -> ArrayT:
    """The inverse of `shuffle_weight`."""
    _check_tiled("weight", weight, WEIGHT_TYPES, [WEIGHT_TILE])
    down, across = weight.shape[-4:-2]
    plain: ArrayT = _rearrange(
        weight, weight, (down, across, 16, 16), (0, 2, 1, 3), (down * 16, across * 16)
    )
    return plain


def shuffle_scale(scale: ArrayT, order: ScaleOrder) -> ArrayT:
    """From MX scales [..., R, K/32] to tiles of 32 rows, padded with scales of 1.

    `order` is "n32k8" or "n32k4", or the chip that reads that order fastest. Every chip reads both.
    K must be the last axis, whatever the layout of the product.
    """
    _check_plain("scale", scale, SCALE_TYPES)
    check_choice("order", order, (*SCALE_TILES, *NATIVE_SCALE_ORDERS))
    tile: tuple[int, int] = SCALE_TILES[NATIVE_SCALE_ORDERS.get(order, order)]
    width = tile[0] * tile[1] // 32
    rows, columns = round_up(scale.shape[-2], 32), round_up(scale.shape[-1], width)
    padded = pad(reinterpret(scale, "uint8"), rows, columns, _E8M0_ONE)
    down, across = rows // 32, columns // width
    shape = (down, across, *tile)
    split = (down, 32, across, 4) if width == 4 else (down, 2, 16, across, 2, 4)
    axes = (0, 2, 1, 3) if width == 4 else (0, 3, 5, 2, 4, 1)
    shuffled: ArrayT = _rearrange(padded, scale, split, axes, shape)
    return shuffled


def unshuffle_scale(scale: ArrayT, rows: int, columns: int) -> ArrayT:
    """The inverse of `shuffle_scale`, given the last two extents before padding."""
    _check_tiled("scale", scale, SCALE_TYPES, list(SCALE_TILES.values()))
    down, across, lanes, _ = scale.shape[-4:]
    width = lanes // 8
    shape = (down * 32, across * width)
    if surely((rows < 0) | (columns < 0) | (rows > shape[0]) | (columns > shape[1])):
        raise ValueError(f"rows and columns are {rows} and {columns}; allowed: up to {list(shape)}")
    data = reinterpret(scale, "uint8")
    if width == 4:
        padded = _rearrange(data, data, (down, across, 32, 4), (0, 2, 1, 3), shape)
    else:
        padded = _rearrange(data, data, (down, across, 4, 16, 2, 2), (0, 5, 3, 1, 4, 2), shape)
    plain: ArrayT = reinterpret(crop(padded, rows, columns), type_name(scale.dtype))
    return plain
