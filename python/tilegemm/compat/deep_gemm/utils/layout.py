"""DeepGEMM's layouts of groups and scales."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from ...._arrays import ceil_div, round_up
from ...._torch import require, surely
from ..._checks import check_shape, check_tensor
from .._settings import LABEL_ROWS, settings
from .math import pack_ue8m0_to_int

__all__ = [
    "get_col_major_tma_aligned_tensor",
    "get_k_alignment_for_contiguous_layout",
    "get_k_grouped_mn_major_tma_aligned_packed_ue8m0_tensor",
    "get_m_alignment_for_contiguous_layout",
    "get_mk_alignment_for_contiguous_layout",
    "get_mn_major_tma_aligned_packed_ue8m0_tensor",
    "get_mn_major_tma_aligned_tensor",
    "get_theoretical_mk_alignment_for_contiguous_layout",
    "get_tma_aligned_size",
    "set_mk_alignment_for_contiguous_layout",
    "transform_sf_into_required_layout",
]

_TMA_BYTES = 16


def get_mk_alignment_for_contiguous_layout() -> int:
    """The multiple of rows on which each group of the contiguous layout starts."""
    return settings.alignment


def set_mk_alignment_for_contiguous_layout(new_value: int) -> None:
    """Any but a multiple of 128 costs the grouped calls copies."""
    if not isinstance(new_value, int) or new_value < 1 or new_value % 32:
        raise NotImplementedError(f"the alignment is {new_value!r}; supported: multiples of 32")
    settings.alignment = new_value


def get_theoretical_mk_alignment_for_contiguous_layout(expected_m: int | None = None) -> int:
    """The fastest alignment."""
    return LABEL_ROWS


def get_tma_aligned_size(x: int, element_size: int) -> int:
    """`x` elements, rounded up to a multiple of 16 bytes."""
    if element_size < 1 or _TMA_BYTES % element_size:
        raise ValueError(f"element_size is {element_size}; allowed: a divisor of {_TMA_BYTES}")
    return round_up(x, _TMA_BYTES // element_size)


def _by_columns(sf: Tensor) -> Tensor:
    *groups, rows, columns = sf.shape
    stride = get_tma_aligned_size(rows, sf.element_size())
    wanted = (columns * stride, 1, stride)[-sf.ndim :]
    if all(surely(step == wanted[axis]) for axis, step in enumerate(sf.stride())):
        return sf
    require(rows <= stride)
    return sf.new_empty((*groups, columns, stride)).mT[..., :rows, :].copy_(sf)


def get_mn_major_tma_aligned_tensor(sf: Tensor) -> Tensor:
    """The same scales, stored column by column at multiples of 16 bytes."""
    check_tensor("sf", sf, ("float32",), 2, 3)
    return _by_columns(sf)


def get_col_major_tma_aligned_tensor(x: Tensor) -> Tensor:
    return get_mn_major_tma_aligned_tensor(x)


def get_mn_major_tma_aligned_packed_ue8m0_tensor(
    sf: Tensor, psum_layout: Tensor | None = None
) -> Tensor:
    """Likewise, with four powers of two to a word. The gaps of a psum layout are packed too."""
    check_tensor("sf", sf, ("float32",), 2, 3)
    return _by_columns(pack_ue8m0_to_int(sf))


def groups_along_k(layout: Tensor, alignment: int, is_psum: bool) -> tuple[Tensor, Tensor]:
    """The offsets [G+1] and the sizes [G] that a `grouped_layout` stands for."""
    layout = layout.long()
    ends = (layout + (alignment - 1)) // alignment * alignment if is_psum else layout.cumsum(0)
    offsets = torch.nn.functional.pad(ends, (1, 0))
    return offsets, layout - offsets[:-1] if is_psum else layout


def get_k_grouped_mn_major_tma_aligned_packed_ue8m0_tensor(
    sf: Tensor,
    grouped_layout: Tensor,
    ks_cpu: Sequence[int] | None,
    gran_k: int,
    k_alignment: int,
    use_psum_layout: bool = False,
) -> Tensor:
    """From [blocks of K, rows] to [words, rows], where each group starts a word."""
    check_tensor("sf", sf, ("float32",), 2)
    check_tensor("grouped_layout", grouped_layout, ("int32", "int64"), 1)
    _, sizes = groups_along_k(grouped_layout, k_alignment, use_psum_layout)
    most = (len(sf) + 3 * len(sizes)) // 4
    words = sum(ceil_div(k, 4 * gran_k) for k in ks_cpu) if ks_cpu else most
    counts = (sizes + (gran_k - 1)) // gran_k
    padded = (counts + 3) // 4 * 4
    place = torch.arange(4 * words, device=sf.device)
    group = torch.searchsorted(padded.cumsum(0), place, right=True).clamp(max=len(sizes) - 1)
    within = place - (padded.cumsum(0) - padded)[group]
    source = torch.where(
        within < counts[group], (counts.cumsum(0) - counts)[group] + within, len(sf)
    )
    spread = torch.nn.functional.pad(sf, (0, 0, 0, 1)).index_select(0, source.clamp(max=len(sf)))
    return pack_ue8m0_to_int(spread.mT).mT.contiguous()


def transform_sf_into_required_layout(
    sf: Tensor,
    mn: int,
    k: int,
    recipe: Sequence[int],
    num_groups: int | None = None,
    is_sfa: bool | None = None,
    disable_ue8m0_cast: bool = False,
    psum_layout: Tensor | None = None,
) -> Tensor:
    """Checks the scales against the recipe. As on SM90, they keep their dtype and their blocks."""
    if len(recipe) != (2 if is_sfa is None else 3):
        raise ValueError(f"recipe is {recipe}; allowed: three values with is_sfa, or two without")
    rows = recipe[1] if is_sfa is False else recipe[0]
    groups = () if num_groups is None else (num_groups,)
    check_tensor("sf", sf, ("float32", "int32"), len(groups) + 2)
    per_entry = recipe[-1] * (4 if sf.dtype == torch.int32 else 1)
    check_shape("sf", sf, (*groups, ceil_div(mn, rows), ceil_div(k, per_entry)))
    return _by_columns(sf) if rows == 1 else sf


get_m_alignment_for_contiguous_layout = get_mk_alignment_for_contiguous_layout
get_k_alignment_for_contiguous_layout = get_mk_alignment_for_contiguous_layout
