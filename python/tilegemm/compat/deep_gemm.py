"""DeepGEMM's FP8 calls, under their current names and those from before July 2025.

Operands are `(data, scales)` pairs. Float32 scales are used as they are and never rounded to
UE8M0, so both values of `disable_ue8m0_cast` mean what they do on SM90. `compiled_dims` and
`expected_m_for_psum_layout` are hints for DeepGEMM's own kernels, and are ignored.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._arrays import FLOATS, ceil_div, is_plain, round_up
from .._sharded import store, whole
from .._torch import is_compiling, require, surely
from ._checks import (
    FP8,
    check_shape,
    check_tensor,
    matmul_as,
    matmul_plus,
    require_default,
    split_pair,
)

Pair: TypeAlias = tuple[Tensor, Tensor]
Recipe: TypeAlias = tuple[int, int, int] | None
OperandRecipe: TypeAlias = tuple[int, int] | None

_ALIGNMENT = 128
_TMA_BYTES = 16
_SCALINGS = {(1, 128): "1x128", (128, 128): "128x128", (1, 32): "mx"}
_NAMES = {
    "a_scale": "a[1]",
    "b_scale": "b[1]",
    "out": "d",
    "m_indices": "grouped_layout",
    "k_offsets": "grouped_layout",
}


def align(value: int, multiple: int) -> int:
    return round_up(value, multiple)


def get_mk_alignment_for_contiguous_layout() -> int:
    """The multiple of rows on which each group of the contiguous layout starts."""
    return _ALIGNMENT


def set_mk_alignment_for_contiguous_layout(new_value: int) -> None:
    require_default("the alignment", new_value, _ALIGNMENT)


def get_tma_aligned_size(x: int, element_size: int) -> int:
    """`x` elements, rounded up to a multiple of 16 bytes."""
    if element_size < 1 or _TMA_BYTES % element_size:
        raise ValueError(f"element_size is {element_size}; allowed: a divisor of {_TMA_BYTES}")
    return round_up(x, _TMA_BYTES // element_size)


def get_mn_major_tma_aligned_tensor(sf: Tensor) -> Tensor:
    """The same scales, stored column by column at multiples of 16 bytes."""
    check_tensor("sf", sf, ("float32",), 2, 3)
    *groups, rows, columns = sf.shape
    stride = get_tma_aligned_size(rows, sf.element_size())
    wanted = (columns * stride, 1, stride)[-sf.ndim :]
    if all(surely(step == wanted[axis]) for axis, step in enumerate(sf.stride())):
        return sf
    require(rows <= stride)
    return sf.new_empty((*groups, columns, stride)).mT[..., :rows, :].copy_(sf)


def _operand(name: str, pair: Any, rank: int, transposed: bool = False) -> Pair:
    data, scales = split_pair(name, pair)
    if isinstance(data, Tensor) and data.dtype == torch.int8:
        data = data.view(torch.uint8)  # DeepGEMM's type for pairs of E2M1.
    else:
        check_tensor(f"{name}[0]", data, (*FP8, "float4_e2m1fn_x2"), rank)
    check_tensor(f"{name}[1]", scales, ("float32", "int32"), rank)
    return (data.mT, scales.mT) if transposed else (data, scales)


def _blocks(
    b: Pair, recipe: Recipe, recipe_a: OperandRecipe, recipe_b: OperandRecipe
) -> Sequence[tuple[int, int]]:
    if (recipe_a is None) != (recipe_b is None) or (recipe is not None and recipe_a is not None):
        raise ValueError("recipe, recipe_a and recipe_b are mixed; allowed: the first, or the pair")
    if recipe_a is None or recipe_b is None:
        rows_a, rows_b, k = recipe or (1, 128 if b[1].dtype == torch.float32 else 1, 128)
        recipe_a, recipe_b = (rows_a, k), (rows_b, k)
    for block in (recipe_a, recipe_b):
        require_default("the recipe's block", tuple(block), *_SCALINGS)
    return recipe_a, recipe_b


def _scales(name: str, operand: Pair, block: tuple[int, int]) -> Tensor:
    """Checks the scales against the recipe, and unpacks UE8M0 from its words."""
    data, scales = operand
    k = data.shape[-1] * (1 if data.dtype in (torch.float8_e4m3fn, torch.float8_e5m2) else 2)
    rows, columns = ceil_div(data.shape[-2], block[0]), ceil_div(k, block[1])
    is_packed = scales.dtype == torch.int32
    words = ceil_div(columns, 4) if is_packed else columns
    check_shape(f"{name}[1]", scales, (*data.shape[:-2], rows, words))
    if not is_packed:
        return scales
    return scales.clone(memory_format=torch.contiguous_format).view(torch.uint8)[..., :columns]


def _is_k_major(data: Tensor) -> bool:
    return (
        surely(data.stride(-1) == 1)
        or not surely(data.stride(-2) == 1)
        or surely(data.numel() == 0)
    )


def _multiply(
    a: Pair, b: Pair, d: Tensor, c: Tensor | None, blocks: Sequence[tuple[int, int]], **groups: Any
) -> None:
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
    options = {"layout": layout, **groups}
    options["a_scaling"], options["b_scaling"] = (_SCALINGS[block[0], block[1]] for block in blocks)
    if c is None:
        matmul_as(_NAMES, a[0], b[0], a[1], b[1], out=d, **options)
        return
    check_tensor("c", c, (str(d.dtype).removeprefix("torch."),), d.ndim)
    check_shape("c", c, d.shape)
    total = whole(d)
    matmul_plus(_NAMES, total if c is d else whole(c), total, a[0], b[0], a[1], b[1], **options)
    store(d, total)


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
        a, b = _operand("a", a, 2, layout[0] == "t"), _operand("b", b, 2, layout[1] == "n")
        _multiply(a, b, d, c, _blocks(b, recipe, recipe_a, recipe_b))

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
    block_ends = (ends + (_ALIGNMENT - 1)) // _ALIGNMENT * _ALIGNMENT
    group = torch.searchsorted(block_ends, row, right=True).clamp(max=ends.numel() - 1)
    is_real = row < ends[group]
    return torch.where(is_real, group, -1).int(), ~is_real & (row < block_ends[-1])


def _contiguous(
    a: Pair,
    b: Pair,
    d: Tensor,
    grouped_layout: Tensor,
    blocks: Sequence[tuple[int, int]],
    use_psum_layout: bool,
    ensure_zero_padding: bool,
) -> None:
    check_tensor("grouped_layout", grouped_layout, ("int32", "int64"), 1)
    if not use_psum_layout:
        return _multiply(a, b, d, None, blocks, m_indices=grouped_layout)
    check_shape("grouped_layout", grouped_layout, b[0].shape[:1])
    labels, is_padding = _labels_from_ends(whole(grouped_layout), a[0].shape[0])
    _multiply(a, b, d, None, blocks, m_indices=labels)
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

    Rows labelled -1 keep their contents. `ensure_zero_padding` concerns only the psum layout.
    """
    a, b = _operand("a", a, 2), _operand("b", b, 3)
    blocks = _blocks(b, recipe, recipe_a, recipe_b)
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
    a, b = _operand("a", a, 2), _operand("b", b, 3, transposed=True)
    blocks = _blocks(b, recipe, recipe_a, recipe_b)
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
    a, b = _operand("a", a, 3), _operand("b", b, 3)
    blocks = _blocks(b, recipe, recipe_a, recipe_b)
    _multiply(a, b, d, None, blocks, masked_m=masked_m, expected_m=expected_m)


