"""What a foreign GEMM must say about itself to be checked or timed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from .hip import Device, Launch
from .operands import Array, Format, Operand, Shape, random_operand, round_up


@dataclass(frozen=True)
class Addresses:
    a: int
    b: int
    a_scale: int
    b_scale: int
    out: int  # BF16, row-major.
    zeros: int  # One f32 for each column, for kernels that always add a bias.


class Kernel(ABC):
    name: str
    target: str
    format: Format

    @abstractmethod
    def accepts(self, shape: Shape) -> bool: ...

    @abstractmethod
    def pack(self, a: Operand, b: Operand) -> tuple[Array, Array, Array, Array]:
        """a, b and their scales, in the order in memory that the kernel reads."""

    @abstractmethod
    def launch(self, shape: Shape, at: Addresses) -> Launch: ...


@dataclass(frozen=True)
class Outcome:
    got: Array
    expected: Array
    tolerance: Array
    report: Any


def run_on_random_data(kernel: Kernel, shape: Shape, seed: int = 0) -> Outcome:
    rng = np.random.default_rng(seed)
    a = random_operand(rng, kernel.format, 0, shape.m, shape.k)
    b = random_operand(rng, kernel.format, 1, shape.n, shape.k)
    # Split kernels add into the output. For the rest, NaN shows an element that was not written.
    first = 0 if shape.split_k > 1 else np.nan
    out = np.full((round_up(shape.m, 32), shape.n), first, ml_dtypes.bfloat16)
    with Device(kernel.target, seed) as device:
        arrays = (*kernel.pack(a, b), out, np.zeros(shape.n, np.float32))
        addresses = Addresses(*map(device.upload, arrays))
        device.run(kernel.launch(shape, addresses))
        device.download(addresses.out, out)
        report = device.report()

    expected = a.values @ b.values.T
    magnitude = np.abs(a.values) @ np.abs(b.values).T
    # One unit of BF16, as some kernels truncate. Split ones also round each partial sum.
    tolerance = 2.0**-7 * np.abs(expected) + 2.0 ** (-9 if shape.split_k > 1 else -18) * magnitude
    return Outcome(out[: shape.m].astype(np.float64), expected, tolerance, report)


def run_on_blank_data(kernel: Kernel, shape: Shape) -> None:
    """For the timing model, which reads addresses but no values. Untouched memory costs nothing."""
    m, n, k = (round_up(extent, 1024) for extent in (shape.m, shape.n, shape.k))
    sizes = (m * k, n * k, m * k // 8, n * k // 8, m * n * 2, n * 4)
    with Device(kernel.target) as device:
        addresses = Addresses(*(device.allocate(size * shape.groups) for size in sizes))
        device.run(kernel.launch(shape, addresses))
