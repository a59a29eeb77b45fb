"""Checks the bits of the quantise kernels, and times each against a copy of the same input.

A kernel's bandwidth counts the input once and each output once. With --sweep it also tries other
tilings, for `chooseTiling` in lib/Ops/Quantize/Tiling.cpp. With --compile-only it needs no GPU, and
fills TILEGEMM_CACHE_DIR for a host that has no compiler.
"""

import argparse
import functools
import json
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch

import tilegemm
from tilegemm._quantize_kernel import launch, precompile

ROWS, COLUMNS, BOTH = (-1,), (-2,), (-1, -2)
AXES = {ROWS: "rows", COLUMNS: "columns", BOTH: "both"}
LAUNCHES_IN_GRAPH = 10
REPLAYS = 9

# Each is threads down x across, rows in a thread, and runs x columns in a run.
IN_ROWS = """8x32_2_1x16 4x32_2_1x16 16x32_2_1x16 8x32_1_1x16 8x32_4_1x16 4x32_4_1x16 4x64_2_1x16
    8x32_1_2x16 2x64_1_1x16 8x32_4_1x8 8x32_2_1x8 8x32_8_1x8 4x32_4_1x8 2x128_4_1x8 8x32_1_4x8
    2x128_2_1x8 1x128_1_7x8 16x16_4_1x8"""
WHOLE_ROWS = """2x128_1_7x8 1x128_1_7x8 4x128_1_7x8 1x256_1_4x8 1x512_1_2x8 1x64_1_7x16 2x64_1_7x16
    1x128_1_4x16 1x256_1_2x16 1x512_1_1x16 1x256_2_4x8"""
SQUARES = """16x16_8_1x8 32x16_4_1x8 64x16_2_1x8 8x16_16_1x8 16x32_8_1x8 32x8_4_1x16 16x8_8_1x16
    64x8_2_1x16 32x16_4_1x16 8x32_16_1x4 16x32_8_1x4 32x32_4_1x4"""
SHORT_COLUMNS = "4x32_8_1x8 8x32_4_1x8 8x16_4_1x8 4x16_8_1x8 4x32_8_1x4 2x64_16_1x4 4x64_8_1x4"
WHOLE_COLUMNS = "64x4_8_1x8 128x4_8_1x8 128x4_4_1x8 64x8_8_1x8 128x2_8_1x8 64x8_8_1x4 32x8_16_1x4"
MATRICES = "8x32_8_1x8 8x32_4_1x8 8x32_4_1x16 16x32_4_1x8 16x32_8_1x8 8x32_8_1x16"


class Case(NamedTuple):
    scaling: str
    axes: tuple[int, ...]
    tilings: str
    format: str = "e4m3"

    @property
    def options(self) -> tuple[str, str, str, tuple[int, ...]]:
        return self.scaling, self.format, "up" if self.scaling == "mx" else "nearest", self.axes

    def __str__(self) -> str:
        return f"{self.scaling} {self.format} {AXES[self.axes]}"


CASES = [
    Case("1x128", ROWS, IN_ROWS),
    Case("mx", ROWS, IN_ROWS),
    Case("row", ROWS, WHOLE_ROWS),
    Case("128x128", ROWS, SQUARES),
    Case("mx", ROWS, "", "e2m1"),
    Case("tensor", ROWS, MATRICES),
    Case("1x128", COLUMNS, SQUARES),
    Case("mx", COLUMNS, f"{SQUARES} {SHORT_COLUMNS}"),
    Case("row", COLUMNS, WHOLE_COLUMNS),
    Case("1x128", BOTH, SQUARES),
    Case("mx", BOTH, f"{SQUARES} {SHORT_COLUMNS}"),
    Case("row", BOTH, ""),
]


def microseconds(run: Callable[[], Any]) -> float:
    """The median, from replays of a graph. The input is several times the L2."""
    run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(LAUNCHES_IN_GRAPH):
            run()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(REPLAYS + 1)]  # type: ignore[no-untyped-call]
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    times: list[float] = list(map(torch.cuda.Event.elapsed_time, events, events[1:]))
    return 1000 * statistics.median(times) / LAUNCHES_IN_GRAPH


def copy_rate(x: torch.Tensor) -> float:
    """Bytes read and written in a microsecond."""
    return 2 * x.nbytes / microseconds(functools.partial(torch.empty_like(x).copy_, x))


def expected_bytes(x: torch.Tensor, case: Case) -> list[torch.Tensor]:
    scaling, format, _, axes = case.options
    pairs = [tilegemm.quantize(x.cpu(), scaling, format, axis=axis) for axis in axes]  # type: ignore[arg-type]
    return [part.view(torch.uint8).to(x.device) for pair in pairs for part in pair]


def measure(
    x: torch.Tensor, case: Case, tiling: str | None, expected: list[torch.Tensor]
) -> dict[str, Any]:
    run = functools.partial(launch, x, *case.options, None, tiling)
    # The results take the memory that these leave, so a byte that is not written shows.
    for part in run():
        part.view(torch.uint8).fill_(0xA5)
    del part
    results = run()
    return {
        "case": str(case),
        "tiling": tiling or "chosen",
        "bits": all(map(torch.equal, (part.view(torch.uint8) for part in results), expected)),
        "bytes": x.nbytes + sum(part.nbytes for part in results),
        "us": microseconds(run),
    }


def tilings_of(case: Case, sweeps: bool) -> list[str | None]:
    """None has one chosen."""
    others = case.tilings.split() if sweeps else []
    return [None, *("threads{}_rows{}_runs{}".format(*short.split("_")) for short in others)]


def describe(row: dict[str, Any]) -> str:
    return (
        f"{row['case']:20} {row['tiling']:30} {row['us']:7.1f} us {row['of_copy']:6.1%} of a copy"
        f"{'' if row['bits'] else '  WRONG BITS'}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=2, default=[16384, 7168])
    parser.add_argument("--dtype", choices=["bfloat16", "float16", "float32"], default="bfloat16")
    parser.add_argument("--sweep", action="store_true", help="also print the best other tilings")
    parser.add_argument("--json", type=Path, help="takes every measurement")
    parser.add_argument("--compile-only", action="store_true")
    options = parser.parse_args()
    dtype = getattr(torch, options.dtype)
    if options.compile_only:
        x = torch.empty(options.shape, dtype=dtype, device="meta")
        for case in CASES:
            for tiling in tilings_of(case, options.sweep):
                precompile(x, *case.options, "sm_90a", tiling)
        return
    if not torch.cuda.is_available():
        raise SystemExit("torch finds no CUDA GPU")

    torch.manual_seed(0)
    x = torch.randn(options.shape, device="cuda")
    x = (x * torch.randn(len(x), 1, device="cuda").mul(4).exp2()).to(dtype)
    rows = []
    print(f"{torch.cuda.get_device_name()}: a copy moves {copy_rate(x) / 1e6:.2f} TB/s")
    for case in CASES:
        expected, rate = expected_bytes(x, case), copy_rate(x)
        tilings = tilings_of(case, options.sweep)
        chosen, *others = found = [measure(x, case, tiling, expected) for tiling in tilings]
        for row in found:
            row["of_copy"] = row["bytes"] / row["us"] / rate
        others.sort(key=lambda row: (row["bits"], row["us"]))
        print("\n".join(map(describe, [chosen, *others[:4]])), flush=True)
        rows += found
        if options.json:
            options.json.write_text(json.dumps(rows, indent=1) + "\n")
    if not all(row["bits"] for row in rows):
        raise SystemExit("some bits differ from the host function's")


if __name__ == "__main__":
    main()
