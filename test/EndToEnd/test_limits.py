"""Sizes and strides at the documented limits, and values at the ends of their types."""

import numpy as np
import pytest
from problems import MX, SCALINGS, Problem, Scale, Spec, assert_same, with_strides

MIB = 1 << 20
ROW_STRIDE, SCALE_ROW_STRIDE, SCALE_K_STRIDE = 4 * MIB, 2 * MIB, 64 * MIB
BLOCKS, MXS = SCALINGS["block"], SCALINGS["mx"]


@pytest.fixture
def sparse_device(device):
    if not device.is_emulator:
        pytest.skip("a GPU would get dense copies of these sparse tensors")
    return device


def far_apart(array, row_stride):
    strides = (row_stride * array.shape[-2], row_stride, array.itemsize)
    return with_strides(array, strides[-array.ndim :])


@pytest.mark.parametrize(
    ("kind", "layout", "config"),
    [
        ("group_offsets", "nt", "t256x256"),
        ("masked_m", "nn", "t64x64x512"),
        ("k_offsets", "tn", "t64x64_splitk2"),
    ],
)
def test_largest_row_strides(sparse_device, kind, layout, config):
    sizes, k = ((1056, 96), 48) if kind == "k_offsets" else ((1030, 20), 1152)
    problem = Problem(Spec(kind, sizes, 272, k, layout=layout), seed=1)
    far = {name: far_apart(problem.tensors()[name], ROW_STRIDE) for name in ("a", "b", "out")}
    assert_same(sparse_device.solve(problem, far, config=config), problem.expected())


@pytest.mark.parametrize("scales", [BLOCKS, MXS], ids=["block", "mx"])
def test_largest_scale_strides(sparse_device, scales):
    problem = Problem(Spec("dense", (2100,), 24, 256, scales), seed=2)
    far = {"a_scale": far_apart(problem.tensors()["a_scale"], SCALE_ROW_STRIDE)}
    assert_same(sparse_device.solve(problem, far, config="t256x64"), problem.expected())

    problem = Problem(Spec("dense", (20,), 24, 8448, scales), seed=2)
    scale = problem.tensors()["a_scale"]
    far = {"a_scale": with_strides(scale, (scale.itemsize, SCALE_K_STRIDE))}
    assert_same(sparse_device.solve(problem, far, config="t32x32x512"), problem.expected())


@pytest.mark.parametrize("split", ["tiles", "stream-k"])
@pytest.mark.parametrize("kind", ["group_offsets", "masked_m", "k_offsets"])
def test_more_groups_than_one_pass_of_the_scan(device, kind, split):
    sizes = np.zeros(1100, int)
    sizes[[0, 63, 64, 511, 512, 1023, 1024, 1099]] = 32
    problem = Problem(Spec(kind, tuple(sizes), 16, 16, bias="f32"), seed=3)
    options = {"work_split": split, "max_workgroups": 9 * (split == "stream-k")}
    assert_same(device.solve(problem, config="t32x32", **options), problem.expected())


def test_most_groups(device):
    groups, problem = 1 << 20, Problem(Spec("dense", (3,), 1, 16), seed=4)
    tensors = problem.tensors()
    b = np.zeros((groups, 1, 16), tensors["b"].dtype)
    b[-1] = tensors["b"]
    offsets = np.zeros(groups + 1, np.int32)
    offsets[-1] = 3
    found = device.run(tensors | {"b": b, "group_offsets": offsets}, work_split="tiles")
    assert_same(found, problem.expected())


def test_longest_rows(device):
    problem = Problem(Spec("dense", (1,), 2, ROW_STRIDE), seed=5)
    assert_same(device.solve(problem, config="t16x32x512_splitk16"), problem.expected())


@pytest.mark.parametrize("layout", ["nt", "tn"])
@pytest.mark.parametrize("scales", [MXS, (Scale("f32", 1, 32), MX)], ids=["mx", "promoted"])
def test_nan_in_one_range_of_k_stays_in_its_group(device, layout, scales):
    problem = Problem(Spec("k_offsets", (96, 32, 160), 32, 48, scales, layout=layout), seed=6)
    problem.a[:, 96:128] = problem.b[:, 96:128] = np.nan
    problem.a_scale[:, 3] = problem.b_scale[:, 3] = np.nan
    assert_same(device.solve(problem), problem.expected())


@pytest.mark.parametrize("scales", [BLOCKS, MXS], ids=["block", "mx"])
def test_nan_in_one_expert_stays_in_its_rows(device, scales):
    spec = Spec("group_offsets", (5, 3, 0, 9), 24, 144, scales, bias="f32")
    problem = Problem(spec, seed=7)
    for values in (problem.b, problem.b_scale, problem.bias):
        values[1:3] = np.nan
    problem.a[5:8] = problem.a_scale[5:8] = np.nan
    assert_same(device.solve(problem), problem.expected())


@pytest.mark.parametrize("split", ["tiles", "split-k", "stream-k"])
@pytest.mark.parametrize("scales", [SCALINGS["row"], BLOCKS, MXS], ids=["row", "block", "mx"])
def test_infinities_survive_the_tail_of_k(device, scales, split):
    problem = Problem(Spec("dense", (3,), 24, 144, scales, a="e5m2", out="f16"))
    problem.a[0, 0], problem.a[1, -1] = np.inf, -np.inf
    problem.a[2] = 1024
    found = device.solve(problem, work_split=split)
    assert (found.astype(np.float32) == [[np.inf], [-np.inf], [np.inf]]).all()


def test_ends_of_e8m0(device):
    problem = Problem(Spec("dense", (4,), 24, 160, MXS), seed=8)
    problem.a_scale[...] = 2.0 ** np.array([-127, -100, -64, -3])[:, None]
    problem.b_scale[...] = 2.0**110
    assert_same(device.solve(problem), problem.expected())


@pytest.mark.parametrize("split", ["split-k", "stream-k"])
def test_no_k_under_a_split(device, split):
    for spec in (Spec("dense", (5,), 16, 0, bias="f32"), Spec("k_offsets", (0, 0), 16, 5)):
        problem = Problem(spec, seed=9)
        assert_same(device.solve(problem, work_split=split), problem.expected())
