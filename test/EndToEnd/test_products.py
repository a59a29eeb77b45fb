"""Each feature of the problem description gives the right product."""

import numpy as np
import pytest
from problems import (
    DTYPES,
    MX,
    ROW,
    SCALINGS,
    TENSOR,
    Problem,
    Scale,
    Spec,
    assert_same,
    by_columns,
    encode,
    shuffle_scale,
    tile_weights,
    with_row_gap,
    with_strides,
)
from runtime import Refused

ROWS, BLOCKS, MXS = SCALINGS["row"], SCALINGS["block"], SCALINGS["mx"]
SMALL_TILE = "t32x64x128"

SPECS = {
    "ragged": Spec("group_offsets", (130, 0, 1, 0, 57), 200, 272, SCALINGS["tensor"], spare=9),
    "many experts": Spec("group_offsets", (3, 0, 1) * 128, 32, 128, index="i64", out="bf16"),
    "no rows in any group": Spec("group_offsets", (0, 0), 32, 128, spare=16),
    "token and channel": Spec("dense", (33,), 75, 528, ROWS, b="e5m2", out="f16", bias="bf16"),
    "contiguous": Spec("m_indices", (5, 0, 129), 200, 400, BLOCKS, spare=70, out="bf16"),
    "masked": Spec("masked_m", (0, 1, 70), 136, 384, BLOCKS, spare=3, bias="f32"),
    "input gradient": Spec("group_offsets", (40, 70), 96, 352, MXS, a="e5m2", layout="nn"),
    "weight gradient": Spec("k_offsets", (160, 0, 96), 48, 80, MXS, a="e5m2", layout="tn"),
    "fp4": Spec("dense", (40,), 72, 608, MXS, a="e2m1", b="e2m1", out="bf16"),
    "gpt-oss": Spec("group_offsets", (4, 0, 9), 48, 2880, MXS, b="e2m1", bias="bf16"),
    "mixed scales": Spec("dense", (20,), 140, 288, (MX, Scale("bf16", 128, 128))),
    "one column": Spec("dense", (19,), 1, 16, ROWS, out="bf16"),
    "no rows": Spec("dense", (0,), 16, 128),
    "no K": Spec("dense", (5,), 16, 0, bias="f32"),
    "no K in any group": Spec("k_offsets", (0, 0), 32, 16, MXS, layout="tn"),
    "accumulation": Spec("group_offsets", (9, 30), 40, 256, MXS, accumulate=True, spare=2),
}


@pytest.mark.parametrize("name", SPECS)
def test_product(device, name):
    problem = Problem(SPECS[name], seed=1)
    assert_same(device.solve(problem), problem.expected())


@pytest.mark.parametrize("element", ["e4m3", "e5m2"])
def test_identity_gives_back_every_finite_value(device, element):
    codes = np.arange(256, dtype=np.uint8).view(DTYPES[element]).astype(np.float32)
    problem = Problem(Spec("dense", (70,), 256, 256, a=element))
    problem.a[...] = np.random.default_rng(0).choice(codes[np.isfinite(codes)], problem.a.shape)
    problem.b[...] = np.eye(256)
    assert_same(device.solve(problem), problem.a)


def test_nan_reaches_only_its_own_row_and_column(device):
    problem = Problem(Spec("dense", (70,), 256, 256), seed=2)
    problem.a[3, 200] = problem.b[77, 5] = np.nan
    assert_same(device.solve(problem), problem.expected())


def test_rows_before_the_first_offset_belong_to_no_group(device):
    problem = Problem(SPECS["ragged"], seed=2)
    problem.offsets[0] = 7
    problem.row_groups[:7], problem.a[:7] = -1, np.nan
    assert_same(device.solve(problem), problem.expected())


def test_short_forms_of_scales_and_bias(device):
    problem = Problem(Spec("group_offsets", (9, 0, 30), 40, 128, ROWS, bias="f16"), seed=3)
    full = problem.tensors()
    short = {"a_scale": full["a_scale"][:, 0], "b_scale": full["b_scale"][..., 0]}
    assert_same(device.solve(problem, short), problem.expected())

    problem.b_scale[1:], problem.bias = problem.b_scale[0], problem.bias[0]
    assert_same(device.solve(problem, {"b_scale": full["b_scale"][0, :, 0]}), problem.expected())


@pytest.mark.parametrize("kind", ["group_offsets", "k_offsets"])
def test_one_scale_for_each_group(device, kind):
    problem = Problem(Spec(kind, (32, 0, 96), 40, 128), seed=4)
    a_factors, b_factors = np.float32([0.5, 3, 2]), np.float32([1.5, 5, 4])
    found = device.solve(problem, {"a_scale": a_factors, "b_scale": b_factors})
    factors = a_factors * b_factors
    spread = factors[:, None, None] if kind == "k_offsets" else factors[problem.row_groups, None]
    assert_same(found, problem.expected() * spread)


