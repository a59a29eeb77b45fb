"""Bad input gets a clear message and the right exit status, and no file is harmed."""

import random

import ml_dtypes
import numpy as np
import pytest
from commands import BAD_INPUT, BAD_USAGE, split_raw, write_raw
from problems import DTYPES, SCALINGS, Problem, Spec

RAGGED = Spec("group_offsets", (3, 5), 32, 256, SCALINGS["row"])
INDEX_SPECS = {
    "group_offsets": RAGGED,
    "m_indices": Spec("m_indices", (0, 0), 32, 256, spare=3),
    "masked_m": Spec("masked_m", (3, 5), 32, 256),
    "k_offsets": Spec("k_offsets", (128, 128), 32, 16, SCALINGS["block"]),
}


def ones(type_name, *shape):
    return np.ones(shape, DTYPES[type_name])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"a": None}, "the tensor a is missing"),
        ({"a_scales": ones("f32", 1)}, "a tensor is named 'a_scales'; allowed: a, b, a_scale"),
        ({"a": ones("f32", 8, 256)}, "a has dtype F32; allowed: F8_E4M3, F8_E5M2, F4, BF16"),
        ({"a": ones("e4m3", 256)}, "a has shape [256]; allowed with group_offsets: [M, K]"),
        ({"b": ones("e4m3", 32, 256)}, "allowed with group_offsets: [G, N, K]"),
        ({"b": ones("e4m3", 2, 32, 128)}, "so K = 128 in layout nt; allowed: 256"),
        ({"b": ones("e4m3", 2, 0, 256)}, "b has N = 0"),
        ({"b": ones("e4m3", 3, 32, 256)}, "group_offsets has shape [3]; allowed: [G+1] = [4]"),
        ({"a": ones("e4m3", 8, 24), "b": ones("e4m3", 2, 32, 24)}, "a multiple of 16"),
        ({"out": ones("f32", 8, 31)}, "out has shape [8, 31]; allowed: [M, N] = [8, 32]"),
        ({"out": ones("e4m3", 8, 32)}, "out has dtype F8_E4M3; allowed: BF16, F16, F32"),
        ({"a_scale": ones("f32", 8, 5)}, "1, 2 or 8 along K"),
        ({"b_scale": ones("f32", 3, 32, 1)}, "b_scale has shape [3, 32, 1]"),
        ({"bias": ones("f32", 31)}, "bias has shape [31]; allowed: [G or 1, N] = [2, 32]"),
        ({"masked_m": ones("i32", 2)}, "has both group_offsets and masked_m"),
        ({"group_offsets": ones("f32", 3)}, "group_offsets has dtype F32; allowed: I32, I64"),
        (
            {"b": ones("e4m3", 2, 2, 256), "b_scale": ones("f32", 2), "out": None},
            "both [G] and [N]",
        ),
    ],
)
def test_mismatched_tensors(commands, changes, message):
    tensors = Problem(RAGGED).tensors() | changes
    present = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    for tool in ("gemm-run", "gemm-compile"):
        assert message in commands.refuse(present, tool=tool)


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [
        (
            "group_offsets",
            [0, 5, 3],
            "group_offsets[2] is 3; allowed: 5 (the entry before it) to 8",
        ),
        ("group_offsets", [0, 3, 9], "group_offsets[2] is 9"),
        ("group_offsets", [-1, 3, 8], "group_offsets[0] is -1"),
        ("group_offsets", [0, 3, 2**32 + 8], "group_offsets[2] is 4294967304"),
        ("m_indices", [2, 2, 2], "m_indices[0] is 2; allowed: -1 to 1"),
        ("m_indices", [0, 0, -2], "m_indices[2] is -2"),
        ("m_indices", [0, 1, 1], "m_indices[1] is 1 after 0"),
        ("m_indices", [0, -1, 0], "m_indices[2] is 0 after -1"),
        ("masked_m", [3, 6], "masked_m[1] is 6; allowed: 0 to 5"),
        ("masked_m", [-1, 5], "masked_m[0] is -1"),
        ("k_offsets", [0, 96, 256], "k_offsets[1] is 96; allowed: a multiple of 128"),
        ("k_offsets", [0, 128, 384], "k_offsets[2] is 384"),
    ],
)
def test_bad_index_values(commands, kind, values, message):
    tensors = Problem(INDEX_SPECS[kind]).tensors() | {kind: np.array(values, np.int64)}
    assert message in commands.refuse(tensors)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--target=gfx900"], BAD_USAGE, "'gfx900'; allowed: gfx950, gfx1250"),
        (["--layout=tt"], BAD_USAGE, "--layout"),
        (["--work-split=rows"], BAD_USAGE, "--work-split"),
        (["--config=t128"], BAD_USAGE, "config field is 't128'"),
        (["--max-workgroups=0"], BAD_USAGE, "--max-workgroups"),
        (["--frobnicate"], BAD_USAGE, "--frobnicate"),
        (["--checkpoint=model"], BAD_USAGE, "need --weights or --tensor"),
        (["--config=t100x64"], BAD_INPUT, "tile M is 100"),
        (["--config=t256x256x512_b4"], BAD_INPUT, "bytes of LDS"),
        (["--config=c2x2", "--target=gfx950"], BAD_INPUT, "cluster M on gfx950 is 2"),
        (["--config=splitk2", "--work-split=tiles"], BAD_INPUT, "the config asks for split-k"),
        (["--layout=nn"], BAD_INPUT, "K = 32 in layout nn"),
        (["--out-type=f16"], BAD_INPUT, "the tensor out is f32"),
        (["--a-row-stride=264"], BAD_INPUT, "allowed: a multiple of 16"),
        (["--out-row-stride=8388608"], BAD_INPUT, "allowed: 128 to 4194304"),
        (["--b-scale-order=n32k8"], BAD_INPUT, "the order n32k8 needs e8m0"),
    ],
)
def test_bad_flags(commands, flags, status, message):
    for tool in ("gemm-run", "gemm-compile"):
        assert message in commands.refuse(
            Problem(RAGGED).tensors(), *flags, status=status, tool=tool
        )


