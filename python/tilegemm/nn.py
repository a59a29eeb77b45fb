"""Modules for torch: Linear and Experts for inference, and an MXFP8 grouped layer that trains."""

from __future__ import annotations

from ._torch import require_torch

require_torch(__name__)

import torch  # noqa: E402
from torch import Tensor  # noqa: E402

from ._modules import Experts, Linear  # noqa: E402
from ._training_linear import GradFormat  # noqa: E402
from .training import GroupedLinear, grouped_linear  # noqa: E402

__all__ = ["Experts", "Linear", "MXFP8GroupedLinear", "mxfp8_grouped_linear"]


def mxfp8_grouped_linear(
    x: Tensor,
    weight: Tensor,
    group_offsets: Tensor,
    bias: Tensor | None = None,
    *,
    grad_format: GradFormat = "e4m3",
) -> Tensor:
    """Rows `group_offsets[g]` to `group_offsets[g+1]` of `x`, times `weight[g].T`, plus `bias[g]`.

    `x` is [M, K], `weight` [G, N, K] and `bias` [G, N], in bfloat16, float16 or float32. N and K
    are multiples of 16, and groups may have any size. Rows of no group give zeros and get zero
    gradients, as do the weights of an empty group. Operands are E4M3 with scales rounded "up";
    the incoming gradient is quantised to `grad_format`.
    """
    return grouped_linear(x, weight, group_offsets, bias, recipe="mx", grad_format=grad_format)


class MXFP8GroupedLinear(GroupedLinear):
    """`mxfp8_grouped_linear` with its parameters, which start as torch.nn.Linear's do."""

    def __init__(
        self,
        groups: int,
        in_features: int,
        out_features: int,
        bias: bool = False,
        *,
        grad_format: GradFormat = "e4m3",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(
            groups, in_features, out_features, bias,
            recipe="mx", grad_format=grad_format, device=device, dtype=dtype,
        )  # fmt: skip

    def forward(self, x: Tensor, group_offsets: Tensor) -> Tensor:
        """Unlike its base, it leaves a weight's `main_grad` alone."""
        return mxfp8_grouped_linear(
            x, self.weight, group_offsets, self.bias, grad_format=self.grad_format
        )

    def extra_repr(self) -> str:
        groups, out_features, in_features = self.weight.shape
        return f"{groups=}, {in_features=}, {out_features=}, bias={self.bias is not None}"
