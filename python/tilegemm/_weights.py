"""Brings weights, 16-bit or as a checkpoint stores them, into a form that kernels read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from . import _devices
from ._aiter_order import refuse_aiter_order
from ._arguments import renamed, scale_as_tensor
from ._arrays import FLOATS, ceil_div, check_array, check_choice, copy, is_plain, type_name
from ._kernels import select_config
from ._quantize import quantize
from ._quantize_kernel import allocate
from ._scalings import BLOCK_FORMATS, FORMATS, TWO_LEVELS, default_rounding
from ._shuffle import WEIGHT_TYPES, is_shuffled_weight
from ._strides import is_readable
from ._two_levels import quantize_in_two_levels

# A name that `matmul` takes, or the rows and the elements of K that one scale covers.
WeightScaling: TypeAlias = str | tuple[int, int] | None

# The scalings whose names are not their blocks. 0 is the whole axis.
_NAMED: dict[tuple[int, ...], str] = {(0, 0): "tensor", (1, 0): "row", (1, 32): "mx"}
# Activations have no blocks of 64, and finer ones do no harm.
_OF_ACTIVATIONS = {"all": "row", "tensor": "row", "row": "row", "128": "1x128"}


# Not a NamedTuple, whose properties torch 2.8 cannot trace.
@dataclass(frozen=True)
class Weight:
    data: Tensor
    scale: Tensor | None
    scaling: str | None
    global_scale: Tensor | None = None

    @property
    def usual_a_type(self) -> str:
        """Beside a block format, rounding the activations would gain nothing."""
        has_fp8_scale = self.scale is not None and self.scale.dtype == torch.float8_e4m3fn
        return "bf16" if has_fp8_scale or self.scaling in BLOCK_FORMATS else "e4m3"

    @property
    def shape(self) -> tuple[int, ...]:
        """In elements, and as if it were not shuffled."""
        *groups, n, k = self.data.shape
        if is_shuffled_weight(self.data):
            *groups, down, across = groups
            n, k = n * down, k * across
        return *groups, n, k * (1 if type_name(self.data.dtype).startswith("float8") else 2)

    @property
    def activation_scaling(self) -> str:
        """Their blocks follow the weights' along K."""
        if self.scaling is not None:
            return _OF_ACTIVATIONS.get(str(self.scaling).rpartition("x")[2], "mx")
        *groups, _, k = self.shape
        if self.scale is None or self.scale.ndim < len(groups) + 2 or self.scale.shape[-1] == 1:
            return "row"
        is_mx = self.scale.ndim > 3 or self.scale.shape[-1] != ceil_div(k, 128)
        return "mx" if is_mx else "1x128"


def _name_of(block: Sequence[int]) -> str:
    return _NAMED.get(tuple(block), "x".join(str(side or "all") for side in block))


def _in_kernel_blocks(name: str, weight: Weight, block: tuple[int, int]) -> Weight:
    """Repeats the scales of other blocks, such as 16x256, over the largest that kernels read."""
    (*groups, n, k), scale = weight.shape, weight.scale
    if len(block) != 2 or min(block) < 1 or (block[1] < k and block[1] % 32):
        raise ValueError(
            f"{name} has blocks of {list(block)}; allowed: any rows by a multiple of 32 along K"
        )
    wanted = [*groups, ceil_div(n, block[0]), ceil_div(k, block[1])]
    if scale is None or list(scale.shape) != wanted:
        found = "is None" if scale is None else f"has shape {list(scale.shape)}"
        raise ValueError(f"{name} {found}; allowed for blocks of {list(block)}: {wanted}")
    chosen = []
    for axis, extent, size in (-2, n, block[0]), (-1, k, block[1]):
        divisor = next((side for side in (128, 64, 32) if size % side == 0), 1)
        chosen.append(step := 0 if size >= extent else divisor)
        if step not in (0, size):
            places = torch.arange(0, extent, step, device=scale.device) // size
            stored = scale.view(torch.uint8) if scale.itemsize == 1 else scale
            scale = stored.index_select(axis, places).view(scale.dtype)
    return Weight(weight.data, scale, _name_of(chosen), weight.global_scale)


def own_tensor(name: str, tensor: Any) -> Any:
    """What a module can keep as a buffer. None stays None."""
    if tensor is not None and not (isinstance(tensor, Tensor) and is_plain(tensor)):
        raise TypeError(f"{name} is a {type(tensor).__name__}; allowed: a plain torch.Tensor")
    return None if tensor is None else tensor.detach()


def prepare_weight(
    name: str,
    data: Tensor,
    scale: Any,
    scaling: WeightScaling,
    format: Any,
    rank: int,
    global_scale: Any = None,
) -> Weight:
    """Quantises float weights. Quantised ones are copied only if no kernel could read them."""
    data = own_tensor(name, data)
    check_array(name, data, (*FLOATS, *WEIGHT_TYPES), (rank, rank + 2))
    scale = own_tensor(f"{name}_scale", scale_as_tensor(data, scale))
    global_scale = own_tensor("a global scale", scale_as_tensor(data, global_scale))
    if type_name(data.dtype) in FLOATS:
        if scale is not None or global_scale is not None:
            given = f"{name}_scale" if scale is not None else f"a global scale for {name}"
            raise ValueError(f"{given} is given; allowed for {data.dtype} weights: None")
        chosen: Any = scaling or ("mx" if format == "e2m1" else "128x128")
        if isinstance(chosen, (tuple, list)):
            chosen = _name_of(chosen)
        if chosen in TWO_LEVELS:
            data, scale, global_scale = quantize_in_two_levels(chosen, data, None, None)
            return Weight(data, scale, chosen, global_scale)
        return Weight(*quantize(data, chosen, format), chosen)
    refuse_aiter_order(name, data)
    if not is_readable("b", data):
        data = copy(data)
    if isinstance(scaling, (tuple, list)):
        return _in_kernel_blocks(f"{name}_scale", Weight(data, scale, None, global_scale), scaling)
    return Weight(data, scale, scaling, global_scale)


def on_meta(tensor: Any) -> Any:
    """Its type, shape and strides, with no memory. What is no tensor stays as it is."""
    if not isinstance(tensor, Tensor):
        return tensor
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def target_of(device: torch.device, target: str | None = None) -> str:
    return _devices.target_for(device.index if device.type == "cuda" else _devices.HOST, target)


def check_product(
    name: str, weight: Weight, a_type: str, target: str | None, **options: Any
) -> None:
    """Refuses weights that the chip cannot multiply. It compiles nothing."""
    check_choice("a_type", a_type, (*FORMATS, "bf16"))
    *groups, _, k = weight.shape
    scaling, x = weight.activation_scaling, torch.empty(2, k, device="meta")
    a, a_scale = x.bfloat16(), None
    if a_type != "bf16":
        a, a_scale = allocate(x, scaling, a_type, default_rounding(scaling), [-1])
        options["a_scaling"] = scaling
    offsets = x.new_empty(groups[0] + 1, dtype=torch.int32) if groups else None
    options |= {"b_scaling": weight.scaling, "group_offsets": offsets}
    options["b_global_scale"] = None if groups else on_meta(weight.global_scale)
    options["target"] = target_of(weight.data.device, target)
    try:
        select_config(a, on_meta(weight.data), a_scale, on_meta(weight.scale), **options)
    except (TypeError, ValueError) as error:
        names = {"b": name, "b_scale": f"{name}_scale", "b_scaling": "scaling"}
        raise renamed(error, {"a": name, **names}) from None
