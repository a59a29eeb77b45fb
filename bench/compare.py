"""Sets gemm-bench's modelled times beside the peers' machine code under the same model."""

import argparse
import csv
import json
import math
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from peers import aiter
from peers.described import DescribedKernel
from peers.kernel import Kernel
from peers.operands import Format, Shape, ceil_div
from peers.timing import Trace
from peers.triton_kernel import TritonConfig, TritonKernel

ROOT = Path(__file__).resolve().parents[1]
COMPUTE_UNITS = 256
LDS_BYTES = 160 * 1024


@dataclass(frozen=True)
class Comparison:
    name: str
    ours: float
    peer: Kernel | None
    theirs: float
    published: float | None


def serves(kernel: Format, wanted: Format) -> bool:
    """A scale for each row and column can stand for one for the tensor."""
    per_row = replace(wanted, scaling=wanted.scaling.replace("per_tensor", "per_token_per_channel"))
    return kernel in (wanted, per_row)


triton_kernel = cache(TritonKernel)


def triton_candidates(fmt: Format, shape: Shape) -> Iterator[Kernel]:
    if fmt.scaling.startswith("e8m0") and fmt.scaling != "e8m0_1x32":
        return
    deep = 128 if fmt.scaling == "f32_1x128_128x128" else 256
    if shape.m <= 128:
        rows = min(64, max(16, 1 << (shape.m - 1).bit_length()))
        depths = {128, deep, 512 if deep > 128 else deep}
        configs = [TritonConfig(rows, n, k, 4, 3) for n in (32, 64, 128) for k in sorted(depths)]
    else:
        tiles = [(256, 256, 8), (256, 128, 8), (128, 128, 4)]
        depths = {128, deep}
        configs = [TritonConfig(m, n, k, waves) for m, n, waves in tiles for k in sorted(depths)]
    for config in configs:
        kernel = triton_kernel(fmt, replace(config, has_tail=shape.k % config.tile_k != 0))
        if kernel.accepts(shape) and kernel.compiled.metadata.shared <= LDS_BYTES:
            yield kernel


def launches(kernel: Kernel, shape: Shape) -> Iterator[Shape]:
    """A kernel without groups gets all rows as one product if both are bound by arithmetic."""
    if not kernel.accepts(shape) and shape.m >= 1024:
        shape = Shape(shape.m * shape.groups, shape.n, shape.k)
    splits = [1]
    if isinstance(kernel, aiter.AiterKernel):
        tiles = ceil_div(shape.m, kernel.tile_m) * ceil_div(shape.n, kernel.tile_n)
        # A small tile on a large product is never the best, and is slow to trace.
        if tiles > 16 * COMPUTE_UNITS and kernel.tile_m * kernel.tile_n < 128 * 128:
            return
        splits += [split for split in range(2, 9) if kernel.can_split and tiles * split <= 512]
    yield from filter(kernel.accepts, (replace(shape, split_k=split) for split in splits))


def best_peer(
    row: dict[str, str], kernels: list[Kernel], traces: Path
) -> tuple[Kernel | None, float]:
    fmt = Format(row["a_type"], row["b_type"], row["scaling"])
    groups = min(int(row["groups"]), int(row["m"]))
    shape = Shape(ceil_div(int(row["m"]), groups), int(row["n"]), int(row["k"]), groups=groups)
    candidates = [k for k in kernels if k.target == row["target"] and serves(k.format, fmt)]
    if row["target"] == TritonKernel.target:
        candidates += triton_candidates(fmt, shape)
    best: tuple[Kernel | None, float] = None, math.inf
    for kernel in candidates if row["kind"] != "grouped_k" else []:
        for launch in launches(kernel, shape):
            try:
                time = Trace.of(kernel, launch, traces).estimate()["us"]
            except RuntimeError as error:
                print(f"{row['name']}: {kernel.name} was left out: {error}", file=sys.stderr)
                continue
            best = min(best, (kernel, time), key=lambda found: found[1])
    return best


def published_time(row: dict[str, str]) -> float | None:
    """None if there is none, or if it covers more than the GEMM."""
    listed = row.get("peer_us") or row.get("peer_tflops")
    if not listed or "the time includes" in row.get("source", ""):
        return None
    flops = 2 * int(row["m"]) * int(row["n"]) * int(row["k"])
    return float(listed) if row.get("peer_us") else flops / float(listed) / 1e6


def print_mean(what: str, ratios: list[float]) -> None:
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"| {what} | {len(ratios)} | {mean:.2f} | {min(ratios):.2f} |")


def report(rows: list[Comparison]) -> None:
    print("| Workload | Ours (us) | Best peer binary | Its time (us) | Speed-up | Published (us) |")
    print("| --- | ---: | --- | ---: | ---: | ---: |")
    for row in rows:
        peer = (
            f"{row.peer.name} | {row.theirs:.1f} | {row.theirs / row.ours:.2f}"
            if row.peer
            else "none | |"
        )
        published = f"{row.published:.1f}" if row.published else ""
        print(f"| {row.name} | {row.ours:.1f} | {peer} | {published} |")
    print("\n| Their time over our modelled time | Rows | Geometric mean | Worst row |")
    print("| --- | ---: | ---: | ---: |")
    with_peer = [row for row in rows if row.peer]
    others = [row for row in with_peer if not isinstance(row.peer, TritonKernel)]
    print_mean("Best peer binary, modelled", [row.theirs / row.ours for row in with_peer])
    print_mean("The same, where that is not our Triton kernel", [r.theirs / r.ours for r in others])
    print_mean("Best published time", [row.published / row.ours for row in rows if row.published])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="from gemm-bench --device=emulator --json")
    parser.add_argument("objects", type=Path, nargs="*", help="code objects, each with its .json")
    parser.add_argument("--workloads", type=Path, default=ROOT / "bench/data/workloads.csv")
    parser.add_argument("--traces", type=Path, default=ROOT / "build/traces", help="a cache")
    aiter.add_checkout_option(parser)
    options = parser.parse_args()

    kernels = [*aiter.find_kernels(options.aiter), *map(DescribedKernel, options.objects)]
    lines = options.workloads.read_text("utf-8-sig").splitlines()
    workloads = {row["name"]: row for row in csv.DictReader(lines)}
    rows = []
    for result in json.loads(options.results.read_text()):
        if result.get("source") == "measured":
            parser.error(f"{options.results} holds measured times; only modelled ones compare")
        if "us" in result:
            row = workloads[result["name"]]
            peer, time = best_peer(row, kernels, options.traces)
            rows.append(Comparison(row["name"], result["us"], peer, time, published_time(row)))
    report(rows)


if __name__ == "__main__":
    main()
