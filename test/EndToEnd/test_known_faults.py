"""Kinds of fault that other GEMM libraries have shipped, each on an input that would expose it.

Most tests run twice: on ones, with a result worked out by arithmetic, and on small integers that
vary with position, which also expose a permutation.
"""

import numpy as np
import pytest
from commands import load_out
from problems import (
    SCALINGS,
    UNTOUCHED,
    Problem,
    Spec,
    assert_same,
    by_columns,
    shuffle_scale,
    tile_weights,
    with_strides,
)
from runtime import Refused, Resident

MX, BLOCKS = SCALINGS["mx"], SCALINGS["block"]
FP4 = {"a": "e2m1", "b": "e2m1"}


@pytest.fixture(params=[None, 1], ids=["ones", "varied"])
def seed(request):
    return request.param


def check(found, problem, seed, on_ones):
    assert_same(found, problem.expected())
    if seed is None:
        assert (found.astype(np.float32) == on_ones).all()


def column(*values):
    return np.array(values, np.float32)[:, None]


def number_the_experts(problem, seed):
    if seed is None:
        problem.b *= 1 + np.arange(len(problem.b))[:, None, None]


def test_expert_beyond_4_gib(device, seed):
    problem = Problem(Spec("group_offsets", (0, 0, 1), 16, 256), seed)
    number_the_experts(problem, seed)
    b = with_strides(problem.tensors()["b"], (2**31, 256, 1))
    check(device.solve(problem, {"b": b}), problem, seed, 768)


def test_last_of_384_full_size_experts(device):
    groups, n, k = 384, 4096, 7168
    tensors = Problem(Spec("dense", (1,), n, k, MX, **FP4)).tensors()
    b, b_scale = (
        np.zeros((groups, *tensors[name].shape), tensors[name].dtype) for name in ("b", "b_scale")
    )
    two_twice = 0x44
    b[-1], b_scale[-1] = two_twice, tensors["b_scale"]
    offsets = np.array([0] * groups + [1], np.int32)
    out = device.run(tensors | {"b": b, "b_scale": b_scale, "group_offsets": offsets})
    assert (out == 14336).all()


def test_rows_of_a_and_out_beyond_4_gib(device, seed):
    problem = Problem(Spec("dense", (8193,), 16, 128, out="bf16"), seed)
    factors = 1 + np.arange(8193)[:, None] % 3
    if seed is None:
        problem.a *= factors
    tensors = problem.tensors()
    far = {
        "a": with_strides(tensors["a"], (2**19, 1)),
        "out": with_strides(tensors["out"], (2**19, 2)),
    }
    check(device.solve(problem, far), problem, seed, 128 * factors)


def test_fp4_split_k_counts_bytes_not_elements(device, seed):
    problem = Problem(Spec("dense", (32,), 128, 1024, MX, **FP4), seed)
    if seed is None:
        problem.a *= np.repeat([0.5, 1, 2, 4], 256)
    check(device.solve(problem, config="splitk4"), problem, seed, 1920)


def test_padding_labels(device, seed):
    problem = Problem(Spec("m_indices", (100, 5), 128, 128, BLOCKS, spare=128), seed)
    number_the_experts(problem, seed)
    # Moves the block that holds only padding between the two groups.
    order = np.r_[0:128, 256:384, 128:256]
    for name in ("a", "a_scale", "row_groups"):
        setattr(problem, name, getattr(problem, name)[order])
    rows = column(*[128] * 100, *[UNTOUCHED] * 156, *[256] * 5, *[UNTOUCHED] * 123)
    check(device.solve(problem), problem, seed, rows)


def test_two_labels_in_one_block_are_refused(device):
    problem = Problem(Spec("m_indices", (128, 0), 128, 128))
    problem.row_groups[64:] = 1
    with pytest.raises(Refused, match=r"m_indices\[64\] is 1 after 0; allowed: one label"):
        device.solve(problem)


