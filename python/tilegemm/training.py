"""Layers whose forward and backward products run in FP8. It needs torch.

A recipe is "128x128", DeepSeek's, with blocks of 1x128 for activations and gradients; or "mx", for
MXFP8. Weights and results keep their wider types, and autocast sets that of the result.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ._arrays import FLOATS, check_array
from ._torch import require_torch

require_torch(__name__)

import torch  # noqa: E402
from torch import Tensor  # noqa: E402

from ._training_linear import GradFormat, Recipe, apply_linear  # noqa: E402

__all__ = ["Experts", "GroupedLinear", "Linear", "experts", "grouped_linear", "linear", "swiglu"]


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
    y = apply_linear(rows, weight, bias, None, recipe, grad_format, main_grad)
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
    return apply_linear(x, weight, bias, group_offsets, recipe, grad_format, main_grad)


def swiglu(sums: Tensor) -> Tensor:
    """`silu(gate) * up`, with the gates in the first half of each row."""
    gate, up = sums.float().chunk(2, -1)
    return (torch.nn.functional.silu(gate) * up).to(sums.dtype)


class _Dispatch(torch.autograd.Function):
    """Row r is `x[order[r] // copies]`. Its gradient is a gather too, and so needs no atomics."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, order: Tensor, inverse: Tensor, copies: int) -> Tensor:
        ctx.save_for_backward(inverse)
        ctx.copies = copies
        return x.index_select(0, order // copies)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        rows = dy.index_select(0, ctx.saved_tensors[0])
        return torch.unflatten(rows, 0, (-1, ctx.copies)).sum(1), None, None, None


def experts(
    x: Tensor,
    gate_up: Tensor,
    down: Tensor,
    topk_weights: Tensor,
    topk_ids: Tensor,
    *,
    gate_up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    activation: Callable[[Tensor], Tensor] = swiglu,
    recipe: Recipe = "128x128",
    grad_format: GradFormat = "e4m3",
    main_grads: tuple[Tensor | None, Tensor | None] = (None, None),
) -> Tensor:
    """The layer of `fused_moe`, with gradients for `x`, the weights, the biases and `topk_weights`.

    `activation` takes the rows of the first product, and gives those that `down` multiplies. A
    route whose id names no expert is skipped. `main_grads` are those of `gate_up` and `down`.
    """
    check_array("x", x, FLOATS, (2,))
    check_array("gate_up", gate_up, FLOATS, (3,))
    check_array("topk_ids", topk_ids, ("int32", "int64"), (2,))
    if topk_ids.shape[0] != x.shape[0] or topk_weights.shape != topk_ids.shape:
        raise ValueError(
            f"topk_ids has shape {list(topk_ids.shape)} and topk_weights "
            f"{list(topk_weights.shape)}; allowed for both: [{x.shape[0]}, k]"
        )
    count, slots = gate_up.shape[0], topk_ids.shape[1]
    is_valid = (topk_ids >= 0) & (topk_ids < count)
    ids, order = torch.where(is_valid, topk_ids, count).flatten().sort(stable=True)
    offsets = torch.searchsorted(ids, torch.arange(count + 1, dtype=ids.dtype, device=ids.device))
    inverse = torch.empty_like(order).scatter(0, order, torch.arange(len(order), device=ids.device))

    dispatch: Any = _Dispatch.apply
    rows = dispatch(x, order, inverse, slots)
    rows = apply_linear(rows, gate_up, gate_up_bias, offsets, recipe, grad_format, main_grads[0])
    rows = activation(rows)
    rows = apply_linear(rows, down, down_bias, offsets, recipe, grad_format, main_grads[1])
    by_slot = torch.unflatten(dispatch(rows, inverse, order, 1), 0, topk_ids.shape)
    weights = torch.where(is_valid, topk_weights, 0).float()
    return (by_slot * weights[..., None]).sum(1).to(rows.dtype)


class _Layer(torch.nn.Module):
    """Parameters start as torch.nn.Linear's do. A weight's gradient goes to any `main_grad`."""

    def __init__(self, recipe: Recipe, grad_format: GradFormat) -> None:
        super().__init__()
        self.recipe, self.grad_format = recipe, grad_format

    def _options(self) -> dict[str, Any]:
        return {"recipe": self.recipe, "grad_format": self.grad_format}

    def extra_repr(self) -> str:
        shapes = (f"{name}={list(value.shape)}" for name, value in self.named_parameters())
        return ", ".join([*shapes, f"recipe={self.recipe}"])


def _parameter(shape: tuple[int, ...], inputs: int, **placement: Any) -> torch.nn.Parameter:
    bound = 1 / math.sqrt(inputs)
    return torch.nn.Parameter(torch.empty(shape, **placement).uniform_(-bound, bound))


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
        self.weight = _parameter((out_features, in_features), in_features, **placement)
        self.bias = _parameter((out_features,), in_features, **placement) if bias else None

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
        self.weight = _parameter((groups, out_features, in_features), in_features, **placement)
        self.bias = _parameter((groups, out_features), in_features, **placement) if bias else None

    def forward(self, x: Tensor, group_offsets: Tensor) -> Tensor:
        options: dict[str, Any] = self._options() | {"main_grad": _main_grad(self.weight)}
        return grouped_linear(x, self.weight, group_offsets, self.bias, **options)


class Experts(_Layer):
    """`experts` with its parameters, and `swiglu`."""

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
        self.gate_up = _parameter((count, 2 * intermediate, hidden), hidden, **placement)
        self.down = _parameter((count, hidden, intermediate), intermediate, **placement)

    def forward(self, x: Tensor, topk_weights: Tensor, topk_ids: Tensor) -> Tensor:
        options: dict[str, Any] = self._options() | {
            "main_grads": (_main_grad(self.gate_up), _main_grad(self.down))
        }
        return experts(x, self.gate_up, self.down, topk_weights, topk_ids, **options)
