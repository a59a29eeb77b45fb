"""Any mix of kind, format, scaling, layout, order and split is accepted and right.

TILEGEMM_TEST_DRAWS is the number of draws, or a range FIRST:END. A draw's number is its seed, and
the targets take turns.
"""

import os
import random

import pytest
from conftest import TARGETS
from problems import (
    MX,
    SCALINGS,
    WHOLE,
    Problem,
    Scale,
    Spec,
    assert_same,
    by_columns,
    shuffle_scale,
    tile_weights,
    with_row_gap,
)
from runtime import KINDS, Device, Refused, describe, select_config

DRAWS = range(*map(int, os.environ.get("TILEGEMM_TEST_DRAWS", "40").split(":")))
AWKWARD = [1, 2, 7, 15, 16, 17, 31, 33, 63, 65, 100, 127, 128, 129, 200, 257]
FLOATS = ["bf16", "f16", "f32"]


def round_up(value, multiple):
    return -(-value // multiple) * multiple


def draw_scales(rng):
    if rng.random() < 0.6:
        return rng.choice([*SCALINGS.values(), SCALINGS["mx"]])
    return tuple(
        Scale(rng.choice([*FLOATS, "e8m0"]), rng.choice([WHOLE, 1, 128]), rng.choice([0, 32, 128]))
        if rng.random() < 0.9
        else None
        for _ in "ab"
    )


def draw_spec(rng):
    kind, layout = rng.choice(KINDS), rng.choice(["nt", "nt", "nn", "tn"])
    a, b = (rng.choice(["e4m3", "e5m2", *["e2m1"] * (layout == "nt")]) for _ in "ab")
    scales = draw_scales(rng)
    n = round_up(rng.choice(AWKWARD), 16 if layout != "nt" or rng.random() < 0.3 else 1)
    groups = 1 if kind == "dense" else rng.choice([1, 2, 3, 5])
    if kind == "k_offsets":
        multiple = max(32, *(scale.k if scale else 0 for scale in scales))
        sizes = tuple(multiple * rng.choice([0, 1, 1, 2, 3, 5]) for _ in range(groups))
        k = round_up(rng.choice(AWKWARD), 16 if layout == "tn" else 1)
        spare = rng.choice([0, 0, 32])
    else:
        sizes = tuple(rng.choice([0, *AWKWARD] if groups > 1 else AWKWARD) for _ in range(groups))
        unit = 32 if "e2m1" in (a, b) else 1 if layout == "tn" else 16
        k = round_up(rng.choice([1, 48, 128, 130, 256, 300, 512, 650, 1024, 1100]), unit)
        spare = 0 if kind == "dense" else rng.choice([0, 0, 3, 130])
        if layout == "tn" and kind == "dense":
            sizes = (round_up(sizes[0], 16),)
        elif layout == "tn":
            rows = {"group_offsets": sum(sizes), "masked_m": max(sizes)}.get(kind, 0)
            spare = round_up(rows + spare, 16) - rows
    return Spec(
        kind,
        sizes,
        n,
        k,
        scales,
        a,
        b,
        out=rng.choice(FLOATS),
        layout=layout,
        bias=rng.choice([None, None, *FLOATS]),
        index=rng.choice(["i32", "i64"]),
        spare=spare,
        accumulate=rng.random() < 0.2,
    )


def draw_storage(rng, spec, tensors):
    """Stores some tensors in another way, and returns the orders."""
    orders = {}
    shuffles = spec.layout == "nt" and spec.kind != "k_offsets"
    if shuffles and spec.n % 16 == 0 and rng.random() < 0.6:
        tensors["b"], orders["b"] = tile_weights(tensors["b"]), "tiled16"
    for name, scale in zip(("a_scale", "b_scale"), spec.scales, strict=True):
        if shuffles and scale == MX and rng.random() < 0.5:
            orders[name] = rng.choice(["n32k8", "n32k4"])
            tensors[name] = shuffle_scale(tensors[name], orders[name])
        elif scale and tensors[name].ndim > 1 and rng.random() < 0.3:
            tensors[name] = by_columns(tensors[name])
    for name in ("a", "b", "out"):
        if name not in orders and rng.random() < 0.25:
            unit = tensors["out"].itemsize if name == "out" else 16
            tensors[name] = with_row_gap(tensors[name], unit * rng.choice([1, 3, 8]))
    return orders


def draw_launch(rng, spec, target, orders):
    splits = ["auto", "tiles", "split-k", "stream-k"]
    if target != "sm_90a":
        splits.append("walk")
    if spec.out == "f32" and spec.accumulate:
        splits += ["stream-k-atomic"] * 2
    options = {"work_split": rng.choice(splits)}
    if options["work_split"].startswith(("stream-k", "walk")):
        options["max_workgroups"] = rng.choice([0, 4, 5, 13])
    # At these sizes the cost model would pick only the smallest tiles.
    config = [rng.choice(["", "", "t32x64", "t64x32", "t64x64", "t128x128"])]
    if target == "gfx1250" and spec.kind != "m_indices" and rng.random() < 0.2:
        config.append(rng.choice(["c1x2", "c2x1", "c2x2"]))
    return options | {"config": "_".join(config), "orders": orders}


def is_legal(spec, tensors, options, target):
    matmul = describe(tensors, spec.layout, accumulate=spec.accumulate, **options)
    try:
        return bool(select_config(matmul, target))
    except Refused:
        return False


@pytest.fixture(scope="module")
def devices():
    return [Device(target) for target in TARGETS]


@pytest.mark.parametrize("draw", DRAWS)
def test_draw(devices, draw):
    rng, device = random.Random(draw), devices[draw % len(devices)]
    spec = draw_spec(rng)
    problem = Problem(spec, seed=draw)
    tensors = problem.tensors()
    options = draw_launch(rng, spec, device.target, draw_storage(rng, spec, tensors))
    # A tile may be too large for the problem's scales, but the problem itself is never refused.
    if not is_legal(spec, tensors, options, device.target):
        options["config"] = None
    print(device.target, spec, options, {name: t.strides for name, t in tensors.items()}, sep="\n")
    found = device.solve(problem, tensors, **options)
    print(device.last_manifest["config"])
    assert_same(found, problem.expected())


def draw_config(rng, target):
    """Any shape that a user might try, legal or not."""
    tiles = [16, 32, 48, 64, 96, 128, 160, 192, 256, 256, 512]
    fields = [
        f"t{rng.choice(tiles)}x{rng.choice(tiles)}x{rng.choice([128, 128, 256, 512])}",
        f"w{rng.choice([1, 2, 4])}x{rng.choice([1, 2, 4, 8])}",
        f"b{rng.choice([2, 2, 3, 4, 5])}",
        rng.choice(["simple", "lookahead", "interleave", "pingpong"]),
        rng.choice(["tiles", f"splitk{rng.randint(2, 9)}", "streamk"]),
        rng.choice(["c1x1", "c1x1", "c2x1", "c1x4", "c3x2"]) if target == "gfx1250" else "c1x1",
    ]
    return "_".join(fields)


@pytest.mark.parametrize("draw", DRAWS[: len(DRAWS) // 2])
def test_any_legal_config(devices, draw):
    rng, device = random.Random(f"config {draw}"), devices[draw % len(devices)]
    spec = draw_spec(rng)
    problem = Problem(spec, seed=draw)
    tensors = problem.tensors()
    orders = draw_storage(rng, spec, tensors)
    while True:
        config = draw_config(rng, device.target)
        options = {"config": config, "orders": orders, "max_workgroups": 13 * ("streamk" in config)}
        if not is_legal(spec, tensors, options, device.target):
            continue
        print(device.target, spec, options, sep="\n")
        try:
            found = device.solve(problem, tensors, **options)
            break
        except Refused as refusal:
            # Legality only estimates registers, so a clear refusal is also a right answer.
            if "bytes of scratch" not in str(refusal):
                raise
    assert_same(found, problem.expected())
