"""sm_90a, which has no emulator.

Each test compiles its kernels anywhere, and has `ptxas` check them if it is on the PATH. It then
runs them if an H100 is present, and is skipped if not. The compiled kernels stay in
TILEGEMM_CACHE_DIR, from which a GPU host without MLIR can run the same tests.
"""

import ctypes
import dataclasses
import functools
import random
import re
import shutil
import subprocess
from ctypes import byref, c_uint64, c_void_p

import numpy as np
import pytest
from problems import (
    MX,
    ROW,
    SCALINGS,
    TENSOR,
    Problem,
    Scale,
    Spec,
    assert_same,
    by_columns,
    with_row_gap,
    with_strides,
)
from runtime import Device, Refused, Resident, call, describe, library, select_config

TARGET = "sm_90a"
ROWS, BLOCKS = SCALINGS["row"], SCALINGS["block"]
TOKENS = Scale("f32", 1, 128)

SPECS = {
    "ragged": Spec("group_offsets", (300, 0, 1, 0, 57), 600, 1168, BLOCKS, out="bf16", spare=9),
    "biased": Spec("dense", (333,), 520, 528, ROWS, b="e5m2", out="f16", bias="bf16"),
    "contiguous": Spec("m_indices", (5, 0, 129), 200, 400, BLOCKS, spare=70, out="bf16"),
    "masked": Spec("masked_m", (0, 1, 70, 260), 136, 384, BLOCKS, spare=3, out="bf16", bias="f32"),
    "many experts": Spec("group_offsets", (3, 0, 1) * 128, 32, 128, index="i64"),
    "odd columns": Spec("dense", (33,), 75, 272, (TENSOR, ROW), out="bf16"),
    "mx": Spec("group_offsets", (40, 70), 96, 352, (MX, MX), a="e5m2"),
    "blocks of 64": Spec("dense", (150,), 200, 320, (Scale("f32", 1, 64), Scale("f32", 64, 64))),
    "blocks of 32x32": Spec(
        "dense", (20,), 200, 320, (Scale("e8m0", 1, 32), Scale("e8m0", 32, 32))
    ),
    "mixed scales": Spec("dense", (150,), 140, 288, (Scale("f16", 128, 128), Scale("f32", 1, 128))),
    "accumulation": Spec("group_offsets", (9, 30), 40, 256, ROWS, accumulate=True, out="bf16"),
    "large accumulation": Spec("group_offsets", (300, 57), 264, 512, BLOCKS, accumulate=True),
    "boxed accumulation": Spec(
        "masked_m", (260, 0, 9), 264, 512, ROWS, accumulate=True, out="bf16", bias="f32", spare=3
    ),
    "weight gradient": Spec("k_offsets", (256, 0, 384, 48), 360, 300, (TOKENS, TOKENS)),
    "added gradient": Spec("k_offsets", (128, 0, 640), 232, 141, (TOKENS, TOKENS), accumulate=True),
    "five steps": Spec("dense", (70,), 264, 640, BLOCKS, out="bf16"),
    "one step": Spec("dense", (300,), 328, 112, (Scale("f32", 1, 32), ROW), out="bf16"),
    "no K": Spec("dense", (5,), 16, 0, bias="f32"),
    "no rows in any group": Spec("group_offsets", (0, 0), 32, 128, spare=16),
    "many rounds": Spec("group_offsets", (150, 0, 20) * 50, 1024, 256, ROWS, out="bf16"),
    "more tiles than units": Spec("dense", (2100,), 2504, 256, BLOCKS, out="bf16"),
    "short last round": Spec("group_offsets", (33, 200, 0, 64) * 4, 2376, 384, BLOCKS, out="bf16"),
    "short last round of labels": Spec("m_indices", (31, 190) * 5, 2504, 256, ROWS, bias="f32"),
}

