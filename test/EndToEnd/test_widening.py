"""Formats that a chip widens in the kernel: a 16-bit a, FP4 weights on sm_90a, and NVFP4.

TILEGEMM_WIDENING_DRAWS is the number of draws for each target, or a range FIRST:END. Without an
H100, kernels for sm_90a are compiled, and assembled if `ptxas` is on the PATH.
"""

import functools
import os
import random
from ctypes import byref

import numpy as np
import pytest
from conftest import TARGETS
from draws import (
    draw_fused,
    draw_launch,
    draw_spec,
    draw_storage,
    draw_widened_formats,
    runs_on_hopper,
)
from layers import Layer, LayerSpec, draw_layer
from layers import describe as describe_layer
from layers import run as run_layer
from problems import (
    DTYPES,
    MX,
    NVFP4,
    ROW,
    Problem,
    Scale,
    Spec,
    assert_same,
    by_columns,
    encode,
    shuffle_scale,
    with_row_gap,
)
from runtime import Device, Refused, call, describe, select_config
from test_hopper import assemble, compile_ptx, find_gpu, gpu_for

DRAWS = range(*map(int, os.environ.get("TILEGEMM_WIDENING_DRAWS", "5").split(":")))
HOPPER = "sm_90a"
BLOCKS = Scale("f32", 128, 128)
amd_device = functools.cache(Device)


@pytest.fixture(params=[*TARGETS, HOPPER])
def chip(request):
    return request.param


def run(chip, tensors, **options):
    device = gpu_for(tensors, **options) if chip == HOPPER else amd_device(chip)
    return device.run(tensors, **options)


def with_legal_config(chip, tensors, options):
    """A tile may not suit the problem, but the problem itself is never refused."""
    try:
        select_config(describe(tensors, **options), chip)
    except Refused:
        return options | {"config": None}
    return options


@pytest.mark.parametrize(
    ("a", "b", "scale"),
    [
        ("bf16", "e2m1", MX),
        ("f16", "e2m1", MX),
        ("e4m3", "e2m1", MX),
        ("bf16", "e4m3", MX),
        ("f16", "e5m2", None),
        ("bf16", "e2m1", NVFP4),
        ("f16", "e2m1", NVFP4),
    ],
    ids=lambda value: getattr(value, "type", value),
)
def test_every_code_in_every_place(chip, a, b, scale):
    """With the identity as a, the result is b itself, under scales of any size."""
    rng = np.random.default_rng(0)
    problem = Problem(Spec("dense", (128,), 64, 128, (None, scale), a, b))
    problem.a = np.eye(128, dtype=np.float32)
    values = np.arange(16 if b == "e2m1" else 256, dtype=np.uint8).view(DTYPES[b]).astype("f4")
    problem.b = rng.choice(values[np.isfinite(values)], problem.b.shape)
    if scale:
        codes = rng.integers(*((20, 235) if scale == MX else (0, 127)), problem.b_scale.shape)
        problem.b_scale = codes.astype(np.uint8).view(DTYPES[scale.type]).astype(np.float32)
        problem.b_scale[5, 1] = np.nan
    if b != "e2m1":
        problem.b[9, 70] = np.nan
    assert_same(run(chip, problem.tensors()), problem.expected())


@pytest.mark.parametrize("draw", DRAWS)
def test_drawn_product(chip, draw):
    rng = random.Random(f"{chip} {draw}")
    spec = draw_spec(rng, draw_widened_formats)
    while chip == HOPPER and not runs_on_hopper(spec):
        spec = draw_spec(rng, draw_widened_formats)
    problem = Problem(spec, seed=draw)
    # These need every bit of the type, so any rounding of a would show.
    problem.a *= {"bf16": 85, "f16": 681}.get(spec.a, 1)
    tensors = problem.tensors()
    plain = ("a_scale", "b", "b_scale") if chip == HOPPER else ()
    options = draw_launch(rng, spec, chip, draw_storage(rng, spec, tensors, plain))
    options |= {"layout": spec.layout, "accumulate": spec.accumulate}
    options = with_legal_config(chip, tensors, options)
    print(spec, options)
    assert_same(run(chip, tensors, **options), problem.expected())


@pytest.mark.parametrize("draw", DRAWS)
def test_drawn_fused_product(chip, draw):
    rng = random.Random(f"fused {chip} {draw}")
    problem, tensors, options = draw_fused(rng, chip, chip != HOPPER, draw_widened_formats)
    while chip == HOPPER and not runs_on_hopper(problem.spec):
        problem, tensors, options = draw_fused(rng, chip, False, draw_widened_formats)
    options |= {"layout": problem.spec.layout, "accumulate": problem.spec.accumulate}
    legal = with_legal_config(chip, tensors, options | problem.fusion.options())
    print(problem.spec, problem.fusion, legal)
    problem.check(functools.partial(run, chip), tensors, **options | {"config": legal["config"]})


