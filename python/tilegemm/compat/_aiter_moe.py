"""aiter's fused_moe."""

from __future__ import annotations

import enum
from typing import Any

import torch
from torch import Tensor

from .. import _moe
from .._aiter_order import is_in_aiter_order
from .._arguments import renamed
from .._arrays import as_copyable, ceil_div, round_up
from .._shuffle import SCALE_TILES, SCALE_TYPES, WEIGHT_TILE, WEIGHT_TYPES
from .._warnings import CopyWarning, warn
from .._weights import Weight
from ._checks import check_shape, check_tensor, require_default


class ActivationType(enum.IntEnum):
    No = -1
    Silu = 0
    Gelu = 1
    Swiglu = 2
    Situv2 = 3


class QuantType(enum.IntEnum):
    No = 0
    per_Tensor = 1
    per_Token = 2
    per_1x32 = 3
    per_1x128 = 4
    per_128x128 = 5
    per_256x128 = 6
    per_1024x128 = 7


_FP4 = (torch.uint8, torch.float4_e2m1fn_x2)
_ACTIVATIONS = {"Silu": "silu", "Gelu": "gelu", "Swiglu": "swiglu_oai"}
_SCALINGS = {
    "per_Tensor": "tensor",
    "per_Token": "row",
    "per_1x32": "mx",
    "per_1x128": "128x128",
    "per_128x128": "128x128",
}
_NAMES = {
    "x": "hidden_states", "gate_up": "w1", "down": "w2", "topk_weights": "topk_weight",
    "gate_up_scale": "w1_scale", "down_scale": "w2_scale", "x_scale": "a1_scale",
    "gate_up_bias": "bias1", "down_bias": "bias2", "limit": "swiglu_limit",
}  # fmt: skip


def _choice(name: str, value: Any, members: Any, meanings: dict[str, str]) -> str:
    """`value` may be ours, aiter's own or an integer."""
    number = getattr(value, "value", value)
    text = {member.value: member.name for member in members}.get(number, value)
    require_default(name, text, *meanings)
    return meanings[text]


