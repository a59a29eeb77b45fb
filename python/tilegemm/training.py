"""Layers whose forward and backward products run in FP8. It needs torch.

A recipe is "128x128", DeepSeek's, with blocks of 1x128 for activations and gradients; or "mx", for
MXFP8. Weights and results keep their wider types, and autocast sets that of the result.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from ._arrays import FLOATS, check_array
from ._torch import require_torch

require_torch(__name__)

import torch  # noqa: E402
from torch import Tensor  # noqa: E402

from ._results import geometry  # noqa: E402
from ._sharded import replicated_like, whole  # noqa: E402
from ._training_experts import Layer, composed_experts, fused_experts  # noqa: E402
from ._training_linear import (  # noqa: E402
    GradFormat,
    Recipe,
    apply_linear,
    check_parameters,
    options_for,
)

__all__ = ["Experts", "GroupedLinear", "Linear", "experts", "grouped_linear", "linear", "swiglu"]

Activation: TypeAlias = str | Callable[[Tensor], Tensor]


def linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    recipe: Recipe = "128x128",
    grad_format: GradFormat = "e4m3",
    main_grad: Tensor | None = None,
) -> Tensor:
    """`x @ weight.T + bias`, for `x` of [..., K] and `weight` of [N, K], both multiples of 16.

    The incoming gradient is quantised to `grad_format`. If `main_grad` is given, in float32, the
    weight's gradient is added to that and not returned to autograd.
    """
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    y = apply_linear(rows, weight, bias, None, main_grad, options_for(x, recipe, grad_format))
    return y.reshape(*x.shape[:-1], y.shape[-1])


def grouped_linear(
    x: Tensor,
    weight: Tensor,
    group_offsets: Tensor,
    bias: Tensor | None = None,
    *,
    recipe: Recipe = "128x128",
    grad_format: GradFormat = "e4m3",
    main_grad: Tensor | None = None,
) -> Tensor:
    """`linear` of rows `group_offsets[g]` to `group_offsets[g+1]` with `weight[g]` and `bias[g]`.

    Groups may have any size, which only the device reads. Rows of no group give zeros and get zero
    gradients, as do the weights of an empty group.
    """
    check_array("x", x, FLOATS, (2,))
    options = options_for(x, recipe, grad_format)
    return apply_linear(x, weight, bias, group_offsets, main_grad, options)


def swiglu(sums: Tensor) -> Tensor:
    """`silu(gate) * up`, with the gates in the first half of each row."""
    gate, up = sums.float().chunk(2, -1)
    return (torch.nn.functional.silu(gate) * up).to(sums.dtype)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _column_ratio(activation: str) -> int:
    return geometry(activation, None, False, None).column_ratio


def experts(
    x: Tensor,
    gate_up: Tensor,
    down: Tensor,
    topk_weights: Tensor,
    topk_ids: Tensor,
    *,
    gate_up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    activation: Activation = "silu",
    recipe: Recipe = "128x128",
    grad_format: GradFormat = "e4m3",
    main_grads: tuple[Tensor | None, Tensor | None] = (None, None),
) -> Tensor:
    """The layer of `fused_moe`, with gradients for `x`, the weights, the biases and `topk_weights`.

    `activation` is a name that `fused_moe` takes, with the gates in the first half of `gate_up`.
    It may also be a function from the rows of the first product to those that `down` multiplies,
    which is slower. A route whose id names no expert is skipped. `main_grads` are those of
    `gate_up` and `down`.
    """
    check_array("x", x, FLOATS, (2,))
    check_array("gate_up", gate_up, FLOATS, (3,))
    check_array("down", down, FLOATS, (3,))
    check_array("topk_ids", topk_ids, ("int32", "int64"), (2,))
    if topk_ids.shape[0] != x.shape[0] or topk_weights.shape != topk_ids.shape:
        raise ValueError(
            f"topk_ids has shape {list(topk_ids.shape)} and topk_weights "
            f"{list(topk_weights.shape)}; allowed for both: [{x.shape[0]}, k]"
        )
    if gate_up.shape[0] == 0:
        raise ValueError(f"gate_up has shape {list(gate_up.shape)}; allowed: at least one expert")
    options = options_for(x, recipe, grad_format)
    layer = Layer(x, gate_up, down, topk_weights, gate_up_bias, down_bias)
    if callable(activation):
        return composed_experts(layer, topk_ids, main_grads, activation, options)
    check_parameters(("gate_up", "gate_up_bias"), x.shape[1], gate_up, gate_up_bias, main_grads[0])
    wanted = [gate_up.shape[0], x.shape[1], gate_up.shape[1] // _column_ratio(activation)]
    if list(down.shape) != wanted:
        raise ValueError(f"down has shape {list(down.shape)}; allowed: [E, H, I] = {wanted}")
    check_parameters(("down", "down_bias"), wanted[2], down, down_bias, main_grads[1])
    layer = Layer(*[whole(tensor) for tensor in layer])
    y: Tensor = replicated_like(
        x, fused_experts(layer, whole(topk_ids), main_grads, activation, options)
    )
    return y


class _Layer(torch.nn.Module):
    """Parameters start as torch.nn.Linear's do. A weight's gradient goes to any `main_grad`."""

    def __init__(self, recipe: Recipe, grad_format: GradFormat) -> None:
        super().__init__()
        self.recipe, self.grad_format = recipe, grad_format

    def _options(self) -> dict[str, Any]:
        return {"recipe": self.recipe, "grad_format": self.grad_format}

    def reset_parameters(self) -> None:
        for name, parameter in self.named_parameters():
            bound = 1 / math.sqrt(self.get_parameter(name.replace("bias", "weight")).shape[-1])
            torch.nn.init.uniform_(parameter, -bound, bound)

    def extra_repr(self) -> str:
        shapes = (f"{name}={list(value.shape)}" for name, value in self.named_parameters())
        return ", ".join([*shapes, f"recipe={self.recipe}"])


def _parameter(*shape: int, **placement: Any) -> torch.nn.Parameter:
    return torch.nn.Parameter(torch.empty(shape, **placement))


def _main_grad(weight: Tensor) -> Tensor | None:
    return getattr(weight, "main_grad", None)


class Linear(_Layer):
    """`linear` with its parameters. `placement` is their `device` and `dtype`."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        recipe: Recipe = "128x128",
        grad_format: GradFormat = "e4m3",
        **placement: Any,
    ) -> None:
        super().__init__(recipe, grad_format)
        self.weight = _parameter(out_features, in_features, **placement)
        self.bias = _parameter(out_features, **placement) if bias else None
        self.reset_parameters()

    def forward(self, x: Tensor) -> Tensor:
        options: dict[str, Any] = self._options() | {"main_grad": _main_grad(self.weight)}
        return linear(x, self.weight, self.bias, **options)


