"""Tensors that experts share, that Python has shuffled, or that are mostly holes."""

import os
import struct

import numpy as np
import pytest
from commands import KERNEL_FAULT, split_raw, write_raw
from problems import SCALINGS, Problem, Spec, assert_same, shuffle_scale, tile_weights

N, K = 32, 256


def experts_problem(b_scale, bias, sizes=(0, 5, 0, 0)):
    """The problem, its activations, and the checkpoint's tensors."""
    problem = Problem(Spec("group_offsets", sizes, N, K, SCALINGS["row"], bias="f32"), seed=1)
    rng, groups = np.random.default_rng(2), len(sizes)
    stored = {
        "s": rng.choice(np.float32([0.5, 1, 2]), b_scale),
        "c": rng.choice(np.float32(range(9)), bias),
    }
    per_expert = b_scale[:1] == (groups,)
    problem.b_scale[...] = stored["s"].reshape(groups if per_expert else 1, -1, 1)
    problem.bias[...] = stored["c"]
    tensors = problem.tensors()
    del tensors["b_scale"], tensors["bias"]
    return problem, tensors, stored | {"w": tensors.pop("b")}


@pytest.mark.parametrize("weights", ["w", "w.*"])
@pytest.mark.parametrize(
    ("b_scale", "bias"),
    [
        ((), (N,)),
        ((1,), (1, N)),
        ((N,), (4, N)),
        ((1, 1, 1), (N,)),
        ((1, N, 1), (N,)),
        ((4,), (N,)),
        ((4, N), (1, N)),
        ((4, N, 1), (N,)),
    ],
    ids=str,
)
def test_tensors_that_the_experts_share_stay_whole(commands, weights, b_scale, bias):
    problem, tensors, stored = experts_problem(b_scale, bias)
    stored |= {f"w.{expert}": matrix for expert, matrix in enumerate(stored["w"])}
    path = commands.save({name: np.array(value) for name, value in stored.items()}, "model")
    flags = [f"--checkpoint={path}", "--tensor=bias=c", "--tensor=b_scale=s"]
    flags.append(f"--tensor=b={weights}")
    tensors["group_offsets"] = np.int32([0, 5, 5])
    assert_same(commands.run(tensors, *flags, "--experts=1:3"), problem.expected())
    del tensors["group_offsets"]
    assert_same(commands.run(tensors, *flags, "--experts=1"), problem.expected())


def test_experts_are_not_guessed(commands):
    _, tensors, stored = experts_problem((N,), (N,), sizes=(1,) * N)
    flags = [f"--checkpoint={commands.save(stored | {'one': stored['w'][0]}, 'model')}"]
    message = commands.refuse(tensors, *flags, "--tensor=b=w", "--tensor=b_scale=s", "--experts=:2")
    assert "s has shape [32], whose 32 is both G and N" in message
    message = commands.refuse(tensors, *flags, "--tensor=b=one", "--experts=:16")
    assert "one has shape [32, 256]; allowed with --experts: [G, N, K]" in message