def test_rows_outside_every_group_start_as_zeros(commands, target, seed):
    problem = Problem(Spec("group_offsets", (3, 0, 2), 16, 256, spare=3), seed)
    problem.out[...] = 0
    tensors = problem.tensors()
    del tensors["out"]
    out = commands.run(tensors, f"--target={target}", "--out-type=f32")
    check(out, problem, seed, column(*[256] * 5, 0, 0, 0))


@pytest.mark.parametrize(("accumulate", "results"), [(False, (32, 0, 64)), (True, (39, 7, 71))])
def test_expert_without_tokens_gets_a_zero_gradient(device, seed, accumulate, results):
    spec = Spec("k_offsets", (32, 0, 64), 32, 32, layout="tn", accumulate=accumulate)
    problem = Problem(spec, seed)
    problem.out[...] = 7
    check(device.solve(problem), problem, seed, column(*results)[..., None])


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("config", ["tiles", "splitk2", "streamk"])
def test_expert_without_tokens_may_have_unset_scales(device, accumulate, config):
    spec = Spec("k_offsets", (128, 0, 128), 32, 32, layout="tn", accumulate=accumulate, out="f32")
    problem = Problem(spec, 1)
    scale = np.array([1, np.nan, 1], np.float32).reshape(3, 1, 1)
    found = device.solve(problem, {"a_scale": scale, "b_scale": scale}, config=config)
    assert_same(found, problem.expected())


@pytest.mark.parametrize(("k", "stride"), [(192, 256), (2880, 2944)])
def test_k_tail_before_nan(device, seed, k, stride):
    problem = Problem(Spec("group_offsets", (3, 5), 16, k), seed)
    tensors = problem.tensors()
    gapped = {
        "a": with_strides(tensors["a"], (stride, 1), gap=0x7F),
        "b": with_strides(tensors["b"], (16 * stride, stride, 1), gap=0x7F),
    }
    check(device.solve(problem, gapped), problem, seed, k)


@pytest.mark.parametrize("m", [1, 255, 256, 257])
def test_narrow_shuffled_weights(device, seed, m):
    problem = Problem(Spec("dense", (m,), 32, 4096), seed)
    tiled = {"b": tile_weights(problem.tensors()["b"])}
    check(device.solve(problem, tiled, orders={"b": "tiled16"}), problem, seed, 4096)


@pytest.mark.parametrize("order", ["plain", "n32k8", "n32k4"])
def test_scale_padding_is_not_consumed(device, seed, order):
    problem = Problem(Spec("dense", (5,), 32, 160, MX), seed)
    padded = {
        name: with_strides(scale, (8, 1), gap=0xFF)
        if order == "plain"
        else shuffle_scale(scale, order)
        for name, scale in problem.tensors().items()
        if name.endswith("_scale")
    }
    check(device.solve(problem, padded, orders=dict.fromkeys(padded, order)), problem, seed, 160)


@pytest.mark.parametrize("store", [np.ascontiguousarray, by_columns])
def test_activation_scales_in_either_order(device, seed, store):
    problem = Problem(Spec("dense", (2,), 128, 384, BLOCKS), seed)
    problem.a_scale[...] = [[1, 2, 4], [8, 16, 32]]
    found = device.solve(problem, {"a_scale": store(problem.a_scale)})
    check(found, problem, seed, column(896, 7168))


def test_weights_are_not_shuffled_twice(commands, target):
    problem = Problem(Spec("dense", (64,), 16, 64))
    problem.a[...] = np.eye(64)
    problem.b[...] = (np.arange(16)[:, None] + 3 * np.arange(64)) % 15 - 7
    tensors = problem.tensors()
    path = commands.save(
        tensors | {"b": tile_weights(tensors["b"])}, metadata={"b.order": "tiled16"}
    )
    commands.run(path, f"--target={target}", "--preshuffle")
    assert_same(load_out(commands.result), problem.b.T)
    assert "says tiled16" in commands.refuse(path, "--b-order=plain")