@pytest.mark.parametrize("scales", [BLOCKS, MXS], ids=["block", "mx"])
def test_scales_of_any_strides(device, scales):
    problem = Problem(Spec("masked_m", (35, 4), 136, 384, scales), seed=5)
    tensors = problem.tensors()
    b_scale = tensors["b_scale"]
    strided = {
        "a_scale": by_columns(tensors["a_scale"]),
        "b_scale": with_strides(b_scale, [3 * stride for stride in b_scale.strides], gap=0xFF),
    }
    assert_same(device.solve(problem, strided), problem.expected())


def test_broadcast_scale(device):
    problem = Problem(Spec("dense", (35,), 40, 384, BLOCKS), seed=5)
    problem.a_scale[...] = problem.a_scale[0]
    broadcast = np.broadcast_to(problem.a_scale[0], problem.a_scale.shape)
    assert_same(device.solve(problem, {"a_scale": broadcast}), problem.expected())


@pytest.mark.parametrize(("gap", "offset", "alignment"), [(48, 0, 16), (2, 0, 2), (16, 4, 4)])
def test_row_strides_leave_the_gaps_alone(device, gap, offset, alignment):
    problem = Problem(Spec("group_offsets", (20, 17), 72, 144, out="bf16"), seed=6)
    tensors = problem.tensors()
    strided = {name: with_row_gap(tensors[name], 32) for name in "ab"}
    out = strided["out"] = with_row_gap(tensors["out"], gap, offset)
    assert_same(device.solve(problem, strided), problem.expected())
    assert device.last_manifest["problem"]["out_alignment"] == alignment
    out.view(np.uint16)[...] = 0xFFFF
    assert set(bytes(out.base)) == {0xFF}


@pytest.mark.parametrize("order", ["n32k8", "n32k4"])
def test_shuffled_weights_and_scales(device, order):
    problem = Problem(Spec("group_offsets", (45, 0, 30), 80, 448, MXS, b="e2m1"), seed=7)
    tensors = problem.tensors()
    shuffled = {name: shuffle_scale(tensors[name], order) for name in ("a_scale", "b_scale")}
    shuffled["b"] = tile_weights(tensors["b"])
    orders = {"b": "tiled16", "a_scale": order, "b_scale": order}
    assert_same(device.solve(problem, shuffled, orders=orders), problem.expected())


@pytest.mark.parametrize(
    ("b", "k", "config"),
    [
        ("e2m1", 1440, "auto"),
        ("e2m1", 1440, "t128x128_interleave_splitk2"),
        ("e2m1", 32, "auto"),
        ("e4m3", 272, "t32x32x256_streamk"),
    ],
)
def test_shuffled_weights_whose_rows_are_an_odd_multiple_of_16_bytes(device, b, k, config):
    problem = Problem(Spec("group_offsets", (45, 0, 30), 80, k, MXS, b=b), seed=7)
    plain = problem.tensors()["b"]
    padded = np.pad(plain.view(np.uint8), [(0, 0), (0, 0), (0, 16)], constant_values=0xFF)
    for stored in (plain, padded.view(plain.dtype)):
        out = device.solve(
            problem, {"b": tile_weights(stored)}, orders={"b": "tiled16"}, config=config
        )
        assert_same(out, problem.expected())


@pytest.mark.parametrize("schedule", ["simple", "lookahead", "interleave", "pingpong"])
def test_every_schedule(device, schedule):
    problem = Problem(Spec("group_offsets", (200, 70), 264, 656, (TENSOR, ROW), out="bf16"), seed=8)
    assert_same(device.solve(problem, config=f"t256x256_{schedule}"), problem.expected())
    assert schedule in device.last_manifest["config"]


@pytest.mark.parametrize("variant", ["tiles", "splitk3", "tiles_c2x2", "splitk2_c2x2"])
def test_every_m_from_one_kernel(device, variant):
    if "c2x2" in variant and device.target != "gfx1250":
        pytest.skip(f"{device.target} has no clusters")
    problem = Problem(Spec("dense", (301,), 72, 384, ROWS, out="bf16"), seed=9)
    tensors, expected = problem.tensors(), problem.expected()
    config, kernels = f"{SMALL_TILE}_w1x2_b2_simple_{variant}", set()
    for m in range(1, 301):
        out = encode(problem.out, "bf16")
        rows = {"a": tensors["a"][:m], "a_scale": tensors["a_scale"][:m], "out": out[:m]}
        assert_same(device.run(tensors | rows, config=config), expected[:m])
        assert_same(out[m:], tensors["out"][m:])
        kernels.add(device.last_kernel.value)
    assert len(kernels) == 1


def test_expected_m_steers_the_config_but_not_the_result(device):
    problem = Problem(Spec("masked_m", (3, 300), 512, 256, spare=700), seed=10)
    tile_rows = []
    for hint in (1, 1000):
        assert_same(device.solve(problem, expected_m=hint), problem.expected())
        tile_rows.append(int(device.last_manifest["config"][1:].split("x")[0]))
    assert tile_rows[0] <= tile_rows[1]
    with pytest.raises(Refused, match="allowed only with masked_m"):
        device.solve(Problem(SPECS["ragged"]), expected_m=4)
