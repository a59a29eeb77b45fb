"""What gemm-run and gemm-compile do with good input."""

import os
import shutil
import struct
import subprocess

import numpy as np
import pytest
from commands import KERNEL_FAULT, split_raw, write_raw
from problems import DTYPES, SCALINGS, Problem, Spec, assert_same, shuffle_scale, tile_weights

RAGGED = Spec("group_offsets", (45, 0, 30), 80, 448, SCALINGS["mx"], b="e2m1", spare=2, out="bf16")
CHECKED = [
    RAGGED,
    Spec("m_indices", (130, 3), 48, 272, SCALINGS["block"], layout="nn", bias="bf16", out="f16"),
    Spec("masked_m", (16, 0, 3), 48, 100, SCALINGS["row"], layout="tn", a="e5m2", accumulate=True),
    Spec("k_offsets", (96, 0, 32), 40, 20, SCALINGS["mx"], a="e2m1", bias="f16"),
]


def flags_of(spec):
    return [f"--layout={spec.layout}", *["--accumulate"] * spec.accumulate]


def assemble(commands, source, target):
    if not (shutil.which("llvm-mc") and shutil.which("ld.lld")):
        pytest.skip("llvm-mc and ld.lld are not on PATH")
    (commands.folder / "edited.s").write_text(source)
    for command in (
        f"llvm-mc -triple=amdgcn-amd-amdhsa -mcpu={target} -filetype=obj edited.s -o edited.o",
        "ld.lld -shared edited.o -o edited.hsaco",
    ):
        subprocess.run(command.split(), cwd=commands.folder, check=True)
    return "--kernel=edited.hsaco"


@pytest.mark.parametrize("spec", CHECKED, ids=lambda spec: spec.kind)
def test_check_accepts_a_right_result(commands, spec):
    problem = Problem(spec, seed=1)
    assert_same(commands.run(problem.tensors(), "--check", *flags_of(spec)), problem.expected())
    assert "the check passed" in commands.stderr


def test_check_on_the_whole_range_of_values(commands, target):
    tensors, rng = (
        Problem(Spec("dense", (40,), 40, 512, out="f16")).tensors(),
        np.random.default_rng(0),
    )
    for name in "ab":
        codes = rng.integers(0, 0x7F, (40, 512), np.uint8) | rng.choice(
            np.uint8([0, 0x80]), (40, 512)
        )
        tensors[name] = codes.view(DTYPES["e4m3"])
    out = commands.run(tensors, "--check", f"--target={target}")
    assert np.isinf(out).any()
    assert np.isfinite(out).any()


def test_check_refuses_a_wrong_result(commands):
    def tensors(element):
        return Problem(Spec("dense", (20,), 32, 128, a=element), seed=1).tensors()

    # The kernel reads e4m3, but its manifest now claims e5m2.
    kernel = commands.compile(tensors("e4m3"))
    kernel.write_bytes(kernel.read_bytes().replace(b'"type":"e4m3"', b'"type":"e5m2"', 1))
    message = commands.refuse(tensors("e5m2"), f"--kernel={kernel}", "--check", status=KERNEL_FAULT)
    assert "the check failed" in message
    assert "out[0, " in message


def test_says_where_it_ran(commands, target):
    commands.run(Problem(RAGGED).tensors(), f"--target={target}", "--device=emulator")
    assert f"on the {target} emulator" in commands.stderr
    commands.run(Problem(RAGGED).tensors(), f"--target={target}", "--quiet")
    assert commands.stdout + commands.stderr == ""


def test_result_without_an_out_tensor_is_bf16(commands):
    problem = Problem(RAGGED, seed=2)
    problem.out[...] = 0
    tensors = problem.tensors()
    del tensors["out"]
    assert_same(commands.run(tensors), problem.expected())


def test_no_rows(commands):
    out, report = commands.report(
        Problem(Spec("group_offsets", (0, 0), 16, 128)).tensors(), "--check"
    )
    assert out.shape == (0, 16)
    assert report["launched"] is False


def test_f4_dtype_and_unaligned_tensors(commands):
    problem = Problem(RAGGED, seed=3)
    path = commands.save(problem.tensors())
    header, data = split_raw(path)
    header["b"] |= {"dtype": "F4", "shape": list(problem.b.shape)}
    header["a_scale"]["dtype"] = "U8"
    for padding in ("", "x"):
        write_raw(path, header | {"__metadata__": {"note": padding}}, data)
        assert_same(commands.run(path), problem.expected())


def test_sparse_file_with_an_expert_beyond_4_gib(commands):
    groups, n, k = 4100, 256, 4096
    problem = Problem(Spec("dense", (3,), n, k), seed=4)
    tensors = problem.tensors()
    last_expert = tensors.pop("b").tobytes()
    path = commands.save(tensors | {"group_offsets": np.int32([0] * groups + [3])})
    header, data = split_raw(path)
    span = [len(data), len(data) + groups * n * k]
    header["b"] = {"dtype": "F8_E4M3", "shape": [groups, n, k], "data_offsets": span}
    with write_raw(path, header, data).open("r+b") as file:
        file.seek((groups - 1) * n * k, os.SEEK_END)
        file.write(last_expert)
    peak = commands.peak_kib("gemm-run", path, "--check", "-o", commands.result)
    assert peak < 1 << 20, "the unused experts were read"
    assert_same(commands.run(path), problem.expected())