def test_zero_block_with_the_smallest_scale(device):
    problem = Problem(Spec("dense", (1,), 16, 128, MX))
    problem.a[0, :32] = 0
    tensors = problem.tensors()
    tensors["a_scale"].view(np.uint8)[0, 0] = 0
    assert (device.run(tensors) == 96).all()


def test_replay_resets_the_split_k_counter(device, seed):
    problem, stream = Problem(Spec("dense", (4,), 128, 1024), seed), device.new_stream()
    with Resident(device, problem.tensors(), config="splitk4") as resident:
        replay = resident.capture(stream)
        resident.fill_workspace(0x02)
        for result in (1024, 2048):
            resident.upload("a", problem.tensors()["a"])
            replay()
            check(resident.result(stream), problem, seed, result)
            problem.a *= 2


def test_streams_do_not_share_stream_k_flags(device, seed):
    problems = [Problem(Spec("dense", (128,), 128, 1024), seed) for _ in range(2)]
    problems[1].a *= 2
    options = {"config": "t128x128x128", "max_workgroups": 3}
    streams = [device.new_stream() for _ in problems]
    with (
        Resident(device, problems[0].tensors(), **options) as first,
        Resident(device, problems[1].tensors(), **options) as second,
    ):
        first.launch(streams[0])
        second.launch(streams[1])
        check(first.result(streams[0]), problems[0], seed, 1024)
        check(second.result(streams[1]), problems[1], seed, 2048)


def test_stream_k_ends_whichever_workgroup_runs_first(commands, target, seed):
    problem = Problem(Spec("dense", (128,), 128, 1024), seed)
    commands.environment["TILEGEMM_EMU_THREADS"] = "1"
    flags = [f"--target={target}", "--config=t128x128x128", "--max-workgroups=3"]
    for order in range(4):
        check(commands.run(problem.tensors(), *flags, f"--seed={order}"), problem, seed, 1024)


def test_buffers_are_not_refilled_under_their_readers(device, seed):
    problem = Problem(Spec("dense", (256,), 256, 1024, MX), seed)
    problem.a *= np.repeat(2.0 ** np.arange(8), 128)
    check(device.solve(problem, config="t256x256x128_b2_tiles"), problem, seed, 32640)


def test_tile_that_threads_do_not_divide(device, seed):
    problem = Problem(Spec("dense", (48,), 64, 256), seed)
    check(device.solve(problem, config="t48x64x128_w1x4"), problem, seed, 256)


@pytest.mark.parametrize("waves", ["w2x2", "w2x4"])
def test_no_accumulator_is_lost(device, waves):
    problem = Problem(Spec("dense", (256,), 256, 256))
    problem.a[...] = 1 + (np.arange(256)[:, None] + 3 * np.arange(256)) % 15
    problem.b[...] = np.eye(256)
    assert_same(device.solve(problem, config=f"t256x256x128_{waves}_tiles"), problem.a)


def test_m_is_not_in_the_cache_key_but_k_is(device, seed):
    kernels = set()
    for k, all_rows in ((256, range(1, 301, 13)), (384, [300])):
        for m in all_rows:
            problem = Problem(Spec("group_offsets", (m // 2, m - m // 2), 128, k), seed)
            found = device.solve(problem, config="t64x64x128_w2x2_b2_simple_tiles")
            check(found, problem, seed, k)
            kernels.add(device.last_kernel.value)
    assert len(kernels) == 2


def test_too_much_lds_is_a_compile_error(commands, target):
    tensors = Problem(Spec("dense", (256,), 256, 1024)).tensors()
    flags = [f"--target={target}", "--config=t256x256x256_w2x2_b3"]
    message = commands.refuse(tensors, *flags, tool="gemm-compile")
    assert "bytes of LDS (a: 3 x " in message
    assert f"{target} allows" in message