def _check_ks(ks: list[int], sizes: Tensor, total: int) -> None:
    check_shape("grouped_layout", sizes, [len(ks)])
    odd = [k for k in ks if surely(k < 0) or surely(k % _ALIGNMENT != 0)]
    if odd or surely(sum(ks) != total):
        raise ValueError(
            f"ks_cpu is {ks}; allowed: multiples of {_ALIGNMENT} that add up to {total}, the rows "
            "of a"
        )
    is_readable = not is_compiling() and is_plain(sizes) and sizes.is_cpu
    if is_readable and sizes.tolist() != ks:
        raise ValueError(f"grouped_layout is {sizes.tolist()}; allowed: {ks}, which is ks_cpu")


def k_grouped_fp8_gemm_tn_contiguous(
    a: Pair,
    b: Pair,
    d: Tensor,
    ks_cpu: Sequence[int],
    grouped_layout: Tensor,
    c: Tensor | None = None,
    recipe: Recipe = (1, 1, 128),
    compiled_dims: str = "mn",
    use_psum_layout: bool = False,
) -> None:
    """`d[g] = c[g] + a[g].T @ b[g]`. `ks_cpu` and `grouped_layout` both list each group's K."""
    require_default("use_psum_layout", use_psum_layout, False)
    a, b = _operand("a", a, 2, transposed=True), _operand("b", b, 2, transposed=True)
    check_tensor("grouped_layout", grouped_layout, ("int32", "int64"), 1)
    sizes = whole(grouped_layout)
    _check_ks(list(ks_cpu), sizes, a[0].shape[1])
    offsets = torch.nn.functional.pad(sizes.cumsum(0), (1, 0))
    _multiply(a, b, d, c, _blocks(b, recipe, None, None), k_offsets=offsets)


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


def get_col_major_tma_aligned_tensor(x: Tensor) -> Tensor:
    return get_mn_major_tma_aligned_tensor(x)


m_grouped_fp8_fp4_gemm_nt_contiguous = m_grouped_fp8_gemm_nt_contiguous
m_grouped_fp8_fp4_gemm_nn_contiguous = m_grouped_fp8_gemm_nn_contiguous
m_grouped_fp8_fp4_gemm_nt_masked = m_grouped_fp8_gemm_nt_masked
fp8_m_grouped_gemm_nt_masked = m_grouped_fp8_gemm_nt_masked
get_m_alignment_for_contiguous_layout = get_mk_alignment_for_contiguous_layout
get_k_alignment_for_contiguous_layout = get_mk_alignment_for_contiguous_layout
