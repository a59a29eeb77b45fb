"""The libraries that can compute a workload from the same tensors."""

import functools
import importlib.util
from collections.abc import Callable
from types import ModuleType

import torch

from h100.problems import Tensors, Workload

FAST = ", fast accumulation"

Launch = Callable[[Tensors], torch.Tensor]


def _scaled_mm(fast: bool, t: Tensors) -> torch.Tensor:
    b_scale = t["b_scale"] if t["b_scale"].dim() == 1 else t["b_scale"].t()
    return torch._scaled_mm(
        t["a"],
        t["b"].t(),
        t["a_scale"],
        b_scale,
        out_dtype=torch.bfloat16,
        use_fast_accum=fast,
        out=t["out"],
    )


def _scaled_grouped_mm(fast: bool, t: Tensors) -> torch.Tensor:
    scales = t["a_scale"].squeeze(-1), t["b_scale"].squeeze(-1)
    return torch._scaled_grouped_mm(
        t["a"],
        t["b"].mT,
        *scales,
        offs=t["group_offsets"][1:],
        out_dtype=torch.bfloat16,
        use_fast_accum=fast,
    )


def call_deep_gemm(deep_gemm: ModuleType, work: Workload, t: Tensors) -> torch.Tensor:
    operands = (t["a"], t["a_scale"]), (t["b"], t["b_scale"]), t["out"]
    if work.kind == "dense":
        deep_gemm.fp8_gemm_nt(*operands)
    elif work.kind == "grouped_contiguous":
        deep_gemm.m_grouped_fp8_gemm_nt_contiguous(*operands, t["m_indices"])
    else:
        deep_gemm.m_grouped_fp8_gemm_nt_masked(*operands, t["masked_m"], work.rows)
    return t["out"]


def _deep_gemm(work: Workload, overlap: bool, t: Tensors) -> torch.Tensor:
    deep_gemm = importlib.import_module("deep_gemm")
    deep_gemm.set_pdl(overlap)
    return call_deep_gemm(deep_gemm, work, t)


def rivals_for(work: Workload) -> dict[str, Launch]:
    """Those whose names end in FAST sum all of K inside the matrix unit."""
    rivals: dict[str, Launch] = {}
    of_torch = {"dense": _scaled_mm, "grouped_offsets": _scaled_grouped_mm}.get(work.kind)
    if of_torch:
        rivals[f"torch.{of_torch.__name__}"] = functools.partial(of_torch, False)
    if of_torch and not work.has_block_scales:
        rivals[f"torch.{of_torch.__name__}{FAST}"] = functools.partial(of_torch, True)
    if work.has_block_scales and importlib.util.find_spec("deep_gemm"):
        rivals["DeepGEMM"] = functools.partial(_deep_gemm, work, False)
        rivals["DeepGEMM with PDL"] = functools.partial(_deep_gemm, work, True)
    return rivals
