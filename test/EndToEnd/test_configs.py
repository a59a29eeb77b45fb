"""Any config is either refused for a stated reason, or is right.

TILEGEMM_TEST_CONFIGS is the number of draws, or a range FIRST:END.
"""

import os
import random
from pathlib import Path

import pytest
from commands import load_out
from conftest import TARGETS
from draws import draw_spec, draw_storage
from problems import SCALINGS, Problem, Scale, Spec, assert_same
from runtime import Device, Refused

DRAWS = range(*map(int, os.environ.get("TILEGEMM_TEST_CONFIGS", "24").split(":")))
EXAMPLES = Path(__file__).parents[2] / "examples"


def draw_config(rng, target):
    rows = [16, 32, 48, 64, 96, 128, 128, 192, 256, 256, 256, 384, 512]
    fields = [
        f"t{rng.choice(rows)}x{rng.choice(rows)}x{rng.choice([128, 128, 256, 512])}",
        rng.choice(
            ["w1x1", "w1x2", "w1x4", "w2x2", "w2x2", "w2x2", "w4x1", "w2x4", "w4x2", "w4x4"]
        ),
        f"b{rng.choice([2, 2, 3, 4, 5])}",
        rng.choice(["simple", "lookahead", "interleave", "pingpong"]),
        rng.choice(["tiles", "walk", "splitk2", "splitk3", "splitk8", "streamk"]),
    ]
    if target == "gfx1250" and rng.random() < 0.2:
        fields.append(rng.choice(["c1x2", "c2x1", "c2x2", "c3x1"]))
    return "_".join(fields)


@pytest.fixture(scope="module")
def devices():
    return [Device(target) for target in TARGETS if target.startswith("gfx")]


@pytest.mark.parametrize("draw", DRAWS)
def test_config(devices, draw):
    rng, device = random.Random(f"config {draw}"), devices[draw % len(devices)]
    spec = draw_spec(rng)
    problem = Problem(spec, seed=draw)
    tensors = problem.tensors()
    orders = draw_storage(rng, spec, tensors)
    while True:
        options = {"config": draw_config(rng, device.target), "orders": orders}
        if "streamk" in options["config"] or "walk" in options["config"]:
            options["max_workgroups"] = rng.choice([4, 7, 12])
        try:
            found = device.solve(problem, tensors, **options)
            break
        except Refused as refusal:
            assert "allow" in str(refusal), (spec, options)

    print(device.target, spec, options)
    assert_same(found, problem.expected())


def test_hand_written_example(commands):
    problem = Problem(Spec("group_offsets", (19, 0, 1, 40), 64, 512, spare=3))
    source = EXAMPLES / "hand_written_kernel.mlir"
    commands.call("gemm-compile", source, "--target=gfx950", "-o", "kernel.hsaco")
    path = commands.save(problem.tensors())
    commands.call("gemm-run", path, "--kernel=kernel.hsaco", "-o", commands.result)
    assert_same(load_out(commands.result), problem.expected())


def test_a_hand_written_walk_answers_for_its_own_memory(commands, tmp_path):
    """Generated rings for this config would not fit. Each group is one row of tiles either way."""
    text = (EXAMPLES / "hand_written_kernel.mlir").read_text()
    config = '[64, 16, 512], waves = [1, 1], buffers = 8, split = "walk"'
    source = tmp_path / "walk.mlir"
    source.write_text(text.replace("[16, 16, 128], waves = [1, 1]", config))
    assert config in source.read_text()
    problem = Problem(Spec("group_offsets", (16, 0, 1, 9), 64, 512))
    commands.call("gemm-compile", source, "--target=gfx950", "-o", "kernel.hsaco")
    path = commands.save(problem.tensors())
    commands.call("gemm-run", path, "--kernel=kernel.hsaco", "-o", commands.result)
    assert_same(load_out(commands.result), problem.expected())


@pytest.mark.parametrize(
    ("scaling", "element", "config"),
    [
        ("block", "e4m3", "t128x128_w2x4_b2_pingpong_tiles"),
        ("block", "e4m3", "t192x64_w2x2_b4_lookahead_splitk2"),
        ("mx", "e4m3", "t128x128_b3_interleave_splitk3"),
        ("mx", "e2m1", "t64x64x256_b2_simple_streamk"),
        ("e8m0", "e4m3", "t256x256x128_b2_interleave_splitk3"),
        ("bf16", "e4m3", "t64x128x128_b3_simple_streamk"),
    ],
)
@pytest.mark.parametrize("k", [11 * 128, 11 * 128 - 32])
def test_scales_fetched_for_several_steps_at_once(k, scaling, element, config):
    """The splits start inside a run of steps, and K ends inside one."""
    scales = SCALINGS.get(scaling) or (Scale(scaling, 1, 128),) * 2
    spec = Spec("group_offsets", (70, 0, 131), 144, k, scales, element, element)
    problem = Problem(spec)
    options = {"max_workgroups": 5} if "streamk" in config else {}
    assert_same(Device("gfx950").solve(problem, config=config, **options), problem.expected())
