"""torch.ops.tilegemm.quantize, which is what tracers and tensor subclasses see of the kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._dispatch import needs_dispatch
from ._quantize_kernel import allocate, launch


@torch.library.custom_op("tilegemm::quantize", mutates_args=())
def _quantize(
    x: Tensor,
    scaling: str,
    format: str,
    scale_rounding: str,
    axes: Sequence[int],
    target: str | None,
) -> list[Tensor]:
    """The data and then the scale, for each of `axes`."""
    return launch(x, scaling, format, scale_rounding, axes, target)


@_quantize.register_fake
def _(x: Tensor, *options: Any) -> list[Tensor]:
    return allocate(x, *options[:-1])


def _batched(info: Any, in_dims: Any, x: Tensor, *options: Any) -> tuple[list[Tensor], list[int]]:
    """A batch is one more axis of the stack."""
    results = _quantize(x.movedim(in_dims[0], 0), *options)
    return results, [0] * len(results)


_quantize.register_vmap(_batched)


def quantize_tensor(x: Tensor, *options: Any) -> list[Tensor]:
    """Takes the op's arguments, and skips the dispatcher if nobody needs to see the call."""
    if needs_dispatch((x,)) or torch._C._functorch.is_functorch_wrapped_tensor(x):
        results: list[Tensor] = torch.ops.tilegemm.quantize(x, *options)
        return results
    return launch(x, *options)