CASES = [(name, "auto") for name in SPECS] + [
    ("ragged", "t256x128_w8x1_tiles_c1x2"),
    ("ragged", "t128x176_w8x1_tiles_c2x1"),
    ("ragged", "t32x128x256_w1x8_splitk3_c1x1x3"),
    ("ragged", "t128x128_w8x1_streamk_c1x2"),
    ("ragged", "t128x256_w8x1_b4_streamk"),
    ("biased", "t128x256_w8x1_tiles_c2x1"),
    ("biased", "t64x96_w4x1_splitk4_c1x1x4"),
    ("biased", "t64x64_w2x4_splitk2_c1x1"),
    ("biased", "t192x128_w12x1_streamk"),
    ("contiguous", "t128x256_w8x1_tiles_c1x2"),
    ("contiguous", "t16x64_w1x4_streamk"),
    ("masked", "t64x256_w4x2_tiles"),
    ("masked", "t16x256_w1x8_splitk8_c1x1x8"),
    ("masked", "t16x64x256_w1x4_b6_splitk4_c1x1x4"),
    ("mx", "t64x32x256_w4x1_b2_streamkatomic"),
    ("mixed scales", "t48x64_w1x4_tiles"),
    ("accumulation", "t64x32_w4x1_tiles"),
    ("large accumulation", "t256x128_w8x1_tiles_c1x2"),
    ("large accumulation", "t128x256_w8x1_tiles"),
    ("large accumulation", "t192x128_w12x1_tiles"),
    ("large accumulation", "t32x128_w1x8_splitk2_c1x1x2"),
    ("large accumulation", "t128x128_w8x1_streamk"),
    ("boxed accumulation", "t128x176_w8x1_splitk2_c1x1"),
    ("boxed accumulation", "t64x96_w4x1_splitk4_c1x1x4"),
    ("boxed accumulation", "t192x128_w12x1_streamk"),
    ("boxed accumulation", "t48x64_w1x4_tiles"),
    ("weight gradient", "t128x160_w8x1_tiles_c2x1"),
    ("added gradient", "t128x128_w8x1_b4_tiles_c1x1"),
    ("added gradient", "t256x112_w8x1_tiles_c1x2"),
    ("many rounds", "t128x128_w8x1_tiles_c1x2"),
    ("many rounds", "t192x192_w12x1_fastaccum_tiles_c1x1"),
    ("biased", "t256x128_w8x1_fastaccum_tiles_c1x2"),
    ("biased", "t16x64x256_w1x4_fastaccum_splitk2_c1x1x2"),
    ("five steps", "t128x176_w8x1_tiles_c1x2"),
    ("five steps", "t192x128_w12x1_tiles_c1x1"),
    ("one step", "t128x256_w8x1_tiles_c1x1"),
    ("more tiles than units", "t256x128_w8x1_b3_tiles_c1x2"),
    ("more tiles than units", "t128x192_w8x1_b5_tiles"),
    ("more tiles than units", "t128x256_w8x1_tiles_c2x1"),
    ("short last round", "t128x256_w8x1_tiles_c1x1"),
    ("short last round", "t128x256_w8x1_tiles_c1x2"),
    ("biased", "t192x80_w12x1_tiles_c1x2"),
    ("biased", "t96x256_w1x8_splitk2_c1x1x2"),
    ("five steps", "t128x48x256_w8x1_tiles_c1x2"),
    ("five steps", "t80x128x256_w1x8_tiles_c2x1"),
    ("biased", "t176x128_w1x8_tiles_c1x2"),
]


@functools.cache
def find_gpu():
    try:
        return Device(TARGET, "gpu")
    except Refused as refusal:
        return str(refusal)


def compile_ptx(tensors, **options):
    blob = c_void_p()
    call("Compile", byref(describe(tensors, **options)), TARGET.encode(), 0, byref(blob))
    library().tilegemmBlobData.restype = ctypes.c_char_p
    ptx = library().tilegemmBlobData(blob).decode()
    library().tilegemmBlobDestroy(blob)
    return ptx


