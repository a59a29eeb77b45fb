"""Times launches as replays of CUDA graphs."""

import functools
import itertools
import math
import statistics
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

import torch

from h100.problems import Tensors, Workload, make_inputs
from h100.rivals import Launch

# Four times the L2, so that no launch finds its weights there.
ROTATED_BYTES = 200 << 20
MIN_SETS = 2
# Enough launches in a graph that starting it counts for little.
GRAPH_FLOP = 2e12
MAX_LAUNCHES = 40
# The clock follows the power drawn in the last moments, so without a rest each is timed at the
# clock that the one before it earned.
REST_SECONDS = 0.05
FLUSH_BYTES = 256 << 20
TURNS = 3

Result = TypeVar("Result")


def input_sets(work: Workload) -> list[Tensors]:
    count = max(math.ceil(ROTATED_BYTES / (work.weight_bytes + work.m * work.k)), MIN_SETS)
    return [make_inputs(work) for _ in range(count)]


def graph_inputs(work: Workload, sets: list[Result]) -> list[Result]:
    """The inputs of each launch in a graph."""
    wanted = min(GRAPH_FLOP / (2 * max(work.m, 512 * work.groups) * work.n * work.k), MAX_LAUNCHES)
    return sets * math.ceil(wanted / len(sets))


@functools.cache
def _stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()  # type: ignore[no-untyped-call]


def _new_event() -> torch.cuda.Event:
    return torch.cuda.Event(enable_timing=True)  # type: ignore[no-untyped-call]


def capture_launches(
    launch: Callable[[Result], object], sequence: list[Result]
) -> torch.cuda.CUDAGraph:
    """The kernels must be loaded already."""
    graph, stream = torch.cuda.CUDAGraph(), _stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        graph.capture_begin()
        for inputs in sequence:
            launch(inputs)
        graph.capture_end()
    return graph


def time_replays(graph: torch.cuda.CUDAGraph, replays: int) -> list[float]:
    """The microseconds of each, after one that is not timed."""
    events = [_new_event() for _ in range(replays + 1)]
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    return [1000 * time for time in map(torch.cuda.Event.elapsed_time, events, events[1:])]


def time_launches(
    work: Workload,
    launches: dict[str, Launch],
    sets: list[Tensors],
    rounds: int = 6,
    replays: int = 5,
) -> dict[str, float]:
    """The median microseconds of each. They take turns, since the GPU's clock drifts."""
    sequence = graph_inputs(work, sets)
    torch.cuda.synchronize()
    with torch.cuda.stream(_stream()):  # cuBLASLt sets up its workspace for each stream.
        for launch in launches.values():
            launch(sets[0])
    graphs = {name: capture_launches(launch, sequence) for name, launch in launches.items()}

    times: dict[str, list[float]] = {name: [] for name in launches}
    for turn in range(rounds):
        for name in reversed(graphs) if turn % 2 else graphs:
            time.sleep(REST_SECONDS)
            times[name] += time_replays(graphs[name], replays)
    return {name: statistics.median(all) / len(sequence) for name, all in times.items()}


def capture(run: Callable[[], Result]) -> tuple[torch.cuda.CUDAGraph, Result]:
    """A graph of one call, and the result that its replays write."""
    graph, stream = torch.cuda.CUDAGraph(), _stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        run()
        graph.capture_begin()
        try:
            result = run()
        finally:
            graph.capture_end()
    torch.cuda.synchronize()
    return graph, result


@functools.cache
def _other_data() -> torch.Tensor:
    return torch.ones(FLUSH_BYTES // 4, device="cuda")


def time_cold(run: Callable[[], object], repeats: int = 15) -> float:
    """The median microseconds between two events. Other data fills the L2 before each run."""
    events = [(_new_event(), _new_event()) for _ in range(repeats)]
    for start, end in events:
        _other_data().sum()
        start.record()
        run()
        end.record()
    torch.cuda.synchronize()
    times: list[float] = list(itertools.starmap(torch.cuda.Event.elapsed_time, events))
    return 1000 * statistics.median(times)


def time_in_turns(
    runs: Mapping[str, Callable[[], object]], repeats: int, *, is_eager: bool = False
) -> dict[str, float]:
    """The median of `time_cold` for each. They take turns, since the GPU's clock drifts."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(TURNS):
        for name, run in runs.items():
            time.sleep(REST_SECONDS)
            if is_eager:
                run()  # The host then stays ahead of the GPU, as it does in a model.
            times[name].append(time_cold(run, repeats))
    return {name: statistics.median(each) for name, each in times.items()}


def time_kernels(run: Callable[[], object], repeats: int = 5) -> dict[str, float]:
    """The median microseconds of each of our kernels in `time_cold`, from torch's profiler."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        time_cold(run, repeats)
    times: dict[str, list[float]] = {}
    for event in profile.events() or ():
        is_kernel = event.device_type == torch.autograd.DeviceType.CUDA  # type: ignore[attr-defined]
        if is_kernel and "at::native" not in event.name and not event.name.startswith("Memset"):
            times.setdefault(event.name, []).append(event.device_time)
    return {name: statistics.median(each) for name, each in times.items()}
