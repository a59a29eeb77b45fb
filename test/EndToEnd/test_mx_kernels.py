"""MX products on large tiles, with scales in every order and NaN in their padding.

TILEGEMM_TEST_MX_DRAWS is the number of draws, or a range FIRST:END.
"""

import os
import random

import pytest
from conftest import TARGETS
from problems import SCALINGS, Problem, Spec, assert_same, shuffle_scale, tile_weights
from runtime import Device, Refused

DRAWS = range(*map(int, os.environ.get("TILEGEMM_TEST_MX_DRAWS", "16").split(":")))
NATIVE_ORDERS = {"gfx950": "n32k8", "gfx1250": "n32k4"}


def draw_config(rng, target):
    tile = rng.choice(
        ["t256x256", "t256x256", "t128x256", "t192x128", "t64x64", "t32x96", "t96x32"]
    )
    fields = [
        f"{tile}x{rng.choice([128, 256, 512])}",
        rng.choice(["w2x2", "w2x2", "w2x2", "w1x1", "w1x2", "w2x1", "w1x4", "w2x4"]),
        rng.choice(["simple", "lookahead", "lookahead", "interleave", "pingpong"]),
        rng.choice(["tiles", "walk", "splitk3", "streamk"]),
    ]
    if target == "gfx1250":
        fields.append(rng.choice(["c1x1", "c1x1", "c2x2", "c1x2"]))
    return "_".join(fields)


@pytest.fixture(scope="module")
def devices():
    return [Device(target) for target in TARGETS if target in NATIVE_ORDERS]


@pytest.mark.parametrize("draw", DRAWS)
def test_mx_product(devices, draw):
    rng, device = random.Random(f"mx {draw}"), devices[draw % len(devices)]
    a, b = rng.choice([("e4m3", "e4m3"), ("e5m2", "e2m1"), ("e2m1", "e2m1"), ("e2m1", "e2m1")])
    kind = rng.choice(["dense", "group_offsets", "masked_m"])
    sizes = tuple(rng.choice([5, 45, 130, 290]) for _ in range(1 if kind == "dense" else 2))
    k = rng.choice([32, 128, 384, 448, 672, 1024, 1248, 1408])
    spec = Spec(kind, sizes, rng.choice([48, 272, 512]), k, SCALINGS["mx"], a, b, out="bf16")
    problem = Problem(spec, seed=draw)
    tensors, orders = problem.tensors(), {}
    if k % 64 == 0 and rng.random() < 0.7:
        tensors["b"], orders["b"] = tile_weights(tensors["b"]), "tiled16"
    for name, share in (("a_scale", 0.6), ("b_scale", 0.85)):
        if rng.random() < share:
            orders[name] = NATIVE_ORDERS[device.target]
            tensors[name] = shuffle_scale(tensors[name], orders[name])
    while True:
        options = {"config": draw_config(rng, device.target), "orders": orders}
        if "streamk" in options["config"] or "walk" in options["config"]:
            options["max_workgroups"] = rng.choice([2, 4, 8])
        try:
            found = device.solve(problem, tensors, **options)
            break
        except Refused as refusal:
            assert "allow" in str(refusal), (spec, options)

    print(device.target, spec, options)
    assert_same(found, problem.expected())
