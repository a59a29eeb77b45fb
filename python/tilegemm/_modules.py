"""tilegemm.nn.Linear and Experts, which are for inference."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal, Self, TypeAlias

import torch
from torch import Tensor

from ._arguments import GateUpOrder
from ._arrays import FLOATS, type_name
from ._kernels import check_warm_up_limit, warm_up
from ._matmul import matmul
from ._moe import fused_moe, warm_up_moe
from ._quantize import quantize
from ._scalings import Format
from ._weights import (
    Weight,
    WeightScaling,
    check_product,
    on_meta,
    own_tensor,
    prepare_weight,
    target_of,
)

ActivationType: TypeAlias = Literal[Format, "bf16"]

_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class _Quantized(torch.nn.Module):
    """Its buffers move between devices but keep their dtypes, as kernels read them bit by bit."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        def keeping_type(tensor: Tensor) -> Tensor:
            # Casts pass over integers. Only `Module.type` does not, and its result is dropped.
            bits = tensor.view(_INTEGERS[tensor.itemsize])
            moved = fn(bits)
            return (moved if moved.dtype == bits.dtype else bits.to(moved.device)).view(
                tensor.dtype
            )

        super()._apply(keeping_type, recurse)  # type: ignore[no-untyped-call]
        return self

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        """torch would cast 16-bit weights to FP8 without a scale, and lose them in silence."""
        for name, own in self.named_buffers(recurse=False):
            given = state.get(prefix + name)
            if not isinstance(given, Tensor) or given.dtype == own.dtype:
                continue
            if 1 in (given.itemsize, own.itemsize):
                errors: list[str] = others[-1]
                errors.append(f"{prefix}{name} has dtype {given.dtype}; allowed: {own.dtype}")
                return
        super()._load_from_state_dict(state, prefix, *others)

    def _keep(self, name: str, weight: Weight, bias_name: str, bias: Tensor | None) -> None:
        self.register_buffer(name, weight.data)
        self.register_buffer(f"{name}_scale", weight.scale)
        self.register_buffer(bias_name, own_tensor(bias_name, bias))


def _rows(name: str, x: Tensor) -> Tensor:
    if not isinstance(x, Tensor) or x.ndim == 0:
        found = "a scalar" if isinstance(x, Tensor) else f"a {type(x).__name__}"
        raise TypeError(f"{name} is {found}; allowed: a torch.Tensor with at least one axis")
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _check_tokens(x: Tensor, width: int, weights: Tensor) -> None:
    if type_name(x.dtype) not in FLOATS:
        raise TypeError(f"x has dtype {x.dtype}; allowed: {', '.join(FLOATS)}")
    if x.shape[-1] != width:
        raise ValueError(f"x has {x.shape[-1]} values along its last axis; allowed: {width}")
    if x.device != weights.device:
        raise ValueError(f"x is on {x.device}; allowed: {weights.device}, where the weights are")


def _product(
    x: Tensor, weight: Weight, bias: Tensor | None, a_type: ActivationType, options: dict[str, Any]
) -> dict[str, Any]:
    """Quantises the rows `x`, and gives the arguments of the `matmul` that follows."""
    _check_tokens(x, weight.shape[-1], weight.data)
    others: dict[str, Any] = {
        "b": weight.data,
        "b_scale": weight.scale,
        "b_scaling": weight.scaling,
        "b_global_scale": weight.global_scale,
        "bias": bias,
    }
    others |= {"out_dtype": x.dtype, **options}
    if a_type == "bf16":
        return {"a": x.bfloat16() if x.dtype == torch.float32 else x, **others}
    scaling: Any = weight.activation_scaling
    # Without a target, CPU tensors would be quantised by torch and not by the kernel.
    target = target_of(x.device, options.get("target")) if x.is_cpu else options.get("target")
    a, a_scale = quantize(x, scaling, a_type, target=target)
    return {"a": a, "a_scale": a_scale, "a_scaling": scaling, **others}


def linear(
    x: Tensor, weight: Weight, bias: Tensor | None, a_type: ActivationType = "e4m3", **options: Any
) -> Tensor:
    """Quantises `x` and multiplies it, with these options of `matmul`."""
    y: Tensor = matmul(**_product(_rows("x", x), weight, bias, a_type, options))
    return y if x.ndim == 2 else y.view(*x.shape[:-1], y.shape[-1])


