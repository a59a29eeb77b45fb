"""The cost models, with rates of the caller's choice."""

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

CHIPS = Path(__file__).parents[1] / "lib" / "Chips"
HOPPER_RATES, AMD_RATES = CHIPS / "HopperRates.inc", CHIPS / "AmdCosts.inc"
HOPPER_CYCLES_PER_US = 1700

Values = NDArray[np.float64]


@functools.cache
def _library() -> CDLL:
    library = load_library("timing")
    library.tilegemmCostCreate.restype = c_void_p
    library.tilegemmCostConfig.restype = c_char_p
    return library


def read_rates(file: Path = HOPPER_RATES) -> dict[str, float]:
    """In the order of the fields of their struct."""
    fields = re.findall(r"^\.(\w+) = (.+),$", file.read_text(), re.MULTILINE)
    return {name: float(value) for name, value in fields}


def write_rates(file: Path, rates: Values, script: str) -> None:
    lines = (f".{name} = {rate:.3g},\n" for name, rate in zip(read_rates(file), rates, strict=True))
    file.write_text(f"// Written by bench/{script}.\n" + "".join(lines))


class Candidates:
    """The configs that are legal for a product. `problem` is as in a kernel's manifest."""

    def __init__(
        self,
        problem: Any,
        m: int,
        groups: int,
        expected_m: int,
        request: str,
        k: int = 0,
        target: str = "sm_90a",
    ) -> None:
        self._units_per_us = HOPPER_CYCLES_PER_US if target == "sm_90a" else 1000
        sizes = map(c_int64, (m, k, groups, expected_m))
        self._handle = c_void_p(
            _library().tilegemmCostCreate(
                target.encode(), json.dumps(problem).encode(), *sizes, request.encode()
            )
        )
        if not self._handle:
            raise ValueError(f"no config meets '{request}' for {problem}")
        names = (
            _library().tilegemmCostConfig(self._handle, c_size_t(i)) for i in itertools.count()
        )
        self.names = [name.decode() for name in itertools.takewhile(bool, names)]

    def indices(self, names: Sequence[str]) -> NDArray[np.int64]:
        return np.array([self.names.index(name) for name in names], np.int64)

    def microseconds(self, rates: Values, indices: NDArray[np.int64]) -> Values:
        times = np.empty(len(indices))
        _library().tilegemmCostTimes(
            self._handle, rates.ctypes, indices.ctypes, c_size_t(len(indices)), times.ctypes
        )
        return times / self._units_per_us
