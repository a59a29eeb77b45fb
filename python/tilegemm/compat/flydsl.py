"""FlyDSL's grouped FP8 GEMM."""

from __future__ import annotations

import torch
from torch import Tensor

from ._checks import FP8, check_tensor, matmul_as

__all__ = ["grouped_gemm_fp8_forward"]

_NAMES = {"b": "b_T", "group_offsets": "group_offs"}


def grouped_gemm_fp8_forward(
    a: Tensor,
    b_T: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    group_offs: Tensor,
    out_dtype: torch.dtype = torch.bfloat16,
) -> Tensor:
    """`out[o[g]:o[g+1]] = a[o[g]:o[g+1]] @ b_T[g].T * a_scale * b_scale`. Other rows are zero."""
    check_tensor("a", a, FP8, 2)
    check_tensor("b_T", b_T, FP8, 3)
    for name, scale in (("a_scale", a_scale), ("b_scale", b_scale)):
        check_tensor(name, scale, ("float32",), 0, 1, 2, 3)
        if scale.numel() != 1:
            raise ValueError(f"{name} has shape {list(scale.shape)}; allowed: one element")
    scales = a_scale.reshape(()), b_scale.reshape(())
    return matmul_as(_NAMES, a, b_T, *scales, group_offsets=group_offs, out_dtype=out_dtype)