@pytest.mark.parametrize("draw", DRAWS[: (len(DRAWS) + 1) // 2])
def test_drawn_layer(chip, draw):
    layer, tensors, options = draw_layer(random.Random(f"widened {chip} {draw}"), chip, True)
    device = find_gpu() if chip == HOPPER else amd_device(chip)
    if isinstance(device, str):
        call("PrecompileMoe", byref(describe_layer(tensors, **options)), chip.encode())
        pytest.skip(f"compiled, but not run: {device}")
    layer.check(run_layer(device, tensors, **options), chip)


def nvfp4_layer(tokens, **changes):
    fields = {"scales": (NVFP4, NVFP4), "weights": ("e2m1", "e2m1"), "a_type": "bf16"}
    fields |= {"global_scales": ("pairs", "each"), "bias": "f32", "holes": 0.2}
    return Layer(LayerSpec(tokens, 160, 96, **fields | changes), seed=1)


@pytest.mark.parametrize(("tokens", "order"), [(2, "halves"), (40, "halves"), (40, "interleaved")])
def test_nvfp4_layer(chip, tokens, order):
    """Its activations stay in BF16 unless the caller says otherwise."""
    layer = nvfp4_layer(tokens, order=order)
    tensors, options = layer.tensors(), layer.options() | {"a_type": None}
    device = find_gpu() if chip == HOPPER else amd_device(chip)
    if isinstance(device, str):
        call("PrecompileMoe", byref(describe_layer(tensors, **options)), chip.encode())
        pytest.skip(f"compiled, but not run: {device}")
    layer.check(run_layer(device, tensors, **options), chip)


def test_nvfp4_layer_file(commands):
    layer = nvfp4_layer(40)
    layer.check(commands.run(layer.tensors(), "--check", "--target=gfx950"), "gfx950")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"a_type": "e2m1"}, "a_type is e2m1; allowed with gate_up in nvfp4: bf16, e4m3, e5m2"),
        ({"a_type": "e4m3"}, "allowed on sm_90a beside nvfp4"),
        ({"weights": ("e2m1", "e4m3")}, "down_scale is e4m3, and down is e4m3; allowed with such"),
        ({"global_scales": (None, "pairs")}, "down_global_scale has two axes"),
        ({"activation": "relu2"}, "gate_up_global_scale has two axes"),
    ],
)
def test_refused_nvfp4_layer(changes, message):
    layer = nvfp4_layer(2, **changes)
    tensors = layer.tensors()
    with pytest.raises(Refused, match=message):
        call("PrecompileMoe", byref(describe_layer(tensors, **layer.options())), HOPPER.encode())


def test_nvfp4_with_its_global_scales(target, commands):
    spec = Spec("group_offsets", (40, 0, 30), 96, 256, (NVFP4, NVFP4), "e2m1", "e2m1")
    problem = Problem(spec, seed=1)
    of_b = np.float32([0.25, 7, 3])
    tensors = problem.tensors() | {"a_global_scale": np.float32([1.5]), "b_global_scale": of_b}
    flags = f"--target={target}", "--config=t64x64_w1x2"
    expected = problem.exact() * 1.5 * of_b[problem.row_groups, None]
    assert_same(commands.run(tensors, *flags, "--check"), encode(expected, "f32"))
    code = commands.compile(tensors, *flags, "--emit=asm").read_text()
    assert {"gfx950": "v_mfma_f32_16x16x32_f16", "gfx1250": "v_wmma_scale16"}[target] in code


@pytest.mark.parametrize(
    ("weights", "global_scale", "stored"),
    [("weight", "weight_scale_2", (0.25, 2)), ("weight_packed", "weight_global_scale", (4, 0.5))],
    ids=["ModelOpt", "compressed-tensors"],
)
def test_nvfp4_checkpoint(commands, weights, global_scale, stored):
    problem = Problem(Spec("group_offsets", (5, 9), 16, 64, (None, NVFP4), "bf16", "e2m1"), seed=1)
    tensors, checkpoint = problem.tensors(), {}
    for expert, parts in enumerate(
        zip(tensors.pop("b"), tensors.pop("b_scale"), stored, strict=True)
    ):
        for name, part in zip((weights, "weight_scale", global_scale), parts, strict=True):
            checkpoint[f"experts.{expert}.up_proj.{name}"] = np.array(
                part, "f4" if name == global_scale else None
            )
    path = commands.save(checkpoint, "model.safetensors")
    expected = problem.exact() * np.array([0.25, 2])[problem.row_groups, None]
    found = commands.run(tensors, f"--weights={path}:experts.*.up_proj")
    assert_same(found, encode(expected, "f32"))


def test_the_host_reference_reads_16_bits(commands):
    problem = Problem(Spec("masked_m", (5, 9), 24, 96, (None, MX), "bf16", "e2m1"), seed=1)
    assert_same(commands.run(problem.tensors(), "--check"), problem.expected())


