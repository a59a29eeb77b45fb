"""Reads DeepGEMM's `(data, scales)` pairs and recipes, and multiplies them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from ..._arrays import FLOATS, ceil_div
from ..._sharded import store, whole
from ..._torch import surely
from .._checks import (
    FP8,
    check_shape,
    check_tensor,
    matmul_as,
    matmul_plus,
    require_default,
    split_pair,
)
from ._settings import settings
from .utils.math import transpose_packed_fp4

Pair: TypeAlias = tuple[Tensor, Tensor]
Recipe: TypeAlias = tuple[int, int, int] | None
OperandRecipe: TypeAlias = tuple[int, int] | None
# For `a` and for `b`, the rows and the elements of K that one scale covers.
Blocks: TypeAlias = Sequence[tuple[int, int]]

_SCALINGS = {(1, 128): "1x128", (128, 128): "128x128", (1, 32): "mx", (32, 32): "32x32"}
_NAMES = {
    "a_scale": "a[1]",
    "b_scale": "b[1]",
    "out": "d",
    "m_indices": "grouped_layout",
    "k_offsets": "grouped_layout",
}


def _is_k_major(data: Tensor) -> bool:
    return (
        surely(data.stride(-1) == 1)
        or not surely(data.stride(-2) == 1)
        or surely(data.numel() == 0)
    )


def operand(name: str, pair: Any, rank: int, transposed: bool = False) -> Pair:
    """As [..., rows, K], with FP4 in pairs along K."""
    data, scales = split_pair(name, pair)
    if isinstance(data, Tensor) and data.dtype == torch.int8:
        data = data.view(torch.uint8)  # DeepGEMM's type for pairs of E2M1.
        check_tensor(f"{name}[0]", data, ("uint8",), rank)
    else:
        check_tensor(f"{name}[0]", data, (*FP8, "float4_e2m1fn_x2"), rank)
    check_tensor(f"{name}[1]", scales, ("float32", "int32"), rank)
    if transposed:
        data, scales = data.mT, scales.mT
    if data.dtype in (torch.uint8, torch.float4_e2m1fn_x2) and not _is_k_major(data):
        data = transpose_packed_fp4(data.mT).view(torch.uint8)
    return data, scales


def blocks_of(b: Pair, recipe: Recipe, recipe_a: OperandRecipe, recipe_b: OperandRecipe) -> Blocks:
    if (recipe_a is None) != (recipe_b is None) or (recipe is not None and recipe_a is not None):
        raise ValueError("recipe, recipe_a and recipe_b are mixed; allowed: the first, or the pair")
    if recipe_a is None or recipe_b is None:
        rows_a, rows_b, k = recipe or (1, 128 if b[1].dtype == torch.float32 else 1, 128)
        recipe_a, recipe_b = (rows_a, k), (rows_b, k)
    for block in (recipe_a, recipe_b):
        require_default("the recipe's block", tuple(block), *_SCALINGS)
    return (recipe_a[0], recipe_a[1]), (recipe_b[0], recipe_b[1])


def as_bytes(packed: Tensor) -> Tensor:
    """From words of four UE8M0 scales along the last axis."""
    return packed.clone(memory_format=torch.contiguous_format).view(torch.uint8)


def _scales(name: str, pair: Pair, block: tuple[int, int]) -> Tensor:
    """Checks the scales against the recipe, and unpacks UE8M0 from its words."""
    data, scales = pair
    k = data.shape[-1] * (1 if data.dtype in (torch.float8_e4m3fn, torch.float8_e5m2) else 2)
    rows, columns = ceil_div(data.shape[-2], block[0]), ceil_div(k, block[1])
    is_packed = scales.dtype == torch.int32
    words = ceil_div(columns, 4) if is_packed else columns
    check_shape(f"{name}[1]", scales, (*data.shape[:-2], rows, words))
    return as_bytes(scales)[..., :columns] if is_packed else scales


def multiply(a: Pair, b: Pair, d: Tensor, c: Tensor | None, blocks: Blocks, **groups: Any) -> None:
    """The operands are [..., rows, K], and their strides give the layout."""
    a, b = (a[0], _scales("a", a, blocks[0])), (b[0], _scales("b", b, blocks[1]))
    check_tensor("d", d, FLOATS, 2, 3)
    layout = "nt"
    if not _is_k_major(b[0]):
        layout, b = "nn", (b[0].mT, b[1].mT)
        if not _is_k_major(a[0]):
            layout, a = "tn", (a[0].mT, a[1].mT)
    elif not _is_k_major(a[0]):
        a = a[0].contiguous(), a[1]  # No kernel reads only `a` transposed.
    options = {"layout": layout, "max_workgroups": settings.max_workgroups, **groups}
    options["a_scaling"], options["b_scaling"] = (_SCALINGS[block] for block in blocks)
    if c is None:
        matmul_as(_NAMES, a[0], b[0], a[1], b[1], out=d, **options)
        return
    check_tensor("c", c, (str(d.dtype).removeprefix("torch."),), d.ndim)
    check_shape("c", c, d.shape)
    total = whole(d)
    matmul_plus(_NAMES, total if c is d else whole(c), total, a[0], b[0], a[1], b[1], **options)
    store(d, total)
