"""Hopper's cost model, with rates of the caller's choice."""

import functools
import itertools
import json
import re
from collections.abc import Sequence
from ctypes import CDLL, c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peers.hip import load_library

RATES_FILE = Path(__file__).parents[2] / "lib" / "Chips" / "HopperRates.inc"
CYCLES_PER_US = 1700

Values = NDArray[np.float64]


@functools.cache
def _library() -> CDLL:
    library = load_library("timing")
    library.tilegemmHopperCreate.restype = c_void_p
    library.tilegemmHopperConfig.restype = c_char_p
    return library


def read_rates() -> dict[str, float]:
    """In the order of the fields of `HopperRates`."""
    fields = re.findall(r"^\.(\w+) = (.+),$", RATES_FILE.read_text(), re.MULTILINE)
    return {name: float(value) for name, value in fields}


class Candidates:
    """The configs that are legal for a product. `problem` is as in a kernel's manifest."""

    def __init__(self, problem: Any, m: int, groups: int, expected_m: int, request: str) -> None:
        sizes = map(c_int64, (m, groups, expected_m))
        self._handle = c_void_p(
            _library().tilegemmHopperCreate(json.dumps(problem).encode(), *sizes, request.encode())
        )
        if not self._handle:
            raise ValueError(f"no config meets '{request}' for {problem}")
        names = (
            _library().tilegemmHopperConfig(self._handle, c_size_t(i)) for i in itertools.count()
        )
        self.names = [name.decode() for name in itertools.takewhile(bool, names)]

    def indices(self, names: Sequence[str]) -> NDArray[np.int64]:
        return np.array([self.names.index(name) for name in names], np.int64)

    def microseconds(self, rates: Values, indices: NDArray[np.int64]) -> Values:
        cycles = np.empty(len(indices))
        _library().tilegemmHopperCycles(
            self._handle, rates.ctypes, indices.ctypes, c_size_t(len(indices)), cycles.ctypes
        )
        return cycles / CYCLES_PER_US
