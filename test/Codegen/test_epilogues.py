"""What an epilogue or a gather costs on AMD's chips, counted on the final machine code."""

import functools
import re
from collections import Counter

import pytest
from machine_code import BLOCK_128, MX_WORDS, ROW, ROW_128, Assembly, compile_problem, problem

SILU = {"activation": {"name": "silu", "alpha": 1, "beta": 0}}
GATHER = {"tensors": [{"name": "a_rows", "type": "i32"}]}
SCALINGS = {"row": (ROW, ROW), "block": (ROW_128, BLOCK_128), "mx": (MX_WORDS, MX_WORDS)}


def quantised(order, block, scale_type):
    return {
        "epilogue": SILU | {"gate_up_order": order, "out_block": block},
        "out_type": "e4m3",
        "tensors": [{"name": "out_scale", "type": scale_type}],
    }


FUSIONS = {
    "plain": {},
    "swiglu": {"epilogue": SILU | {"gate_up_order": "halves"}},
    "swiglu to fp8": quantised("halves", 128, "f32"),
    "interleaved to mxfp8": quantised("interleaved", 32, "e8m0"),
    "gather": GATHER,
}


@functools.cache
def kernel(target, scaling, fusion, config=""):
    description = problem(scales=SCALINGS[scaling], **FUSIONS[fusion])
    return Assembly(compile_problem(description, target, config))


def work_in_loop(assembly):
    """LLVM picks among encodings of one instruction, and pads with scalar ones, as it likes."""
    names = (re.sub(r"_e(32|64)$|(?<=fma)c", "", op.split()[0]) for op in assembly.loop)
    return Counter(name for name in names if not name.startswith("s_") or "barrier" in name)


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
@pytest.mark.parametrize(
    ("scaling", "fusion"),
    [
        ("block", "swiglu to fp8"),
        ("block", "swiglu"),
        ("row", "swiglu to fp8"),
        ("mx", "interleaved to mxfp8"),
    ],
)
def test_an_epilogue_leaves_the_loop_as_it_is(target, scaling, fusion):
    fused = kernel(target, scaling, fusion)
    plain = kernel(target, scaling, "plain", fused.kernel_name.removeprefix("tilegemm_"))
    assert work_in_loop(fused) == work_in_loop(plain)
    assert len(fused.loop) <= 1.02 * len(plain.loop)
    assert fused.metadata("private_segment_fixed_size") == 0


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
@pytest.mark.parametrize("scaling", SCALINGS)
def test_a_gather_has_no_scratch_and_reads_no_index_in_the_loop(target, scaling):
    gathered = kernel(target, scaling, "gather")
    assert gathered.metadata("private_segment_fixed_size") == 0
    loads = [op for op in gathered.loop if re.match("(global|buffer|s)_load", op)]
    assert all(re.search(r"\blds\b|_lds", op) for op in loads)


@pytest.mark.parametrize(
    ("target", "invalidate", "wait"),
    [
        ("gfx950", "buffer_inv", r"s_waitcnt vmcnt\(0\)"),
        ("gfx1250", "global_inv", "s_wait_loadcnt"),
    ],
)
def test_a_workgroup_reads_partial_sums_only_after_its_acquire_has_ended(target, invalidate, wait):
    text = "\n".join(kernel(target, "row", "swiglu to fp8", "t32x256_w1x4_splitk2").instructions)
    (between,) = re.findall(f"{invalidate}(.*?)s_barrier", text, re.DOTALL)
    assert re.search(wait, between)
