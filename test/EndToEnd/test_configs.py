"""Any config is either refused for a stated reason, or is right.

TILEGEMM_TEST_CONFIGS is the number of draws, or a range FIRST:END.
"""

import os
import random
from pathlib import Path

import pytest
from commands import load_out
from conftest import TARGETS
from problems import Problem, Spec, assert_same
from runtime import Device, Refused
from test_properties import draw_spec, draw_storage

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
        rng.choice(["tiles", "tiles", "splitk2", "splitk3", "splitk8", "streamk"]),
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
        if "streamk" in options["config"]:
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
