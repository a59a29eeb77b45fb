"""AMD's hand-written GEMMs, read from the hsa/ folder of a ROCm/aiter checkout.

Argument blocks and grids are those of revision e4048607a5.
"""

import argparse
import csv
import os
import struct
from collections.abc import Iterator
from pathlib import Path

from .hip import Launch
from .kernel import Addresses, Kernel
from .operands import Array, Format, Operand, Shape, ceil_div, round_up, shuffle_gfx950_scales, tile

CHECKOUT_VARIABLE = "TILEGEMM_AITER_DIR"


def in_16_byte_slots(*values: float) -> bytes:
    return b"".join(struct.pack("<f12x" if isinstance(v, float) else "<Q8x", v) for v in values)


class AiterKernel(Kernel):
    folder: str

    def __init__(self, path: Path, row: dict[str, str]) -> None:
        self.path, self.row = path, row
        self.name = path.stem
        self.tile_m, self.tile_n = int(row["tile_m"]), int(row["tile_n"])
        self.can_split = row.get("splitk") == "1"
        self.cluster = (int(row.get("cluster_x", 1)), int(row.get("cluster_y", 1)), 1)

    def launch_with(self, arguments: bytes, grid: tuple[int, int, int], threads: int) -> Launch:
        image = self.path.read_bytes()
        return Launch(image, self.row["knl_name"], arguments, grid, threads, self.cluster)


