"""AMD's hand-written expert layers for block-scaled FP8, from a checkout of ROCm/aiter.

One kernel runs both products, and adds the weighted result into `out` with atomics. It takes
quantised tokens and sorted routes. Argument blocks and grids are those of revision e4048607a5.
"""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np

from .aiter import Gfx950BlockScale, in_16_byte_slots
from .hip import Device, Launch
from .operands import Array, ceil_div, random_operand, tile

TARGET, COMPUTE_UNITS, BLOCK = "gfx950", 256, 128
LIST = "hsa/gfx950/fmoe/silu/fmoe_bf16_blockscaleFp8_g1u1_silu.csv"
# Quantising the activations to E4M3 moves a token by about 2.5%.
MOST_ERROR = 0.06


@dataclass(frozen=True)
class Layer:
    tokens: int
    hidden: int
    intermediate: int
    experts: int
    top_k: int

    def random_routes(self, rng: np.random.Generator) -> Array:
        scores = rng.random((self.tokens, self.experts), np.float32)
        return np.argpartition(scores, self.top_k - 1)[:, : self.top_k]


class MoeKernel:
    def __init__(self, folder: Path, row: dict[str, str]) -> None:
        self.path, self.symbol = folder / row["co_name"], row["knl_name"]
        self.rows, self.columns = int(row["subGU_m"]), int(row["subGU_n"])
        self.persistent = int(row["ps"]) * int(row["tg_num_perCU"]) * COMPUTE_UNITS

    def sort(self, layer: Layer, ids: Array, weights: Array) -> list[Array]:
        """Each expert's routes, padded to whole tiles: their count, ids, weights and experts."""
        room = ids.size + layer.experts * self.rows - layer.top_k
        routes = np.full(room, layer.top_k << 24 | layer.tokens, np.int32)
        factors = np.zeros(room, np.float32)
        experts = np.zeros(ceil_div(room, self.rows), np.int32)
        end = 0
        for expert in range(layer.experts):
            token, slot = np.nonzero(ids == expert)
            routes[end : end + len(token)] = slot << 24 | token
            factors[end : end + len(token)] = weights[token, slot]
            tiles = ceil_div(len(token), self.rows)
            experts[end // self.rows :][:tiles] = expert
            end += tiles * self.rows
        return [np.array([end, layer.tokens], np.int32), routes, factors, experts]

    def run(self, device: Device, layer: Layer, at: list[int], ids: Array, weights: Array) -> None:
        """`at` has the addresses of out, x, gate_up and down, and of the last three's scales."""
        sorted_routes = self.sort(layer, ids, weights)
        count, *routes = map(device.upload, sorted_routes)
        h, i = layer.hidden, layer.intermediate
        parts, blocks = ceil_div(i, self.columns), h // BLOCK * (i // BLOCK)
        arguments = in_16_byte_slots(
            *(*at[:3], count, *at[3:], 0, *routes),
            *(h, i, layer.tokens, layer.experts),
            *(h, h, i, 2 * h),  # Row strides of x, gate_up, down and out, in bytes.
            *(2 * i * h, h * i, 8 * blocks, 4 * blocks, 4 * i),  # Strides of the experts.
            *(layer.top_k, self.persistent // parts * parts, parts),
        )
        grid = (self.persistent, 1, 1) if self.persistent else (parts, len(sorted_routes[3]), 1)
        device.run(Launch(self.path.read_bytes(), self.symbol, arguments, grid, 256))

    def run_on_blank_data(self, layer: Layer) -> None:
        """For the timing model. Only the routes have values, which are uniformly random."""
        tokens, matrices = layer.tokens * layer.hidden, layer.hidden * layer.intermediate
        sizes = [tokens, 2 * layer.experts * matrices, layer.experts * matrices]
        ids = layer.random_routes(np.random.default_rng(0))
        with Device(TARGET) as device:
            at = [device.allocate(size) for size in (2 * tokens, *sizes, *(s // 16 for s in sizes))]
            self.run(device, layer, at, ids, np.ones(ids.shape))

    def worst_error(self, layer: Layer, seed: int = 0) -> float:
        """Runs on random data. Gives the worst token's distance from the unrounded result."""
        rng, fmt = np.random.default_rng(seed), Gfx950BlockScale.format
        e, h, i = layer.experts, layer.hidden, layer.intermediate
        x = random_operand(rng, fmt, 0, layer.tokens, h)
        gate_up = random_operand(rng, fmt, 1, e * 2 * i, h)
        down = random_operand(rng, fmt, 1, e * h, i)
        ids = layer.random_routes(rng)
        weights = rng.uniform(0.3, 1, ids.shape)
        out = np.zeros((layer.tokens, h), ml_dtypes.bfloat16)
        data = [out, x.data, tile(gate_up.data, 16, 16), tile(down.data, 16, 16)]
        with Device(TARGET, seed) as device:
            at = [device.upload(a) for a in (*data, x.scales.T, gate_up.scales, down.scales)]
            # Those of 16 rows issue a load by a register that they never wrote.
            device.call("tilegemmEmuSetOption", b"checks", b"off" if self.rows == 16 else b"on")
            try:
                self.run(device, layer, at, ids, weights)
            finally:
                device.call("tilegemmEmuSetOption", b"checks", b"on")
            device.download(at[0], out)

        exact = np.zeros(out.shape)
        for expert in range(e):
            token, slot = np.nonzero(ids == expert)
            gate, up = np.split(x.values[token] @ np.split(gate_up.values, e)[expert].T, 2, axis=1)
            inner = gate / 2 * (1 + np.tanh(gate / 2)) * up
            exact[token] += weights[token, slot, None] * (
                inner @ np.split(down.values, e)[expert].T
            )
        errors = np.linalg.norm(out.astype(np.float64) - exact, axis=1)
        return float(np.max(errors / np.linalg.norm(exact, axis=1)))


def find_kernels(checkout: Path) -> Iterator[MoeKernel]:
    for row in csv.DictReader((checkout / LIST).read_text().splitlines()):
        yield MoeKernel((checkout / LIST).parent, row)
