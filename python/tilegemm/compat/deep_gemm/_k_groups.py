"""DeepGEMM's calls with groups along K, which give weight gradients."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from ..._arrays import FLOATS, ceil_div, is_plain
from ..._sharded import whole
from ..._torch import is_compiling, surely
from .._checks import FP8, check_shape, check_tensor, require_default, split_pair
from ._operands import Pair, Recipe, as_bytes, blocks_of, multiply, operand
from ._settings import settings
from .utils.layout import groups_along_k

# Every group starts on a multiple of this, so a scale for each such block can describe any layout.
_FINE = 32


def _check_ks(ks: list[int], total: int, alignment: int) -> None:
    odd = [k for k in ks if surely(k < 0) or surely(k % alignment != 0)]
    if odd or surely(sum(ks) != total):
        raise ValueError(
            f"ks_cpu is {ks}; allowed: multiples of {alignment} that add up to {total}, the rows "
            "of a"
        )


def _check_sizes(ks: list[int], sizes: Tensor) -> None:
    check_shape("grouped_layout", sizes, [len(ks)])
    is_readable = not is_compiling() and is_plain(sizes) and sizes.is_cpu
    if is_readable and sizes.tolist() != ks:
        raise ValueError(f"grouped_layout is {sizes.tolist()}; allowed: {ks}, which is ks_cpu")


def _in_fine_blocks(pair: Pair, offsets: Tensor, sizes: Tensor, block: int, has_gaps: bool) -> Pair:
    """From scales whose blocks start anew in each group to one for each 32 of K, as float32."""
    data, scales = pair
    counts = (sizes + (block - 1)) // block
    if scales.dtype == torch.int32:  # Each group starts a word too.
        counts = (counts + 3) // 4 * 4
        scales = as_bytes(scales).view(torch.float8_e8m0fnu).float()
    place = torch.arange(data.shape[1], device=data.device)
    group = (torch.searchsorted(offsets, place, right=True) - 1).clamp(max=len(sizes) - 1)
    within = place - offsets[group]
    is_real = within < sizes[group]
    if has_gaps:
        data = (data.mT.view(torch.uint8) * is_real[:, None]).view(data.dtype).mT
    source = ((counts.cumsum(0) - counts)[group] + within // block)[::_FINE]
    if scales.shape[1] == 0:
        scales = scales.new_zeros(len(scales), 1)
    fine = scales.index_select(1, source.clamp(max=scales.shape[1] - 1))
    return data, torch.where(is_real[::_FINE], fine, 0)


def k_grouped_fp8_gemm_tn_contiguous(
    a: Pair,
    b: Pair,
    d: Tensor,
    ks_cpu: Sequence[int] | None,
    grouped_layout: Tensor,
    c: Tensor | None = None,
    recipe: Recipe = (1, 1, 128),
    compiled_dims: str = "mn",
    use_psum_layout: bool = False,
) -> None:
    """`d[g] = c[g] + a[g].T @ b[g]`. `ks_cpu` and `grouped_layout` both list each group's K.

    Under `use_psum_layout`, `grouped_layout` holds each group's end, and `ks_cpu` is optional.
    """
    a, b = operand("a", a, 2, transposed=True), operand("b", b, 2, transposed=True)
    check_tensor("grouped_layout", grouped_layout, ("int32", "int64"), 1)
    layout, blocks = whole(grouped_layout), blocks_of(b, recipe, None, None)
    ks, block = list(ks_cpu or ()), blocks[0][1]
    if ks or not use_psum_layout:
        _check_ks(ks, a[0].shape[1], settings.alignment)
    if not use_psum_layout:
        _check_sizes(ks, layout)
    offsets, sizes = groups_along_k(layout, settings.alignment, use_psum_layout)
    is_packed = torch.int32 in (a[1].dtype, b[1].dtype)
    if use_psum_layout or is_packed or settings.alignment % block:
        require_default("the recipe's rows", (blocks[0][0], blocks[1][0]), (1, 1))
        for name, (data, scales) in ("a", a), ("b", b):
            check_tensor(f"{name}[0]", data, FP8, 2)
            _check_enough(f"{name}[1]", scales, ks if not use_psum_layout else [], block)
        offsets = offsets.clamp(max=a[0].shape[1])
        a, b = (_in_fine_blocks(pair, offsets, sizes, block, use_psum_layout) for pair in (a, b))
        blocks = (1, _FINE), (1, _FINE)
    multiply(a, b, d, c, blocks, k_offsets=offsets)


def _check_enough(name: str, scales: Tensor, ks: list[int], block: int) -> None:
    wanted = sum(ceil_div(k, block * (4 if scales.dtype == torch.int32 else 1)) for k in ks)
    if surely(scales.shape[1] < wanted):
        raise ValueError(f"{name} has {scales.shape[1]} rows; allowed: at least {wanted}")


def k_grouped_fp8_gemm_nt_contiguous(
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
    """`d[g] = c[g] + a[g] @ b[g].T`, in one launch for each group.

    The data are flat, with one group's [rows, K] after another. The scales are [rows, all K / 128].
    """
    require_default("use_psum_layout", use_psum_layout, False)
    require_default("recipe", tuple(recipe or ()), (1, 1, 128))
    check_tensor("d", d, FLOATS, 3)
    check_tensor("grouped_layout", grouped_layout, ("int32", "int64"), 1)
    ks, parts = list(ks_cpu), []
    _check_ks(ks, sum(ks), 128)
    _check_sizes(ks, whole(grouped_layout))
    check_shape("d", d, (len(ks), *d.shape[1:]))
    if c is not None:
        check_tensor("c", c, (str(d.dtype).removeprefix("torch."),), 3)
        check_shape("c", c, d.shape)
    for name, pair, rows in ("a", a, d.shape[1]), ("b", b, d.shape[2]):
        data, scales = split_pair(name, pair)
        check_tensor(f"{name}[0]", data, FP8, 1)
        check_tensor(f"{name}[1]", scales, ("float32",), 2)
        check_shape(f"{name}[0]", data, [rows * sum(ks)])
        check_shape(f"{name}[1]", scales, (rows, sum(ks) // 128))
        flat, columns = data.split([rows * k for k in ks]), scales.split([k // 128 for k in ks], 1)
        parts.append([(flat[g].view(rows, k), columns[g]) for g, k in enumerate(ks)])
    # Empty groups come last, so that a refused product finds `d` unchanged.
    for g in sorted(range(len(ks)), key=lambda g: ks[g] == 0):
        result = d[g]
        addend = None if c is None else result if c is d else c[g]
        if ks[g]:
            multiply(parts[0][g], parts[1][g], result, addend, [(1, 128)] * 2)
        elif addend is None:
            result.zero_()
        else:
            result.copy_(addend)
