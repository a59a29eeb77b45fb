"""The differentiable expert layer: fused around a named activation, or composed around any."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ._training_linear import Options, apply_linear, weight_gradient
from ._training_operands import Copies, Prologue, quantize_copies
from ._training_routes import multiply_and_combine, multiply_routes, route

_ABSENT = (None, None)


class Layer(NamedTuple):
    """The tensors that have gradients, or something about each of them."""

    x: Any
    gate_up: Any
    down: Any
    topk_weights: Any
    gate_up_bias: Any
    down_bias: Any

    def reaches_activation(self) -> bool:
        """For the flags of the wanted gradients."""
        return bool(self.x or self.gate_up or self.topk_weights or self.gate_up_bias)


def _by_route(weights: Tensor, places: Tensor) -> Tensor:
    """Skipped slots have the place -1, so they go to a spare entry at the end."""
    return weights.new_zeros(weights.numel() + 1).index_put((places,), weights)[:-1]


def _slot_gradients(
    parts: Tensor, places: Tensor, ids: Tensor, dy: Tensor, down_bias: Tensor | None
) -> Tensor:
    sums = parts.sum(1)[places]
    if down_bias is not None:
        experts = torch.where(places >= 0, ids, 0).long()
        sums = sums + (dy @ down_bias.to(dy.dtype).T).gather(1, experts)
    return torch.where(places >= 0, sums, 0)


class _Experts(torch.autograd.Function):
    """No tensor is ever copied for each route in 16 bits: the products and the quantiser gather."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        gate_up: Tensor,
        down: Tensor,
        weights: Tensor,
        gate_up_bias: Tensor | None,
        down_bias: Tensor | None,
        ids: Tensor,
        main_grads: tuple[Tensor | None, Tensor | None],
        activation: str,
        options: Options,
    ) -> Tensor:
        wants = Layer(*(options.needs_backward and it for it in ctx.needs_input_grad[:6]))
        scaling, recipe = scalings = options.scalings()
        first = quantize_copies(gate_up, recipe, "e4m3", True, wants.x, None)
        offsets, tokens, places, *rows = route(x, ids, gate_up.shape[0], scaling)
        sums = multiply_routes([*rows, *first.by_rows], *scalings, offsets, tokens, gate_up_bias)
        gathered, activated = Prologue(x_rows=tokens), Prologue(activation=activation)
        inputs = quantize_copies(x, scaling, "e4m3", False, wants.gate_up, offsets, None, gathered)
        inner = quantize_copies(sums, scaling, "e4m3", True, wants.down, offsets, None, activated)
        second = quantize_copies(down, recipe, "e4m3", True, wants.reaches_activation(), None)

        copies = [
            part for it in (inputs, inner, first, second) for part in it.transposed or _ABSENT
        ]
        ctx.save_for_backward(offsets, tokens, places, ids, weights, down_bias, sums, *copies)
        # They are no saved tensors, since other passes add to them in the meantime.
        ctx.main_grads, ctx.activation, ctx.options = main_grads, activation, options
        leaves = x, gate_up, down, weights, gate_up_bias, down_bias
        ctx.dtypes = [None if leaf is None else leaf.dtype for leaf in leaves]
        operands = [*inner.by_rows, *second.by_rows]
        y: Tensor = multiply_and_combine(
            operands, *scalings, offsets, down_bias, places, weights, options.dtype
        )
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        offsets, tokens, places, ids, weights, down_bias, sums, *copies = ctx.saved_tensors
        inputs, inner, first, second = (copies[index : index + 2] for index in range(0, 8, 2))
        wants, dtypes = Layer(*ctx.needs_input_grad[:6]), Layer(*ctx.dtypes)
        scaling, _ = scalings = ctx.options.scalings()
        form, row_weights = ctx.options.grad_format, _by_route(weights, places)
        dx = dgate_up = ddown = dweights = None

        steps = Prologue(x_rows=tokens, row_weights=row_weights)
        sum_dtype = dtypes.down_bias if wants.down_bias else None
        outer = quantize_copies(dy, scaling, form, False, wants.down, offsets, sum_dtype, steps)
        if wants.down:
            ddown = weight_gradient(outer, inner, scaling, dtypes.down, ctx.main_grads[1])
        ddown_bias, grads = outer.group_sums, Copies()
        del outer  # It is as large as the saved inputs.

        if wants.reaches_activation():
            # The router's weights come in behind this product, so all of a token's routes share dy.
            rows = quantize_copies(dy, scaling, form, True, False, None).by_rows
            dinner = multiply_routes([*rows, *second], *scalings, offsets, tokens, None)
            steps = Prologue(None, ctx.activation, row_weights, dinner)
            sum_dtype = dtypes.gate_up_bias if wants.gate_up_bias else None
            by_rows = wants.x or not wants.gate_up
            grads = quantize_copies(
                sums, scaling, form, by_rows, wants.gate_up, offsets, sum_dtype, steps
            )
        if wants.gate_up:
            dgate_up = weight_gradient(grads, inputs, scaling, dtypes.gate_up, ctx.main_grads[0])
        if wants.x:
            operands = [*grads.by_rows, *first]
            dx = multiply_and_combine(operands, *scalings, offsets, None, places, None, dtypes.x)
        if wants.topk_weights and grads.weight_gradient is not None:
            dweights = _slot_gradients(grads.weight_gradient, places, ids, dy, down_bias)
        return dx, dgate_up, ddown, dweights, grads.group_sums, ddown_bias, None, None, None, None


def fused_experts(
    layer: Layer, ids: Tensor, main_grads: Any, activation: str, options: Options
) -> Tensor:
    apply: Any = _Experts.apply
    x, gate_up, down, weights, *biases = layer
    y: Tensor = apply(
        x, gate_up, down, weights.float(), *biases, ids, main_grads, activation, options
    )
    return y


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


def composed_experts(
    layer: Layer,
    topk_ids: Tensor,
    main_grads: Any,
    activation: Callable[[Tensor], Tensor],
    options: Options,
) -> Tensor:
    """Two grouped linear layers, with torch's ops around them."""
    count, slots = layer.gate_up.shape[0], topk_ids.shape[1]
    is_valid = (topk_ids >= 0) & (topk_ids < count)
    ids, order = torch.where(is_valid, topk_ids, count).flatten().sort(stable=True)
    offsets = torch.searchsorted(ids, torch.arange(count + 1, dtype=ids.dtype, device=ids.device))
    inverse = torch.empty_like(order).scatter(0, order, torch.arange(len(order), device=ids.device))

    dispatch: Any = _Dispatch.apply
    rows = dispatch(layer.x, order, inverse, slots)
    rows = apply_linear(rows, layer.gate_up, layer.gate_up_bias, offsets, main_grads[0], options)
    rows = apply_linear(
        activation(rows), layer.down, layer.down_bias, offsets, main_grads[1], options
    )
    by_slot = torch.unflatten(dispatch(rows, inverse, order, 1), 0, topk_ids.shape)
    weights = torch.where(is_valid, layer.topk_weights, 0).float()
    return (by_slot * weights[..., None]).sum(1).to(options.dtype)
