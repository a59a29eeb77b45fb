"""The sm_90a workloads as CUDA tensors, and what their results must be."""

import csv
import functools
import math
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

WORKLOADS = Path(__file__).parents[1] / "data" / "workloads.csv"
BLOCK = 128
MX_BLOCK = 32
MASKED_ROOM = 1024
# Under skewed routing, the experts' popularity is log-normal with this sigma.
SKEW = 0.8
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
    routing: str = "equal"
    """How the groups share the m rows: `equal`, or at random, `uniform` or `skewed`."""

    @property
    def rows(self) -> int:
        return math.ceil(self.m / self.groups)

    @property
    def has_block_scales(self) -> bool:
        return self.scaling == "f32_1x128_128x128"

    @property
    def is_widened(self) -> bool:
        """BF16 activations by MXFP4 weights."""
        return self.scaling == "e8m0_1x32"

    @property
    def weight_bytes(self) -> int:
        return self.groups * self.n * self.k // (2 if self.is_widened else 1)

    @functools.cached_property
    def counts(self) -> list[int]:
        """The rows of each group. The seed is the row's name."""
        if self.routing == "equal":
            return [self.rows] * self.groups
        rng, groups = random.Random(self.name), range(self.groups)
        popularity = [rng.lognormvariate(0, SKEW * (self.routing == "skewed")) for _ in groups]
        chosen = Counter(rng.choices(groups, popularity, k=self.m))
        return [chosen[group] for group in groups]

    @property
    def rooms(self) -> list[int]:
        """The rows that `a` has for each group, padding included."""
        padded = [math.ceil(count / BLOCK) * BLOCK for count in self.counts]
        if self.kind == "grouped_masked":
            return [max(MASKED_ROOM, *padded)] * self.groups
        return padded if self.kind == "grouped_contiguous" else self.counts

    def spans(self) -> Iterator[slice]:
        """Each group's rows, with the axes before K taken as one."""
        start = 0
        for count, room in zip(self.counts, self.rooms, strict=True):
            yield slice(start, start + count)
            start += room


def read_workloads(path: Path = WORKLOADS) -> list[Workload]:
    with path.open() as file:
        return [
            Workload(
                name=row["name"],
                kind=row["kind"],
                scaling=row["scaling"],
                routing=row.get("routing") or "equal",
                **{size: int(row[size]) for size in ("groups", "m", "n", "k")},
            )
            for row in csv.DictReader(file)
            if row["target"] == "sm_90a"
        ]


def _index_values(work: Workload) -> list[int]:
    if work.kind == "grouped_masked":
        return work.counts
    if work.kind == "grouped_offsets":
        return [0, *(span.stop for span in work.spans())]
    labels = [-1] * sum(work.rooms)
    for group, span in enumerate(work.spans()):
        labels[span] = [group] * work.counts[group]
    return labels


def make_mxfp4(rows: tuple[int, ...], k: int, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Random codes, and scales that keep a long sum near 1."""
    codes = torch.randint(256, (*rows, k // 2), dtype=torch.uint8, device=device)
    scales = torch.randint(118, 122, (*rows, k // MX_BLOCK), dtype=torch.uint8, device=device)
    return codes.view(torch.float4_e2m1fn_x2), scales.view(torch.float8_e8m0fnu)


def make_inputs(work: Workload, device: str = "cuda") -> Tensors:
    """Normal values that fill E4M3's range. Block scales of a lie as DeepGEMM prefers."""

    def elements(*shape: int) -> torch.Tensor:
        values = torch.empty(shape, dtype=torch.bfloat16, device=device).normal_(0, 128)
        return values.clamp_(-448, 448).to(torch.float8_e4m3fn)

    def scales(*shape: int) -> torch.Tensor:
        return torch.rand(shape, device=device).add_(0.5).div_(128)

    a_rows = (work.groups, work.rooms[0]) if work.kind == "grouped_masked" else (sum(work.rooms),)
    stack = () if work.kind == "dense" else (work.groups,)
    if work.is_widened:
        tensors = {"a": torch.randn(*a_rows, work.k, dtype=torch.bfloat16, device=device)}
        tensors["b"], tensors["b_scale"] = make_mxfp4((*stack, work.n), work.k, device)
    else:
        tensors = {"a": elements(*a_rows, work.k), "b": elements(*stack, work.n, work.k)}
    if work.scaling == "f32_per_tensor":
        tensors |= {"a_scale": scales(1), "b_scale": scales(1)}
    elif work.scaling == "f32_per_token_per_channel":
        tensors |= {"a_scale": scales(*a_rows, 1), "b_scale": scales(*stack, work.n, 1)}
    elif work.has_block_scales:
        *planes, rows = a_rows
        by_columns = scales(*planes, work.k // BLOCK, math.ceil(rows / 4) * 4)
        tensors["a_scale"] = by_columns[..., :rows].transpose(-1, -2)
        tensors["b_scale"] = scales(*stack, math.ceil(work.n / BLOCK), work.k // BLOCK)
    if work.kind != "dense":
        values = torch.tensor(_index_values(work), dtype=torch.int32)
        tensors[INDEX_NAMES[work.kind]] = values.to(device)
    tensors["out"] = torch.zeros(*a_rows, work.n, dtype=torch.bfloat16, device=device)
    return tensors


def arguments(work: Workload, tensors: Tensors) -> dict[str, Any]:
    """Those of `tilegemm.matmul`."""
    hint = {"expected_m": work.rows} if "masked_m" in tensors else {}
    return {**tensors, **hint}


def valid_rows(work: Workload, out: torch.Tensor) -> torch.Tensor:
    """The rows of all groups, one after another."""
    rows = out.flatten(0, -2)
    return torch.cat([rows[span] for span in work.spans()])


def _dequantized(work: Workload, values: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    if work.has_block_scales:
        if scale.shape[-2] != values.shape[-2]:
            scale = scale.repeat_interleave(BLOCK, -2)[..., : values.shape[-2], :]
        scale = scale.repeat_interleave(BLOCK, -1)
    return values.float() * scale


def reference(work: Workload, tensors: Tensors) -> torch.Tensor:
    """The valid rows of the result, in f32."""
    a = _dequantized(work, tensors["a"], tensors["a_scale"]).flatten(0, -2)
    b, b_scale = tensors["b"], tensors["b_scale"]
    if work.kind == "dense":
        return a @ _dequantized(work, b, b_scale).T
    b_scale = b_scale.expand(work.groups, *b_scale.shape[1:])
    groups = zip(work.spans(), b, b_scale, strict=True)
    return torch.cat([a[span] @ _dequantized(work, *weights).T for span, *weights in groups])


def error_of(work: Workload, out: torch.Tensor, expected: torch.Tensor) -> float:
    """The largest error, as a share of the element's magnitude plus the typical one."""
    typical = expected.square().mean().sqrt()
    return float(((valid_rows(work, out) - expected).abs() / (expected.abs() + typical)).max())
