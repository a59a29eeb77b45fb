"""DeepGEMM's dense calls, and those with groups of rows."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..._arrays import FLOATS
from ..._sharded import store, whole
from .._checks import check_shape, check_tensor
from ._operands import Blocks, OperandRecipe, Pair, Recipe, blocks_of, multiply, operand
from ._settings import LABEL_ROWS, settings

__all__ = [
    "fp8_fp4_gemm_nn",
    "fp8_fp4_gemm_nt",
    "fp8_fp4_gemm_tn",
    "fp8_fp4_gemm_tt",
    "fp8_gemm_nn",
    "fp8_gemm_nt",
    "fp8_gemm_tn",
    "fp8_gemm_tt",
    "fp8_m_grouped_gemm_nt_masked",
    "gemm_fp8_fp8_bf16_nt",
    "m_grouped_fp8_fp4_gemm_nn_contiguous",
    "m_grouped_fp8_fp4_gemm_nt_contiguous",
    "m_grouped_fp8_fp4_gemm_nt_masked",
    "m_grouped_fp8_gemm_nn_contiguous",
    "m_grouped_fp8_gemm_nt_contiguous",
    "m_grouped_fp8_gemm_nt_masked",
    "m_grouped_gemm_fp8_fp8_bf16_nt_contiguous",
    "m_grouped_gemm_fp8_fp8_bf16_nt_masked",
]


def _dense(layout: str, default_dims: str) -> Any:
    def gemm(
        a: Pair,
        b: Pair,
        d: Tensor,
        c: Tensor | None = None,
        recipe: Recipe = None,
        recipe_a: OperandRecipe = None,
        recipe_b: OperandRecipe = None,
        compiled_dims: str = default_dims,
        disable_ue8m0_cast: bool = False,
    ) -> None:
        a, b = operand("a", a, 2, layout[0] == "t"), operand("b", b, 2, layout[1] == "n")
        multiply(a, b, d, c, blocks_of(b, recipe, recipe_a, recipe_b))

    gemm.__name__ = gemm.__qualname__ = f"fp8_gemm_{layout}"
    gemm.__doc__ = f"`d = c + a @ b.T`, with the operands' shapes those of the layout {layout}."
    return gemm


fp8_gemm_nt = fp8_fp4_gemm_nt = _dense("nt", "nk")
fp8_gemm_nn = fp8_fp4_gemm_nn = _dense("nn", "nk")
fp8_gemm_tn = fp8_fp4_gemm_tn = _dense("tn", "mn")
fp8_gemm_tt = fp8_fp4_gemm_tt = _dense("tt", "mn")


def _labels_from_ends(ends: Tensor, rows: int) -> tuple[Tensor, Tensor]:
    """The label of each row, and whether it is padding in a group's last block."""
    row = torch.arange(rows, dtype=torch.int32, device=ends.device)
    block_ends = (ends + (settings.alignment - 1)) // settings.alignment * settings.alignment
    group = torch.searchsorted(block_ends, row, right=True).clamp(max=ends.numel() - 1)
    is_real = row < ends[group]
    return torch.where(is_real, group, -1).int(), ~is_real & (row < block_ends[-1])


def _by_labels(a: Pair, b: Pair, d: Tensor, labels: Tensor, blocks: Blocks) -> None:
    if settings.alignment % LABEL_ROWS == 0:
        return multiply(a, b, d, None, blocks, m_indices=labels)
    # A tile would hold several labels, so the rows are sorted into ragged groups and put back.
    check_shape("grouped_layout", labels, a[0].shape[:1])
    check_tensor("d", d, FLOATS, 2)
    check_shape("d", d, (a[0].shape[0], b[0].shape[1]))
    in_order, rows = whole(labels).sort(stable=True)
    groups = torch.arange(b[0].shape[0] + 1, dtype=labels.dtype, device=labels.device)
    total = whole(d)
    result = total[rows]
    multiply(
        a, b, result, None, blocks, a_rows=rows, group_offsets=torch.searchsorted(in_order, groups)
    )
    store(d, total.index_copy_(0, rows, result))


def _with_padding(labels: Tensor) -> Tensor:
    """Gives each row the label of its block's first, which is the only one that DeepGEMM reads."""
    return labels[:: settings.alignment].repeat_interleave(settings.alignment)[: len(labels)]