def warm_up_linear(
    weight: Weight,
    bias: Tensor | None,
    dtype: torch.dtype,
    max_tokens: int,
    a_type: ActivationType = "e4m3",
    **options: Any,
) -> None:
    """For `linear`, with these options of `matmul`."""
    check_warm_up_limit("max_tokens", max_tokens)
    x = torch.zeros(2, weight.shape[-1], dtype=dtype, device=weight.data.device)
    warm_up(**_product(x, weight, bias, a_type, options), max_m=max_tokens)


class Linear(_Quantized):
    """`x @ weight.T + bias` in FP8 or FP4, for `x` of shape [..., K]. It is two launches.

    Args:
        weight: [N, K]. Float weights are quantised. Quantised ones, plain or shuffled, are kept.
        weight_scale: For quantised weights, as `b_scale` of `matmul`.
        bias: [N].
        global_scale: For quantised weights, as `b_global_scale` of `matmul`.
        scaling: A name, or a block's rows and columns. For float weights it is a scaling of
            `quantize`: by default "128x128", or "mx" for E2M1; or the name of a block format. For
            quantised ones it is what each scale covers, and by default the scale's shape decides.
        format: What float weights are quantised to.
        a_type: What `x` is quantised to, in blocks that follow the weights' along K. With "bf16"
            a 16-bit `x` is not rounded, and there is one launch. That is the default beside a
            block format, and otherwise "e4m3" is.
        batch_invariant, target: As in `fused_moe`.
    """

    weight: Tensor
    weight_scale: Tensor | None
    global_scale: Tensor | None
    bias: Tensor | None

    def __init__(
        self,
        weight: Tensor,
        weight_scale: Tensor | float | None = None,
        bias: Tensor | None = None,
        *,
        global_scale: Tensor | float | None = None,
        scaling: WeightScaling = None,
        format: Format = "e4m3",
        a_type: ActivationType | None = None,
        batch_invariant: bool | None = None,
        target: str | None = None,
    ) -> None:
        super().__init__()
        prepared = prepare_weight("weight", weight, weight_scale, scaling, format, 2, global_scale)
        self._keep("weight", prepared, "bias", bias)
        # Not `weight_global_scale`, which in checkpoints divides.
        self.register_buffer("global_scale", prepared.global_scale)
        self.out_features, self.in_features = prepared.shape
        self.scaling = prepared.scaling
        self.options: dict[str, Any] = {
            "a_type": prepared.usual_a_type if a_type is None else a_type,
            "batch_invariant": batch_invariant, "target": target,
        }  # fmt: skip
        check_product("weight", prepared, bias=on_meta(self.bias), **self.options)

    def _weight(self) -> Weight:
        return Weight(self.weight, self.weight_scale, self.scaling, self.global_scale)

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self._weight(), self.bias, **self.options)

    def warm_up(self, max_tokens: int, dtype: torch.dtype = torch.bfloat16) -> None:
        """Loads the kernels for every `x` of this type with up to so many rows."""
        warm_up_linear(self._weight(), self.bias, dtype, max_tokens, **self.options)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}, {self.weight.dtype}, scaling={self.scaling}"


