"""The sm_90a workloads as CUDA tensors, and what their results must be."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

import torch

WORKLOADS = Path(__file__).parents[1] / "data" / "workloads.csv"
BLOCK = 128
MASKED_ROOM = 1024
INDEX_NAMES = {
    "grouped_offsets": "group_offsets",
    "grouped_contiguous": "m_indices",
    "grouped_masked": "masked_m",
}

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Workload:
    name: str
    kind: str
    scaling: str
    groups: int
    m: int
    n: int
    k: int

    @property
    def rows(self) -> int:
        return self.m // self.groups

    @property
    def weight_bytes(self) -> int:
        return self.groups * self.n * self.k


def read_workloads(path: Path = WORKLOADS) -> list[Workload]:
    with path.open() as file:
        return [
            Workload(
                row["name"],
                row["kind"],
                row["scaling"],
                *(int(row[size]) for size in ("groups", "m", "n", "k")),
            )
            for row in csv.DictReader(file)
            if row["target"] == "sm_90a"
        ]


def make_inputs(work: Workload, device: str = "cuda") -> Tensors:
    """Normal values that fill E4M3's range. Block scales of a lie as DeepGEMM prefers."""

    def elements(*shape: int) -> torch.Tensor:
        values = torch.randn(shape, dtype=torch.bfloat16, device=device)
        return values.mul_(128).clamp_(-448, 448).to(torch.float8_e4m3fn)

    def scales(*shape: int) -> torch.Tensor:
        return torch.rand(shape, device=device).add_(0.5).div_(128)

    a_rows = (work.groups, MASKED_ROOM) if work.kind == "grouped_masked" else (work.m,)
    stack = () if work.kind == "dense" else (work.groups,)
    tensors = {"a": elements(*a_rows, work.k), "b": elements(*stack, work.n, work.k)}
    if work.scaling == "f32_per_tensor":
        tensors |= {"a_scale": scales(1), "b_scale": scales(1)}
    elif work.scaling == "f32_per_token_per_channel":
        tensors |= {"a_scale": scales(*a_rows, 1), "b_scale": scales(*stack, work.n, 1)}
    else:
        *planes, rows = a_rows
        by_columns = scales(*planes, work.k // BLOCK, math.ceil(rows / 4) * 4)
        tensors["a_scale"] = by_columns[..., :rows].transpose(-1, -2)
        tensors["b_scale"] = scales(*stack, math.ceil(work.n / BLOCK), work.k // BLOCK)

    counts = torch.arange(work.groups + 1, dtype=torch.int32, device=device)
    if work.kind == "grouped_offsets":
        tensors["group_offsets"] = counts * work.rows
    elif work.kind == "grouped_contiguous":
        tensors["m_indices"] = torch.arange(work.m, dtype=torch.int32, device=device) // work.rows
    elif work.kind == "grouped_masked":
        tensors["masked_m"] = torch.full_like(counts[1:], work.rows)
    tensors["out"] = torch.zeros(*a_rows, work.n, dtype=torch.bfloat16, device=device)
    return tensors


def valid_rows(work: Workload, tensor: torch.Tensor) -> torch.Tensor:
    """A tensor with a row for each of a's, as [G, rows, ...]."""
    if work.kind == "grouped_masked":
        return tensor[:, : work.rows]
    return tensor.reshape(work.groups, work.rows, -1)


def _dequantized(work: Workload, values: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    if work.scaling == "f32_1x128_128x128":
        if scale.shape[-2] != values.shape[-2]:
            scale = scale.repeat_interleave(BLOCK, -2)[..., : values.shape[-2], :]
        scale = scale.repeat_interleave(BLOCK, -1)
    return values.float() * scale


def reference(work: Workload, tensors: Tensors) -> torch.Tensor:
    """The result in f32, as [G, rows, N]."""
    a = valid_rows(work, _dequantized(work, tensors["a"], tensors["a_scale"]))
    return a @ _dequantized(work, tensors["b"], tensors["b_scale"]).transpose(-1, -2)


def error_of(work: Workload, out: torch.Tensor, expected: torch.Tensor) -> float:
    """The largest error, as a share of the element's magnitude plus the typical one."""
    typical = expected.square().mean().sqrt()
    return float(((valid_rows(work, out) - expected).abs() / (expected.abs() + typical)).max())
