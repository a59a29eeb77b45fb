"""The launches of a differentiable expert layer that sort its routes, and that multiply them."""

from __future__ import annotations

import torch
from torch import Tensor

from ._matmul import matmul
from ._native import MoeStage
from ._quantize_kernel import allocate, run
from ._training_operands import aligned, rounding_of


def _allocate_routes(x: Tensor, ids: Tensor, experts: int, scaling: str) -> list[Tensor]:
    shapes = (experts + 1,), (ids.numel(),), ids.shape
    quantised = allocate(x, scaling, "e4m3", rounding_of(scaling), [-1])
    return [*(ids.new_empty(shape, dtype=torch.int32) for shape in shapes), *quantised]


@torch.library.custom_op("tilegemm::route", mutates_args=())
def route(x: Tensor, ids: Tensor, experts: int, scaling: str) -> list[Tensor]:
    """Each expert's offset, each route's token, each slot's route or -1, and `x` quantised."""
    results = _allocate_routes(x, ids, experts, scaling)
    names = "offsets", "route_tokens", "route_places", "x_quantised", "x_quantised_scale"
    tensors = {"x": aligned(x), "topk_ids": ids.contiguous()} | dict(
        zip(names, results, strict=True)
    )
    run(MoeStage("route", tensors), x, None)
    return results


route.register_fake(_allocate_routes)


def _new_rows(a: Tensor, b: Tensor, rows: Tensor | None, dtype: torch.dtype) -> Tensor:
    return a.new_empty((a if rows is None else rows).shape[0], b.shape[1], dtype=dtype)


@torch.library.custom_op("tilegemm::multiply_routes", mutates_args=())
def multiply_routes(
    operands: list[Tensor],
    a_scaling: str,
    b_scaling: str,
    offsets: Tensor,
    tokens: Tensor | None,
    bias: Tensor | None,
) -> Tensor:
    """A BF16 row for each route. Those of skipped routes are not written, since none is read.

    `operands` are `a`, its scale, `b` and its scale. With `tokens`, `a` has a row for each token.
    """
    a, a_scale, b, b_scale = operands
    out = _new_rows(a, b, tokens, torch.bfloat16)
    matmul(
        a, b, a_scale, b_scale, a_scaling=a_scaling, b_scaling=b_scaling,
        group_offsets=offsets, a_rows=tokens, bias=bias, out=out,
    )  # fmt: skip
    return out


@multiply_routes.register_fake
def _(
    operands: list[Tensor],
    a_scaling: str,
    b_scaling: str,
    offsets: Tensor,
    tokens: Tensor | None,
    bias: Tensor | None,
) -> Tensor:
    return _new_rows(operands[0], operands[2], tokens, torch.bfloat16)


@torch.library.custom_op("tilegemm::multiply_and_combine", mutates_args=())
def multiply_and_combine(
    operands: list[Tensor],
    a_scaling: str,
    b_scaling: str,
    offsets: Tensor,
    bias: Tensor | None,
    places: Tensor,
    weights: Tensor | None,
    dtype: torch.dtype,
) -> Tensor:
    """The sum of each token's rows of `multiply_routes`, times any `weights`.

    It is one op, since the combine reads the weights before the kernel in front of it has ended.
    """
    out = _new_rows(operands[0], operands[2], places, dtype)
    tensors = {"out": out, "route_places": places.contiguous()}
    if weights is not None:
        tensors["topk_weights"] = weights.contiguous()
    tensors["route_results"] = multiply_routes(operands, a_scaling, b_scaling, offsets, None, bias)
    run(MoeStage("combine", tensors), out, None)
    return out


@multiply_and_combine.register_fake
def _(
    operands: list[Tensor],
    a_scaling: str,
    b_scaling: str,
    offsets: Tensor,
    bias: Tensor | None,
    places: Tensor,
    weights: Tensor | None,
    dtype: torch.dtype,
) -> Tensor:
    return _new_rows(operands[0], operands[2], places, dtype)
