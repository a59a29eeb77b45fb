"""Scales whose shape has two readings, and scalings that the caller states."""

import random
import re
from ctypes import byref

import numpy as np
import pytest
from problems import DTYPES, ROW, WHOLE, Problem, Scale, Spec, assert_same
from runtime import Refused, call, caught_warnings, describe, select_config

PER_CHANNEL = Problem(Spec("dense", (3,), 16, 512, (None, ROW)), seed=1)
ALONG_K = Problem(Spec("dense", (3,), 16, 512, (None, Scale("f32", WHOLE, 32))), seed=1)
AS_IN_TORCH = {"b_scale": PER_CHANNEL.tensors()["b_scale"].reshape(1, 16)}
BLOCKS = {
    "tensor": (WHOLE, WHOLE),
    "row": (1, WHOLE),
    "1x128": (1, 128),
    "128x128": (128, 128),
    "mx": (1, 32),
    "128x32": (128, 32),
    "128xall": (128, WHOLE),
    "allx128": (WHOLE, 128),
    "allx32": (WHOLE, 32),
    "32x32": (32, 32),
    "64x64": (64, 64),
    "1x64": (1, 64),
    "32xall": (32, WHOLE),
    "128x64": (128, 64),
}


def warnings_of(tensors, **options):
    with caught_warnings() as caught:
        call("Verify", byref(describe(tensors, **options)))
    return caught


def zeros(kind="dense", m=3, n=16, k=512, groups=1, layout="nt", **scale_shapes):
    sizes, last = ((0,) * (groups - 1) + (k,), m) if kind == "k_offsets" else ((m,) * groups, k)
    tensors = Problem(Spec(kind, sizes, n, last, layout=layout)).tensors()
    return tensors | {name: np.zeros(shape, DTYPES["f32"]) for name, shape in scale_shapes.items()}


def test_the_shape_decides_with_a_warning_and_a_stated_scaling_without(device):
    with caught_warnings() as caught:
        assert_same(device.solve(ALONG_K), ALONG_K.expected())
        assert caught == [
            "b_scale has shape [1, 16], which is read as allx32 (a scale for all of N and each 32 "
            "of K) but could also mean row (a scale for each row of N and all of K); set "
            "b_scaling to allx32 or row to say which"
        ]
        assert_same(device.solve(ALONG_K, b_scaling=b"allx32"), ALONG_K.expected())
        out = device.solve(PER_CHANNEL, AS_IN_TORCH, b_scaling=b"row")
        assert_same(out, PER_CHANNEL.expected())
        assert len(caught) == 1


def test_a_scale_for_each_group_and_channel_under_k_offsets(device):
    problem = Problem(Spec("k_offsets", (64, 192), 16, 16, layout="tn"), seed=2)
    scale = np.arange(32, dtype=np.float32).reshape(2, 16)
    out = device.solve(problem, {"b_scale": scale}, b_scaling=b"row")
    assert_same(out, problem.expected() * scale[:, None, :])


@pytest.mark.parametrize(
    ("sizes", "taken", "rival"),
    [
        ({"n": 128, "k": 4096, "b_scale": (1, 128)}, "allx32", "row"),
        ({"n": 16, "k": 2048, "b_scale": (1, 16)}, "allx128", "row"),
        ({"m": 4, "a_scale": (1, 4)}, "allx128", "row"),
        ({"layout": "nn", "b_scale": (16, 1)}, "allx32", "row"),
        ({"kind": "group_offsets", "groups": 2, "b_scale": (2, 1, 16)}, "allx32", "row"),
        ({"kind": "masked_m", "groups": 2, "m": 4, "a_scale": (2, 1, 4)}, "allx128", "row"),
        ({"n": 512, "k": 128, "b_scale": (1, 4)}, "allx32", "128x128"),
        (
            {"kind": "k_offsets", "groups": 4, "layout": "tn", "m": 16, "b_scale": (4, 16)},
            "1x128",
            "row",
        ),
        (
            {"kind": "k_offsets", "groups": 8, "layout": "tn", "m": 16, "b_scale": (8, 16)},
            "row",
            "1x64",
        ),
        ({"kind": "k_offsets", "groups": 2, "n": 256, "b_scale": (2, 1)}, "128xall", "tensor"),
    ],
)
def test_ambiguous_shape(sizes, taken, rival):
    tensors, layout = zeros(**sizes), sizes.get("layout", "nt")
    field = "a_scaling" if "a_scale" in sizes else "b_scaling"
    [warning] = warnings_of(tensors, layout=layout)
    assert f"set {field} to {taken} or {rival} " in warning
    for scaling in (taken, rival):
        assert not warnings_of(tensors, layout=layout, **{field: scaling.encode()})


