"""The timing model, applied to a foreign kernel."""

import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from ctypes import CDLL, c_char_p, c_double, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from .hip import load_library
from .kernel import Kernel, run_on_blank_data
from .operands import Shape


@cache
def library() -> CDLL:
    timing = load_library("timing")
    timing.tilegemmTimingCreate.restype = c_void_p
    for name in ("Error", "Load", "Save", "RateName", "Rate", "Estimate"):
        getattr(timing, f"tilegemmTiming{name}").restype = c_double if name == "Rate" else c_char_p
    return timing


def built_in_rates(target: str) -> dict[str, float]:
    names = (library().tilegemmTimingRateName(c_size_t(index)) for index in itertools.count())
    trace = Trace(target)
    return {
        name.decode(): library().tilegemmTimingRate(trace.session, c_size_t(index))
        for index, name in enumerate(itertools.takewhile(bool, names))
    }


def print_errors(title: str, ratios: Mapping[str, list[float]]) -> None:
    """A table of modelled over published times, with a line for each key and one for all."""
    print(f"\n| {title} | Rows | Median error | 90th percentile | Modelled / published |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name, values in [*sorted(ratios.items()), ("all", [*itertools.chain(*ratios.values())])]:
        median, high = np.percentile(np.abs(np.array(values) - 1), [50, 90])
        bias = np.exp(np.mean(np.log(values)))
        print(f"| {name} | {len(values)} | {median:.1%} | {high:.1%} | {bias:.2f} |")


def raise_if(error: bytes | None) -> None:
    if error:
        raise RuntimeError(error.decode())


class Trace:
    def __init__(self, target: str) -> None:
        self.timing = library()
        self.session = c_void_p(self.timing.tilegemmTimingCreate(target.encode()))
        self.cleared_bytes = 0

    def __del__(self) -> None:
        self.timing.tilegemmTimingDestroy(self.session)

    @classmethod
    def of(cls, kernel: Kernel, shape: Shape, folder: Path | None = None) -> Self:
        """Traces are kept in `folder`, if one is given, and taken from it next time."""
        trace = cls(kernel.target)
        # Split kernels add into the output, which their launcher clears first.
        trace.cleared_bytes = 2 * shape.m * shape.n if shape.split_k > 1 else 0
        sizes = "x".join(map(str, vars(shape).values()))
        file = folder / f"{kernel.name}_{sizes}.trace" if folder else None
        if (
            file
            and file.exists()
            and not trace.timing.tilegemmTimingLoad(trace.session, bytes(file))
        ):
            return trace

        trace.capture(lambda: run_on_blank_data(kernel, shape))
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
            raise_if(trace.timing.tilegemmTimingSave(trace.session, bytes(file)))
        return trace

    def capture(self, run: Callable[[], object], *, uneven: bool = False) -> None:
        """`run` launches one kernel. An `uneven` launch is sampled as a layer's launches are."""
        if uneven:
            self.timing.tilegemmTimingExpectUneven(self.session)
        set_tracer = load_library("hipemu").tilegemmEmuSetTracer
        set_tracer(self.timing.tilegemmTimingTracer, self.session)
        try:
            run()
        finally:
            set_tracer(None, None)
        raise_if(self.timing.tilegemmTimingError(self.session))

    def estimate(self, rates: Sequence[float] | None = None) -> Any:
        values = None if rates is None else (c_double * len(rates))(*rates)
        cleared = c_int64(self.cleared_bytes)
        return json.loads(self.timing.tilegemmTimingEstimate(self.session, cleared, values))
