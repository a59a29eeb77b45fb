"""A mixture-of-experts feed-forward layer in block-scaled FP8, on one rank or expert-parallel.

    python examples/moe_ffn.py
    python examples/moe_ffn.py --ranks 2

It runs on GPUs if there is one for each rank, else on the emulator, and compares the result with
the same layer in float32.
"""

import argparse
import tempfile

import torch
import torch.distributed as dist
from torch import Tensor
from torch.multiprocessing.spawn import spawn

import tilegemm

EXPERTS, TOP_K, HIDDEN, INNER, TOKENS = 8, 2, 512, 256, 48
# Each of the four FP8 tensors that a token passes through adds noise of about 3 %.
TOLERANCE = 0.1


class LocalExperts:
    """This rank's share of the experts, quantised once."""

    def __init__(self, gate_up: Tensor, down: Tensor, rank: int, ranks: int) -> None:
        mine = torch.arange(EXPERTS, device=down.device).chunk(ranks)[rank]
        self.gate_up, self.gate_up_scale = tilegemm.quantize(gate_up[mine], "128x128")
        self.down, self.down_scale = tilegemm.quantize(down[mine], "128x128")
        # For each of the router's ids, our expert or -1. The layer skips the routes of other ranks.
        self.expert_map = mine.new_full((EXPERTS,), -1)
        self.expert_map[mine] = torch.arange(len(mine), device=down.device)

    def __call__(self, x: Tensor, weights: Tensor, ids: Tensor) -> Tensor:
        return tilegemm.fused_moe(
            x,
            self.gate_up,
            self.down,
            weights,
            ids,
            gate_up_scale=self.gate_up_scale,
            down_scale=self.down_scale,
            expert_map=self.expert_map,
        )


def from_all_ranks(rows: Tensor) -> Tensor:
    parts = [torch.empty_like(rows) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, rows)
    return torch.cat(parts)


def run_expert_parallel(local: LocalExperts, x: Tensor, weights: Tensor, ids: Tensor) -> Tensor:
    """Every rank sees all tokens, and adds its experts' share to each.

    No size depends on the routing, so the host never waits for the GPU.
    """
    shares = local(from_all_ranks(x), from_all_ranks(weights), from_all_ranks(ids))
    y = torch.empty_like(x)
    dist.reduce_scatter(y, list(shares.chunk(dist.get_world_size())))
    return y


def in_float32(x: Tensor, gate_up: Tensor, down: Tensor, weights: Tensor, ids: Tensor) -> Tensor:
    gate, up = (x.float() @ gate_up.mT).chunk(2, -1)
    by_expert = (torch.nn.functional.silu(gate) * up) @ down.mT
    tokens = torch.arange(len(x), device=x.device)[:, None]
    return (by_expert[ids, tokens] * weights[..., None]).sum(1)


def run_rank(rank: int, ranks: int, rendezvous: str) -> None:
    has_gpus = torch.cuda.device_count() >= ranks
    device = torch.device("cuda", rank) if has_gpus else torch.device("cpu")
    torch.manual_seed(0)
    router = torch.randn(EXPERTS, HIDDEN).to(device) / HIDDEN**0.5
    gate_up = torch.randn(EXPERTS, 2 * INNER, HIDDEN).to(device) / HIDDEN**0.5
    down = torch.randn(EXPERTS, HIDDEN, INNER).to(device) / INNER**0.5
    x = torch.randn(ranks, TOKENS, HIDDEN)[rank].to(device, torch.bfloat16)

    logits, ids = (x.float() @ router.T).topk(TOP_K)
    weights = logits.softmax(-1)
    local = LocalExperts(gate_up, down, rank, ranks)
    if ranks == 1:
        y = local(x, weights, ids)
    else:
        if has_gpus:
            torch.cuda.set_device(device)
        dist.init_process_group(
            "nccl" if has_gpus else "gloo", rendezvous, world_size=ranks, rank=rank
        )
        y = run_expert_parallel(local, x, weights, ids)
        dist.destroy_process_group()

    expected = in_float32(x, gate_up, down, weights, ids)
    error = float((y - expected).norm() / expected.norm())
    place, count = device if has_gpus else "the emulator", len(local.down)
    print(f"rank {rank}: {count} experts on {place}, relative error {error:.3f}", flush=True)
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
