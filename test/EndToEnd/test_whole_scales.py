"""On gfx950, rows of MX scales stay in LDS for all of K, wherever in a word they start.

TILEGEMM_TEST_WHOLE_SCALES is the number of draws, or a range FIRST:END.
"""

import os
import random
from dataclasses import replace

import numpy as np
import pytest
from draws import draw_fused_spec
from fusion import FusedProblem
from problems import MX, NVFP4, Problem, Spec, assert_same, by_columns, with_row_gap, with_strides
from runtime import Device, Refused

DRAWS = range(*map(int, os.environ.get("TILEGEMM_TEST_WHOLE_SCALES", "8").split(":")))
FORMATS = [
    ("e2m1", "e2m1", (MX, MX)),
    ("e4m3", "e2m1", (MX, MX)),
    ("e4m3", "e5m2", (MX, MX)),
    ("bf16", "e2m1", (None, MX)),
    ("f16", "e2m1", (None, MX)),
    ("bf16", "e2m1", (None, NVFP4)),
    ("e2m1", "e2m1", (NVFP4, NVFP4)),
]


@pytest.fixture(scope="module")
def device():
    return Device("gfx950")


def draw_formats(rng, _kind):
    return "nt", *rng.choice(FORMATS)


def draw_k(rng):
    """Mostly enough steps for whole rows. Where they have no room, spans take their place."""
    return 32 * rng.choice([*range(29, 70), 32, 48, 64, 64, 90, 96, 128, 131])


def store_scales(rng, tensors):
    """Gaps hold NaN. Without them, the allocation ends with the last scale."""
    for name in sorted({"a_scale", "b_scale"} & set(tensors)):
        if (share := rng.random()) < 0.4:
            tensors[name] = with_row_gap(tensors[name], rng.randrange(7), rng.randrange(4))
        elif share < 0.55:
            tensors[name] = by_columns(tensors[name])


def on_some_config(rng, run):
    for _ in range(100):
        tile = f"t{rng.choice([64, 64, 96, 128, 256])}x{rng.choice([32, 64, 128, 192])}"
        fields = [
            f"{tile}x{rng.choice([128, 128, 128, 256])}_b{rng.choice([2, 2, 3])}",
            rng.choice(["simple", "lookahead", "interleave", "pingpong"]),
            split := rng.choice(["tiles", "walk", "walk", "splitk3", "streamk"]),
        ]
        cap = rng.choice([1, 2, 5]) if split in ("walk", "streamk") else 0
        try:
            return run(config="_".join(fields), max_workgroups=cap)
        except Refused as refusal:
            assert "allow" in str(refusal)
    return run()


@pytest.mark.parametrize("draw", DRAWS)
def test_product(device, draw):
    rng = random.Random(f"whole scales {draw}")
    a, b, scales = rng.choice(FORMATS)
    kind = rng.choice(["dense", "group_offsets", "masked_m", "m_indices"])
    sizes = tuple(rng.choice([1, 7, 33, 64, 131]) for _ in range(1 if kind == "dense" else 2))
    spec = Spec(kind, sizes, rng.choice([17, 64, 135]), draw_k(rng), scales, a, b)
    problem = Problem(spec, seed=draw)
    store_scales(rng, tensors := problem.tensors())
    found = on_some_config(rng, lambda **launch: device.solve(problem, tensors, **launch))
    assert_same(found, problem.expected())


@pytest.mark.parametrize("draw", DRAWS[::2])
def test_fused_product(device, draw):
    """With gate and up in halves, a tile's rows of scales lie in two runs."""
    rng = random.Random(f"fused whole scales {draw}")
    while True:
        spec, fusion = draw_fused_spec(rng, device.target, draw_formats)
        if spec.kind != "k_offsets" and (fusion.in_halves or draw % 4):
            break
    problem = FusedProblem(replace(spec, k=draw_k(rng)), fusion, draw)
    store_scales(rng, tensors := problem.tensors())

    def run(arrays, **options):
        given = {"accumulate": spec.accumulate, **options}
        on_some_config(rng, lambda **launch: device.run(arrays, **given | launch))

    problem.check(run, tensors)


@pytest.mark.parametrize("blocks", [61, 62, 63, 64])
def test_a_walk_keeps_each_rows_nan_to_itself(device, blocks):
    """The operands' rings run on. A row's first scale lies right behind the last one's end."""
    problem = Problem(Spec("dense", (131,), 71, 32 * blocks, (MX, MX)), seed=blocks)
    problem.a_scale[1::3, 0] = problem.b_scale[2::5, 0] = np.nan
    found = device.solve(problem, config="t64x64x256_w2x2_b2_interleave_walk", max_workgroups=1)
    assert_same(found, problem.expected())


def test_rows_that_share_their_scales(device):
    """With a row stride of 0, no row can be read past its end."""
    problem = Problem(Spec("dense", (37,), 32, 32 * 33, (MX, MX)), seed=1)
    problem.a_scale[:] = problem.a_scale[0]
    tensors = {"a_scale": with_strides(problem.tensors()["a_scale"], (0, 1))}
    assert_same(device.solve(problem, tensors, config="t64x32x128_b2"), problem.expected())


@pytest.mark.parametrize("config", ["b2_interleave", "b3_lookahead"])
def test_spans_of_scales_start_anew_behind_a_walks_loop(device, config):
    """Six steps are too few for whole rows, so lanes fetch these scales for four steps at once."""
    problem = Problem(Spec("dense", (300,), 128, 768, (MX, MX)), seed=1)
    options = {"config": f"t128x128x128_w2x2_{config}_walk", "max_workgroups": 1}
    assert_same(device.solve(problem, **options), problem.expected())