def _data(name: str, weight: Tensor) -> Tensor:
    """Shuffled and plain weights have one shape, so a guess could give wrong numbers."""
    check_tensor(name, weight, WEIGHT_TYPES, 3)
    is_shuffled = getattr(weight, "is_shuffled", None)
    if is_shuffled is None and not is_in_aiter_order(name, weight):
        raise ValueError(
            f"{name} has no attribute is_shuffled; allowed: the result of shuffle_weight, or a "
            f"weight on which you have set is_shuffled to True or False"
        )
    if is_shuffled is False:
        return weight
    experts, rows, width = weight.shape
    if rows % 16 or width % 16 or not weight.is_contiguous():
        raise ValueError(
            f"{name} has shape {list(weight.shape)} and strides {list(weight.stride())}; allowed "
            "when shuffled: contiguous, with multiples of 16 rows and 16 bytes"
        )
    return weight.view(experts, rows // 16, width // 16, *WEIGHT_TILE)


def _scale(name: str, scale: Any, data: Tensor, scaling: str) -> Any:
    """aiter reads a scale's memory, whatever its shape."""
    experts, n, k = Weight(data, None, None).shape
    if scaling == "mx":
        check_tensor(name, scale, SCALE_TYPES, 2, 3)
        width = round_up(ceil_div(k, 32), 8)
        if n % 32 or scale.shape[-1] != width or scale.numel() < experts * n * width:
            raise ValueError(
                f"{name} has shape {list(scale.shape)}; allowed: [{experts * n}, {width}], as "
                "e8m0_shuffle gives it, for experts with a multiple of 32 rows"
            )
        used = scale.view(torch.uint8).flatten()[: experts * n * width]
        return used.view(experts, n // 32, width // 8, *SCALE_TILES["n32k8"])
    check_tensor(name, scale, ("float32",), 1, 2, 3)
    shapes = {"tensor": (1, 1), "row": (n, 1), "128x128": (ceil_div(n, 128), ceil_div(k, 128))}
    rows, columns = shapes[scaling]
    check_shape(f"{name}, flattened,", scale.flatten(), [experts * rows * columns])
    return scale.reshape(experts, rows, columns)


def _in_halves(gate_up: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
    """From runs of 16 gate rows and 16 up rows in turn, an order that no kernel of ours reads."""
    experts, _, k = Weight(gate_up, None, None).shape
    if gate_up.is_cuda and not torch.compiler.is_compiling():
        warn("w1 is copied at each call, as gate_mode is not 'separated'", CopyWarning)
    data = as_copyable(gate_up).unflatten(1, (-1, 2)).transpose(1, 2).flatten(1, 2)
    # A tile of scales has the axes: block among 4, row, which 4 blocks, and gate or up.
    plain = scale.view(*scale.shape[:3], 4, 16, 2, 2).permute(0, 6, 1, 4, 2, 5, 3)
    return data, plain.reshape(experts, 16 * data.shape[1], -1)[..., : ceil_div(k, 32)]


def fused_moe(
    hidden_states: Tensor,
    w1: Tensor,
    w2: Tensor,
    topk_weight: Tensor,
    topk_ids: Tensor,
    expert_mask: Tensor | None = None,
    activation: Any = ActivationType.Silu,
    quant_type: Any = QuantType.No,
    doweight_stage1: bool = False,
    w1_scale: Tensor | None = None,
    w2_scale: Tensor | None = None,
    a1_scale: Tensor | None = None,
    a2_scale: Tensor | None = None,
    block_size_M: int | None = None,
    num_local_tokens: Tensor | None = None,
    moe_sorting_dispatch_policy: int = 0,
    dtype: torch.dtype | None = None,
    hidden_pad: int = 0,
    intermediate_pad: int = 0,
    bias1: Tensor | None = None,
    bias2: Tensor | None = None,
    splitk: int = 0,
    swiglu_limit: float | None = None,
    beta: float | None = None,
    linear_beta: float | None = None,
    gate_mode: Any = "separated",
    shared_w1: Tensor | None = None,
    shared_w2: Tensor | None = None,
    shared_w1_scale: Tensor | None = None,
    shared_w2_scale: Tensor | None = None,
    shared_expert_id: int = -1,
    stage2_scatter: Any = None,
) -> Tensor:
    """Activations get scales of their own for each token, so static ones are not used.

    With FP4 weights the activations are FP4. Under Swiglu or interleaving they are FP8, for any T.
    """
    unset = {
        "beta": beta, "linear_beta": linear_beta, "shared_w1": shared_w1, "shared_w2": shared_w2,
        "shared_w1_scale": shared_w1_scale, "shared_w2_scale": shared_w2_scale,
        "stage2_scatter": stage2_scatter,
    }  # fmt: skip
    for name, value in unset.items():
        require_default(name, value, None)
    require_default("doweight_stage1", doweight_stage1, False)
    require_default("hidden_pad", hidden_pad, 0)
    require_default("intermediate_pad", intermediate_pad, 0)
    require_default("shared_expert_id", shared_expert_id, -1)
    function = _choice("activation", activation, ActivationType, _ACTIVATIONS)
    scaling = _choice("quant_type", quant_type, QuantType, _SCALINGS)
    gate_up, down = _data("w1", w1), _data("w2", w2)
    gate_mode = getattr(gate_mode, "value", gate_mode) or "separated"
    may_interleave = scaling == "mx" and gate_up.ndim > 3
    require_default("gate_mode", gate_mode, "separated", *["interleave"] * may_interleave)

    options: dict[str, Any] = {"gate_up_scaling": scaling, "down_scaling": scaling}
    if hidden_states.itemsize == 1:
        options["x_scale"] = a1_scale
    elif w1.dtype in _FP4 and function != "swiglu_oai" and gate_mode == "separated":
        options["a_type"] = "e2m1"
    if expert_mask is not None:
        is_local = expert_mask != 0
        options["expert_map"] = torch.where(is_local, is_local.cumsum(0) - 1, -1)
    if num_local_tokens is not None:
        rows = torch.arange(topk_ids.shape[0], device=topk_ids.device)[:, None]
        topk_ids = torch.where(rows < num_local_tokens.flatten()[0], topk_ids, -1)
    options["gate_up_scale"] = _scale("w1_scale", w1_scale, gate_up, scaling)
    if gate_mode == "interleave":
        gate_up, options["gate_up_scale"] = _in_halves(gate_up, options["gate_up_scale"])
    options["down_scale"] = _scale("w2_scale", w2_scale, down, scaling)
    options |= {"gate_up_bias": bias1, "down_bias": bias2, "out_dtype": dtype}
    options |= {"activation": function, "limit": swiglu_limit or None}
    try:
        return _moe.fused_moe(hidden_states, gate_up, down, topk_weight, topk_ids, **options)
    except (TypeError, ValueError) as error:
        raise renamed(error, _NAMES) from None
