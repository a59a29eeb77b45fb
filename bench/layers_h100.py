"""Times tilegemm.fused_moe on the sm_90a rows of data/layers.csv, after checking each result.

A time is the median of 15 replays of a graph that holds one whole layer, with 256 MiB of other
data read before each. `peer_us` in the file was measured that way, under uniform routing. The
layers of vLLM, SGLang and DeepGEMM are timed in the same run if they are installed.

With --compile-only it needs no GPU, and fills TILEGEMM_CACHE_DIR for a host that has no compiler.
"""

import argparse
import functools
import json
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

import tilegemm
from h100.layer_rivals import Run, installed_rivals
from h100.layers import (
    LAYERS,
    Layer,
    describe_inputs,
    error_of,
    experts_used,
    make_inputs,
    make_routes,
    make_routes_like_peers,
    read_layers,
    reference,
)
from h100.problems import Tensors
from h100.timing import capture, time_cold, time_kernels

OURS = "TileGEMM"
INVARIANT = "TileGEMM, batch-invariant"
# Rounding both products' activations to E4M3 gives about 0.05. One lost route gives over 0.2.
MAX_ERROR = 0.08
ROUTINGS = ("uniform", "skewed")

Row = dict[str, Any]
Contenders = dict[str, Callable[[Layer, Tensors], Run]]


def precompile(configs: Row, layer: Layer) -> None:
    arguments: Row = describe_inputs(layer, "meta") | configs
    tilegemm.precompile_moe(**arguments, target="sm_90a")


def ours(configs: Row, layer: Layer, tensors: Tensors) -> Run:
    arguments: Row = tensors | configs
    return functools.partial(tilegemm.fused_moe, **arguments)


def measure(layer: Layer, tensors: Tensors, contenders: Contenders, profiles: bool) -> Row:
    """A layer whose result is wrong gets no time."""
    expected = reference(tensors)
    row: Row = {"us": {}, "error": {}}
    for name, prepare in contenders.items():
        try:
            graph, out = capture(prepare(layer, tensors))
        except Exception as failure:  # The engines fail in many ways outside their servers.
            print(f"{layer.name}: {name} fails: {failure!r}", file=sys.stderr)
            continue
        out.fill_(torch.nan)
        graph.replay()
        error = row["error"][name] = error_of(out, expected)
        if not error < MAX_ERROR:
            print(f"{layer.name}: {name} errs by {error}; allowed: {MAX_ERROR}", file=sys.stderr)
            continue
        row["us"][name] = time_cold(graph.replay)
        if profiles and name == OURS:
            row["kernel_us"] = time_kernels(graph.replay)
    return row


def print_row(row: Row) -> None:
    us = row["us"].get(OURS, float("nan"))
    rivals = ", ".join(f"{name} {time:.1f}" for name, time in row["us"].items() if name != OURS)
    cells = [row["name"].removeprefix("h100_"), row["routing"], f"{us:.1f}", row["peer"]]
    cells += [f"{row['peer_us']:.1f}", f"{row['peer_us'] / us:.2f}", rivals or "none"]
    print(f"| {' | '.join(cells)} |", flush=True)
    for kernel, time in row.get("kernel_us", {}).items():
        print(f"    {time:8.1f}  {kernel}")


def print_summary(rows: list[Row], routing: str) -> None:
    timed = [row for row in rows if row["routing"] == routing and OURS in row["us"]]
    ratios = {row["name"]: row["peer_us"] / row["us"][OURS] for row in timed}
    if ratios:
        worst = min(ratios, key=ratios.__getitem__)
        print(
            f"With {routing} routing, peer_us (uniform) over ours is "
            f"{statistics.geometric_mean(ratios.values()):.3f} in geometric mean over "
            f"{len(ratios)} rows; the lowest is {ratios[worst]:.3f}, on {worst}."
        )
    if costs := [row["us"][INVARIANT] / row["us"][OURS] for row in timed if INVARIANT in row["us"]]:
        print(f"Batch invariance takes {statistics.geometric_mean(costs):.3f} times as long.")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--layers", type=Path, default=LAYERS)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the rows' names")
    parser.add_argument("--routing", nargs="+", choices=ROUTINGS, default=ROUTINGS[:1])
    parser.add_argument("--gate-up-config", help="in place of the one that is chosen")
    parser.add_argument("--down-config", help="likewise")
    parser.add_argument("--batch-invariant", action="store_true", help="also time ours with it")
    parser.add_argument("--profile", action="store_true", help="also time each of our kernels")
    parser.add_argument("--json", type=Path, help="where to write every time and error")
    parser.add_argument("--compile-only", action="store_true")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    layers = read_layers(options.layers)
    layers = [layer for layer in layers if any(part in layer.name for part in options.only)]
    if not layers:
        sys.exit(f"no timed sm_90a row has one of {options.only} in its name")
    if not options.compile_only and not torch.cuda.is_available():
        sys.exit("torch finds no CUDA GPU")
    configs = {"gate_up_config": options.gate_up_config, "down_config": options.down_config}
    with ThreadPoolExecutor() as pool:
        compilations = [pool.submit(precompile, configs, layer) for layer in layers]
    if options.compile_only:  # Otherwise each failure comes again when its row runs.
        for compilation in compilations:
            compilation.result()
        return

    contenders: Contenders = {OURS: functools.partial(ours, configs), **installed_rivals()}
    if options.batch_invariant:
        contenders[INVARIANT] = functools.partial(ours, configs | {"batch_invariant": True})
    rows: list[Row] = []
    report = {"version": 1, "gpu": torch.cuda.get_device_name(), "torch": torch.__version__}
    print("| Layer | Routing | TileGEMM, µs | Best peer | µs | Speed-up | In this run, µs |")
    print("| --- | --- | ---: | --- | ---: | ---: | --- |")
    for layer in layers:
        torch.manual_seed(0)
        tensors = make_inputs(layer)
        for routing in options.routing:
            torch.manual_seed(0)
            tensors |= (
                make_routes(layer, True) if routing == "skewed" else make_routes_like_peers(layer)
            )
            facts = {name: getattr(layer, name) for name in ("name", "peer", "peer_us", "floor_us")}
            rows.append(facts | {"routing": routing, "experts_used": experts_used(tensors)})
            rows[-1] |= measure(layer, tensors, contenders, options.profile)
            print_row(rows[-1])
            if options.json:
                options.json.write_text(json.dumps({**report, "rows": rows}, indent=1) + "\n")
    print()
    for routing in options.routing:
        print_summary(rows, routing)
    if failed := sorted({row["name"] for row in rows if OURS not in row["us"]}):
        sys.exit(f"{OURS} failed or was wrong on {', '.join(failed)}")


if __name__ == "__main__":
    main()