@pytest.mark.parametrize(
    "sizes",
    [
        {"m": 4, "a_scale": (4, 1)},
        {"m": 4, "a_scale": (4, 4)},
        {"m": 1, "a_scale": (1, 4)},
        {"n": 512, "b_scale": (4, 4)},
        {"n": 128, "b_scale": (1, 4)},
        {"kind": "group_offsets", "groups": 4, "m": 1, "a_scale": (4, 1), "b_scale": (4,)},
    ],
)
def test_everyday_shapes_do_not_warn_when_sizes_coincide(sizes):
    assert not warnings_of(zeros(**sizes))


def test_the_true_scaling_is_always_accepted():
    draw = random.Random(0)
    for _ in range(100):
        names = draw.choices(list(BLOCKS), k=2)
        kind = draw.choice(["dense", "group_offsets", "masked_m", "k_offsets"])
        sizes = (128 if kind == "k_offsets" else draw.choice([0, 1, 4, 130]),)
        spec = Spec(
            kind,
            sizes * (1 if kind == "dense" else draw.choice([1, 4])),
            draw.choice([16, 144]),
            draw.choice([16, 128, 512]),
            tuple(Scale("f32", *BLOCKS[name]) for name in names),
            layout=draw.choice(["nt", "nn"]),
        )
        tensors = Problem(spec).tensors()
        stated = {"a_scaling": names[0].encode(), "b_scaling": names[1].encode()}
        assert not warnings_of(tensors, layout=spec.layout, **stated), spec
        assert select_config(describe(tensors, layout=spec.layout, **stated), "gfx950")


@pytest.mark.parametrize(
    "scales",
    [
        (Scale("e8m0", 1, 32), Scale("e8m0", 32, 32)),
        (Scale("f32", 1, 64), Scale("f32", 64, 64)),
        (Scale("e8m0", 1, 64), Scale("e8m0", 64, 64)),
    ],
    ids=str,
)
def test_small_blocks_are_known_by_their_shapes(device, scales):
    problem = Problem(Spec("group_offsets", (5, 0, 40), 144, 320, scales), seed=3)
    assert_same(device.solve(problem), problem.expected())


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((16, 4), {"b_scaling": b"mx"}, "[16, 4]; allowed with b_scaling mx: [16, 16]"),
        ((4, 16), {"b_scaling": b"1x128"}, "[4, 16]; allowed with b_scaling 1x128: [16, 4]"),
        ((16,), {"b_scaling": b"rows"}, "b_scaling is 'rows'; allowed: tensor, row, 1x128"),
        ((16,), {"a_scaling": b"row"}, "a_scaling is row, but a_scale is missing"),
        ((32, 16), {"b_scaling": b"row", "orders": {"b_scale": "n32k8"}}, "order n32k8: mx"),
    ],
)
def test_refusal(shape, options, message):
    with pytest.raises(Refused, match=re.escape(message)):
        warnings_of(zeros(b_scale=shape), **options)


def test_a_refused_shape_names_the_scaling_that_takes_it():
    with pytest.raises(Refused, match="or this shape with b_scaling set to row"):
        warnings_of(zeros(k=256, b_scale=(1, 16)))


def test_torchs_scale_for_each_channel_is_not_taken_for_small_blocks():
    with pytest.raises(Refused, match="or this shape with b_scaling set to row"):
        warnings_of(zeros(k=1024, b_scale=(1, 16)))


def test_the_default_handler_prints_once(capfd):
    tensors = zeros(n=7, k=224, b_scale=(1, 7))
    for _ in range(3):
        call("Verify", byref(describe(tensors)))
    assert capfd.readouterr().err.count("tilegemm: warning: b_scale has shape [1, 7]") == 1


def test_tools(commands):
    assert_same(commands.run(ALONG_K.tensors(), "--quiet"), ALONG_K.expected())
    assert commands.stderr.count("could also mean row") == 1
    commands.compile(ALONG_K.tensors(), "--fill-cache")
    assert commands.stderr.count("could also mean row") == 1
    out = commands.run(PER_CHANNEL.tensors() | AS_IN_TORCH, "--b-scaling=row", "--check")
    assert_same(out, PER_CHANNEL.expected())
    assert "warning" not in commands.stderr
