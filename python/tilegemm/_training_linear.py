"""The three FP8 products of a linear layer, dense or grouped."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ._arrays import FLOATS, check_array, check_choice, check_memory
from ._matmul import matmul
from ._sharded import replicated_like, whole
from ._training_operands import Copies, quantize_copies

Recipe: TypeAlias = Literal["128x128", "mx"]
GradFormat: TypeAlias = Literal["e4m3", "e5m2"]

# By the weights' scaling, that of activations and of their gradients.
_ACTIVATIONS = {"128x128": "1x128", "mx": "mx"}


class Options(NamedTuple):
    recipe: str
    grad_format: str
    dtype: torch.dtype
    needs_backward: bool

    def scalings(self) -> tuple[str, str]:
        """That of activations and of their gradients, and that of weights."""
        return _ACTIVATIONS[self.recipe], self.recipe


def options_for(x: Tensor, recipe: Recipe, grad_format: GradFormat) -> Options:
    check_choice("recipe", recipe, tuple(_ACTIVATIONS))
    check_choice("grad_format", grad_format, ("e4m3", "e5m2"))
    # The operands are rounded to FP8 from the types that they have, so autocast sets only this.
    kind = x.device.type
    casts = kind != "meta" and torch.is_autocast_enabled(kind)
    dtype = torch.get_autocast_dtype(kind) if casts else x.dtype
    return Options(recipe, grad_format, dtype, torch.is_grad_enabled())


def _product(a: Any, b: Any, scalings: tuple[str, str], **options: Any) -> Tensor:
    result: Tensor = matmul(
        a[0], b[0], a[1], b[1], a_scaling=scalings[0], b_scaling=scalings[1], **options
    )
    return result


def weight_gradient(
    grads: Copies, inputs: Any, scaling: str, dtype: torch.dtype, main_grad: Tensor | None
) -> Tensor | None:
    """From the transposed copies. With `main_grad`, it is added to that and there is no result."""
    operands = grads.transposed, inputs, (scaling, scaling)
    if main_grad is None:
        return _product(*operands, k_offsets=grads.k_offsets, out_dtype=dtype)
    _product(*operands, k_offsets=grads.k_offsets, out=main_grad, accumulate=True)
    return None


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
        options: Options,
    ) -> Tensor:
        scalings = options.scalings()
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
        scaling, _ = scalings = ctx.options.scalings()
        form = ctx.options.grad_format
        sum_dtype = ctx.dtypes[2] if wants_bias and offsets is not None else None
        grads = quantize_copies(dy, scaling, form, wants_x, wants_weight, offsets, sum_dtype)
        dx, dweight, dbias = None, None, grads.group_sums
        if wants_x:
            options = {"group_offsets": offsets, "out_dtype": ctx.dtypes[0]}
            dx = _product(grads.by_rows, saved[2:], scalings, **options)
        if wants_weight:
            dweight = weight_gradient(grads, saved[:2], scaling, ctx.dtypes[1], ctx.main_grad)
        if wants_bias and offsets is None:
            dbias = dy.sum(0, dtype=torch.float32).to(ctx.dtypes[2])
        return dx, dweight, dbias, None, None, None


def check_parameters(
    names: tuple[str, str],
    inputs: int,
    weight: Tensor,
    bias: Tensor | None,
    main_grad: Tensor | None,
) -> None:
    """`names` are those of the weight and of the bias."""
    *groups, columns, k = weight.shape
    if k != inputs or columns % 16 or k % 16:
        raise ValueError(
            f"{names[0]} has shape {list(weight.shape)}; allowed: [{'G, ' * len(groups)}N, "
            f"{inputs}], with N and K multiples of 16"
        )
    if bias is not None and bias.shape != weight.shape[:-1]:
        raise ValueError(
            f"{names[1]} has shape {list(bias.shape)}; allowed: {list(weight.shape[:-1])}"
        )
    check_memory(names[1], bias)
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
    main_grad: Tensor | None,
    options: Options,
) -> Tensor:
    check_array("x", x, FLOATS, (2,))
    check_array("weight", weight, FLOATS, (2 if offsets is None else 3,))
    check_parameters(("weight", "bias"), x.shape[1], weight, bias, main_grad)
    check_memory("group_offsets", offsets)
    if offsets is not None and offsets.shape != (weight.shape[0] + 1,):
        raise ValueError(
            f"group_offsets has shape {list(offsets.shape)}; allowed: [G+1] = "
            f"[{weight.shape[0] + 1}]"
        )
    apply: Any = _Linear.apply
    y = apply(whole(x), whole(weight), whole(bias), whole(offsets), main_grad, options)
    result: Tensor = replicated_like(x, y)
    return result