def as_python_shuffles(problem):
    """With the shapes that shuffle_weight and shuffle_scale give."""
    tensors = problem.tensors()
    for name, shuffled, rows, tile in [
        ("b", tile_weights(tensors["b"]), 16, (16, 16)),
        ("a_scale", shuffle_scale(tensors["a_scale"], "n32k4"), 32, (32, 4)),
        ("b_scale", shuffle_scale(tensors["b_scale"], "n32k8"), 32, (64, 4)),
    ]:
        *stack, height, _ = shuffled.shape
        tensors[name] = shuffled.reshape(*stack, height // rows, -1, *tile)
    return tensors


@pytest.mark.parametrize("kind", ["dense", "masked_m"])
def test_shuffled_shapes_tell_their_order(commands, kind):
    sizes = (5,) if kind == "dense" else (5, 2)
    problem = Problem(Spec(kind, sizes, 48, 448, SCALINGS["mx"], b="e2m1"), seed=3)
    path = commands.save(as_python_shuffles(problem))
    assert_same(commands.run(path, "--check", "--b-order=tiled16"), problem.expected())
    message = commands.refuse(path, "--b-scale-order=n32k4")
    assert "the order of b_scale is given as n32k4, but its shape says n32k8" in message

    header, data = split_raw(path)  # As torch saves float4_e2m1fn_x2.
    header["b"] |= {"dtype": "F4", "shape": [*header["b"]["shape"][:-1], 32]}
    assert_same(commands.run(write_raw(path, header, data)), problem.expected())


def test_shuffled_fp4_rows_of_an_odd_number_of_tiles(commands, target):
    problem = Problem(Spec("dense", (5,), 32, 1440, SCALINGS["mx"], b="e2m1"), seed=7)
    flags = [f"--target={target}", "--check"]
    assert_same(commands.run(problem.tensors(), "--preshuffle", *flags), problem.expected())
    tensors = as_python_shuffles(problem)
    assert_same(commands.run(tensors, *flags), problem.expected())
    tensors["b"] = np.pad(tensors["b"], [(0, 0), (0, 1), (0, 0), (0, 0)], constant_values=0x77)
    assert_same(commands.run(tensors, *flags), problem.expected())


def test_shuffled_weights_in_a_checkpoint(commands):
    problem = Problem(Spec("group_offsets", (0, 5), 48, 448, SCALINGS["mx"], b="e2m1"), seed=3)
    tensors = as_python_shuffles(problem)
    stored = {"all.weight": tensors.pop("b"), "all.scale": tensors.pop("b_scale")}
    for suffix in ("weight", "scale"):
        stored |= {f"{e}.{suffix}": part for e, part in enumerate(stored[f"all.{suffix}"])}
    commands.save(stored, "model")
    for layer in ("all", "*"):
        assert_same(commands.run(tensors, f"--weights=model:{layer}"), problem.expected())
    del tensors["group_offsets"]
    for flags in (["model:1"], ["model:all", "--experts=1"], ["model:*", "--experts=1"]):
        assert_same(commands.run(tensors, "--weights", *flags), problem.expected())


def test_blocks_of_gpt_oss_at_k_512_are_no_tiles(commands):
    problem = Problem(Spec("group_offsets", (2, 5), 48, 512, SCALINGS["mx"], b="e2m1"), seed=4)
    tensors = problem.tensors()
    blocks = tensors.pop("b").reshape(2, 48, 16, 16)
    commands.save({"w_blocks": blocks, "w_scales": tensors.pop("b_scale")}, "model")
    assert_same(commands.run(tensors, "--weights=model:w"), problem.expected())


def write_sparse(path, masks, group, live, room):
    """A masked problem in which only `group` has data, the tensors `live` of its first rows."""
    header, end, parts = {}, 0, {}
    for name, dtype in (("a", "F8_E4M3"), ("b", "F8_E4M3"), ("out", "F32")):
        rows = live[name].shape[1] if name == "b" else room
        size = rows * live[name][0, 0].nbytes
        parts[end + group * size] = live[name].tobytes()
        shape, offsets = [len(masks), rows, live[name].shape[2]], [end, end + len(masks) * size]
        header[name], end = {"dtype": dtype, "shape": shape, "data_offsets": offsets}, offsets[1]
    span = [end, end + masks.nbytes]
    header["masked_m"] = {"dtype": "I32", "shape": [len(masks)], "data_offsets": span}
    start = write_raw(path, header).stat().st_size
    with path.open("r+b") as file:
        for offset, data in (parts | {end: masks.tobytes()}).items():
            os.pwrite(file.fileno(), data, start + offset)


@pytest.mark.parametrize("flags", [[], ["--preshuffle", "--out-row-stride=1024"]], ids=len)
def test_idle_groups_are_never_read(commands, flags):
    groups, room, group = 10**5, 128, 77_777
    problem = Problem(Spec("masked_m", (8,), 128, 128, spare=1), seed=5)
    masks = np.zeros(groups, np.int32)
    masks[group] = 8
    write_sparse(commands.folder / "problem", masks, group, problem.tensors(), room)
    arguments = ["problem", "--device=emulator", "--check", "-o", commands.result, *flags]
    arguments.append("--max-workgroups=1")
    # Reading out's 6 GiB would take a fault for each of 1.6 million pages.
    assert commands.usage("gemm-run", *arguments)["page_faults"] < 200_000
    with commands.result.open("rb") as file:
        start = 8 + struct.unpack("<Q", file.read(8))[0]
    out = np.memmap(commands.result, np.float32, "r", start, (groups, room, 128))
    assert_same(np.array(out[group, :9]), problem.expected()[0])
    assert not out[group, 9:].any() and not out[[0, group - 1, group + 1, -1]].any()
    assert commands.result.stat().st_blocks < 4096


def test_stray_write_into_an_idle_group_is_seen(commands):
    """The edited manifest gives the kernel b's group stride as out's, which is twice as long."""
    tensors = Problem(Spec("masked_m", (0, 8, 0, 0), 128, 256, spare=56), seed=6).tensors()
    del tensors["out"]
    kernel = commands.compile(tensors, "--target=gfx950")
    edited = kernel.read_bytes().replace(b'"out_group_stride"', b'"b_group_stride"  ')
    kernel.write_bytes(edited)
    flags = [f"--kernel={kernel}", "--device=emulator"]
    assert commands.run(tensors, *flags)[2].any()
    assert "the check failed" in commands.refuse(tensors, *flags, "--check", status=KERNEL_FAULT)
