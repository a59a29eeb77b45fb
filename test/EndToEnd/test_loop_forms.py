"""Walks that start a tile's copies before the last one's stores, and tiles that skip an empty half.

TILEGEMM_TEST_LOOP_FORMS is the number of draws, or a range FIRST:END.
"""

import functools
import os
import random
from dataclasses import replace

import pytest
from draws import draw_fused, draw_plain_formats, draw_spec, draw_storage, draw_widened_formats
from problems import SCALINGS, Problem, Spec, assert_same, shuffle_scale
from runtime import Device, Refused

DRAWS = range(*map(int, os.environ.get("TILEGEMM_TEST_LOOP_FORMS", "8").split(":")))
AMD_TARGETS = ["gfx950", "gfx1250"]

device_of = functools.cache(Device)


def draw_walk(rng, target):
    fields = [
        f"t{rng.choice([16, 32, 64, 64, 128])}x{rng.choice([32, 64, 64, 128, 192])}",
        f"b{rng.choice([2, 2, 3, 4])}",
        rng.choice(["simple", "lookahead", "interleave", "pingpong"]),
        rng.choice(["c1x1", "c1x1", "c1x2", "c2x2"]) if target == "gfx1250" else "c1x1",
    ]
    fields[0] += f"x{rng.choice([128, 128, 256])}"
    return {"config": "_".join([*fields, "walk"]), "max_workgroups": rng.choice([1, 2, 4])}


def draw_tall_tile(rng, _target):
    tile = f"t{rng.choice([192, 256])}x{rng.choice([64, 128, 256])}x128"
    schedule = rng.choice(["lookahead", "interleave", "pingpong"])
    if rng.random() < 0.3:
        return {"config": f"{tile}_b2_{schedule}_walk", "max_workgroups": 2}
    return {"config": f"{tile}_b{rng.choice([2, 3])}_{schedule}_tiles"}


def until_legal(rng, target, run, draw_launch=draw_walk):
    for _ in range(100):
        try:
            return run(**draw_launch(rng, target))
        except Refused as refusal:
            assert "allow" in str(refusal)
    return run(work_split="walk", max_workgroups=2)


@pytest.mark.parametrize("draw", DRAWS)
def test_plain_walk(draw):
    rng, target = random.Random(f"walk {draw}"), AMD_TARGETS[draw % 2]
    spec = draw_spec(rng, draw_widened_formats if draw % 6 > 3 else draw_plain_formats)
    if spec.kind != "k_offsets" and rng.random() < 0.7:
        # The rings run on into the next tile if their depth divides the number of steps.
        spec = replace(spec, k=rng.choice([768, 1024, 1536]) - rng.choice([0, 0, 64, 96]))
    problem = Problem(spec, seed=draw)
    tensors = problem.tensors()
    orders = draw_storage(rng, spec, tensors)
    solve = functools.partial(device_of(target).solve, problem, tensors, orders=orders)
    assert_same(until_legal(rng, target, solve), problem.expected())


@pytest.mark.parametrize("draw", DRAWS[::2])
def test_fused_product(draw):
    """Walks on each chip, and tall tiles, take turns."""
    rng = random.Random(f"fused walk {draw}")
    target, draw_launch = [
        ("gfx950", draw_walk),
        ("gfx1250", draw_walk),
        ("gfx950", draw_tall_tile),
    ][draw // 2 % 3]
    problem, tensors, launch = draw_fused(rng, target)
    spec = problem.spec
    options = {"layout": spec.layout, "accumulate": spec.accumulate, "orders": launch["orders"]}

    def run(tensors, **fusion):
        launch = functools.partial(device_of(target).run, tensors, **options, **fusion)
        until_legal(rng, target, launch, draw_launch)

    problem.check(run, tensors)


@pytest.mark.parametrize(
    ("target", "order", "config", "k"),
    [
        ("gfx950", "n32k8", "t256x256x256_w2x2_b2_interleave", 832),
        ("gfx1250", "n32k4", "t256x256x256_w2x2_b3_lookahead", 1344),
        ("gfx1250", "n32k4", "t64x64x128_w2x2_b2_lookahead", 96),
    ],
)
def test_each_tile_keeps_the_padding_of_shuffled_scales_out(target, order, config, k):
    """The padding holds NaN. With one step, it is in the reads in front of the loop."""
    problem = Problem(Spec("dense", (300,), 272, k, SCALINGS["mx"], "e2m1", "e2m1", out="bf16"))
    tensors = {"b_scale": shuffle_scale(problem.tensors()["b_scale"], order)}
    found = device_of(target).solve(
        problem, tensors, orders={"b_scale": order}, config=f"{config}_walk", max_workgroups=1
    )
    assert_same(found, problem.expected())


@pytest.mark.parametrize("draw", DRAWS[::3])
def test_groups_that_end_on_either_side_of_a_half_tile(draw):
    rng = random.Random(f"halves {draw}")
    spec = draw_spec(rng, draw_widened_formats if draw % 4 == 3 else draw_plain_formats)
    while spec.kind not in ("group_offsets", "masked_m") or spec.layout == "tn":
        spec = draw_spec(rng)
    problem = Problem(replace(spec, sizes=(96, 97, 0, 128, 129, 257)), seed=draw)
    tensors = problem.tensors()
    orders = draw_storage(rng, spec, tensors)
    solve = functools.partial(device_of("gfx950").solve, problem, tensors, orders=orders)
    assert_same(until_legal(rng, "gfx950", solve, draw_tall_tile), problem.expected())


@pytest.mark.parametrize(("config", "steps"), [("b4_lookahead", 8), ("b6_simple", 12)])
def test_spans_of_scales_run_on_into_the_next_tile(config, steps):
    """gfx1250 fetches row-major MX scales for four steps at once."""
    problem = Problem(Spec("group_offsets", (70, 0, 65), 80, 128 * steps, SCALINGS["mx"]))
    options = {"config": f"t64x64x128_w2x2_{config}_walk", "max_workgroups": 1}
    assert_same(device_of("gfx1250").solve(problem, **options), problem.expected())
