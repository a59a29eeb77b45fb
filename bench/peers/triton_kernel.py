"""Compiles the Triton GEMM ahead of time. Triton brings its own LLVM and its own layout tables."""

import struct
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from .hip import Launch
from .kernel import Addresses, Kernel
from .operands import Array, Format, Operand, Shape, ceil_div, pad
from .triton_source import gemm

POINTERS = {"e4m3": "*fp8e4nv", "e5m2": "*fp8e5", "e2m1": "*u8", "e8m0": "*u8", "f32": "*fp32"}


@dataclass(frozen=True)
class TritonConfig:
    tile_m: int
    tile_n: int
    tile_k: int
    waves: int = 4
    stages: int = 2
    matrix_rows: int = 16
    has_tail: bool = False  # Whether K ends inside a step. Only for MX scales.

    def __str__(self) -> str:
        tile = f"{self.tile_m}x{self.tile_n}x{self.tile_k}"
        tail = "_tail" if self.has_tail else ""
        return f"t{tile}_w{self.waves}_s{self.stages}_r{self.matrix_rows}{tail}"


class TritonKernel(Kernel):
    target = "gfx950"

    def __init__(self, fmt: Format, config: TritonConfig) -> None:
        self.format, self.config = fmt, config
        self.name = f"triton_{fmt.a_type}_{fmt.b_type}_{fmt.scaling}_{config}"

    @cached_property
    def compiled(self) -> Any:
        fmt, config = self.format, self.config
        scale = POINTERS[fmt.scaling.split("_")[0]]
        types = [POINTERS[fmt.a_type], POINTERS[fmt.b_type], scale, scale, "*bf16", *["i32"] * 3]
        tile = (config.tile_m, config.tile_n, config.tile_k)
        values = (fmt.a_type, fmt.b_type, fmt.scaling, *tile, config.has_tail)
        signature = dict(zip(gemm.arg_names, types + ["constexpr"] * len(values), strict=True))
        constants = dict(zip(gemm.arg_names[len(types) :], values, strict=True))
        # What Triton's launcher would infer from aligned tensors under 2 GiB, and from N and K.
        aligned, small = ["tt.divisibility", 16], ["tt.pointer_range", 32]
        facts = {(index,): [aligned, small] for index in range(5)}
        facts |= {(6,): [aligned], (7,): [aligned]}
        options = {
            "num_warps": config.waves,
            "num_stages": config.stages,
            "matrix_instr_nonkdim": config.matrix_rows,
            "enable_fp_fusion": True,
        }
        source = ASTSource(gemm, signature, constants, facts)
        return triton.compile(source, GPUTarget("hip", self.target, 64), options)

    def accepts(self, shape: Shape) -> bool:
        fmt, config = self.format, self.config
        if fmt.scaling == "f32_1x128_128x128" and config.tile_k != 128:
            return False
        if config.has_tail != (shape.k % config.tile_k != 0):
            return False
        if config.has_tail and (fmt.scaling != "e8m0_1x32" or shape.k % 32):
            return False
        a_row, b_row = (shape.k // (2 if t == "e2m1" else 1) for t in (fmt.a_type, fmt.b_type))
        most_bytes = shape.groups * max(shape.m * a_row, shape.n * b_row, shape.m * shape.n * 2)
        return shape.split_k == 1 and shape.n % 16 == 0 and most_bytes < 2**31

    def pack(self, a: Operand, b: Operand) -> tuple[Array, Array, Array, Array]:
        blocks = self.config.tile_k // 32 if self.config.has_tail else 1
        return a.data, b.data, pad(a.scales, 1, blocks), pad(b.scales, 1, blocks)

    def launch(self, shape: Shape, at: Addresses) -> Launch:
        pointers = (at.a, at.b, at.a_scale, at.b_scale, at.out)
        # Triton appends two pointers to scratch memory that this kernel does not use.
        arguments = struct.pack("<5Q3i4x2Q", *pointers, shape.m, shape.n, shape.k, 0, 0)
        tiles = ceil_div(shape.m, self.config.tile_m) * ceil_div(shape.n, self.config.tile_n)
        return Launch(
            self.compiled.asm["hsaco"],
            self.compiled.metadata.name,
            arguments,
            grid=(tiles, shape.groups, 1),
            threads=64 * self.config.waves,
            dynamic_lds=self.compiled.metadata.shared,
        )
