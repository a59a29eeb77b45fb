"""Modules for torch: Linear and Experts for inference, and an MXFP8 grouped layer that trains."""

from __future__ import annotations

import math
from typing import Any

from ._arrays import FLOATS, check_array, check_choice, check_memory, round_up
from ._matmul import matmul
from ._quantize import quantize
from ._scalings import Format
from ._sharded import replicated_like, whole
from ._torch import require_torch

require_torch(__name__)

import torch  # noqa: E402
from torch import Tensor  # noqa: E402
from torch.autograd.function import once_differentiable  # noqa: E402

from ._modules import Experts, Linear  # noqa: E402

__all__ = ["Experts", "Linear", "MXFP8GroupedLinear", "mxfp8_grouped_linear"]

_BLOCK = 32


def _matmul_mx(*operands: Any, **options: Any) -> Tensor:
    result: Tensor = matmul(*operands, a_scaling="mx", b_scaling="mx", **options)
    return result


def _pad_groups(offsets: Tensor, rows: int) -> tuple[Tensor, Tensor, Tensor]:
    """Lays the groups out so that each starts an MX block, without reading sizes on the host.

    Returns the new offsets, and each new row's group and source. Padding has the source `rows`.
    """
    groups = offsets.numel() - 1
    offsets = offsets.long()
    sizes = (offsets.diff() + (_BLOCK - 1)) // _BLOCK * _BLOCK
    padded = torch.nn.functional.pad(sizes.cumsum(0), (1, 0))
    place = torch.arange(round_up(rows + (_BLOCK - 1) * groups, _BLOCK), device=offsets.device)
    group = (torch.searchsorted(padded, place, right=True) - 1).clamp(0, groups - 1)
    source = offsets[group] + (place - padded[group])
    return padded, group, torch.where(source < offsets[group + 1], source, rows).clamp(0, rows)


def _gather(x: Tensor, source: Tensor) -> Tensor:
    return torch.cat([x, x.new_zeros(1, x.shape[1])]).index_select(0, source)


def _sum_groups(padded_rows: Tensor, group: Tensor, groups: int) -> Tensor:
    """Unlike index_add, it gives the same bits on every run."""
    blocks = torch.unflatten(padded_rows, 0, (-1, _BLOCK)).sum(1, dtype=torch.float32)
    is_member = group[::_BLOCK] == torch.arange(groups, device=group.device)[:, None]
    with torch.autocast(group.device.type, enabled=False):
        members = is_member.float()
        # Multiplied by zero, one group's infinity would turn the other groups' sums into NaN.
        above = members @ (~(blocks < torch.inf)).float() > 0
        below = members @ (~(blocks > -torch.inf)).float() > 0
        finite = members @ blocks.nan_to_num(0.0, 0.0, 0.0)
    return finite + torch.where(above, torch.inf, 0.0) - torch.where(below, torch.inf, 0.0)


class _GroupedLinear(torch.autograd.Function):
    """Blocks run along the reduced axis, so each product quantises its operands afresh.

    That makes a copy anyway, so it also transposes, and all three take the layout every chip has.
    """

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, offsets: Tensor, bias: Tensor | None, form: Format
    ) -> Tensor:
        ctx.save_for_backward(x, weight, offsets)
        ctx.form, ctx.bias_dtype = form, None if bias is None else bias.dtype
        (a, a_scale), (b, b_scale) = quantize(x, "mx"), quantize(weight, "mx")
        return _matmul_mx(
            a, b, a_scale, b_scale, bias=bias, group_offsets=offsets, out_dtype=x.dtype
        )

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, offsets = ctx.saved_tensors
        wants_x, wants_weight, _, wants_bias, _ = ctx.needs_input_grad
        dx = dweight = dbias = None
        if wants_x:
            a, a_scale = quantize(dy, "mx", ctx.form)
            b, b_scale = quantize(weight.mT, "mx")
            dx = _matmul_mx(a, b, a_scale, b_scale, group_offsets=offsets, out_dtype=x.dtype)
        if wants_weight or wants_bias:
            k_offsets, group, source = _pad_groups(offsets, x.shape[0])
            padded_dy = _gather(dy, source)
        if wants_weight:
            a, a_scale = quantize(padded_dy.mT, "mx", ctx.form)
            b, b_scale = quantize(_gather(x, source).mT, "mx")
            dweight = _matmul_mx(
                a, b, a_scale, b_scale, k_offsets=k_offsets, out_dtype=weight.dtype
            )
        if wants_bias:
            dbias = _sum_groups(padded_dy, group, weight.shape[0]).to(ctx.bias_dtype)
        return dx, dweight, None, dbias, None


def mxfp8_grouped_linear(
    x: Tensor,
    weight: Tensor,
    group_offsets: Tensor,
    bias: Tensor | None = None,
    *,
    grad_format: Format = "e4m3",
) -> Tensor:
    """Rows `group_offsets[g]` to `group_offsets[g+1]` of `x`, times `weight[g].T`, plus `bias[g]`.

    `x` is [M, K], `weight` [G, N, K] and `bias` [G, N], in bfloat16, float16 or float32. N and K
    are multiples of 16, and groups may have any size. Rows of no group give zeros and get zero
    gradients, as do the weights of an empty group. Operands are E4M3 with scales rounded "up";
    the incoming gradient is quantised to `grad_format`.
    """
    check_array("x", x, FLOATS, (2,))
    check_array("weight", weight, FLOATS, (3,))
    check_choice("grad_format", grad_format, ("e4m3", "e5m2"))
    if weight.shape[2] != x.shape[1] or weight.shape[1] % 16 or weight.shape[2] % 16:
        raise ValueError(
            f"weight has shape {list(weight.shape)}; allowed: [G, N, {x.shape[1]}], with N and K "
            "multiples of 16"
        )
    if bias is not None and bias.shape != weight.shape[:2]:
        raise ValueError(f"bias has shape {list(bias.shape)}; allowed: {list(weight.shape[:2])}")
    check_memory("group_offsets", group_offsets)
    check_memory("bias", bias)
    apply: Any = _GroupedLinear.apply
    y = apply(whole(x), whole(weight), whole(group_offsets), whole(bias), grad_format)
    result: Tensor = replicated_like(x, y)
    return result


class MXFP8GroupedLinear(torch.nn.Module):
    """`mxfp8_grouped_linear` with its parameters, which start as torch.nn.Linear's do."""

    def __init__(
        self,
        groups: int,
        in_features: int,
        out_features: int,
        bias: bool = False,
        *,
        grad_format: Format = "e4m3",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.grad_format: Format = grad_format

        def parameter(*shape: int) -> torch.nn.Parameter:
            return torch.nn.Parameter(torch.empty(shape, device=device, dtype=dtype))

        self.weight = parameter(groups, out_features, in_features)
        self.bias = parameter(groups, out_features) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(self.weight.shape[2])
        for parameter in self.parameters():
            torch.nn.init.uniform_(parameter, -bound, bound)

    def forward(self, x: Tensor, group_offsets: Tensor) -> Tensor:
        return mxfp8_grouped_linear(
            x, self.weight, group_offsets, self.bias, grad_format=self.grad_format
        )

    def extra_repr(self) -> str:
        groups, out_features, in_features = self.weight.shape
        return f"{groups=}, {in_features=}, {out_features=}, bias={self.bias is not None}"
