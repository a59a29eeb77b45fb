"""Wave-level ops inside an ordinary `gpu.func`, which has neither a config nor tile.waves."""

import math
import re
from ctypes import c_int32, c_int64
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from kernels import LANES, assembly, compile_kernel, launch, module


def memref(array):
    """Upstream's descriptor: two pointers, an offset, the sizes and the strides."""
    strides = [stride // array.itemsize for stride in array.strides]
    return [array, array, *map(c_int64, [0, *array.shape, *strides])]


IDS = """%x = gpu.thread_id x
    %y = gpu.thread_id y
    %z = gpu.thread_id z
    %width = gpu.block_dim x
    %height = gpu.block_dim y
    %row = gpu.block_id y
    %rows = gpu.grid_dim y
    %thread = affine.apply affine_map<(x, y, z)[w, h] -> (x + (y + z * h) * w)>
        (%x, %y, %z)[%width, %height]
    %lane = tile.lane_id
    %wave = tile.wave_id
    %count = index.casts %rows : index to i32
    %anchored = tile.anchor %count : i32
    %sum = tile.prefix_sum %anchored
    %four = arith.constant 4 : i32
    %own = index.casts %thread : index to i32
    %place = arith.muli %own, %four : i32
    %next = arith.xori %place, %four : i32
    tile.shared_write %own, %place + 0 : i32
    memref.store %wave, %waves[%thread] : memref<128xi32, #gpu.address_space<workgroup>>
    gpu.barrier
    %first = arith.constant 0 : index
    %again = memref.load %waves[%thread] : memref<128xi32, #gpu.address_space<workgroup>>
    %neighbour = tile.shared_read %next + 0 : i32
    %all = vector.from_elements %lane, %again, %sum, %neighbour : vector<4xi32>
    vector.store %all, %out[%row, %thread, %first] : memref<?x128x4xi32>, vector<4xi32>"""


@pytest.mark.parametrize(
    ("block", "is_known"), [((8, 4, 4), False), ((8, 4, 4), True), ((128, 1, 1), True)]
)
def test_ids_in_a_workgroup_and_a_grid_of_any_shape(target, block, is_known):
    known = f", known_block_size = array<i32: {str(block)[1:-1]}>" if is_known else ""
    source = module(IDS, "%out: memref<?x128x4xi32>", f"tile.shared_bytes = 512{known}").replace(
        ") kernel", ") workgroup(%waves : memref<128xi32, #gpu.address_space<workgroup>>) kernel"
    )
    out = np.zeros((3, 128, 4), np.int32)
    launch(target, compile_kernel(target, source), memref(out), block, grid=(1, 3, 1))
    thread = np.arange(math.prod(block))
    wave, lane = np.divmod(thread, LANES[target])
    expected = np.stack([lane, wave, 3 * (lane + 1), thread ^ 1], axis=1)
    np.testing.assert_array_equal(out, [expected] * 3)


def test_the_example_in_the_docs(target):
    page = (Path(__file__).parents[2] / "docs" / "kernels.md").read_text()
    source = re.search(r"```mlir\n(.*?)```", page, re.DOTALL)[1].replace("@to_fp8", "@kernel")
    x = np.random.default_rng(0).uniform(-400, 400, (256, 4)).astype(np.float32)
    out = np.zeros(256, np.int32)
    launch(target, compile_kernel(target, source), [*memref(x), *memref(out)])
    np.testing.assert_array_equal(out, x.astype(ml_dtypes.float8_e4m3fn).view(np.int32).ravel())


def test_scan_and_swizzle_with_a_buffer_that_a_loop_carries(target):
    body = """%zero = arith.constant 0 : i32
        %one = arith.constant 1 : i32
        %four = arith.constant 4 : i32
        %sixteen = arith.constant 16 : i32
        %start = arith.constant 0 : i64
        %thread = gpu.thread_id x
        %own = arith.index_cast %thread : index to i32
        %empty = tile.buffer %weights[%start] bound %zero
        %buffer = scf.for %i = %zero to %unit step %one
            iter_args(%old = %empty) -> !tile.buffer : i32 {
          %new = tile.buffer %weights[%start] bound %sixteen
          scf.yield %new : !tile.buffer
        }
        %group, %before = tile.group_scan %unit in %four {
        ^bb0(%i: i32):
          %offset = arith.muli %i, %four : i32
          %weight = tile.buffer_load %buffer[%offset] : i32
          tile.yield %weight
        }
        %place = tile.swizzle %group by %own bits [0, 1, 2]
        memref.store %place, %out[%thread] : memref<64xi32>"""
    source = module(body, "%weights: !llvm.ptr<1>, %unit: i32, %out: memref<64xi32>", "")
    weights, out = np.array([3, 0, 4, 9], np.int32), np.zeros(64, np.int32)
    launch(target, compile_kernel(target, source), [weights, c_int32(5), *memref(out)], (64, 1, 1))
    np.testing.assert_array_equal(out, 2 ^ np.arange(64) % 8)


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
@pytest.mark.parametrize("in_loop", [False, True])
def test_a_transcendental_right_behind_a_product(target, in_loop):
    """The emulator faults on an instruction that reads a matrix instruction's result too soon."""
    lanes = LANES[target]
    operand, result = f"vector<{512 // lanes}xi32>", f"vector<{256 // lanes}xf32>"
    product = f"""%d = tile.scaled_mma f8E4M3FN %a, f8E4M3FN %a, %c : {operand}, {operand}, {result}
        %e = math.exp2 %d fastmath<afn> : {result}
        vector.store %e, %out[%lane, %first] : memref<?x?xf32>, {result}"""
    loop = f"scf.for %i = %first to %count step %one {{\n{product}\n}}"
    body = f"""%lane = gpu.thread_id x
        %first = arith.constant 0 : index
        %one = arith.constant 1 : index
        %a = vector.load %in[%lane, %first] : memref<?x?xi32>, {operand}
        %c = arith.constant dense<0.0> : {result}
        {loop if in_loop else product}"""
    source = module(body, "%in: memref<?x?xi32>, %out: memref<?x?xf32>, %count: index", "")
    a = np.random.default_rng(0).integers(-1, 2, (16, 128)).astype(np.float32) / 4
    groups = lanes // 16
    runs = a.astype(ml_dtypes.float8_e4m3fn).reshape(16, -1, groups, 16).transpose(2, 0, 1, 3)
    words = np.ascontiguousarray(runs).reshape(lanes, -1).view(np.int32)
    out = np.zeros((lanes, 16 // groups), np.float32)
    arguments = [*memref(words), *memref(out), c_int64(2)]
    launch(target, compile_kernel(target, source), arguments, (lanes, 1, 1))
    found = out.reshape(groups, 16, -1).transpose(1, 0, 2).reshape(16, 16)
    np.testing.assert_allclose(found, np.exp2(a @ a.T), rtol=1e-6)


def test_a_kernel_with_no_pipe_waits_for_the_one_before_it():
    body = """%zero = arith.constant 0 : i32
        %x = tile.index_load %in[%zero] : i32 -> i32
        llvm.store %x, %out : i32, !llvm.ptr<1>"""
    source = module(body, "%in: !llvm.ptr<1>, %out: !llvm.ptr<1>", "tile.waves = 1")
    found = re.findall(r"griddepcontrol\.\w+|(?:ld|st)\.global", assembly("sm_90a", source))
    assert found == [
        "griddepcontrol.wait",
        "griddepcontrol.launch_dependents",
        "ld.global",
        "st.global",
    ]
