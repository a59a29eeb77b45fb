"""Counts in the steady-state K loop, and workarounds for LLVM, on the final machine code."""

import functools
import json
import re
from itertools import groupby

import pytest
from machine_code import (
    BLOCK_128,
    MX,
    MX_SHUFFLED,
    MX_WORDS,
    ROW,
    ROW_128,
    Assembly,
    compile_problem,
    is_matrix,
    mnemonics,
    problem,
)

TARGETS = ["gfx950", "gfx1250"]


def formats(target):
    return {
        "fp8": {},
        "block": {"scales": (ROW_128, BLOCK_128)},
        "mxfp8": {"scales": (MX_WORDS, MX_WORDS)},
        "mxfp4": {"a": "e2m1", "b": "e2m1", "order": "tiled16"}
        | {"scales": (MX_SHUFFLED[target],) * 2},
    }


@functools.cache
def large(target, name, kind="dense", config=""):
    """The default kernel for 4096 rows."""
    return Assembly(compile_problem(problem(kind=kind, **formats(target)[name]), target, config))


def has_scratch(kernel):
    return kernel.metadata("private_segment_fixed_size") > 0


def test_grouped_fp8_on_gfx950():
    kernel = large("gfx950", "fp8", "group_offsets")
    assert "t256x256x128" in kernel.kernel_name
    assert kernel.per_matrix_instruction() <= 3.5
    assert kernel.other_valu <= 0.25
    assert not [op for op in kernel.loop if "accvgpr" in op or "vmcnt(0)" in op]
    assert not has_scratch(kernel)
    assert all("16x16x128_f8f6f4" in op for op in kernel.loop if is_matrix(op))
    assert all(re.match(r"buffer_load_dwordx4 .* lds", op) for op in kernel.loop if "buffer" in op)
    assert {op for op in mnemonics(kernel.instructions) if "store" in op} == {
        "buffer_store_dwordx4"
    }


def test_per_token_per_channel_on_gfx1250():
    kernel = Assembly(compile_problem(problem(scales=(ROW, ROW), n=7168, k=4096), "gfx1250"))
    assert kernel.per_matrix_instruction() <= 3.0
    assert kernel.other_valu <= 0.25
    assert mnemonics(kernel.loop)["tensor_load_to_lds"] > 0
    assert kernel.metadata("vgpr_count") > 256
    assert not has_scratch(kernel)


def test_a_single_tile_leaves_through_the_tensor_mover():
    kernel = large("gfx1250", "fp8", config="t256x256x128_w2x2_tiles")
    assert mnemonics(kernel.instructions)["tensor_store_from_lds"] > 0


@pytest.mark.parametrize("target", TARGETS)
def test_a_walk_neither_copies_nor_waits_for_memory_between_its_loops_and_its_stores(target):
    kernel = large(target, "mxfp4", config="t256x256x256_w2x2_walk")
    lines = kernel.instructions
    last_multiply = max(index for index, op in enumerate(lines) if is_matrix(op))
    stores = [index for index, op in enumerate(lines) if op.startswith("buffer_store")]
    assert (
        last_multiply < stores[0]
        and len(stores) * 16 * 4 * (64 if target == "gfx950" else 32) == 2**17
    )
    waits = r"vmcnt\(0\)|s_wait_(tensor|store)cnt 0x0|tensor_| lds$"
    assert not [op for op in lines[last_multiply : stores[-1]] if re.search(waits, op)]
    assert not has_scratch(kernel)


def test_shuffled_mxfp4_on_gfx950():
    assert large("gfx950", "mxfp4").per_matrix_instruction() <= 2.2


