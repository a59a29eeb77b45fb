"""What training is timed on: grouped weight gradients and an expert layer, with their rivals."""

import functools
import importlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

import tilegemm
from h100.problems import BLOCK

Run = Callable[[], Sequence[Tensor]]


class Gradient(NamedTuple):
    """Each of `groups` weights is [m, n], and they share `rows` routed rows."""

    name: str
    groups: int
    m: int
    n: int
    rows: int


GRADIENTS = [
    Gradient("dsv3_ep32_gate_up", 8, 4096, 7168, 32768),
    Gradient("dsv3_ep32_down", 8, 7168, 2048, 32768),
    Gradient("qwen3_235b_ep8_gate_up", 16, 3072, 4096, 32768),
    Gradient("qwen3_235b_ep8_down", 16, 4096, 1536, 32768),
    Gradient("qwen3_30b_gate_up", 128, 1536, 2048, 131072),
    Gradient("qwen3_30b_down", 128, 2048, 768, 131072),
]
# Qwen3-30B-A3B.
TOKENS, EXPERTS, TOP_K, HIDDEN, INTERMEDIATE = 16384, 128, 8, 2048, 768
SPREAD = 0.5


def _normal(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


class GradientInputs:
    """Group sizes are log-normal, and padded to whole blocks, which DeepGEMM needs."""

    def __init__(self, shape: Gradient) -> None:
        torch.manual_seed(0)
        shares = (SPREAD * torch.randn(shape.groups)).softmax(0)
        self.sizes = [BLOCK * int(size) for size in (shares * shape.rows / BLOCK).ceil()]
        self.ends = [0, *itertools.accumulate(self.sizes)]
        k, sides = self.ends[-1], (shape.m, shape.n)
        self.operands = [(100 * _normal(rows, k)).clamp(-448, 448) for rows in sides]
        self.operands = [operand.to(torch.float8_e4m3fn) for operand in self.operands]
        self.scales = [(torch.rand(k // BLOCK, rows, device="cuda") / 100).T for rows in sides]
        self.out = torch.zeros(shape.groups, *sides, device="cuda")
        self.flop = 2 * shape.m * shape.n * k

    def ours(self, **options: Any) -> Run:
        offsets = torch.tensor(self.ends, dtype=torch.int32, device="cuda")
        given: Any = {"k_offsets": offsets, "out": self.out, "accumulate": True} | options
        a, b = self.operands
        return lambda: [tilegemm.matmul(a, b, self.scales[0], self.scales[1], **given)]

    def deep_gemm(self) -> Run:
        """It takes each group's matrix in one piece, and the sizes on the host too."""
        multiply = importlib.import_module("deep_gemm").k_grouped_fp8_gemm_nt_contiguous
        sizes = torch.tensor(self.sizes, dtype=torch.int32, device="cuda")
        pairs = []
        for data, scale in zip(self.operands, self.scales, strict=True):
            parts = torch.split(data.view(torch.uint8), self.sizes, 1)
            pairs.append((torch.cat([part.flatten() for part in parts]).view(data.dtype), scale))

        def run() -> list[Tensor]:
            multiply(*pairs, self.out, self.sizes, sizes, self.out)
            return [self.out]

        return run

    def error_of(self, run: Run) -> float:
        """Against f32, in the first and the last group, when adding to ones."""
        self.out.fill_(1)
        found, errors = run()[0], []
        for group in (0, len(self.sizes) - 1):
            first, end = self.ends[group : group + 2]
            a, b = (
                data[:, first:end].float()
                * scale[:, first // BLOCK : end // BLOCK].repeat_interleave(BLOCK, 1)
                for data, scale in zip(self.operands, self.scales, strict=True)
            )
            errors.append(_error(found[group], a @ b.T + 1))
        return float(torch.stack(errors).max())


def _error(found: Tensor, expected: Tensor) -> Tensor:
    error: Tensor = torch.dist(found.float(), expected) / expected.square().sum().sqrt()
    return error


class _Spread(torch.autograd.Function):
    """Copies each token to its routes. The gradient is a gather too, and needs no atomics."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, tokens: Tensor, places: Tensor) -> Tensor:
        ctx.save_for_backward(places)
        return x[tokens]

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        return dy[ctx.saved_tensors[0]].sum(1), None, None


class _Collect(torch.autograd.Function):
    """The reverse of `_Spread`."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, tokens: Tensor, places: Tensor) -> Tensor:
        ctx.save_for_backward(tokens)
        return rows[places].sum(1)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        return dy[ctx.saved_tensors[0]], None, None


def _sort(ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each route's slot, each slot's route, and where each expert's routes end."""
    experts, order = ids.flatten().sort(stable=True)
    ends = torch.searchsorted(experts, torch.arange(1, EXPERTS + 1, device=ids.device).int()).int()
    places = torch.empty_like(order).scatter(0, order, torch.arange(len(order), device=ids.device))
    return order, places.view_as(ids), ends


def usual_layer(x: Tensor, gate_up: Tensor, down: Tensor, weights: Tensor, ids: Tensor) -> Tensor:
    """As frameworks write it, with autograd's own gradients for the gathers."""
    order, places, ends = _sort(ids)
    gate, up = torch._grouped_mm(x[order // TOP_K], gate_up.mT, ends).chunk(2, -1)
    rows = torch._grouped_mm(torch.nn.functional.silu(gate) * up, down.mT, ends)
    return (rows[places] * weights[..., None]).sum(1).to(x.dtype)


def tuned_layer(x: Tensor, gate_up: Tensor, down: Tensor, weights: Tensor, ids: Tensor) -> Tensor:
    """With the fewest passes: no atomics, and the router's weights go into the activation."""
    order, places, ends = _sort(ids)
    spread: Any = _Spread.apply
    collect: Any = _Collect.apply
    rows = spread(x, order // TOP_K, places)
    gate, up = torch._grouped_mm(rows, gate_up.mT, ends).chunk(2, -1)
    inner = torch.nn.functional.silu(gate) * up * weights.flatten()[order, None]
    rows = torch._grouped_mm(inner.to(x.dtype), down.mT, ends)
    result: Tensor = collect(rows, order // TOP_K, places)
    return result


class LayerInputs:
    def __init__(self) -> None:
        torch.manual_seed(0)
        top = torch.randn(TOKENS, EXPERTS, device="cuda").topk(TOP_K)
        self.ids, self.dy = top.indices.int(), _normal(TOKENS, HIDDEN)
        self.leaves = [
            _normal(TOKENS, HIDDEN).requires_grad_(),
            (_normal(EXPERTS, 2 * INTERMEDIATE, HIDDEN) / HIDDEN**0.5).requires_grad_(),
            (_normal(EXPERTS, HIDDEN, INTERMEDIATE) / INTERMEDIATE**0.5).requires_grad_(),
            top.values.softmax(-1).requires_grad_(),
        ]

    def step(self, layer: Callable[..., Tensor]) -> Run:
        def run() -> list[Tensor]:
            y = layer(*self.leaves, self.ids)
            return [y.detach(), *torch.autograd.grad(y, self.leaves, self.dy)]

        return run

    @functools.cached_property
    def _expected(self) -> list[Tensor]:
        """The result and the gradients in f32, one expert at a time."""
        x, gate_up, down, weights = (leaf.detach() for leaf in self.leaves)
        y, dx, dgate_up, ddown, dweights = (
            torch.zeros_like(tensor, dtype=torch.float32) for tensor in (x, *self.leaves)
        )
        for expert in range(EXPERTS):
            tokens, slots = torch.where(self.ids == expert)
            own = x[tokens], gate_up[expert], down[expert], weights[tokens, slots]
            wide = [tensor.float().requires_grad_() for tensor in own]
            gate, up = (wide[0] @ wide[1].T).chunk(2, -1)
            rows = (torch.nn.functional.silu(gate) * up) @ wide[2].T * wide[3][:, None]
            grads = torch.autograd.grad(rows, wide, self.dy[tokens].float())
            y[tokens] += rows.detach()
            dx[tokens] += grads[0]
            dgate_up[expert], ddown[expert], dweights[tokens, slots] = grads[1:]
        return [y, dx, dgate_up, ddown, dweights]

    def error_of(self, run: Run) -> float:
        """The largest, of the result and the four gradients."""
        errors = itertools.starmap(_error, zip(run(), self._expected, strict=True))
        return float(torch.stack(list(errors)).max())
