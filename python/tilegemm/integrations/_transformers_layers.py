"""Reads transformers' linear and experts modules as the arguments of ours."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor
from transformers.integrations.finegrained_fp8 import FP8Linear

from .._arrays import FLOATS, is_plain, type_name
from ._gates import recognise_gate

Arguments = dict[str, Any]


def has_experts_interface(module: torch.nn.Module) -> bool:
    """Whether `use_experts_implementation` has decorated its class."""
    return all(hasattr(module, name) for name in ("has_gate", "is_transposed", "_apply_gate"))


def _check_tensors(module: torch.nn.Module, known: Collection[str]) -> None:
    """A tensor that we do not know would be left out of the result."""
    for name, _ in (*module.named_parameters(), *module.named_buffers()):
        if name not in known:
            raise ValueError(f"it holds the tensor {name}; allowed: {', '.join(known)}")


def check_loaded(module: torch.nn.Module) -> None:
    for name, tensor in (*module.named_parameters(), *module.named_buffers()):
        if tensor.is_meta or not is_plain(tensor):
            found = "on the device meta" if tensor.is_meta else f"a {type(tensor).__name__}"
            raise ValueError(f"{name} is {found}; allowed: a plain tensor on a GPU or the CPU")


def _is_float(weight: Tensor) -> bool:
    return type_name(weight.dtype) in FLOATS


def linear_arguments(module: Any, scaling: str) -> Arguments:
    if type(module).forward not in (torch.nn.Linear.forward, FP8Linear.forward):
        raise ValueError(f"it is a {type(module).__name__}; allowed: torch.nn.Linear, FP8Linear")
    is_fp8 = isinstance(module, FP8Linear)
    scales = ("weight_scale_inv", "activation_scale") if is_fp8 else ()
    _check_tensors(module, ("weight", "bias", *scales))
    arguments = {"weight": module.weight, "bias": module.bias, "scaling": scaling}
    if _is_float(module.weight):
        return arguments
    if not is_fp8:
        raise ValueError(f"weight has dtype {module.weight.dtype} but no scale; allowed: a float")
    stored = tuple(module.block_size) if module.block_size else "tensor"
    return arguments | {"weight_scale": module.weight_scale_inv, "scaling": stored}


def _projection(module: Any, name: str, scaling: str) -> tuple[Tensor, Tensor | None, Any]:
    """The weights as [E, N, K], their scale and its scaling."""
    weight, scale = getattr(module, name), getattr(module, f"{name}_scale_inv", None)
    if _is_float(weight):
        return weight.mT if module.is_transposed else weight, None, scaling
    if scale is None or module.is_transposed:
        found = "no scale" if scale is None else "is transposed"
        raise ValueError(f"{name} has dtype {weight.dtype} and {found}; allowed: FP8Experts' form")
    if weight.dtype == torch.int8:  # Pairs of E2M1.
        return weight.view(torch.uint8), scale, (1, 32)
    # Without blocks, the gate's rows have one scale and the up rows another.
    return weight, scale, module.block_size or (weight.shape[1] // scale.shape[1], weight.shape[2])


def experts_arguments(module: Any, scaling: str) -> Arguments:
    names = {"gate_up": "gate_up_proj" if module.has_gate else "up_proj", "down": "down_proj"}
    suffixes = ("", "_bias", "_scale_inv", "_activation_scale")
    _check_tensors(module, [name + suffix for name in names.values() for suffix in suffixes])
    arguments: Arguments = {}
    for (ours, theirs), key in zip(names.items(), ("scaling", "down_scaling"), strict=True):
        weight, scale, arguments[key] = _projection(module, theirs, scaling)
        bias = getattr(module, f"{theirs}_bias") if module.has_bias else None
        arguments |= {ours: weight, f"{ours}_scale": scale, f"{ours}_bias": bias}
    return arguments | recognise_gate(module, arguments["gate_up"].shape[1])