def assemble(ptx, folder):
    """Checks that it has no spills and no serialised `wgmma`, if `ptxas` is on the PATH."""
    if not shutil.which("ptxas"):
        return
    (folder / "kernel.ptx").write_text(ptx)
    command = ["ptxas", "-arch=sm_90a", "-v", "kernel.ptx"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    assert " 0 bytes spill stores" in done.stderr
    # C75xx are its notes on serialised wgmma, injected waits and an ignored setmaxnreg.
    assert not re.search(r"C75\d\d", done.stderr), done.stderr


def gpu_for(tensors, **options):
    """The GPU, once the kernel for these tensors is in the cache."""
    assert (
        re.search(r"mma.(mma_a)?sync", compile_ptx(tensors, **options))
        or tensors["a"].shape[-1] == 0
    )
    if isinstance(gpu := find_gpu(), str):
        pytest.skip(f"compiled, but not run: {gpu}")
    return gpu


def check(problem, replaced=None, **options):
    tensors = problem.tensors() | (replaced or {})
    options["accumulate"] = problem.spec.accumulate
    assert_same(gpu_for(tensors, **options).run(tensors, **options), problem.expected())


# Beside a bias and scales for each column, these epilogues spill a few registers.
SPILLING = [
    ("boxed accumulation", "t256x128_w8x1_tiles_c1x2"),
    ("short last round of labels", "t128x256_w8x1_fastaccum_tiles_c1x2"),
]


@pytest.mark.parametrize(("name", "config"), CASES + SPILLING)
def test_product(name, config):
    problem = Problem(SPECS[name], seed=1)
    if "atomic" in config:
        problem.out[...] = 0
    check(problem, config=config)


@pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas is not on the PATH")
@pytest.mark.parametrize(("name", "config"), [case for case in CASES if case[1] != "auto"])
def test_assembles_without_spills_or_serialised_wgmma(name, config, tmp_path):
    spec = SPECS[name]
    ptx = compile_ptx(Problem(spec).tensors(), config=config, accumulate=spec.accumulate)
    assemble(ptx, tmp_path)


@pytest.mark.parametrize("seed", range(12))
def test_random_problem(seed):
    draw = random.Random(seed)
    kind = draw.choice(["dense", "group_offsets", "m_indices", "masked_m"])
    groups = 1 if kind == "dense" else draw.randint(2, 6)
    spec = Spec(
        kind,
        tuple(draw.choice([1, draw.randint(0, 20), draw.randint(1, 300)]) for _ in range(groups)),
        draw.choice([draw.randint(1, 400), 8 * draw.randint(1, 60)]),
        16 * draw.randint(1, 90),
        draw.choice(list(SCALINGS.values())),
        out=draw.choice(["bf16", "f32"]),
        bias=draw.choice([None, "f16"]),
        spare=0 if kind == "dense" else draw.randint(1, 40),
        accumulate=seed % 2 == 1,
    )
    check(Problem(spec, seed), work_split=draw.choice(["tiles", "split-k", "stream-k"]))


@pytest.mark.parametrize(
    ("name", "target", "is_fast"),
    [("biased", TARGET, True), ("ragged", TARGET, False), ("biased", "gfx950", False)],
)
def test_fast_accumulation_is_taken_only_if_asked_for_and_possible(name, target, is_fast):
    tensors = Problem(SPECS[name]).tensors()
    assert "fastaccum" not in select_config(describe(tensors), target)
    assert ("fastaccum" in select_config(describe(tensors, fast_accum=1), target)) == is_fast


def test_strided_tensors():
    problem = Problem(SPECS["masked"], seed=2)
    tensors = problem.tensors()
    replaced = {name: with_row_gap(tensors[name], 48) for name in ("a", "b", "out")}
    check(problem, replaced | {"a_scale": by_columns(tensors["a_scale"])}, config="t128x128")


@pytest.mark.parametrize("config", ["t256x128_w8x1_b4_tiles_c1x2", "t128x176_w8x1_tiles"])
def test_scales_by_columns_that_only_some_tiles_fetch_in_chunks(config):
    problem = Problem(Spec("group_offsets", (520, 301, 259), 264, 1152, BLOCKS), seed=9)
    check(problem, {"a_scale": by_columns(problem.tensors()["a_scale"])}, config=config)


@pytest.mark.parametrize("config", ["t128x128_w8x1_tiles", "t32x64_w1x4_streamk"])
def test_tensors_beyond_4_gib(config):
    problem = Problem(Spec("group_offsets", (1030, 70), 64, 256, BLOCKS, out="bf16"), seed=7)
    tensors = problem.tensors()
    gpu_for(tensors, config=config)
    strides = {name: (4 << 20, tensors[name].itemsize) for name in ("a", "out")}
    check(
        problem,
        {name: with_strides(tensors[name], strides[name]) for name in strides},
        config=config,
    )


@pytest.mark.parametrize("config", ["t16x64_w1x4_tiles", "t64x32_w4x1_splitk2_c1x1x2"])
def test_overlapped_launches_see_each_others_results(config):
    problem = Problem(Spec("dense", (40,), 200, 512, accumulate=True), seed=8)
    problem.out[...] = 0
    tensors, options = problem.tensors(), {"config": config, "accumulate": True}
    with Resident(gpu_for(tensors, **options), tensors, **options) as resident:
        stream = new_stream()
        replay = capture(resident, stream, launches=100)
        replay()
        assert_same(resident.result(stream), 100 * problem.expected())


def test_weights_shared_by_all_groups():
    problem = Problem(SPECS["ragged"], seed=3)
    problem.b[...] = problem.b[0]
    b = problem.tensors()["b"]
    check(problem, {"b": np.broadcast_to(b[0], b.shape)})


@pytest.mark.parametrize("name", ["ragged", "contiguous", "masked"])
def test_garbage_indices_end_and_do_not_fault(name):
    tensors = Problem(SPECS[name], seed=4).tensors()
    indices = tensors[SPECS[name].kind]
    rng = np.random.default_rng(4)
    with Resident(gpu_for(tensors), tensors) as resident:
        for bound in (8, 500, 2**31):
            resident.upload(SPECS[name].kind, rng.integers(-bound, bound, indices.shape, np.int32))
            resident.launch()
            assert resident.result().shape == tensors["out"].shape


def cuda(name, *arguments):
    status = getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)
    assert status == 0, f"{name} returned {status}"


