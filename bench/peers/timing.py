"""The timing model, applied to a foreign kernel."""

import itertools
import json
from collections.abc import Sequence
from ctypes import CDLL, c_char_p, c_double, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any, Self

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

        set_tracer = load_library("hipemu").tilegemmEmuSetTracer
        set_tracer(trace.timing.tilegemmTimingTracer, trace.session)
        try:
            run_on_blank_data(kernel, shape)
        finally:
            set_tracer(None, None)
        raise_if(trace.timing.tilegemmTimingError(trace.session))
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
            raise_if(trace.timing.tilegemmTimingSave(trace.session, bytes(file)))
        return trace

    def estimate(self, rates: Sequence[float] | None = None) -> Any:
        values = None if rates is None else (c_double * len(rates))(*rates)
        cleared = c_int64(self.cleared_bytes)
        return json.loads(self.timing.tilegemmTimingEstimate(self.session, cleared, values))
