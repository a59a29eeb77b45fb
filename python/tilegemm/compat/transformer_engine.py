"""TransformerEngine's grouped GEMM for MXFP8, in one launch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._arguments import Layout, renamed
from .._arrays import FLOATS, ceil_div, check_choice, round_up
from .._matmul import matmul_groups
from .._sharded import store, whole
from .._torch import require, surely
from ._checks import FP8, check_shape, check_tensor, differs, require_default, split_pair

__all__ = ["general_grouped_gemm"]

Pair: TypeAlias = tuple[Tensor, Tensor]

# TransformerEngine is column-major, so its B is our a.
_LAYOUTS: dict[str, Layout] = {"TN": "nt", "NN": "nn", "NT": "tn"}
_NAMES = {"a": "B", "b": "A", "a_scale": "the scale of B", "b_scale": "the scale of A"}
_BLOCK = 32


def _operands(name: str, pairs: Sequence[Pair], is_columnwise: bool) -> tuple[list[Tensor], ...]:
    """Lists the data, and the scales without their padding."""
    all_data, all_scales = [], []
    for group, pair in enumerate(pairs):
        data, scales = split_pair(f"{name}[{group}]", pair)
        check_tensor(f"{name}[{group}][0]", data, FP8, 2)
        check_tensor(f"{name}[{group}][1]", scales, ("float8_e8m0fnu", "uint8"), 2)
        rows, columns = data.shape
        if is_columnwise:
            rows = ceil_div(rows, _BLOCK)
            padded = round_up(rows, 4), round_up(columns, 128)
        else:
            columns = ceil_div(columns, _BLOCK)
            padded = round_up(rows, 128), round_up(columns, 4)
        check_shape(f"{name}[{group}][1]", scales, (rows, columns), padded)
        all_data.append(data)
        require(rows <= scales.shape[0])
        require(columns <= scales.shape[1])
        all_scales.append(scales[:rows, :columns])
    return all_data, all_scales


def _results(out: Sequence[Tensor], rows: list[int], single_output: bool) -> Sequence[Tensor]:
    if not single_output:
        return out
    if len(out) != 1 or surely(out[0].shape[0] != sum(rows)):
        raise ValueError(
            f"out holds the shapes {[list(part.shape) for part in out]}; allowed with "
            f"single_output: one tensor of {sum(rows)} rows"
        )
    starts = [sum(rows[:group]) for group in range(len(rows))]
    for group, start in enumerate(starts):
        require(start <= out[0].shape[0])
        require(start + rows[group] <= out[0].shape[0])
    return [out[0][start : start + rows[group]] for group, start in enumerate(starts)]


def general_grouped_gemm(
    A: Sequence[Pair],
    B: Sequence[Pair],
    out: Sequence[Tensor],
    quantization_params: Sequence[Any] | None,
    out_dtype: torch.dtype,
    layout: str = "TN",
    m_splits: Sequence[int] | None = None,
    gelu: bool = False,
    grad: bool = False,
    accumulate: bool = False,
    bias: Sequence[Tensor] | None = None,
    use_bias: bool = False,
    use_split_accumulator: bool = False,
    D_dtype: Any = None,
    single_output: bool = False,
) -> tuple[Sequence[Tensor], Sequence[Tensor], Sequence[Tensor]]:
    """Returns `(out, bias, gelu_input)`; the last two hold empty tensors where they are unused.

    Each group's operand is a `(data, scales)` pair, with blocks of 32 along the reduced axis.

        layout  pass     A                    B                     out
        "TN"    forward  W [N, K] rowwise     X [T, K] rowwise      [T, N]
        "NN"    dgrad    W [N, K] columnwise  dY [T, N] rowwise     [T, K]
        "NT"    wgrad    X [T, K] columnwise  dY [T, N] columnwise  [N, K]

    Sums are always kept in float32, which is what `use_split_accumulator` asks for.
    """
    require_default("layout", layout, *_LAYOUTS)
    require_default("gelu", gelu, False)
    require_default("D_dtype", D_dtype, None, out_dtype)
    for group, quantizer in enumerate(quantization_params or ()):
        require_default(f"quantization_params[{group}]", quantizer, None)
    if grad:
        require_default("use_bias, which with grad asks for the bias's gradient,", use_bias, False)
    if use_bias != any(part is not None and part.numel() > 0 for part in bias or ()):
        raise ValueError(f"use_bias is {use_bias}; allowed: True with a bias, False without one")
    if len(A) != len(B) or not A:
        raise ValueError(f"A has {len(A)} groups and B has {len(B)}; allowed: the same, from 1")
    b, b_scale = _operands("A", A, is_columnwise=layout != "TN")
    a, a_scale = _operands("B", B, is_columnwise=layout == "NT")
    tokens = [data.shape[0] for data in a]
    if m_splits is not None and differs(m_splits, tokens):
        raise ValueError(f"m_splits is {list(m_splits)}; allowed: {tokens}, the rows of B")
    for group, result in enumerate(out):
        check_tensor(f"out[{group}]", result, FLOATS, 2)
    # With fused gradient accumulation, TransformerEngine's own layers pass float32 tensors.
    if out and not (layout == "NT" and out[0].dtype == torch.float32):
        check_choice("out_dtype", out_dtype, (out[0].dtype,))
    wholes = [whole(result) for result in out]
    results = _results(
        wholes, [data.shape[1 if layout == "NT" else 0] for data in a], single_output
    )

    try:
        matmul_groups(
            a,
            b,
            a_scale,
            b_scale,
            out=results,
            bias=bias if use_bias else None,
            layout=_LAYOUTS[layout],
            accumulate=accumulate,
        )
    except (TypeError, ValueError) as error:
        raise renamed(error, _NAMES) from None
    for group, result in enumerate(out):
        store(result, wholes[group])
    unused = [torch.empty(0)] * len(A)
    return out, bias if use_bias and bias else unused, unused
