"""tilegemm.matmul and matmul_groups."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack, overload

import numpy as np

from ._aiter_order import refuse_aiter_order
from ._arguments import DEFAULTS, OPTIONS, GateUpOrder, Keywords, Layout, WorkSplit, arguments_of
from ._arrays import Array, ArrayT, is_tensor
from ._eager import multiply, multiply_groups
from ._native import are_ordinary
from ._torch import HAS_TORCH
from ._warnings import check_gradients

if TYPE_CHECKING:
    from ._kernels import Kernel
if HAS_TORCH:
    import torch

    from . import _dispatch

_OF_LAUNCH = ("workspace", "kernel")


@overload
def matmul(
    a: ArrayT,
    b: Array,
    a_scale: Array | float | None = None,
    b_scale: Array | float | None = None,
    *,
    out_scaling: None = None,
    workspace: Array | None = None,
    kernel: Kernel | None = None,
    **options: Unpack[Keywords],
) -> ArrayT: ...
@overload
def matmul(
    a: ArrayT,
    b: Array,
    a_scale: Array | float | None = None,
    b_scale: Array | float | None = None,
    *,
    out_scaling: str,
    workspace: Array | None = None,
    kernel: Kernel | None = None,
    **options: Unpack[Keywords],
) -> tuple[ArrayT, ArrayT]: ...
def matmul(a: Any, b: Any, a_scale: Any = None, b_scale: Any = None, **options: Any) -> Any:
    """Computes `(a * a_scale) @ (b * b_scale).T + bias`, summed in float32 and rounded once.

    GPU tensors launch on their device's current stream, and CPU tensors run on the emulator. An
    input is copied only if no kernel can read it in place, as at an odd address; transposed views
    are read in place. The result is not differentiable; see `tilegemm.nn`.

        index tensor           a          b          result
        none                   [M, K]     [N, K]     [M, N]
        none                   [..., K]   [N, K]     [..., N]
        none                   [G, M, K]  [G, N, K]  [G, M, N]
        group_offsets [G+1]    [M, K]     [G, N, K]  [M, N]
        m_indices [M]          [M, K]     [G, N, K]  [M, N]
        masked_m [G]           [G, M, K]  [G, N, K]  [G, M, N]
        k_offsets [G+1]        [M, K]     [N, K]     [G, M, N]

    Args:
        a, b: float8_e4m3fn, float8_e5m2, or pairs of E2M1 as uint8 or float4_e2m1fn_x2. `b` may
            come from `shuffle_weight`. `a` may also be bfloat16 or float16, with no scale.
        a_scale, b_scale: float32, bfloat16, float16 or E8M0. The shape gives the blocks. An MX
            scale may come from `shuffle_scale`. A block format's may be float8_e4m3fn.
        a_scaling, b_scaling: What each value of the scale covers, for a shape that could be read in
            two ways: a scaling of `quantize`, such as "row". A shape that does not fit is refused.
        bias: [N] or [G, N].
        a_rows: [M], int32 or int64. Row m of the product reads row `a_rows[m]` of `a` and of its
            scale, or zeros if there is no such row.
        global_scale: float32, one value or [G]. It multiplies the sums before the bias.
        a_global_scale, b_global_scale: The same, for an operand in a block format.
        activation: Such as "silu", applied after the bias. A gated one halves the result's columns.
        alpha, beta, limit: The activation's parameters, where they are not its defaults.
        gate_up_order: "halves" (the default: all gate rows of `b` come first) or "interleaved".
        epilogue: A region of `arith` and `math` ops, as MLIR text, that computes each element.
            With one, `out` may also be FP8.
        inputs: By name, the tensors that give the region its further arguments. They broadcast
            against the result.
        out_scaling: "1x128" or "mx". The result is then `(data, scale)`, as from `quantize`.
        out_format: With `out_scaling`: "e4m3" (the default), "e5m2" or "e2m1".
        layout: "nn" swaps the last two axes of `b` and its scale, and "tn" those of both operands.
        out: Takes the result, so with `out_scaling` it is a pair. Rows of no group keep their
            contents; in a new result they are 0.
        out_dtype: bfloat16 (the default), float16 or float32.
        accumulate: Adds the result to `out`.
        check_indices: On a GPU, waits for the stream and refuses bad values in the index tensor.
        batch_invariant: A row's bits then depend on no other row, nor on M or the row's place.
            The default is whether TILEGEMM_BATCH_INVARIANT is 1.
        fast_accum: Lets sm_90a sum all of K inside its matrix unit, which keeps fewer bits. It
            changes nothing on AMD, or with scales that vary along K.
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
    named = arguments_of(a, b, a_scale, b_scale, options, _OF_LAUNCH)
    if HAS_TORCH and (_dispatch.is_traced() or not are_ordinary(named)):
        check_gradients("tilegemm.matmul", named)
        if _dispatch.needs_dispatch(list(named.values())):
            return _dispatch.dispatch(named)
    result = multiply(named)
    out = named.get("out")
    if out is not None and not isinstance(out, np.ndarray):
        torch.autograd.graph.increment_version(out)
        if "out_scale" in named and is_tensor(named["out_scale"]):
            torch.autograd.graph.increment_version(named["out_scale"])
    return result


def _show_keywords(function: Any, keywords: Sequence[str]) -> None:
    """For `help` and `inspect`. To take them one by one would cost every call time."""
    *operands, _ = inspect.signature(function).parameters.values()
    kind = inspect.Parameter.KEYWORD_ONLY
    shown = [inspect.Parameter(name, kind, default=DEFAULTS.get(name)) for name in keywords]
    function.__signature__ = inspect.Signature([*operands, *shown])


_show_keywords(matmul, (*OPTIONS, *_OF_LAUNCH))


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
    activation: str | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    limit: float | None = None,
    gate_up_order: GateUpOrder | None = None,
    epilogue: str | None = None,
    layout: Layout = "nt",
    accumulate: bool = False,
    batch_invariant: bool | None = None,
    fast_accum: bool = False,
    max_workgroups: int | None = None,
    config: str | None = None,
    work_split: WorkSplit | None = None,
    target: str | None = None,
) -> None:
    """One launch for a list of dense products whose tensors were allocated separately.

    `out[g]` takes the `matmul` of the lists' entries `g`. M and K may differ between groups, and
    be 0. Dtypes, N, scale blocks and row strides may not, and nothing may be shuffled. An
    `epilogue` can have no inputs.
    """
    lists = {"a": a, "b": b, "a_scale": a_scale, "b_scale": b_scale, "bias": bias, "out": out}
    named = {
        **lists, "a_scaling": a_scaling, "b_scaling": b_scaling, "activation": activation,
        "alpha": alpha, "beta": beta, "limit": limit, "gate_up_order": gate_up_order,
        "epilogue": epilogue, "layout": layout, "accumulate": accumulate,
        "max_workgroups": max_workgroups, "config": config, "work_split": work_split,
        "batch_invariant": batch_invariant, "fast_accum": fast_accum, "target": target,
    }  # fmt: skip
    check_gradients("tilegemm.matmul_groups", lists)
    tensors = [x for value in lists.values() if isinstance(value, (list, tuple)) for x in value]
    if HAS_TORCH and len(tensors) > 0 and _dispatch.needs_dispatch(tensors):
        return _dispatch.dispatch_groups(named)
    multiply_groups(named)
    for result in out:
        if not isinstance(result, np.ndarray):
            torch.autograd.graph.increment_version(result)
