"""The sum of each group's rows, which is the gradient of a grouped bias."""

from __future__ import annotations

import torch
from torch import Tensor

from ._arrays import round_up

_BLOCK = 32


def _pad_groups(offsets: Tensor, rows: int) -> tuple[Tensor, Tensor]:
    """Lays the groups out so that each starts a block, without reading sizes on the host.

    Returns each new row's group and source. Padding has the source `rows`.
    """
    groups = offsets.numel() - 1
    offsets = offsets.long()
    sizes = (offsets.diff() + (_BLOCK - 1)) // _BLOCK * _BLOCK
    padded = torch.nn.functional.pad(sizes.cumsum(0), (1, 0))
    place = torch.arange(round_up(rows + (_BLOCK - 1) * groups, _BLOCK), device=offsets.device)
    group = (torch.searchsorted(padded, place, right=True) - 1).clamp(0, groups - 1)
    source = offsets[group] + (place - padded[group])
    return group, torch.where(source < offsets[group + 1], source, rows).clamp(0, rows)


def sum_groups(x: Tensor, offsets: Tensor) -> Tensor:
    """Unlike index_add, it gives the same bits on every run."""
    groups = offsets.numel() - 1
    group, source = _pad_groups(offsets, x.shape[0])
    padded_rows = torch.cat([x, x.new_zeros(1, x.shape[1])]).index_select(0, source)
    blocks = torch.unflatten(padded_rows, 0, (-1, _BLOCK)).sum(1, dtype=torch.float32)
    is_member = group[::_BLOCK] == torch.arange(groups, device=group.device)[:, None]
    with torch.autocast(group.device.type, enabled=False):
        members = is_member.float()
        # Multiplied by zero, one group's infinity would turn the other groups' sums into NaN.
        above = members @ (~(blocks < torch.inf)).float() > 0
        below = members @ (~(blocks > -torch.inf)).float() > 0
        finite = members @ blocks.nan_to_num(0.0, 0.0, 0.0)
    return finite + torch.where(above, torch.inf, 0.0) - torch.where(below, torch.inf, 0.0)