@pytest.mark.parametrize("split", ["tiles", "walk"])
@pytest.mark.parametrize(
    ("a", "b", "k_step", "limit"),
    [("e4m3", "e4m3", 128, 2.9), ("e4m3", "e2m1", 256, 2.63), ("e2m1", "e2m1", 256, 1.6)],
)
def test_shuffled_mx_on_gfx1250(a, b, k_step, limit, split):
    """Each limit is 10% above the count for AMD's assembly."""
    description = problem(a, b, (MX_SHUFFLED["gfx1250"],) * 2, "tiled16")
    kernel = Assembly(compile_problem(description, "gfx1250", f"t256x256x{k_step}_w2x2_{split}"))
    atoms = 64 * k_step // 128
    assert len(kernel.loop) / atoms <= limit
    counts = mnemonics(kernel.loop)
    assert counts["tensor_load_to_lds"] == 1
    assert sum(map(is_matrix, kernel.loop)) == (atoms // 2 if a == "e2m1" else atoms)
    assert not [op for op in kernel.loop if op.startswith("global_")]


@pytest.mark.parametrize("split", ["tiles", "walk", "splitk2"])
def test_accumulators_are_cleared_while_the_first_tensor_loads_are_in_flight(split):
    kernel = large("gfx1250", "fp8", config=f"t256x256x128_w2x2_{split}")
    names = [op.split()[0] for op in kernel.instructions]
    first_load, first_wait = names.index("tensor_load_to_lds"), names.index("s_wait_tensorcnt")
    assert sum(name.startswith("v_mov") for name in names[first_load:first_wait]) >= 256


def test_row_major_mx_scales_come_through_the_tensor_mover():
    counts = mnemonics(large("gfx1250", "mxfp8", config="t256x256x128_w2x2_b4_tiles").loop)
    assert counts["tensor_load_to_lds"] == 1
    assert not [name for name in counts if name.startswith(("global_", "v_readfirstlane"))]


@pytest.mark.parametrize(("target", "loads"), [("gfx950", 9), ("gfx1250", 17)])
def test_the_scan_and_the_arguments_take_one_trip_to_memory(target, loads):
    lines = large(target, "block", "group_offsets", "t16x64x256_tiles").instructions
    first = next(index for index, op in enumerate(lines) if op.startswith("global_load"))
    wait = next(
        index
        for index, op in enumerate(lines)
        if index > first and re.match("s_waitcnt vmcnt|s_wait_loadcnt", op)
    )
    assert sum(op.startswith("global_load") for op in lines[first:wait]) == loads
    assert not [op for op in lines[first:] if op.startswith("s_load")]


def test_a_small_tile_loads_its_epilogue_scales_behind_the_first_copies():
    lines = Assembly(compile_problem(problem(scales=(ROW, ROW)), "gfx950", "t32x32_tiles")).lines
    order = "".join(
        "m" if is_matrix(op) else "c" if op.endswith(" lds") else "s"
        for op in lines
        if is_matrix(op) or op.startswith("buffer_load")
    )
    assert re.fullmatch("c+[sc]*sc+m+", order), order


def test_block_scales_overlap_the_full_rate_instruction():
    loop = large("gfx950", "block").loop
    assert all("16x16x128" in op for op in loop if is_matrix(op))
    order = "".join("M" if is_matrix(op) else "f" for op in loop if is_matrix(op) or "fma" in op)
    assert order.count("f") == 4 * order.count("M")
    assert order.count("Mffff") >= order.count("M") * 3 // 4


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", formats("gfx950"))
def test_dense_grouped_and_stream_k_share_one_loop(target, name):
    def sequence(kernel):
        wanted = (
            r"v_mfma|v_wmma|ds_|buffer_|tensor_|global_|s_barrier|s_wait_(tensor|async)|.*vmcnt"
        )
        names = [
            re.search(r"vmcnt\(\d+\)|tensorcnt.*|asynccnt.*|^(?!s_wait)\w+", op).group()
            for op in kernel.loop
            if re.match(wanted, op)
        ]
        # LLVM may reorder the reads of one burst.
        return [sorted(run) for _, run in groupby(names, lambda name: name.startswith("ds_"))]

    shape = "_".join(large(target, name).kernel_name.split("_")[1:5])
    kernels = [
        large(target, name, "dense", f"{shape}_tiles"),
        large(target, name, "group_offsets", f"{shape}_tiles"),
        large(target, name, "group_offsets", f"{shape}_streamk"),
    ]
    for kernel in kernels:
        assert sequence(kernel) == sequence(kernels[0])
        assert not has_scratch(kernel)
        assert not [op for op in kernel.loop if "accvgpr" in op or "vmcnt(0)" in op]
        assert not [op for op in kernel.instructions if op.startswith("v_dual")]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "k_offsets", "layout": "tn", "scales": (MX, MX), "out_type": "f32"},
        {"kind": "m_indices", "layout": "nn", "scales": (MX, MX), "accumulate": True},
        {"kind": "masked_m", "b": "e2m1", "scales": (MX, MX), "k": 2880, "bias_type": "bf16"},
    ],
    ids=lambda fields: fields["kind"],
)
def test_other_large_kernels_have_no_scratch(target, fields):
    assert not has_scratch(Assembly(compile_problem(problem(**fields), target)))


def test_tensor_loads_are_awaited_before_the_barrier():
    loop = large("gfx1250", "fp8").loop
    signal = loop.index("s_barrier_signal -1")
    assert re.fullmatch(r"s_wait_tensorcnt 0x[1-9a-f]", loop[signal - 2])
    assert loop[signal - 1] == "s_wait_dscnt 0x0"


@pytest.mark.parametrize("scales", [(None, None), (BLOCK_128 | {"type": "e8m0"},) * 2])
def test_wmma_scales_are_in_vector_registers(scales):
    kernel = Assembly(compile_problem(problem(b="e2m1", scales=scales), "gfx1250", "t64x64"))
    for op in filter(is_matrix, kernel.loop):
        assert re.match(r"v_wmma_scale\w+( v\[\d+:\d+\],){4} v\d+, v\d+", op), op


def test_device_fences_have_the_waits_that_llvm_omits():
    text = "\n".join(large("gfx1250", "fp8", config="t16x64_splitk2").instructions)
    assert re.search(r"s_wait_storecnt\w* 0x0\n(s_.*\n)*global_wb scope:SCOPE_DEV", text)
    assert re.search(
        r"global_inv scope:SCOPE_DEV\n(s_(?!wait_load).*\n)*s_wait_loadcnt\w* 0x0", text
    )


@pytest.mark.parametrize("target", TARGETS)
def test_manifest_states_the_exact_lds(target):
    kernel = large(target, "mxfp8")
    manifest = json.loads(json.loads(re.search(r'\.asciz\s+("\{.*\}")', kernel.text).group(1)))
    assert manifest["shared_bytes"] == kernel.metadata("group_segment_fixed_size")
