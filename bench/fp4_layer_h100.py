"""Times tilegemm.fused_moe on gpt-oss-20b's expert layer, after checking each result.

Its weights' bytes over its time are compared with a device copy's bandwidth, and its time with
that of the same layer on BF16 weights, through torch._grouped_mm under torch.compile. A time is
the median of replays of a graph that holds one layer, with 256 MiB of other data read before each.
"""

import argparse
import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

import tilegemm
from h100 import fp4_layer
from h100.layers import error_of, experts_used
from h100.timing import capture, time_cold, time_in_turns

# Rounding the activations and the routes' results to BF16 gives about 0.003.
MAX_ERROR = 0.01
COPY_BYTES = 1 << 30
REPEATS = 7

Runs = dict[str, Callable[[], torch.Tensor]]


def copy_bandwidth() -> float:
    """In bytes a microsecond, read plus written."""
    source, copy = torch.randint(256, (2, COPY_BYTES), dtype=torch.uint8, device="cuda")
    return 2 * COPY_BYTES / time_cold(lambda: copy.copy_(source))


def measure(runs: Runs, expected: torch.Tensor) -> list[float]:
    replays = {}
    for name, run in runs.items():
        graph, out = capture(run)
        out.fill_(torch.nan)
        graph.replay()
        if not (error := error_of(out, expected)) < MAX_ERROR:
            sys.exit(f"{name} errs by {error}; allowed: below {MAX_ERROR}")
        replays[name] = graph.replay
    return list(time_in_turns(replays, REPEATS).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, nargs="+", default=[16, 64, 4096])
    parser.add_argument("--skewed", action="store_true", help="routing; otherwise it is uniform")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA GPU")
    torch.manual_seed(0)
    weights, bandwidth = fp4_layer.make_weights(), copy_bandwidth()
    wide, rival = fp4_layer.widen(weights), torch.compile(fp4_layer.layer_in_bf16, dynamic=False)
    print(f"A copy moves {bandwidth / 1e6:.2f} TB/s.\n")
    print("| Tokens | Experts used | TileGEMM, µs | Share of a copy | BF16 in torch, µs |")
    print("| ---: | ---: | ---: | ---: | ---: |")
    for count in options.tokens:
        tokens = fp4_layer.make_tokens(count, options.skewed)
        arguments: dict[str, Any] = {**tokens, **weights, **fp4_layer.OPTIONS}
        runs: Runs = {
            "TileGEMM": functools.partial(tilegemm.fused_moe, **arguments),
            "torch": functools.partial(rival, tokens | wide),
        }
        us, rival_us = measure(runs, fp4_layer.reference(tokens | wide))
        used = experts_used(tokens)
        share = used * fp4_layer.EXPERT_BYTES / us / bandwidth
        print(f"| {count} | {used} | {us:.1f} | {share:.0%} | {rival_us:.1f} |", flush=True)


if __name__ == "__main__":
    main()
