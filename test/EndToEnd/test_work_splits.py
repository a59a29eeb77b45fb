"""Split-K and stream-K under the conditions of a serving stack."""

from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t

import numpy as np
import pytest
from problems import SCALINGS, Problem, Spec, assert_same
from runtime import Device, Refused, Resident, call

SPLITS = {
    "split-k": {"config": "t32x64x128_splitk4"},
    "stream-k": {"config": "t32x64x128", "max_workgroups": 7},
}
SPEC = Spec("masked_m", (37, 0, 5), 136, 1024, SCALINGS["row"], bias="f32", out="bf16", spare=3)

every_split = pytest.mark.parametrize("options", SPLITS.values(), ids=SPLITS)


@every_split
def test_dirty_workspace(device, options):
    problem = Problem(SPEC, seed=1)
    with Resident(device, problem.tensors(), **options) as resident:
        assert resident.workspace_bytes.value > 0
        for byte in (0xFF, 0x02):
            resident.upload("out", problem.tensors()["out"])
            resident.fill_workspace(byte)
            resident.launch()
            assert_same(resident.result(), problem.expected())


@every_split
def test_two_streams(device, options):
    problems = [Problem(SPEC, seed) for seed in (2, 3)]
    streams = [device.new_stream() for _ in problems]
    with (
        Resident(device, problems[0].tensors(), **options) as first,
        Resident(device, problems[1].tensors(), **options) as second,
    ):
        assert first.kernel.value == second.kernel.value
        for _ in range(3):
            first.launch(streams[0])
            second.launch(streams[1])
        assert_same(first.result(streams[0]), problems[0].expected())
        assert_same(second.result(streams[1]), problems[1].expected())


@every_split
def test_graph_replay_with_new_masks(device, options):
    stream = device.new_stream()
    with Resident(device, Problem(SPEC).tensors(), **options) as resident:
        replay = resident.capture(stream)
        for seed, sizes in enumerate([(37, 0, 5), (0, 37, 37), (1, 2, 37)]):
            problem = Problem(Spec(**vars(SPEC) | {"sizes": sizes}), seed)
            for name, array in problem.tensors().items():
                resident.upload(name, array)
            resident.fill_workspace(0x02)
            replay()
            assert_same(resident.result(stream), problem.expected())


@every_split
def test_threads_share_a_device(device, options):
    fresh = Device(device.target)

    def solve(seed):
        problem = Problem(SPEC, seed)
        assert_same(fresh.solve(problem, **options), problem.expected())

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(solve, range(8)))


@every_split
def test_workspace_is_checked(device, options):
    with Resident(device, Problem(SPEC).tensors(), **options) as resident:
        needed, memory = resident.workspace_bytes.value, resident.memory["workspace"]
        with pytest.raises(Refused, match=f"has {needed - 1} bytes; this launch needs {needed}"):
            call(
                "Launch",
                resident.kernel,
                byref(resident.matmul),
                memory,
                c_size_t(needed - 1),
                None,
            )


@pytest.mark.parametrize("flags", [["--config=splitk4"], ["--max-workgroups=7"]], ids=SPLITS)
def test_same_bits_in_any_order(commands, target, flags):
    problem = Problem(Spec("dense", (20,), 72, 2048, SCALINGS["block"]), seed=4)
    # Scales with full mantissas make the order of a sum show in its last bits.
    problem.a_scale *= np.random.default_rng(0).uniform(0.1, 10, problem.a_scale.shape)
    runs = [
        commands.run(problem.tensors(), f"--target={target}", f"--seed={seed}", "--check", *flags)
        for seed in range(3)
    ]
    assert len({out.tobytes() for out in runs}) == 1


@pytest.mark.parametrize("options", SPLITS.values(), ids=SPLITS)
def test_accumulation_adds_once(device, options):
    spec = Spec("k_offsets", (512, 0, 96), 48, 32, SCALINGS["mx"], layout="tn", accumulate=True)
    problem = Problem(spec, seed=5)
    assert_same(device.solve(problem, **options), problem.expected())


def test_atomic_stream_k_adds_into_out(device):
    spec = Spec("dense", (40,), 72, 1536, SCALINGS["mx"], a="e2m1", b="e2m1", bias="f32")
    problem = Problem(spec, seed=6)
    problem.out[...] = 0
    options = {"work_split": "stream-k-atomic", "max_workgroups": 5}
    with Resident(device, problem.tensors(), **options) as resident:
        assert resident.workspace_bytes.value == 0
        resident.launch()
        assert_same(resident.result(), problem.expected())


def test_gemm_run_zeroes_only_the_groups_for_atomics(commands, target):
    problem = Problem(Spec("group_offsets", (9, 20), 40, 512, spare=4), seed=7)
    out = commands.run(problem.tensors(), f"--target={target}", "--work-split=stream-k-atomic")
    assert_same(out, problem.expected())


@pytest.mark.parametrize("cap", [1, 7, None])
@pytest.mark.parametrize("kind", ["group_offsets", "k_offsets"])
def test_stream_k_shares_the_steps_evenly(commands, target, kind, cap):
    sizes, k = ((70, 0, 1, 40), 3840) if kind == "group_offsets" else ((2304, 256, 5120), 64)
    problem = Problem(Spec(kind, sizes, 136, k), seed=8)
    flags = [f"--target={target}", "--work-split=stream-k", "--config=t32x64x128"]
    out, report = commands.report(
        problem.tensors(), *flags, *[f"--max-workgroups={cap}"] * bool(cap)
    )
    assert_same(out, problem.expected())

    workgroups = cap or Device(target, "emulator").compute_units
    assert report["grid"] == [workgroups, 1, 1]
    assert report["matrix"]["active_workgroups"] == workgroups
    instructions = report["matrix"]["per_workgroup"]
    per_step = (32 // 16) * (64 // 16)
    assert instructions["max"] - instructions["mean"] <= per_step


@pytest.mark.parametrize(
    "tile", ["t64x128x128_w1x4_b2", "t64x64x128_w2x2_b2", "t16x64x128_w1x4_b3"]
)
def test_a_walk_launches_no_more_than_fit(commands, target, tile):
    problem = Problem(Spec("masked_m", (1, *[0] * 63), 1024, 128, SCALINGS["block"], spare=640))
    flags = [f"--target={target}", f"--config={tile}_simple_walk_c1x1"]
    out, report = commands.report(problem.tensors(), *flags)
    assert_same(out, problem.expected())
    units = Device(target, "emulator").compute_units
    assert units <= report["grid"][0] <= units * report["occupancy"]["workgroups_per_cu"]


@pytest.mark.parametrize("split", ["walk", "stream-k"])
@pytest.mark.parametrize("cap", [1, 3])
def test_a_small_cap_gets_no_cluster_by_default(device, split, cap):
    problem = Problem(Spec("dense", (512,), 512, 512))
    found = device.solve(problem, config="t128x128", work_split=split, max_workgroups=cap)
    assert_same(found, problem.expected())


def test_a_cap_needs_stream_k(device):
    with pytest.raises(Refused, match="allowed with a workgroup cap: stream-k"):
        device.solve(Problem(SPEC), work_split="tiles", max_workgroups=4)
