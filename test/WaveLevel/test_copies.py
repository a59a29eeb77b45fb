"""Gathers with a row for each lane, and TDM copies of several planes."""

from ctypes import c_int32, c_int64

import numpy as np
import pytest
from kernels import THREADS, assembly, compile_kernel, launch, module

READ_BACK = """%data = tile.shared_read %place + 0 : vector<4xi32>
    %no_offset = arith.constant 0 : i64
    %no_bound = arith.constant 0x7FFFFFFF : i32
    %sink = tile.buffer %out[%no_offset] bound %no_bound
    tile.buffer_store %data, %sink[%place] : vector<4xi32>"""
PLACE = """%x = gpu.thread_id x
    %thread = arith.index_cast %x : index to i32
    %sixteen = arith.constant 16 : i32
    %place = arith.muli %thread, %sixteen : i32"""


@pytest.mark.parametrize("target", ["gfx1250", "sm_90a"])
def test_gather_with_zeros_for_missing_rows(target):
    body = f"""{PLACE}
        %row = tile.index_load %rows[%thread] : i64 -> i64
        %count = arith.constant 100 : i64
        %row_bytes = arith.constant 16 : i64
        %exists = arith.cmpi ult, %row, %count : i64
        %zeros = tile.zeros
        %base = arith.select %exists, %in, %zeros : !llvm.ptr<1>
        %start = arith.muli %row, %row_bytes : i64
        %nothing = arith.constant 0 : i64
        %offset = arith.select %exists, %start, %nothing : i64
        %zero = arith.constant 0 : i32
        %true = arith.constant true
        tile.gather_lds %base[%offset, %zero] if %true to %place size 16
        tile.wait_count copies 0
        {READ_BACK}"""
    arguments = "%in: !llvm.ptr<1>, %rows: !llvm.ptr<1>, %out: !llvm.ptr<1>"
    source = module(body, arguments, f"tile.waves = 8, tile.shared_bytes = {16 * THREADS}")
    generator = np.random.default_rng(0)
    table = generator.integers(1, 256, (100, 16), np.uint8)
    rows, out = generator.integers(-20, 120, THREADS), np.ones((THREADS, 16), np.uint8)
    launch(target, compile_kernel(target, source), [table, rows, out], shared=16 * THREADS)
    exists = (rows >= 0) & (rows < 100)
    np.testing.assert_array_equal(out, np.where(exists[:, None], table[rows % 100], 0))


def planes_kernel(copy):
    arguments = "%in: !llvm.ptr<1>, %out: !llvm.ptr<1>, %apart: i64, %planes: i32, %remaining: i32"
    body = f"""{PLACE}
        %zero = arith.constant 0 : i32
        %start = arith.constant 0 : i64
        %stride = arith.constant 64 : i32
        %lines = arith.constant 3 : i32
        %bytes = arith.constant 24 : i32
        {copy}
        tile.wait_count tensors 0
        {READ_BACK}"""
    return module(body, arguments, "tile.waves = 1, tile.shared_bytes = 512")


COPY = "tile.tensor_copy %in[%start] stride %stride extent(%lines, %bytes) shared %zero"
PLANES = "planes(%planes, %remaining, %apart)"


@pytest.mark.parametrize("remaining", [-1, 0, 1, 3, 4, 70000])
def test_planes(remaining):
    """Four planes of four lines of 32 bytes, of which three lines of 24 bytes exist."""
    apart = 2**16 + 256
    tensor = np.random.default_rng(0).integers(1, 256, (4, apart // 64, 64), np.uint8)
    out, expected = np.ones((4, 4, 32), np.uint8), np.zeros((4, 4, 32), np.uint8)
    code = compile_kernel("gfx1250", planes_kernel(f"{COPY} tile [4, 32] pad 0 {PLANES}"))
    launch(
        "gfx1250", code, [tensor, out, c_int64(apart), c_int32(4), c_int32(remaining)], (32, 1, 1)
    )
    expected[: max(remaining, 0), :3, :24] = tensor[: max(remaining, 0), :3, :24]
    np.testing.assert_array_equal(out, expected)


def test_planes_add_nothing_to_a_loop():
    def loop_length(planes):
        copy = f"""%one = arith.constant 1 : i32
            scf.for %step = %zero to %remaining step %one : i32 {{
              %k = arith.muli %step, %stride : i32
              %at = arith.extui %k : i32 to i64
              %left = arith.subi %remaining, %k : i32
              tile.tensor_copy %in[%at] stride %stride extent(%lines, %left) shared %zero
                  tile [4, 32] pad 0 {planes}
              tile.wait_count tensors 1
            }}"""
        blocks = assembly("gfx1250", planes_kernel(copy)).split("\n.LBB")
        [loop] = [block for block in blocks if "tensor_load_to_lds" in block]
        lines = loop[: loop.index("s_cbranch")].split("\n")
        return sum(line.startswith("\t") and line[1:2].isalpha() for line in lines)

    assert loop_length(PLANES) == loop_length("")