def new_stream():
    context, stream = c_void_p(), c_void_p()
    cuda("cuDevicePrimaryCtxRetain", byref(context), 0)
    cuda("cuCtxSetCurrent", context)
    cuda("cuStreamCreate", byref(stream), 1)
    return stream


def capture(resident, stream, launches=1):
    graph, executable = c_void_p(), c_void_p()
    cuda("cuStreamBeginCapture_v2", stream, 0)
    for _ in range(launches):
        resident.launch(stream)
    cuda("cuStreamEndCapture", stream, byref(graph))
    cuda("cuGraphInstantiateWithFlags", byref(executable), graph, c_uint64(0))
    return lambda: cuda("cuGraphLaunch", executable, stream)


@pytest.mark.parametrize("config", ["t128x96_w8x1_tiles_c1x2", "t80x64x256_w1x4_tiles_c2x1"])
def test_the_last_box_may_end_on_any_row(config):
    for m in [*range(1, 40, 3), *range(120, 260, 7)]:
        check(Problem(Spec("dense", (m,), 232, 384, BLOCKS, out="bf16"), seed=m), config=config)


@pytest.mark.parametrize("config", ["t64x128_streamk", "t64x64_splitk4_c1x1x4"])
def test_1000_launches_give_the_same_bits(config):
    """On two streams at once, one of them replaying a graph, with the masks changing."""
    spec = Spec("masked_m", (96,) * 4, 384, 4096, BLOCKS)
    problem = Problem(spec, seed=5)
    # With these scales, sums round, so their order shows.
    problem.a_scale *= np.random.default_rng(5).uniform(1, 2, problem.a_scale.shape)
    tensors, exact = problem.tensors(), problem.expected()
    gpu = gpu_for(tensors, config=config)
    masks = np.array([(96, 0, 17, 64), (1, 95, 0, 33), (96, 96, 96, 96)], np.int32)
    first = {}
    with Resident(gpu, tensors, config=config) as one, Resident(gpu, tensors, config=config) as two:
        streams = new_stream(), new_stream()
        replay = capture(two, streams[1])
        for turn in range(500):
            mask = masks[turn % len(masks)]
            for resident in (one, two):
                resident.upload("masked_m", mask)
                resident.upload("out", tensors["out"])
            one.launch(streams[0])
            replay()
            for out in one.result(streams[0]), two.result(streams[1]):
                if first.setdefault(mask.tobytes(), out) is out:
                    valid = np.arange(96)[None, :, None] < mask[:, None, None]
                    np.testing.assert_allclose(out, np.where(valid, exact, problem.out), atol=0.01)
                assert out.tobytes() == first[mask.tobytes()].tobytes()


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"layout": "nn"}, {"layout": "nn"}, "the layout is nn; allowed on sm_90a: nt"),
        ({}, {"orders": {"b": "tiled16"}}, "b has the order tiled16; allowed on sm_90a: plain"),
        ({}, {"config": "pingpong"}, "the schedule is pingpong; allowed on sm_90a: roles"),
        ({}, {"config": "w2x2"}, "the waves are 2x2; allowed: a multiple of 4 along M or N"),
        ({}, {"config": "t256x256_w8x1"}, "registers a lane"),
        ({}, {"config": "t256x128_b5"}, "bytes of shared memory"),
        ({}, {"config": "splitk3_c1x1x2"}, "the cluster is 1x1x2"),
    ],
)
def test_refusal(changes, options, message):
    spec = dataclasses.replace(Spec("dense", (64,), 64, 128), **changes)
    with pytest.raises(Refused, match=message):
        compile_ptx(Problem(spec).tensors(), **options)


def test_saved_kernel(commands):
    problem = Problem(SPECS["masked"], seed=6)
    ptx = compile_ptx(problem.tensors())
    (commands.folder / "cut.ptx").write_text(ptx[:-100])
    assert "the PTX is truncated" in commands.refuse(problem.tensors(), "--kernel=cut.ptx")
    gpu_for(problem.tensors())
    (commands.folder / "kernel.ptx").write_text(ptx)
    assert_same(commands.run(problem.tensors(), "--kernel=kernel.ptx"), problem.expected())
