"""Any code object, launched as the JSON file beside it says (see docs/performance.md)."""

import json
import struct
from pathlib import Path

from .hip import Launch
from .kernel import Addresses, Kernel
from .operands import Array, Format, Operand, Shape, ceil_div

VERSION = 1


class DescribedKernel(Kernel):
    """Operands are row-major, and the grid is one workgroup for each tile, along x."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.stem
        self.facts = json.loads(path.with_suffix(".json").read_text())
        if (version := self.facts.get("version")) != VERSION:
            raise ValueError(
                f"{path.with_suffix('.json')} has version {version}; allowed: {VERSION}"
            )
        self.target = self.facts["target"]
        self.format = Format(self.facts["a_type"], self.facts["b_type"], self.facts["scaling"])

    def accepts(self, shape: Shape) -> bool:
        fixed = {"groups": 1, "split_k": 1, **self.facts.get("only", {})}
        return all(getattr(shape, size) == value for size, value in fixed.items())

    def pack(self, a: Operand, b: Operand) -> tuple[Array, Array, Array, Array]:
        return a.data, b.data, a.scales, b.scales

    def launch(self, shape: Shape, at: Addresses) -> Launch:
        names = self.facts["arguments"]
        layout = "".join("P" if hasattr(at, name) else "i" for name in names)
        values = vars(at) | vars(shape)
        arguments = struct.pack(layout, *(values[name] for name in names))
        tile_m, tile_n = self.facts["tile"]
        grid = (ceil_div(shape.m, tile_m) * ceil_div(shape.n, tile_n), 1, 1)
        image = self.path.read_bytes()
        return Launch(image, self.facts["symbol"], arguments, grid, self.facts["threads"])
