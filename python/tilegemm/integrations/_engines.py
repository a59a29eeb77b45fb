"""What the plugins for serving engines share."""

from __future__ import annotations

from typing import Any

import torch

from .. import _devices
from .._moe import warm_up_moe
from .._native import UnavailableError

# By the engines' `block_shape`.
SCALINGS = {(128, 128): "128x128", (64, 64): "64x64", (32, 32): "32x32", (1, 32): "mx"}


def has_chip() -> bool:
    """Whether the current GPU is one of our targets."""
    if not torch.cuda.is_available():
        return False
    try:
        _devices.open_device(torch.cuda.current_device(), None)
    except (UnavailableError, ValueError):
        return False
    return True


def projection(name: str, data: Any, scale: Any, bias: Any, block: Any) -> dict[str, Any]:
    """Arguments of `fused_moe`. Without a block, the scales are for each expert or channel."""
    if block and tuple(block) not in SCALINGS:
        raise NotImplementedError(f"the blocks of {name} are {block}; supported: {list(SCALINGS)}")
    return {
        name: data,
        f"{name}_scale": scale if block else scale.view(len(data), -1, 1),
        f"{name}_scaling": SCALINGS[tuple(block)] if block else None,
        f"{name}_bias": bias,
    }


def warm_up_experts(
    arguments: dict[str, Any], dtype: torch.dtype, top_k: int, max_tokens: int
) -> None:
    """`arguments` are those of `fused_moe` that stay the same from call to call."""
    down = arguments["down"]
    x = down.new_empty(2, down.shape[1], dtype=dtype)
    weights, ids = (x.new_empty(2, top_k, dtype=each) for each in (torch.float32, torch.int32))
    warm_up_moe(x, topk_weights=weights, topk_ids=ids, **arguments, max_tokens=max_tokens)