@pytest.mark.parametrize(
    "flags",
    [
        ["--preshuffle"],
        ["--a-scale-by-columns"],
        ["--a-row-stride=4096", "--b-row-stride=256", "--out-row-stride=162"],
    ],
    ids=lambda flags: flags[0],
)
def test_storage_flags_keep_the_result(commands, target, flags):
    problem = Problem(RAGGED, seed=5)
    out = commands.run(problem.tensors(), f"--target={target}", "--check", *flags)
    assert_same(out, problem.expected())


def test_orders_from_flags_or_metadata(commands):
    problem = Problem(RAGGED, seed=6)
    tensors = problem.tensors()
    tensors["b"] = tile_weights(tensors["b"])
    tensors["b_scale"] = shuffle_scale(tensors["b_scale"], "n32k4")
    out = commands.run(tensors, "--b-order=tiled16", "--b-scale-order=n32k4", "--check")
    assert_same(out, problem.expected())
    path = commands.save(tensors, metadata={"b.order": "tiled16", "b_scale.order": "n32k4"})
    assert_same(commands.run(path), problem.expected())


def test_report(commands, target):
    problem = Problem(Spec("group_offsets", (64, 0, 64), 128, 512, out="bf16"), seed=7)
    config = "t64x64x128_w2x2_b2_simple_tiles_c1x1"
    _, report = commands.report(problem.tensors(), f"--target={target}", f"--config={config}")
    assert (report["config"], report["target"], report["source"]) == (config, target, "counted")
    traffic = report["global"]
    assert traffic["minimum_bytes_read"] == (128 + 2 * 128) * 512
    assert traffic["bytes_read"] >= traffic["minimum_bytes_read"]
    assert traffic["bytes_written"] == traffic["minimum_bytes_written"] == 128 * 128 * 2
    assert report["matrix"]["flops"] == report["matrix"]["minimum_flops"] == 2 * 128 * 128 * 512
    assert sum(report["instructions"]["by_class"].values()) == report["instructions"]["total"]
    for word in ("VGPRs", "bank conflicts", "occupancy", "times the minimum"):
        assert word in commands.stdout


def test_saved_kernel_is_the_one_that_gemm_run_picks(commands, target):
    problem = Problem(RAGGED, seed=8)
    _, report = commands.report(problem.tensors(), f"--target={target}")
    kernel = commands.compile(problem.tensors(), f"--target={target}")
    named = commands.compile(
        problem.tensors(), f"--target={target}", f"--config={report['kernel']}", name="named.hsaco"
    )
    assert kernel.read_bytes() == named.read_bytes()
    machine_amdgpu = 224
    assert struct.unpack_from("<H", kernel.read_bytes(), 18) == (machine_amdgpu,)

    commands.environment["TILEGEMM_COMPILER_LIBRARY"] = "absent.so"
    other = Problem(Spec(**vars(RAGGED) | {"sizes": (1, 200, 0, 7)}), seed=9)
    assert_same(commands.run(other.tensors(), f"--kernel={kernel}"), other.expected())


def test_emitted_ir_compiles_to_a_working_kernel(commands, target):
    problem = Problem(RAGGED, seed=10)
    source = commands.compile(problem.tensors(), f"--target={target}", "--emit=gemm", name="k.mlir")
    assert "gemm.matmul" in source.read_text()
    kernel = commands.compile(source, f"--target={target}")
    assert_same(commands.run(problem.tensors(), f"--kernel={kernel}"), problem.expected())


def test_assembly_edited_by_hand(commands, target):
    problem = Problem(RAGGED, seed=11)
    tensors = problem.tensors()
    commands.call("gemm-compile", commands.save(tensors), f"--target={target}", "--emit=asm")
    source = commands.stdout
    harmless = assemble(commands, source.replace("s_endpgm", "s_nop 0\n\ts_endpgm"), target)
    assert_same(commands.run(tensors, harmless), problem.expected())

    trapping = assemble(commands, source.replace("s_endpgm", "s_trap 2\n\ts_endpgm"), target)
    assert "s_trap" in commands.refuse(tensors, trapping, "--device=emulator", status=KERNEL_FAULT)


def test_result_replaces_the_target_of_a_link(commands):
    problem = Problem(RAGGED, seed=12)
    stored = commands.folder / "stored"
    stored.write_text("old")
    stored.chmod(0o600)
    commands.result.symlink_to(stored)
    assert_same(commands.run(problem.tensors()), problem.expected())
    assert commands.result.is_symlink()
    assert stored.stat().st_mode & 0o777 == 0o600


def test_result_may_replace_the_problem(commands):
    problem = Problem(RAGGED, seed=13)
    assert_same(
        commands.run(commands.save(problem.tensors(), commands.result.name)), problem.expected()
    )
