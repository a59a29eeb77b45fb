"""tilegemm.matmul and matmul_groups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from ._aiter_order import refuse_aiter_order
from ._arguments import OF_GROUPS, OF_MATMUL, by_name
from ._arrays import Array, ArrayT
from ._eager import multiply, multiply_groups
from ._launch import scalar_like
from ._native import are_ordinary
from ._torch import HAS_TORCH
from ._warnings import check_gradients

if TYPE_CHECKING:
    from ._kernels import Kernel
if HAS_TORCH:
    import torch

    from . import _dispatch

Layout: TypeAlias = Literal["nt", "nn", "tn"]
WorkSplit: TypeAlias = Literal["auto", "tiles", "walk", "split-k", "stream-k", "stream-k-atomic"]

NUMBERS = (float, int, np.floating)
# isinstance is slow to say no, so the usual types are ruled out first.
_NOT_NUMBERS = (torch.Tensor, type(None)) if HAS_TORCH else (type(None),)


def matmul(
    a: ArrayT,
    b: Array,
    a_scale: Array | float | None = None,
    b_scale: Array | float | None = None,
    *,
    a_scaling: str | None = None,
    b_scaling: str | None = None,
    bias: Array | None = None,
    group_offsets: Array | None = None,
    m_indices: Array | None = None,
    masked_m: Array | None = None,
    k_offsets: Array | None = None,
    layout: Layout = "nt",
    out: ArrayT | None = None,
    out_dtype: Any = None,
    accumulate: bool = False,
    check_indices: bool = False,
    expected_m: int | None = None,
    max_workgroups: int | None = None,
    config: str | None = None,
    work_split: WorkSplit | None = None,
    workspace: Array | None = None,
    target: str | None = None,
    kernel: Kernel | None = None,
) -> ArrayT:
    """Computes `(a * a_scale) @ (b * b_scale).T + bias`, summed in float32 and rounded once.

    GPU tensors launch on their device's current stream, and CPU tensors run on the emulator. An
    input is copied only if no kernel can read it in place, as at an odd address; transposed views
    are read in place. The result is not differentiable; see `tilegemm.nn`.

        index tensor           a          b          result
        none                   [M, K]     [N, K]     [M, N]
        none                   [..., K]   [N, K]     [..., N]
        group_offsets [G+1]    [M, K]     [G, N, K]  [M, N]
        m_indices [M]          [M, K]     [G, N, K]  [M, N]
        masked_m [G]           [G, M, K]  [G, N, K]  [G, M, N]
        k_offsets [G+1]        [M, K]     [N, K]     [G, M, N]

    Args:
        a, b: float8_e4m3fn, float8_e5m2, or pairs of E2M1 as uint8 or float4_e2m1fn_x2. `b` may
            come from `shuffle_weight`.
        a_scale, b_scale: float32, bfloat16, float16 or E8M0. The shape gives the blocks. An MX
            scale may come from `shuffle_scale`.
        a_scaling, b_scaling: What each value of the scale covers, for a shape that could be read in
            two ways: a scaling of `quantize`, such as "row". A shape that does not fit is refused.
        bias: [N] or [G, N].
        layout: "nn" swaps the last two axes of `b` and its scale, and "tn" those of both operands.
        out: Takes the result. Rows of no group keep their contents; in a new result they are 0.
        out_dtype: bfloat16 (the default), float16 or float32.
        accumulate: Adds the result to `out`.
        check_indices: On a GPU, waits for the stream and refuses bad values in the index tensor.
        expected_m: With `masked_m`, the likely rows in a group. A hint: any value is taken.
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
    if getattr(b, "is_shuffled", False):
        refuse_aiter_order("b", b)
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
        a_scaling, b_scaling, check_indices,
    )  # fmt: skip
    tensors = (
        a, b, a_scale, b_scale, bias, group_offsets, m_indices, masked_m, k_offsets, out, workspace
    )  # fmt: skip
    if HAS_TORCH and (_dispatch.is_traced() or not are_ordinary(tensors)):
        if torch.is_grad_enabled():
            check_gradients("tilegemm.matmul", {**by_name(OF_MATMUL, arguments), "out": out})
        if _dispatch.needs_dispatch(tensors):
            key = None if kernel is None else kernel.key
            traced: ArrayT = _dispatch.dispatch(arguments, out, out_dtype, workspace, target, key)
            return traced
    result: ArrayT = multiply(arguments, out, out_dtype, workspace, target, image)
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
    a_scaling: str | None = None,
    b_scaling: str | None = None,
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
        a, b, a_scale, b_scale, bias, out,
        layout, accumulate, max_workgroups, config, work_split, a_scaling, b_scaling,
    )  # fmt: skip
    check_gradients("tilegemm.matmul_groups", by_name(OF_GROUPS[:6], arguments))
    tensors = [x for value in arguments[:6] if isinstance(value, (list, tuple)) for x in value]
    if HAS_TORCH and len(tensors) > 0 and _dispatch.needs_dispatch(tensors):
        return _dispatch.dispatch_groups(arguments, target)
    multiply_groups(arguments, target)
    for result in out:
        if not isinstance(result, np.ndarray):
            torch.autograd.graph.increment_version(result)
