"""Allocates what an expert layer lacks and launches it. The torch ops end here too."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _devices
from ._aiter_order import checksums, refuse_aiter_order
from ._arguments import Named
from ._arrays import FLOATS, NUMPY_TYPES, TORCH_TYPES, byte_strides, check_memory, copy, type_name
from ._devices import HOST, META
from ._native import Moe
from ._results import check_out_type, out_type_name
from ._strides import Result, is_readable, warn_of_copies
from ._torch import HAS_TORCH

if HAS_TORCH:
    import torch

GLOBAL_SCALES = ("gate_up_global_scale", "down_global_scale")
# Each tensor that the layer reads, and the argument of `matmul` whose rules for strides it shares.
INPUTS = {
    "x": "a",
    "gate_up": "b",
    "down": "b",
    "topk_weights": "bias",
    "topk_ids": "a_rows",
    "gate_up_scale": "b_scale",
    "down_scale": "b_scale",
    "gate_up_bias": "bias",
    "down_bias": "bias",
    "x_scale": "a_scale",
    "expert_map": "a_rows",
    **dict.fromkeys(GLOBAL_SCALES, "bias"),
}
WEIGHTS = ("gate_up", "down")
_BY_TOKEN = ("x", "topk_weights", "topk_ids")


def result_type(named: Named) -> str:
    if named.get("out_dtype") is not None:
        return out_type_name(named)
    name = type_name(named["x"].dtype)
    return name if name in FLOATS else "bfloat16"


def _empty(x: Any, shape: tuple[int, ...], name: str) -> Any:
    if isinstance(x, np.ndarray):
        return np.empty(shape, NUMPY_TYPES[name])
    return torch.empty(*shape, dtype=TORCH_TYPES[name], device=x.device)


def _launch(named: Named) -> Any:
    layer, x, out = Moe(named), named["x"], named.get("out")
    if out is None:
        layer.set_out(out := _empty(x, layer.out_shape, result_type(named)))
    elif named.get("out_dtype") is not None:
        check_out_type(named)
    ordinal = layer.device
    if ordinal == META:
        layer.verify()
        return out
    size = layer.bind(_devices.device_for_launch(ordinal, named.get("target")))
    if ordinal == HOST:
        layer.launch(None, 0)
        return out
    # torch's allocator reuses memory in stream order, so launches that overlap share none.
    workspace = _empty(x, (size,), "uint8") if size and named.get("workspace") is None else None
    layer.launch(workspace, _devices.current_stream(ordinal))
    return out


def _may_need_copy(name: str, x: Any) -> bool:
    """Tokens' rows may overlap, as after `expand`, or lie too far apart, as in `hidden[:, -1]`."""
    is_table = name in _BY_TOKEN and x.ndim == 2 and x.shape[0] > 1
    if is_table and byte_strides(x)[0] != x.shape[1] * x.itemsize:
        return True
    return not is_readable(INPUTS[name], x)


def on_readable(action: Callable[[Named], Result], named: Named) -> Result:
    """Copies inputs only after the runtime has refused them, so the usual call pays nothing."""
    try:
        return action(named)
    except ValueError as error:
        refusal = str(error)  # The error itself would hold this frame, and its tensors, in a cycle.
    Moe(named)  # What this refuses, such as a device, no copy cures.
    for name in (*INPUTS, "out"):
        check_memory(name, named.get(name))
    given = [name for name in INPUTS if named.get(name) is not None]
    unreadable = [name for name in given if _may_need_copy(name, named[name])]
    if not unreadable:
        raise ValueError(refusal)
    result = action(named | {name: copy(named[name]) for name in unreadable})
    warn_of_copies(unreadable, named["x"])
    return result


def run_layer(named: Named) -> Any:
    if checksums:
        for name in WEIGHTS:
            refuse_aiter_order(name, named[name])
    return on_readable(_launch, named)
