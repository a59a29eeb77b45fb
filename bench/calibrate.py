"""Fits the timing model's gfx950 rates to AMD's published times, or reports its error on them.

Rows marked `fit` set the rates. Rows marked `test` time other code objects and are only reported.
"""

import argparse
import csv
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from peers import aiter
from peers.operands import Array, Shape
from peers.timing import Trace, built_in_rates, print_errors

ROOT = Path(__file__).resolve().parents[1]
RATES_FILE = ROOT / "lib" / "Chips" / "Gfx950Rates.inc"

# Least, likely and most. A bandwidth's upper limit is its published peak, where there is one.
RANGES = {
    "launchNs": (500, 2000, 5000),
    "clearNs": (200, 1500, 5000),
    "dispatchNs": (50, 500, 3000),
    "fetchNs": (1, 10, 100),
    "l2LatencyNs": (80, 150, 400),
    "fabricLatencyNs": (50, 200, 600),
    "memoryLatencyNs": (50, 200, 600),
    "queueingNs": (10, 500, 4000),
    "requestCycles": (1, 1.1, 3),
    "memoryIssueCycles": (4, 8, 40),
    "ldsIssueCycles": (4, 6, 16),
    "bytesInFlight": (16384, 32768, 131072),
    "lateShare": (0.01, 0.2, 1),
    "l2BytesPerCycle": (512, 1800, 2048),
    "fabricBytesPerNs": (4000, 8000, 17200),
    "memoryBytesPerNs": (3000, 6000, 8000),
    "storeBytesPerNs": (1000, 5000, 8000),
    "atomicBytesPerNs": (100, 1000, 8000),
    "driftRounds": (2, 30, 1000),
    "matrixSlowdown": (0.01, 0.4, 1.5),
    "trafficSlowdown": (0.01, 0.2, 1.5),
}
# Errors beyond this count less and less: some published times are far from their neighbours'.
OUTLIER = 0.08
# Keeps a rate that the rows cannot tell apart from another near its likely value.
PULL_TO_LIKELY = 0.15


@dataclass(frozen=True)
class Row:
    code_object: str
    shape: Shape
    published_us: float
    trace: Trace


def trace_rows(times: Path, use: str, checkout: Path, folder: Path) -> list[Row]:
    kernels = {kernel.path.name: kernel for kernel in aiter.find_kernels(checkout)}
    entries = [row for row in csv.DictReader(times.read_text().splitlines()) if row["use"] == use]
    rows = []
    for entry in entries:
        kernel = kernels[Path(entry["code_object"]).name]
        split = int(entry["split_k"])
        # aiter's MXFP4 tables hold log2 of the split, and its block-scale tables the count.
        split = 1 << split if isinstance(kernel, aiter.Gfx950Mxfp4) else max(split, 1)
        shape = Shape(int(entry["m"]), int(entry["n"]), int(entry["k"]), split)
        rows.append(Row(kernel.name, shape, float(entry["us"]), Trace.of(kernel, shape, folder)))
        if sys.stderr.isatty():
            print(f"\rtracing {use} rows: {len(rows)}/{len(entries)}", end="", file=sys.stderr)
    return rows


def ratios(rows: list[Row], rates: list[float]) -> Array:
    return np.array([row.trace.estimate(rates)["us"] / row.published_us for row in rows])


def fit(rows: list[Row], start: dict[str, float]) -> dict[str, float]:
    least, likely, most = np.log([RANGES[name] for name in start]).T
    # Objects with hundreds of rows would otherwise drown the rest.
    _, index, counts = np.unique(
        [row.code_object for row in rows], return_inverse=True, return_counts=True
    )
    weights = (np.median(counts) / np.maximum(counts, np.median(counts)))[index] ** 0.25

    def residuals(logs: Array) -> Array:
        errors = np.log(ratios(rows, list(np.exp(logs))))
        return np.concatenate([weights * errors, PULL_TO_LIKELY * (logs - likely)])

    def jacobian(logs: Array) -> Array:
        # A wide step, since waits make the time a staircase on a small scale.
        step, here = 0.04, residuals(logs)
        slopes = [(residuals(logs + step * axis) - here) / step for axis in np.eye(len(logs))]
        return np.column_stack(slopes)

    first = np.clip(np.log(list(start.values())), least + 1e-3, most - 1e-3)
    found = least_squares(
        residuals,
        first,
        jacobian,
        (least, most),
        loss="soft_l1",
        f_scale=OUTLIER,
        ftol=5e-3,
        max_nfev=12,
    )
    return {name: float(f"{value:.3g}") for name, value in zip(start, np.exp(found.x), strict=True)}


def report(use: str, rows: list[Row], rates: dict[str, float]) -> None:
    found = ratios(rows, list(rates.values()))
    by_object = defaultdict(list)
    for row, ratio in zip(rows, found, strict=True):
        by_object[row.code_object].append(ratio)
    print_errors(f"Code object ({use})", by_object)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    aiter.add_checkout_option(parser)
    parser.add_argument("--times", type=Path, default=ROOT / "bench/data/published_times.csv")
    parser.add_argument("--traces", type=Path, default=ROOT / "build/traces", help="a cache")
    parser.add_argument("--fit", action="store_true", help=f"refit and rewrite {RATES_FILE.name}")
    options = parser.parse_args()

    rates = built_in_rates("gfx950")
    # Fitting never shows the test rows, so that they cannot steer changes to the model.
    use = "fit" if options.fit else "test"
    rows = trace_rows(options.times, use, options.aiter, options.traces)
    if options.fit:
        rates = fit(rows, rates)
        lines = [f".{name} = {value:g},\n" for name, value in rates.items()]
        RATES_FILE.write_text("// Written by bench/calibrate.py --fit.\n" + "".join(lines))
        print(f"Wrote {RATES_FILE}; rebuild to use it.")
    report(use, rows, rates)


if __name__ == "__main__":
    main()