def test_what_the_formats_exclude(commands):
    fp4 = Problem(Spec("dense", (32,), 32, 64, b="e2m1", out="bf16")).tensors()
    assert "allowed for e2m1: nt" in commands.refuse(fp4, "--layout=nn")
    assert "allowed with stream-k-atomic: f32" in commands.refuse(
        fp4, "--work-split=stream-k-atomic"
    )
    fnuz = fp4 | {"a": np.ones((32, 64), ml_dtypes.float8_e4m3fnuz)}
    assert "a has dtype F8_E4M3FNUZ" in commands.refuse(fnuz)


def test_missing_arguments_and_files(commands):
    path = commands.save(Problem(RAGGED).tensors())
    for tool in ("gemm-run", "gemm-compile"):
        assert "required" in commands.call(tool, status=BAD_USAGE)
        assert "required" in commands.call(tool, path, status=BAD_USAGE)
        assert "cannot read absent" in commands.refuse("absent", tool=tool)
        assert "cannot read" in commands.refuse(commands.folder, tool=tool)
        assert "cannot write" in commands.call(tool, path, "-o", "absent/out", status=BAD_INPUT)
        assert "cannot write" in commands.call(tool, path, "-o", "/dev/full", status=BAD_INPUT)
    assert "cannot write" in commands.refuse(path, "--report=absent/report.json")


def test_truncated_problem_file(commands):
    path = commands.save(Problem(RAGGED).tensors())
    whole = path.read_bytes()
    for size in (0, 5, 8, 100, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        assert "truncated" in commands.refuse(path)
        assert "truncated" in commands.refuse(path, tool="gemm-compile")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"shape": [8, 255]}, "does not match its 2048 bytes"),
        ({"shape": [2**62, 2**62]}, "does not match its 2048 bytes"),
        ({"shape": [-8, -256]}, "lacks a valid dtype, shape or data_offsets"),
        ({"dtype": 7}, "lacks a valid dtype, shape or data_offsets"),
        ({"shape": [1, 1, 1, 8, 256]}, "at most 3 axes"),
        ({"data_offsets": [0, 2048]}, "overlap"),
    ],
)
def test_malformed_header(commands, entry, message):
    path = commands.save(Problem(RAGGED).tensors())
    header, data = split_raw(path)
    header["a"] |= entry
    assert message in commands.refuse(write_raw(path, header, data))


def test_extent_past_the_limit(commands):
    tensors = Problem(RAGGED).tensors() | {"a": ones("e4m3", 2**40, 0)}
    assert "allowed: extents from 0 to 1073741824" in commands.refuse(tensors)


def test_damaged_headers_never_crash(commands):
    path = commands.save(Problem(RAGGED).tensors())
    whole, rng = path.read_bytes(), random.Random(0)
    header_end = len(whole) - len(split_raw(path)[1])
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[rng.randrange(header_end)] = rng.choice(b'0123456789[]{},":-e\xff\0')
        path.write_bytes(damaged)
        # The tile is illegal, so a header that is still valid also ends without compiling.
        assert "error: " in commands.refuse(path, "--config=t100x64")


def test_bad_code_object(commands):
    tensors = Problem(RAGGED).tensors()
    kernel = commands.compile(tensors, "--target=gfx950")
    whole = kernel.read_bytes()
    for contents, message in [
        (b"", "not an ELF code object"),
        (whole[:20], "truncated"),
        (whole[: len(whole) // 2], "truncated"),
        (whole[:-1], "truncated"),
        (whole.replace(b".tilegemm.manifest", b".tilegemm.manifold"), "has no section"),
        (whole.replace(b'"version":1', b'"version":9'), "the manifest has version 9"),
        (whole.replace(b'"threads"', b'"thready"'), "manifest.threads is missing"),
    ]:
        kernel.write_bytes(contents)
        assert message in commands.refuse(tensors, f"--kernel={kernel}")


def test_kernel_for_another_problem(commands):
    kernel = commands.compile(Problem(RAGGED).tensors(), "--target=gfx950", "--work-split=tiles")

    def refusal(*flags, **changes):
        tensors = Problem(Spec(**vars(RAGGED) | changes)).tensors()
        return commands.refuse(tensors, f"--kernel={kernel}", *flags)

    assert "K is 384; the kernel was compiled for: 256" in refusal(k=384)
    assert "the type of b is e5m2; the kernel was compiled for: e4m3" in refusal(b="e5m2")
    assert "a_scale is absent" in refusal(scales=SCALINGS["none"])
    assert "bias is f32" in refusal(bias="f32")
    assert "the alignment of out is 4 bytes" in refusal("--out-row-stride=132")
    assert "the kernel was compiled for: gfx950" in refusal("--target=gfx1250")
    assert "the config and work split ask for" in refusal("--work-split=stream-k")
    assert "allowed with a workgroup cap" in refusal("--max-workgroups=4")


def test_malformed_ir(commands):
    path = commands.folder / "broken.mlir"
    path.write_text("func.func @f( {\n")
    assert "broken.mlir:1:" in commands.refuse(path, tool="gemm-compile")
    assert "--accumulate applies to a problem file" in commands.refuse(
        path, "--accumulate", tool="gemm-compile"
    )
    path.write_text("")
    assert "error: " in commands.refuse(path, tool="gemm-compile")
