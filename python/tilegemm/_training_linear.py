"""The three FP8 products of a linear layer, dense or grouped."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ._arrays import FLOATS, check_array, check_choice, check_memory
from ._group_sums import sum_groups
from ._matmul import matmul
from ._sharded import replicated_like, whole
from ._training_operands import quantize_copies

Recipe: TypeAlias = Literal["128x128", "mx"]
GradFormat: TypeAlias = Literal["e4m3", "e5m2"]

# By the weights' scaling, that of activations and of their gradients.
_ACTIVATIONS = {"128x128": "1x128", "mx": "mx"}


class _Options(NamedTuple):
    recipe: str
    grad_format: str
    dtype: torch.dtype
    needs_backward: bool


def _product(a: Any, b: Any, scalings: tuple[str, str], **options: Any) -> Tensor:
    result: Tensor = matmul(
        a[0], b[0], a[1], b[1], a_scaling=scalings[0], b_scaling=scalings[1], **options
    )
    return result


class _Linear(torch.autograd.Function):
    """Blocks run along the reduced axis, so each tensor is quantised once for each of its axes.

    The second copy is transposed, which gives all three products the layout that every chip has.
    Only those copies are saved.
    """

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        offsets: Tensor | None,
        main_grad: Tensor | None,
        options: _Options,
    ) -> Tensor:
        scalings = _ACTIVATIONS[options.recipe], options.recipe
        wants_x, wants_weight = (options.needs_backward and it for it in ctx.needs_input_grad[:2])
        inputs = quantize_copies(x, scalings[0], "e4m3", True, wants_weight, offsets)
        weights = quantize_copies(weight, scalings[1], "e4m3", True, wants_x, None)
        absent = (None, None)
        ctx.save_for_backward(
            offsets, *(inputs.transposed or absent), *(weights.transposed or absent)
        )
        # It is no saved tensor, since other passes add to it in the meantime.
        ctx.main_grad, ctx.options = main_grad, options
        ctx.dtypes = x.dtype, weight.dtype, None if bias is None else bias.dtype
        return _product(
            inputs.by_rows,
            weights.by_rows,
            scalings,
            bias=bias,
            group_offsets=offsets,
            out_dtype=options.dtype,
        )

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        offsets, *saved = ctx.saved_tensors
        wants_x, wants_weight, wants_bias = ctx.needs_input_grad[:3]
        recipe, form = ctx.options.recipe, ctx.options.grad_format
        scaling = _ACTIVATIONS[recipe]
        grads = quantize_copies(dy, scaling, form, wants_x, wants_weight, offsets)
        dx = dweight = dbias = None
        if wants_x:
            options = {"group_offsets": offsets, "out_dtype": ctx.dtypes[0]}
            dx = _product(grads.by_rows, saved[2:], (scaling, recipe), **options)
        if wants_weight:
            operands = grads.transposed, saved[:2], (scaling, scaling)
            if ctx.main_grad is None:
                dweight = _product(*operands, k_offsets=grads.k_offsets, out_dtype=ctx.dtypes[1])
            else:
                _product(*operands, k_offsets=grads.k_offsets, out=ctx.main_grad, accumulate=True)
        if wants_bias:
            sums = dy.sum(0, dtype=torch.float32) if offsets is None else sum_groups(dy, offsets)
            dbias = sums.to(ctx.dtypes[2])
        return dx, dweight, dbias, None, None, None


def _check(x: Tensor, weight: Tensor, bias: Tensor | None, main_grad: Tensor | None) -> None:
    *groups, columns, k = weight.shape
    if k != x.shape[1] or columns % 16 or k % 16:
        raise ValueError(
            f"weight has shape {list(weight.shape)}; allowed: [{'G, ' * len(groups)}N, "
            f"{x.shape[1]}], with N and K multiples of 16"
        )
    if bias is not None and bias.shape != weight.shape[:-1]:
        raise ValueError(f"bias has shape {list(bias.shape)}; allowed: {list(weight.shape[:-1])}")
    check_memory("bias", bias)
    if main_grad is not None and (main_grad.shape, main_grad.dtype) != (
        weight.shape,
        torch.float32,
    ):
        raise ValueError(
            f"main_grad is {main_grad.dtype} of shape {list(main_grad.shape)}; allowed: "
            f"torch.float32 of shape {list(weight.shape)}"
        )


def apply_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    offsets: Tensor | None,
    recipe: Recipe,
    grad_format: GradFormat,
    main_grad: Tensor | None,
) -> Tensor:
    check_array("x", x, FLOATS, (2,))
    check_array("weight", weight, FLOATS, (2 if offsets is None else 3,))
    check_choice("recipe", recipe, tuple(_ACTIVATIONS))
    check_choice("grad_format", grad_format, ("e4m3", "e5m2"))
    _check(x, weight, bias, main_grad)
    check_memory("group_offsets", offsets)
    if offsets is not None and offsets.shape != (weight.shape[0] + 1,):
        raise ValueError(
            f"group_offsets has shape {list(offsets.shape)}; allowed: [G+1] = "
            f"[{weight.shape[0] + 1}]"
        )
    # The operands are rounded to FP8 from the types that they have, so autocast sets only this.
    kind = x.device.type
    casts = kind != "meta" and torch.is_autocast_enabled(kind)
    dtype = torch.get_autocast_dtype(kind) if casts else x.dtype
    options = _Options(recipe, grad_format, dtype, torch.is_grad_enabled())
    apply: Any = _Linear.apply
    y = apply(whole(x), whole(weight), whole(bias), whole(offsets), main_grad, options)
    result: Tensor = replicated_like(x, y)
    return result
