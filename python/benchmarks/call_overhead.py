"""Host time of a cached tilegemm.matmul, against torch.mm on 4x4 CPU tensors.

The kernel is left out by loading an idle library in the emulator's place. Everything else runs:
reading the tensors, every check, finding the kernel, packing its arguments and the calls of HIP.

    python python/benchmarks/call_overhead.py build/python/libtilegemm_idle_hip.so
"""

import argparse
import json
import os
import timeit
import warnings
from collections.abc import Callable

import torch

import tilegemm

# Before 2.10, torch has no quick way to describe a tensor to an extension.
LIMIT = 7.0 if hasattr(torch.Tensor, "__dlpack_c_exchange_api__") else 11.0
# Over a repeated call, and over torch.mm.
NEW_M_LIMIT, SELECT_LIMIT = 2.0, 50.0
MOST_ROWS = 4096


def cases() -> dict[str, Callable[[], object]]:
    small = torch.ones(4, 4)
    groups, m, n, k = 8, 16, 128, 256
    a, a_scale = tilegemm.quantize(torch.ones(m, k), "1x128")
    experts, expert_scales = tilegemm.quantize(torch.ones(groups, n, k), "128x128")
    b, b_scale = experts[0], expert_scales[0]
    offsets = torch.arange(0, m + 1, m // groups, dtype=torch.int32)
    out = torch.empty(m, n, dtype=torch.bfloat16)
    return {
        "torch.mm": lambda: torch.mm(small, small),
        "dense": lambda: tilegemm.matmul(a, b, a_scale, b_scale),
        "dense, out=": lambda: tilegemm.matmul(a, b, a_scale, b_scale, out=out),
        "grouped": lambda: tilegemm.matmul(
            a, experts, a_scale, expert_scales, group_offsets=offsets
        ),
        "grouped, out=": lambda: tilegemm.matmul(
            a, experts, a_scale, expert_scales, group_offsets=offsets, out=out
        ),
    }


def new_m_times(rounds: int) -> dict[str, float]:
    """Each round takes every so-manyth M, which no call has had, and then the same ones again."""
    a, a_scale = tilegemm.quantize(torch.ones(MOST_ROWS, 256), "1x128")
    b, b_scale = tilegemm.quantize(torch.ones(128, 256), "128x128")
    out = torch.empty(MOST_ROWS, 128, dtype=torch.bfloat16)
    tilegemm.warm_up(a, b, a_scale, b_scale, max_m=MOST_ROWS)

    def time_each(call: Callable[..., object], batches: list[tuple[torch.Tensor, ...]]) -> float:
        start = timeit.default_timer()
        for rows, scales, result in batches:
            call(rows, b, scales, b_scale, out=result)
        return (timeit.default_timer() - start) / len(batches) * 1e6

    calls = {"new M": tilegemm.matmul, "repeated M": tilegemm.matmul}
    samples = []
    for first in range(1, rounds + 1):
        batches: list[tuple[torch.Tensor, ...]] = [
            (a[:m], a_scale[:m], out[:m]) for m in range(first, MOST_ROWS + 1, rounds)
        ]
        sample = {name: time_each(call, batches) for name, call in calls.items()}
        samples.append(sample | {"select_config": time_each(tilegemm.select_config, batches)})
    return {name: min(sample[name] for sample in samples) for name in samples[0]}


def measure(rounds: int, calls: int) -> dict[str, float]:
    """Microseconds a call. Cases take turns, and the best round of each counts."""
    timers = {name: timeit.Timer(call) for name, call in cases().items()}
    samples = [{name: timer.timeit(calls) for name, timer in timers.items()} for _ in range(rounds)]
    return {name: min(sample[name] for sample in samples) / calls * 1e6 for name in timers}


def main() -> int:
    parser = argparse.ArgumentParser(description="Times a cached call of tilegemm.matmul.")
    parser.add_argument("idle_library", help="libtilegemm_idle_hip.so")
    parser.add_argument("--json", action="store_true", help="print the microseconds as JSON")
    parser.add_argument("--new-m", action="store_true", help="also time calls with a new M")
    options = parser.parse_args()
    os.environ["TILEGEMM_EMULATOR_LIBRARY"] = os.path.abspath(options.idle_library)
    warnings.simplefilter("ignore", tilegemm.EmulatorWarning)
    torch.set_num_threads(1)
    times = measure(rounds=200, calls=200)
    is_slow = max(times.values()) > LIMIT * times["torch.mm"]
    if options.new_m:
        times |= new_m_times(rounds=32)
        is_slow |= times["new M"] > NEW_M_LIMIT * times["repeated M"]
        is_slow |= times["select_config"] > SELECT_LIMIT * times["torch.mm"]
    if options.json:
        print(json.dumps(times))
    else:
        for name, time in times.items():
            print(f"{name:14} {time:6.2f} us {time / times['torch.mm']:5.1f}x")
    return int(is_slow)


if __name__ == "__main__":
    raise SystemExit(main())
