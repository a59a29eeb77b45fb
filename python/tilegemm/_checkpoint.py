"""tilegemm.read_experts and read_linear, on the checkpoint reader of the command-line tools."""

from __future__ import annotations

import os
import re
from typing import Any

import numpy as np

from ._arguments import GateUpOrder
from ._arrays import NUMPY_TYPES, TORCH_TYPES, address
from ._native import StoredTensor, find_weights
from ._shuffle import SCALE_TILES, WEIGHT_TILE
from ._torch import HAS_TORCH, require_torch

if HAS_TORCH:
    import torch

# By the names that safetensors has for them. FP4 comes in pairs, as it does from `quantize`.
_TYPES = {
    "F32": "float32", "BF16": "bfloat16", "F16": "float16", "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2", "F8_E8M0": "float8_e8m0fnu", "U8": "uint8", "F4": "uint8",
}  # fmt: skip
# For each shuffled order: the rows of the matrix in one tile, and the tile's shape.
_TILES = {"tiled16": (16, WEIGHT_TILE), **{name: (32, tile) for name, tile in SCALE_TILES.items()}}
_OF_LINEAR = {"b": "weight", "b_scale": "weight_scale", "bias": "bias"}
_IF_STORED = {"b_global_scale": "global_scale"}


def _shape_of(stored: StoredTensor) -> list[int]:
    shape = stored.shape
    if stored.dtype == "F4":
        shape[-1] //= 2
    if stored.order in _TILES:
        rows, (height, width) = _TILES[stored.order]
        shape[-2:] = shape[-2] // rows, shape[-1] * rows // (height * width), height, width
    return shape


def _read(stored: StoredTensor, device: Any) -> Any:
    data, name = np.zeros(stored.bytes, np.uint8), _TYPES[stored.dtype]
    stored.read_into(address(data))
    if device is None:
        return data.view(NUMPY_TYPES[name]).reshape(_shape_of(stored))
    if stored.bytes == 0:  # torch cannot view no bytes as another type.
        return torch.empty(_shape_of(stored), dtype=TORCH_TYPES[name], device=device)
    return torch.from_numpy(data).view(TORCH_TYPES[name]).reshape(_shape_of(stored)).to(device)


def _in_python_terms(message: str) -> str:
    """The reader names the tools' flags."""

    def as_keyword(flag: re.Match[str]) -> str:
        return flag[1].replace("-", "_") + (f'="{flag[2]}"' if flag[2] else "")

    message = message.removesuffix("; give it with --tensor")
    return re.sub(r"(?<= )--(activation|gate-up-order|experts)(?:=(\w+))?", as_keyword, message)


def _find(path: Any, prefix: str, device: Any, *options: Any) -> dict[str, StoredTensor]:
    if device is not None:
        require_torch("Reading tensors (device=None gives NumPy arrays)")
    if not isinstance(prefix, str) or not (prefix and prefix.isprintable()) or ":" in prefix:
        raise ValueError(f"prefix is {prefix!r}; allowed: what the tensors' names start with")
    os.stat(path)  # Gives Python's own errors, such as FileNotFoundError.
    try:
        found = find_weights(os.fsencode(path), prefix.removesuffix("."), *options)
    except ValueError as error:
        raise ValueError(_in_python_terms(str(error))) from None
    for name, stored in found.items():
        if stored.dtype not in _TYPES:
            raise ValueError(
                f"the {_OF_LINEAR.get(name, name)} of {prefix} is {stored.dtype}; allowed: weights "
                "in FP8, FP4 or a float type, and scales in FP8 or a float type"
            )
    return found


def read_linear(
    path: str | os.PathLike[str], prefix: str, *, device: Any = "cpu"
) -> dict[str, Any]:
    """One linear layer of a checkpoint, as the arguments of `tilegemm.nn.Linear`.

    Args:
        path: A safetensors file, the JSON index of a sharded checkpoint, or a folder of either.
        prefix: The layer's name, such as "model.layers.0.self_attn.q_proj".
        device: Where the tensors go. None gives NumPy arrays.

    Returns:
        `weight`, `weight_scale` and `bias`, with their stored values. A missing one is None.
        Weights that have a `global_scale` come with it.
    """
    found = _find(path, prefix, device, False, "", "", "")
    return {
        ours: _read(found[name], device) if name in found else None
        for name, ours in (_OF_LINEAR | _IF_STORED).items()
        if name in found or name in _OF_LINEAR
    }


def read_experts(
    path: str | os.PathLike[str],
    prefix: str,
    *,
    experts: range | None = None,
    activation: str | None = None,
    gate_up_order: GateUpOrder | None = None,
    device: Any = "cpu",
) -> dict[str, Any]:
    """One expert layer of a checkpoint, as arguments of `fused_moe` and `tilegemm.nn.Experts`.

    The experts are stacked, and gate and up projections that are stored apart are joined.

    Args:
        path, device: As in `read_linear`.
        prefix: What the experts' names start with, such as "model.layers.3.mlp.experts".
        experts: Those to read, for one rank of an expert-parallel model. The default is all.
        activation, gate_up_order: They go into the result. A checkpoint in gpt-oss's form is
            refused without them, as their defaults are wrong for it.

    Returns:
        `gate_up`, `down`, their scales, and any global scales and biases. The scales of float
        weights are None.
    """
    if experts is not None and not (isinstance(experts, range) and experts.step == 1):
        raise TypeError(f"experts is {experts!r}; allowed: a range with a step of 1, or None")
    if experts is not None and not 0 <= experts.start < experts.stop:
        raise ValueError(f"experts is {experts!r}; allowed: one or more experts, from 0 on")
    stated = {"activation": activation, "gate_up_order": gate_up_order}
    chosen = "" if experts is None else f"{experts.start}:{experts.stop}"
    found = _find(path, prefix, device, True, chosen, *(str(x or "") for x in stated.values()))
    tensors = {name: _read(stored, device) for name, stored in found.items()}
    given = {name: value for name, value in stated.items() if value is not None}
    return {"gate_up_scale": None, "down_scale": None, **tensors, **given}