HOPPER_CASES = [
    (Spec("group_offsets", (300, 0, 57), 520, 2880, (None, MX), "bf16", "e2m1", "bf16"), config)
    for config in (
        "t16x256x256_w1x8_warpmma_tiles",
        "t128x256_w1x8_tiles",
        "t256x128_w1x8_tiles_c1x2",
    )
] + [
    (Spec("dense", (200,), 264, 640, (None, BLOCKS), "bf16", "e4m3"), "t128x128_w1x8_tiles_c2x1"),
    (Spec("dense", (70,), 264, 384, (MX, MX), "e4m3", "e2m1"), "t32x256_w1x8_tiles"),
    (Spec("k_offsets", (96, 0, 288), 264, 200, (ROW, ROW), spare=32), "t128x256_w8x1_tiles_c1x2"),
    (Spec("k_offsets", (384, 0, 128), 200, 300, (Scale("f32", 1, 128),) * 2), "t128x128_w8x1"),
    (Spec("k_offsets", (160, 0, 32), 48, 144, (MX, MX)), "t128x64_w8x1"),
]


@pytest.mark.parametrize("chip", [HOPPER], indirect=True)
@pytest.mark.parametrize(("spec", "config"), HOPPER_CASES)
def test_large_tiles_on_hopper(chip, spec, config, tmp_path):
    problem = Problem(spec, seed=2)
    assemble(compile_ptx(problem.tensors(), config=config), tmp_path)
    assert_same(run(chip, problem.tensors(), config=config), problem.expected())


@pytest.mark.parametrize("chip", [HOPPER], indirect=True)
@pytest.mark.parametrize(
    ("scale", "config"),
    [
        (MX, "t16x128x256_w1x8_roles_tiles"),
        (MX, "t16x256x256_w1x8_warpmma_tiles"),
        (MX, "t16x128x256_w1x4_b4_warpmma_tiles"),
        (NVFP4, "t16x64x512_w1x4_roles_tiles"),
        (NVFP4, "t16x64x512_w1x4_warpmma_tiles"),
        (NVFP4, "t32x128x128_w1x4_warpmma_tiles"),
    ],
)
def test_scales_that_start_on_any_byte(chip, scale, config):
    """The bytes around each row are NaN, which would show even beside the zeros beyond K."""
    problem = Problem(Spec("group_offsets", (5, 20, 41), 280, 1120, (None, scale), "bf16", "e2m1"))
    tensors = problem.tensors()
    scales = tensors["b_scale"]
    for stored in [by_columns(scales), *(with_row_gap(scales, gap, gap // 2) for gap in range(7))]:
        assert_same(run(chip, tensors | {"b_scale": stored}, config=config), problem.expected())


@pytest.mark.parametrize("config", ["t16x128x128_w1x4_b8", "t16x128x256_w1x4_b4"])
def test_no_slot_is_filled_while_a_warp_still_reads_it(config):
    """Only weights that miss L2 hold the reads up for long enough. All sums here are exact."""
    groups, n, k = 32, 2880, 2880
    small = Problem(Spec("group_offsets", (8,) * groups, 16, k, (None, MX), "bf16", "e2m1"))
    tensors = small.tensors()
    gpu = gpu_for(tensors, config="warpmma")
    for name in "b", "b_scale":
        tensors[name] = np.tile(tensors[name], (1, n // 16, 1))
    tensors["out"] = np.tile(tensors["out"], (1, n // 16))
    found = gpu.run(tensors, config=f"{config}_warpmma_tiles_c1x1")
    assert_same(found, np.tile(small.expected(), (1, n // 16)))


@pytest.mark.parametrize(
    ("changes", "chip", "message"),
    [
        ({"b": "bf16"}, "gfx950", "b has type bf16; allowed: e4m3, e5m2, e2m1"),
        ({"scales": (ROW, None)}, "gfx950", "a_scale is given, and a has type bf16; allowed: only"),
        ({"layout": "tn"}, "gfx950", "a is bf16 in layout tn; allowed for 16 bits: nt, nn"),
        ({"scales": (None, NVFP4)}, "gfx950", "b_scale is e4m3, and b is e4m3; allowed with such"),
        (
            {"b": "e2m1", "scales": (None, Scale("e4m3", 1, 32))},
            "gfx950",
            r"b_scale has type e4m3 and shape \[64, 4\]; allowed .* as nvfp4: \[64, 8\]",
        ),
        ({"a": "e2m1"}, HOPPER, "a has type e2m1; allowed on sm_90a: e4m3, e5m2, bf16, f16, since"),
        (
            {"a": "e4m3", "b": "e2m1", "scales": (None, NVFP4)},
            HOPPER,
            "a has type e4m3; allowed on sm_90a beside nvfp4, which no FP8 type holds",
        ),
    ],
    indirect=["chip"],
)
def test_refusal(changes, chip, message):
    spec = Spec("dense", (64,), 64, 128, **{"a": "bf16"} | changes)
    with pytest.raises(Refused, match=message):
        select_config(describe(Problem(spec).tensors(), spec.layout), chip)


def test_f16_takes_no_shuffled_scales():
    tensors = Problem(Spec("dense", (64,), 64, 256, (None, MX), "f16", "e2m1")).tensors()
    tensors["b_scale"] = shuffle_scale(tensors["b_scale"], "n32k8")
    with pytest.raises(Refused, match="b_scale has the order n32k8; allowed with an a of type f16"):
        select_config(describe(tensors, orders={"b_scale": "n32k8"}), "gfx950")