class GroupedLinear(_Layer):
    """`grouped_linear` with its parameters."""

    def __init__(
        self,
        groups: int,
        in_features: int,
        out_features: int,
        bias: bool = False,
        *,
        recipe: Recipe = "128x128",
        grad_format: GradFormat = "e4m3",
        **placement: Any,
    ) -> None:
        super().__init__(recipe, grad_format)
        self.weight = _parameter(groups, out_features, in_features, **placement)
        self.bias = _parameter(groups, out_features, **placement) if bias else None
        self.reset_parameters()

    def forward(self, x: Tensor, group_offsets: Tensor) -> Tensor:
        options: dict[str, Any] = self._options() | {"main_grad": _main_grad(self.weight)}
        return grouped_linear(x, self.weight, group_offsets, self.bias, **options)


class Experts(_Layer):
    """`experts` with its parameters, and SwiGLU."""

    def __init__(
        self,
        count: int,
        hidden: int,
        intermediate: int,
        *,
        recipe: Recipe = "128x128",
        grad_format: GradFormat = "e4m3",
        **placement: Any,
    ) -> None:
        super().__init__(recipe, grad_format)
        self.gate_up = _parameter(count, 2 * intermediate, hidden, **placement)
        self.down = _parameter(count, hidden, intermediate, **placement)
        self.reset_parameters()

    def forward(self, x: Tensor, topk_weights: Tensor, topk_ids: Tensor) -> Tensor:
        options: dict[str, Any] = self._options() | {
            "main_grads": (_main_grad(self.gate_up), _main_grad(self.down))
        }
        return experts(x, self.gate_up, self.down, topk_weights, topk_ids, **options)
