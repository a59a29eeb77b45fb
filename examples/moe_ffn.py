"""A mixture-of-experts feed-forward layer in block-scaled FP8, on one rank or expert-parallel.

    python examples/moe_ffn.py
    python examples/moe_ffn.py --ranks 2

It runs on GPUs if there is one for each rank, else on the emulator, and compares the result with
the same layer in float32.
"""

import argparse
import tempfile
from collections.abc import Callable

import torch
import torch.distributed as dist
from torch import Tensor
from torch.multiprocessing.spawn import spawn

import tilegemm

EXPERTS, TOP_K, HIDDEN, INNER, TOKENS = 8, 2, 512, 256, 48
# Each of the four FP8 tensors that a token passes through adds noise of about 3 %.
TOLERANCE = 0.1


class GroupedProjection(torch.nn.Module):
    """One weight for each expert, quantised and shuffled once."""

    weight: Tensor
    scale: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        data, scale = tilegemm.quantize(weight, "128x128")
        is_nvidia = weight.is_cuda and not torch.version.hip  # Its kernels read plain weights.
        self.register_buffer("weight", data if is_nvidia else tilegemm.shuffle_weight(data))
        self.register_buffer("scale", scale)

    def forward(self, x: Tensor, offsets: Tensor) -> Tensor:
        data, scale = tilegemm.quantize(x, "1x128")
        return tilegemm.matmul(data, self.weight, scale, self.scale, group_offsets=offsets)


def swiglu(gate_up: Tensor) -> Tensor:
    gate, up = gate_up.float().chunk(2, -1)
    return torch.nn.functional.silu(gate) * up


class Experts(torch.nn.Module):
    """Gives each row to its expert. Group sizes stay on the device, so a graph can capture it."""

    def __init__(self, gate_up: Tensor, down: Tensor) -> None:
        super().__init__()
        self.count = gate_up.shape[0]
        self.gate_up, self.down = GroupedProjection(gate_up), GroupedProjection(down)

    def forward(self, rows: Tensor, experts: Tensor) -> Tensor:
        sorted_experts, order = experts.sort(stable=True)
        bounds = torch.arange(self.count + 1, device=rows.device)
        offsets = torch.searchsorted(sorted_experts, bounds)
        result: Tensor = self.down(swiglu(self.gate_up(rows[order], offsets)), offsets)
        return result[order.argsort()]


def exchange(rows: Tensor, sent: list[int], received: list[int]) -> Tensor:
    result = rows.new_empty((sum(received), *rows.shape[1:]))
    dist.all_to_all_single(result, rows, received, sent)
    return result


def run_expert_parallel(local: Experts, rows: Tensor, experts: Tensor) -> Tensor:
    """Sends each row to the rank that holds its expert, and fetches the result."""
    owners, order = (experts // local.count).sort(stable=True)
    counts = owners.bincount(minlength=dist.get_world_size())
    one_each = [1] * len(counts)
    sent, received = counts.tolist(), exchange(counts, one_each, one_each).tolist()
    local_experts = exchange(experts[order] % local.count, sent, received)
    result = local(exchange(rows[order], sent, received), local_experts)
    return exchange(result, received, sent)[order.argsort()]


def moe(x: Tensor, router: Tensor, run_experts: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    logits, experts = (x @ router.T).topk(TOP_K)
    results = run_experts(x.repeat_interleave(TOP_K, 0), experts.flatten())
    return (results.view(len(x), TOP_K, -1) * logits.softmax(-1)[..., None]).sum(1)


def run_rank(rank: int, ranks: int, rendezvous: str) -> None:
    has_gpus = torch.cuda.device_count() >= ranks
    device = torch.device("cuda", rank) if has_gpus else torch.device("cpu")
    torch.manual_seed(0)
    router = torch.randn(EXPERTS, HIDDEN).to(device) / HIDDEN**0.5
    gate_up = torch.randn(EXPERTS, 2 * INNER, HIDDEN).to(device) / HIDDEN**0.5
    down = torch.randn(EXPERTS, HIDDEN, INNER).to(device) / INNER**0.5
    x = torch.randn(ranks, TOKENS, HIDDEN)[rank].to(device)

    local = Experts(gate_up.chunk(ranks)[rank], down.chunk(ranks)[rank])
    if ranks == 1:
        y = moe(x, router, local)
    else:
        if has_gpus:
            torch.cuda.set_device(device)
        dist.init_process_group(
            "nccl" if has_gpus else "gloo", rendezvous, world_size=ranks, rank=rank
        )
        y = moe(x, router, lambda rows, experts: run_expert_parallel(local, rows, experts))
        dist.destroy_process_group()

    def in_float32(rows: Tensor, experts: Tensor) -> Tensor:
        every: Tensor = swiglu(rows @ gate_up.mT) @ down.mT
        return every[experts, torch.arange(len(rows), device=device)]

    expected = moe(x, router, in_float32)
    error = float((y - expected).norm() / expected.norm())
    place = device if has_gpus else "the emulator"
    print(f"rank {rank}: {local.count} experts on {place}, relative error {error:.3f}", flush=True)
    if not error < TOLERANCE:
        raise SystemExit(f"the error is above {TOLERANCE}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs and checks a MoE feed-forward layer.")
    parser.add_argument("--ranks", type=int, default=1, choices=[1, 2, 4, 8])
    ranks = parser.parse_args().ranks
    if ranks == 1:
        return run_rank(0, 1, "")
    with tempfile.TemporaryDirectory() as folder:
        spawn(run_rank, (ranks, f"file://{folder}/meet"), ranks)  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    main()