class Gfx950Mxfp4(AiterKernel):
    target, folder = "gfx950", "f4gemm"
    format = Format("e2m1", "e2m1", "e8m0_1x32")

    @property
    def bounds_rows(self) -> bool:
        """The kernel for unshuffled weights stores whole tiles, whatever M is."""
        return self.row["bpreshuffle"] == "1"

    def accepts(self, shape: Shape) -> bool:
        if self.tile_n == 512 and self.tile_m == 128 and shape.n % 512:
            return False
        if not self.bounds_rows and shape.m % self.tile_m:
            return False
        splits = shape.split_k == 1 or (self.can_split and shape.split_k.bit_count() == 1)
        # Only the kernels for shuffled weights stay inside their operands in a partial step of K.
        k_multiple = 64 if self.row["bpreshuffle"] == "1" and shape.split_k == 1 else 256
        return splits and shape.groups == 1 and shape.n % 16 == 0 and shape.k % k_multiple == 0

    def pack(self, a: Operand, b: Operand) -> tuple[Array, Array, Array, Array]:
        weights = tile(b.data, 16, 16) if self.row["bpreshuffle"] == "1" else b.data
        return a.data, weights, shuffle_gfx950_scales(a.scales), shuffle_gfx950_scales(b.scales)

    def launch(self, shape: Shape, at: Addresses) -> Launch:
        m, n, k = shape.m, shape.n, shape.k
        scale_stride = round_up(k // 32, 8)
        arguments = in_16_byte_slots(
            *(at.out, 0, at.a, at.b, 1.0, 0.0),
            *(n, 0, n, 0, k, 0, k, 0),  # Strides of out, bias, a and b, in elements.
            *(m, n, k, at.a_scale, at.b_scale, scale_stride, 0, scale_stride, 0),
            shape.split_k.bit_length() - 1,
        )
        parts = ceil_div(k, round_up(k // shape.split_k, 256))
        grid = (ceil_div(n, self.tile_n), ceil_div(m, self.tile_m), parts)
        return self.launch_with(arguments, grid, 256)


class Gfx950BlockScale(AiterKernel):
    target, folder = "gfx950", "fp8gemm_blockscale"
    format = Format("e4m3", "e4m3", "f32_1x128_128x128")

    def accepts(self, shape: Shape) -> bool:
        parts = ceil_div(shape.k, round_up(ceil_div(shape.k, shape.split_k), 128))
        whole_blocks = shape.n % 128 == 0 and shape.k % 128 == 0
        return shape.groups == 1 and whole_blocks and parts == shape.split_k

    def pack(self, a: Operand, b: Operand) -> tuple[Array, Array, Array, Array]:
        return a.data, tile(b.data, 16, 16), a.scales.T, b.scales

    def launch(self, shape: Shape, at: Addresses) -> Launch:
        m, n, k = shape.m, shape.n, shape.k
        arguments = in_16_byte_slots(
            *(at.out, at.a, at.b, at.a_scale, at.b_scale, at.zeros),
            *(m, n, k, k, k, 2 * n, shape.split_k, m, n // 128, k // 128),
        )
        grid = (n // self.tile_n * shape.split_k, ceil_div(m, self.tile_m), 1)
        return self.launch_with(arguments, grid, 256)


class Gfx1250Kernel(AiterKernel):
    """256 persistent workgroups in clusters, which need whole tiles."""

    target = "gfx1250"

    def accepts(self, shape: Shape) -> bool:
        columns, rows = self.tile_n * self.cluster[0], self.tile_m * self.cluster[1]
        fits = shape.n % columns == 0 and shape.m % (rows if self.cluster[1] > 1 else 2) == 0
        return fits and shape.groups == 1 and shape.split_k == 1 and shape.k % 256 == 0

    def common_arguments(self, shape: Shape, at: Addresses, scale_block: int) -> bytes:
        a_stride, b_stride = (
            shape.k // (2 if element == "e2m1" else 1)
            for element in (self.format.a_type, self.format.b_type)
        )
        strides = (2 * shape.n, a_stride, b_stride, shape.k // scale_block, shape.k // scale_block)
        pointers = (at.out, at.a, at.b, at.a_scale, at.b_scale)
        return struct.pack("<5Q8I", *pointers, *strides, shape.m, shape.n, shape.k)


class Gfx1250Mxfp8(Gfx1250Kernel):
    folder = "mxfp8fp4gemm"

    def __init__(self, path: Path, row: dict[str, str]) -> None:
        super().__init__(path, row)
        self.format = Format("e4m3", "e2m1" if row["b_intype"] == "1" else "e4m3", "e8m0_1x32")

    def pack(self, a: Operand, b: Operand) -> tuple[Array, Array, Array, Array]:
        scales = tile(a.scales, 32, 4), tile(b.scales, 32, 4)
        return tile(a.data, 2, 128), tile(b.data, 16, 16), *scales

    def launch(self, shape: Shape, at: Addresses) -> Launch:
        arguments = self.common_arguments(shape, at, 32) + struct.pack("<I", 1)  # One batch.
        return self.launch_with(arguments, (256 // self.cluster[1], self.cluster[1], 1), 128)


class Gfx1250Fp4(Gfx1250Kernel):
    folder = "f4gemm"

    def __init__(self, path: Path, row: dict[str, str]) -> None:
        super().__init__(path, row)
        self.is_nvfp4 = row["intype"] == "nvfp4"
        self.format = Format("e2m1", "e2m1", "e4m3_1x16" if self.is_nvfp4 else "e8m0_1x32")

    def pack(self, a: Operand, b: Operand) -> tuple[Array, Array, Array, Array]:
        blocks = 8 if self.is_nvfp4 else 4
        scales = tile(a.scales, 32, blocks), tile(b.scales, 32, blocks)
        return tile(a.data, 16, 16), tile(b.data, 16, 16), *scales

    def launch(self, shape: Shape, at: Addresses) -> Launch:
        arguments = self.common_arguments(shape, at, 16 if self.is_nvfp4 else 32)
        if self.is_nvfp4:
            arguments += struct.pack("<2f", 4.0, 0.25)  # Per-tensor scales, whose product is 1.
        arguments += struct.pack("<2I", 2, 2)  # log2 of the clusters along x and y.
        return self.launch_with(arguments, (16, 16, 1), 128)


def checkout_from_environment() -> Path | None:
    return Path(path) if (path := os.environ.get(CHECKOUT_VARIABLE)) else None


def add_checkout_option(parser: argparse.ArgumentParser) -> None:
    default = checkout_from_environment()
    description = f"a checkout of ROCm/aiter (default: ${CHECKOUT_VARIABLE})"
    parser.add_argument(
        "--aiter", type=Path, default=default, required=not default, help=description
    )


def find_kernels(checkout: Path) -> Iterator[AiterKernel]:
    """Every GEMM of the four families whose output is BF16."""
    for family in (Gfx950Mxfp4, Gfx950BlockScale, Gfx1250Mxfp8, Gfx1250Fp4):
        folder = checkout / "hsa" / family.target / family.folder
        lists = sorted(folder.glob("*.csv"))
        if not lists:
            raise FileNotFoundError(f"{folder} lists no kernels; is {checkout} an aiter checkout?")
        for entry in csv.DictReader(lists[0].read_text().splitlines()):
            row = {column.lower(): value for column, value in entry.items()}
            if row.get("outtype", "bf16") == "bf16":
                yield family(folder / row["co_name"], row)