def _contiguous(
    a: Pair,
    b: Pair,
    d: Tensor,
    grouped_layout: Tensor,
    blocks: Blocks,
    use_psum_layout: bool,
    ensure_zero_padding: bool,
) -> None:
    check_tensor("grouped_layout", grouped_layout, ("int32", "int64"), 1)
    if not use_psum_layout:
        labels = _with_padding(grouped_layout) if settings.writes_padding else grouped_layout
        return _by_labels(a, b, d, labels, blocks)
    check_shape("grouped_layout", grouped_layout, b[0].shape[:1])
    labels, is_padding = _labels_from_ends(whole(grouped_layout), a[0].shape[0])
    _by_labels(a, b, d, labels, blocks)
    if ensure_zero_padding:
        store(d, whole(d).masked_fill_(is_padding[:, None], 0))


def m_grouped_fp8_gemm_nt_contiguous(
    a: Pair,
    b: Pair,
    d: Tensor,
    grouped_layout: Tensor,
    recipe: Recipe = None,
    recipe_a: OperandRecipe = None,
    recipe_b: OperandRecipe = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
    use_psum_layout: bool = False,
    ensure_zero_padding: bool = True,
    expected_m_for_psum_layout: int | None = None,
) -> None:
    """`grouped_layout` labels each row, or under `use_psum_layout` holds each group's last row + 1.

    Rows labelled -1 keep their contents, unless `install` has been called. `ensure_zero_padding`
    concerns only the psum layout.
    """
    a, b = operand("a", a, 2), operand("b", b, 3)
    blocks = blocks_of(b, recipe, recipe_a, recipe_b)
    _contiguous(a, b, d, grouped_layout, blocks, use_psum_layout, ensure_zero_padding)


def m_grouped_fp8_gemm_nn_contiguous(
    a: Pair,
    b: Pair,
    d: Tensor,
    grouped_layout: Tensor,
    recipe: Recipe = None,
    recipe_a: OperandRecipe = None,
    recipe_b: OperandRecipe = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
    use_psum_layout: bool = False,
    ensure_zero_padding: bool = True,
) -> None:
    """As `m_grouped_fp8_gemm_nt_contiguous`, with `b` as [G, K, N]."""
    a, b = operand("a", a, 2), operand("b", b, 3, transposed=True)
    blocks = blocks_of(b, recipe, recipe_a, recipe_b)
    _contiguous(a, b, d, grouped_layout, blocks, use_psum_layout, ensure_zero_padding)


def m_grouped_fp8_gemm_nt_masked(
    a: Pair,
    b: Pair,
    d: Tensor,
    masked_m: Tensor,
    expected_m: int,
    recipe: Recipe = None,
    recipe_a: OperandRecipe = None,
    recipe_b: OperandRecipe = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
) -> None:
    """The first `masked_m[g]` rows of each group. The others keep their contents."""
    a, b = operand("a", a, 3), operand("b", b, 3)
    blocks = blocks_of(b, recipe, recipe_a, recipe_b)
    multiply(a, b, d, None, blocks, masked_m=masked_m, expected_m=expected_m)


def gemm_fp8_fp8_bf16_nt(lhs: Pair, rhs: Pair, out: Tensor) -> None:
    fp8_gemm_nt(lhs, rhs, out)


def m_grouped_gemm_fp8_fp8_bf16_nt_contiguous(
    lhs: Pair, rhs: Pair, out: Tensor, m_indices: Tensor
) -> None:
    m_grouped_fp8_gemm_nt_contiguous(lhs, rhs, out, m_indices)


def m_grouped_gemm_fp8_fp8_bf16_nt_masked(
    lhs: Pair, rhs: Pair, out: Tensor, masked_m: Tensor, expected_m: int
) -> None:
    m_grouped_fp8_gemm_nt_masked(lhs, rhs, out, masked_m, expected_m)


m_grouped_fp8_fp4_gemm_nt_contiguous = m_grouped_fp8_gemm_nt_contiguous
m_grouped_fp8_fp4_gemm_nn_contiguous = m_grouped_fp8_gemm_nn_contiguous
m_grouped_fp8_fp4_gemm_nt_masked = m_grouped_fp8_gemm_nt_masked
fp8_m_grouped_gemm_nt_masked = m_grouped_fp8_gemm_nt_masked
