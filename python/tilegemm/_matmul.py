"""tilegemm.matmul and matmul_groups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from ._arrays import HAS_TORCH, Array, ArrayT
from ._launch import launch, launch_groups, scalar_like
from ._native import Product

if TYPE_CHECKING:
    from ._kernels import Kernel
if HAS_TORCH:
    import torch

    from . import _ops

Layout: TypeAlias = Literal["nt", "nn", "tn"]
WorkSplit: TypeAlias = Literal["auto", "tiles", "walk", "split-k", "stream-k", "stream-k-atomic"]

NUMBERS = (float, int, np.floating)
# isinstance is slow to say no, so the usual types are ruled out first.
_NOT_NUMBERS = (torch.Tensor, type(None)) if HAS_TORCH else (type(None),)


def refuse_foreign_order(b: object) -> None:
    if getattr(b, "is_shuffled", False):
        raise ValueError(
            "b is in the order of aiter's shuffle_weight, which its shape does not show; "
            "allowed: plain weights, or the result of tilegemm.shuffle_weight"
        )


def matmul(
    a: ArrayT,
    b: Array,
    a_scale: Array | float | None = None,
    b_scale: Array | float | None = None,
    *,
    bias: Array | None = None,
    group_offsets: Array | None = None,
    m_indices: Array | None = None,
    masked_m: Array | None = None,
    k_offsets: Array | None = None,
    layout: Layout = "nt",
    out: ArrayT | None = None,
    out_dtype: Any = None,
    accumulate: bool = False,
    expected_m: int | None = None,
    max_workgroups: int | None = None,
    config: str | None = None,
    work_split: WorkSplit | None = None,
    workspace: Array | None = None,
    target: str | None = None,
    kernel: Kernel | None = None,
) -> ArrayT:
    """Computes `(a * a_scale) @ (b * b_scale).T + bias`, summed in float32 and rounded once.

    No tensor is copied. GPU tensors launch on their device's current stream, and CPU tensors run
    on the emulator. The result is not differentiable; see `tilegemm.nn`.

        index tensor           a          b          result
        none                   [M, K]     [N, K]     [M, N]
        group_offsets [G+1]    [M, K]     [G, N, K]  [M, N]
        m_indices [M]          [M, K]     [G, N, K]  [M, N]
        masked_m [G]           [G, M, K]  [G, N, K]  [G, M, N]
        k_offsets [G+1]        [M, K]     [N, K]     [G, M, N]

    Args:
        a, b: float8_e4m3fn, float8_e5m2, or pairs of E2M1 as uint8 or float4_e2m1fn_x2. `b` may
            come from `shuffle_weight`.
        a_scale, b_scale: float32, bfloat16, float16 or E8M0. The shape gives the blocks. An MX
            scale may come from `shuffle_scale`.
        bias: [N] or [G, N].
        layout: "nn" swaps the last two axes of `b` and its scale, and "tn" those of both operands.
        out: Takes the result. Rows of no group keep their contents; in a new result they are 0.
        out_dtype: bfloat16 (the default), float16 or float32.
        accumulate: Adds the result to `out`.
        expected_m: With `masked_m`, the likely rows in a group. It steers only the config.
        max_workgroups: Runs stream-K, or "walk" if that is asked for, on at most this many.
        config, work_split: Fix the kernel's config, whole or in part. Applied or refused.
        workspace: uint8, of at least `workspace_size` bytes. By default each call allocates one.
        target: The chip to emulate, or that the GPU must be.
        kernel: From `compile` or `load`. Nothing is compiled when it is given.

    Raises:
        TypeError, ValueError: An argument, which the message names, is not allowed.
        UnavailableError: A device or a library is missing.
        KernelFault: The emulator found a fault in the kernel.
    """
    refuse_foreign_order(b)
    if type(a_scale) not in _NOT_NUMBERS and isinstance(a_scale, NUMBERS):
        a_scale = scalar_like(a, float(a_scale))
    if type(b_scale) not in _NOT_NUMBERS and isinstance(b_scale, NUMBERS):
        b_scale = scalar_like(a, float(b_scale))
    image = None
    if kernel is not None:
        if not hasattr(kernel, "image"):
            raise TypeError(f"kernel is a {type(kernel).__name__}; allowed: a tilegemm.Kernel")
        image, target = kernel.image, target or kernel.target
    arguments = (
        a, b, a_scale, b_scale, bias, group_offsets, m_indices, masked_m, k_offsets,
        layout, accumulate, expected_m, max_workgroups, config, work_split,
    )  # fmt: skip
    if HAS_TORCH and _ops.needs_dispatch(a):
        key = None if kernel is None else kernel.key
        traced: ArrayT = _ops.dispatch(arguments, out, out_dtype, workspace, target, key)
        return traced
    result: ArrayT = launch(
        Product(*arguments), a, out, out_dtype, accumulate, workspace, target, image
    )
    if out is not None and not isinstance(out, np.ndarray):
        torch.autograd.graph.increment_version(out)
    return result


def matmul_groups(
    a: Sequence[Array],
    b: Sequence[Array],
    a_scale: Sequence[Array] | None = None,
    b_scale: Sequence[Array] | None = None,
    *,
    out: Sequence[Array],
    bias: Sequence[Array] | None = None,
    layout: Layout = "nt",
    accumulate: bool = False,
    max_workgroups: int | None = None,
    config: str | None = None,
    work_split: WorkSplit | None = None,
    target: str | None = None,
) -> None:
    """One launch for a list of dense products whose tensors were allocated separately.

    `out[g]` takes the `matmul` of the lists' entries `g`. M and K may differ between groups, and
    be 0. Dtypes, N, scale blocks and row strides may not, and nothing may be shuffled.
    """
    arguments = (
        a, b, a_scale, b_scale, bias, out, layout, accumulate, max_workgroups, config, work_split
    )  # fmt: skip
    if HAS_TORCH and isinstance(a, list | tuple) and len(a) > 0 and _ops.needs_dispatch(a[0]):
        return _ops.dispatch_groups(arguments, target)
    launch_groups(Product(*arguments), out, accumulate, target)
    for result in out:
        if not isinstance(result, np.ndarray):
            torch.autograd.graph.increment_version(result)