class Experts(_Quantized):
    """`fused_moe` with its weights, for `x` of shape [..., H] and routes of shape [..., k].

    `gate_up` is [E, 2I, H] and `down` is [E, H, I]. Each is taken as `Linear` takes its weight,
    under `scaling` and `format`; `down_scaling` is for a `down` whose scaling is another. The other
    arguments are those of `fused_moe`. A float32 `x` is first rounded to bfloat16.
    """

    gate_up: Tensor
    down: Tensor

    def __init__(
        self,
        gate_up: Tensor,
        down: Tensor,
        *,
        gate_up_scale: Tensor | None = None,
        down_scale: Tensor | None = None,
        gate_up_global_scale: Tensor | float | None = None,
        down_global_scale: Tensor | float | None = None,
        gate_up_bias: Tensor | None = None,
        down_bias: Tensor | None = None,
        expert_map: Tensor | None = None,
        scaling: WeightScaling = None,
        down_scaling: WeightScaling = None,
        format: Format = "e4m3",
        activation: str = "silu",
        alpha: float | None = None,
        beta: float | None = None,
        limit: float | None = None,
        gate_up_order: GateUpOrder = "halves",
        a_type: ActivationType | None = None,
        batch_invariant: bool | None = None,
        target: str | None = None,
    ) -> None:
        super().__init__()
        first = prepare_weight(
            "gate_up", gate_up, gate_up_scale, scaling, format, 3, gate_up_global_scale
        )
        second = prepare_weight(
            "down", down, down_scale, down_scaling or scaling, format, 3, down_global_scale
        )
        self._keep("gate_up", first, "gate_up_bias", gate_up_bias)
        self._keep("down", second, "down_bias", down_bias)
        self.register_buffer("gate_up_global_scale", first.global_scale)
        self.register_buffer("down_global_scale", second.global_scale)
        self.register_buffer("expert_map", own_tensor("expert_map", expert_map), persistent=False)
        self.num_experts, self.hidden_size, self.intermediate_size = second.shape
        if a_type is None:
            a_type = "bf16" if "bf16" in (first.usual_a_type, second.usual_a_type) else "e4m3"
        self.options: dict[str, Any] = {
            "activation": activation, "alpha": alpha, "beta": beta, "limit": limit,
            "gate_up_order": gate_up_order, "a_type": a_type, "batch_invariant": batch_invariant,
            "gate_up_scaling": first.scaling, "down_scaling": second.scaling, "target": target,
        }  # fmt: skip

        # A layer that cannot run is refused now, and not at its first token.
        x = torch.empty(1, first.shape[-1], dtype=torch.bfloat16, device="meta")
        weights, ids = x.new_empty(1, 1), x.new_empty(1, 1, dtype=torch.int)
        described = {name: on_meta(tensor) for name, tensor in self._tensors().items()}
        fused_moe(x, topk_weights=weights, topk_ids=ids, **described, **self.options)
        for name, weight in ("gate_up", first), ("down", second):
            check_product(name, weight, a_type, target)

    def _tensors(self) -> dict[str, Any]:
        return {
            "gate_up": self.gate_up, "gate_up_scale": self.gate_up_scale,
            "gate_up_bias": self.gate_up_bias, "down": self.down, "down_scale": self.down_scale,
            "down_bias": self.down_bias, "expert_map": self.expert_map,
            "gate_up_global_scale": self.gate_up_global_scale,
            "down_global_scale": self.down_global_scale,
        }  # fmt: skip

    def _arguments(self, x: Tensor, topk_weights: Tensor, topk_ids: Tensor) -> dict[str, Any]:
        rows = _rows("x", x)
        _check_tokens(rows, self.hidden_size, self.down)
        for name, routes in ("topk_weights", topk_weights), ("topk_ids", topk_ids):
            # Routers often give one row for each token, whatever the axes of `x`.
            if getattr(routes, "ndim", 0) > 2 and routes.shape[:-1] != x.shape[:-1]:
                raise ValueError(
                    f"{name} has shape {list(routes.shape)}; allowed: [T, k], or the leading axes "
                    f"of x, {list(x.shape[:-1])}"
                )
        return {
            "x": rows.bfloat16() if x.dtype == torch.float32 else rows,
            "topk_weights": _rows("topk_weights", topk_weights),
            "topk_ids": _rows("topk_ids", topk_ids),
            "out_dtype": x.dtype,
            **self._tensors(),
            **self.options,
        }

    def forward(self, x: Tensor, topk_weights: Tensor, topk_ids: Tensor) -> Tensor:
        y: Tensor = fused_moe(**self._arguments(x, topk_weights, topk_ids))
        return y if x.ndim == 2 else y.view(x.shape)

    def warm_up(self, max_tokens: int, x: Tensor, topk_weights: Tensor, topk_ids: Tensor) -> None:
        """Loads the kernels for calls like this one, with up to so many tokens."""
        warm_up_moe(**self._arguments(x, topk_weights, topk_ids), max_tokens=max_tokens)

    def extra_repr(self) -> str:
        sizes = f"hidden_size={self.hidden_size}, intermediate_size={self.intermediate_size}"
        recipe = f"{self.gate_up.dtype}, scaling={self.options['gate_up_scaling']}"
        return f"num_experts={self.num_experts}, {sizes}, {self.options['activation']}, {recipe}"
