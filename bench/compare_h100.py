"""Times TileGEMM and its rivals on the sm_90a workloads, in one run on the same tensors.

With --compile-only it needs no GPU, and fills TILEGEMM_CACHE_DIR for a host that has no compiler.
"""

import argparse
import functools
import json
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

import tilegemm
from h100.problems import (
    WORKLOADS,
    Tensors,
    Workload,
    arguments,
    error_of,
    make_inputs,
    read_workloads,
    reference,
)
from h100.rivals import FAST, Launch, rivals_for
from h100.timing import input_sets, time_launches

OURS = "TileGEMM"
# Rounding to BF16 alone gives up to 2^-8.
MAX_ERROR = 0.008
MAX_FAST_ERROR = 0.1
SMALL_M = 64


def variants(work: Workload) -> dict[str, bool]:
    """The value of `fast_accum` for each of our contenders."""
    return {OURS: False} if work.has_block_scales else {OURS: False, OURS + FAST: True}


def precompile(work: Workload) -> None:
    for fast in variants(work).values():
        named = arguments(work, make_inputs(work, "meta"))
        tilegemm.compile(**named, fast_accum=fast, target="sm_90a")


def launch(work: Workload, fast: bool, tensors: Tensors) -> torch.Tensor:
    tilegemm.matmul(**arguments(work, tensors), fast_accum=fast)
    return tensors["out"]


def measure(work: Workload, rounds: int) -> dict[str, Any]:
    sets = input_sets(work)
    expected = reference(work, sets[0])
    ours = {name: functools.partial(launch, work, fast) for name, fast in variants(work).items()}
    launches: dict[str, Launch] = {**ours, **rivals_for(work)}
    errors = {}
    for name in list(launches):
        sets[0]["out"].fill_(float("nan"))
        try:
            errors[name] = error_of(work, launches[name](sets[0]), expected)
        except (RuntimeError, ValueError) as refusal:
            if name in ours:
                raise
            print(f"{work.name}: {name} refuses: {str(refusal).splitlines()[0]}", file=sys.stderr)
            del launches[name]
    for name, fast in variants(work).items():
        if not errors[name] < (limit := MAX_FAST_ERROR if fast else MAX_ERROR):
            sys.exit(f"{work.name}: {name} errs by {errors[name]}; allowed: below {limit}")
    return {
        "name": work.name,
        "config": tilegemm.select_config(**arguments(work, sets[0])),
        "workspace_bytes": tilegemm.workspace_size(**arguments(work, sets[0])),
        "us": time_launches(work, launches, sets, rounds),
        "error": errors,
    }


def fastest_rival(times: dict[str, float], fast: bool = False) -> tuple[str, float]:
    rivals = [
        (name, us)
        for name, us in times.items()
        if not name.startswith(OURS) and (fast or not name.endswith(FAST))
    ]
    return min(rivals, key=lambda rival: rival[1], default=("none", float("nan")))


def fast_speedup(times: dict[str, float]) -> float:
    """With fast accumulation allowed on both sides."""
    return fastest_rival(times, fast=True)[1] / times.get(OURS + FAST, times[OURS])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, default=WORKLOADS)
    parser.add_argument("--only", default="", help="a part of the rows' names")
    parser.add_argument("--json", type=Path, help="where to write every time and error")
    parser.add_argument("--rounds", type=int, default=6, help="of five replays for each library")
    parser.add_argument("--compile-only", action="store_true")
    options = parser.parse_args()
    workloads = [work for work in read_workloads(options.workloads) if options.only in work.name]
    if not workloads:
        parser.error(f"no sm_90a row has '{options.only}' in its name")
    with ThreadPoolExecutor() as pool:
        list(pool.map(precompile, workloads))
    if options.compile_only:
        return
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA GPU")

    torch.manual_seed(0)
    header = {"version": 1, "gpu": torch.cuda.get_device_name(), "torch": torch.__version__}
    rows, speedups = [], {}
    print("| Workload | TileGEMM, µs | TFLOP/s | Fastest rival | µs | Speed-up |")
    print("| --- | ---: | ---: | --- | ---: | ---: |")
    for work in workloads:
        rows.append(measure(work, options.rounds))
        ours, (rival, theirs) = rows[-1]["us"][OURS], fastest_rival(rows[-1]["us"])
        speedups[work] = theirs / ours
        rate = 2e-6 * work.m * work.n * work.k / ours
        cells = f"{ours:.1f} | {rate:.0f} | {rival} | {theirs:.1f} | {speedups[work]:.2f}"
        print(f"| {work.name.removeprefix('h100_')} | {cells} |", flush=True)
        if options.json:
            options.json.write_text(json.dumps({**header, "rows": rows}, indent=1) + "\n")
    small = [ratio for work, ratio in speedups.items() if work.m <= SMALL_M]
    print(f"\nGeometric mean {statistics.geometric_mean(speedups.values()):.3f}", end="")
    print(
        f", and {statistics.geometric_mean(small):.3f} for M <= {SMALL_M}" if small else "", end=""
    )
    print(f"; the lowest is {min(speedups.values()):.3f}.")
    fast = [fast_speedup(row["us"]) for row in rows]
    print(f"With fast accumulation, {statistics.geometric_mean(fast):.3f} and {min(fast):.3f}.")


if __name__ == "__main__":
    main()
