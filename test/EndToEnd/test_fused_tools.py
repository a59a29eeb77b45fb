"""gemm-run and gemm-compile with gathers, epilogues, and kernels that are no product."""

import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from commands import BAD_INPUT, BAD_USAGE, KERNEL_FAULT, load_results
from draws import draw_fused_spec
from fusion import FusedProblem, Fusion, Input
from problems import DTYPES, SCALINGS, Spec, encode

RAGGED = Spec("group_offsets", (5, 0, 9), 320, 256, SCALINGS["block"], bias="f32", spare=2)
EXPERT = Fusion(gather="i32", activation="silu", out_scaling="1x128")
WEIGHTED = Fusion(inputs=(Input("f32", "m", "mulf"), Input("bf16", "mn", "addf")))
RMS_NORM = Path(__file__).parents[2] / "examples" / "rms_norm.mlir"


def flags_of(commands, options):
    if "epilogue" in options:
        (commands.folder / "region.mlir").write_text(options["epilogue"])
        options = options | {"epilogue": "region.mlir"}
    given = {name: value for name, value in options.items() if value is not None}
    return [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]


def runner(commands, *flags):
    def run(tensors, **options):
        path = commands.save(tensors)
        commands.call("gemm-run", path, "-o", commands.result, *flags_of(commands, options), *flags)
        results = load_results(commands.result)
        assert results.keys() == tensors.keys() & {"out", "out_scale"}
        tensors.update(results)

    return run


def ones(type_name, *shape):
    return np.ones(shape, DTYPES[type_name])


@pytest.mark.parametrize("seed", range(6))
def test_the_check_passes_what_is_right(commands, target, seed):
    rng = random.Random(f"check {seed} {target}")
    spec, fusion = draw_fused_spec(rng, target)
    if fusion.inputs is not None:
        fusion = replace(fusion, inputs=None, order=fusion.activation and fusion.order)
    problem = FusedProblem(spec, fusion, seed)
    flags = ["--check", f"--target={target}", f"--layout={spec.layout}"]
    problem.check(runner(commands, *flags, *["--accumulate"] * spec.accumulate), problem.tensors())
    assert "the check passed" in commands.stderr


@pytest.mark.parametrize(
    ("out", "fusion", "stated", "swap", "wrong"),
    [
        ("f32", Fusion(activation="gelu"), {"activation": "silu"}, ("gelu", "silu"), "out["),
        (
            "e4m3",
            Fusion(activation="silu", parameters=(("limit", 2),), out_scaling="1x128"),
            {"limit": 3},
            ('"limit":2', '"limit":3'),
            "out_scale[",
        ),
        (
            "e2m1",
            Fusion(activation="swiglu_oai", out_scaling="mx"),
            {"beta": 2},
            ('"beta":1', '"beta":2'),
            "out",
        ),
    ],
)
def test_the_check_finds_a_kernel_that_computes_something_else(
    commands, out, fusion, stated, swap, wrong
):
    tensors = FusedProblem(replace(RAGGED, out=out), fusion, 0).tensors()
    kernel = commands.compile(tensors, *flags_of(commands, fusion.options()))
    kernel.write_bytes(kernel.read_bytes().replace(*(text.encode() for text in swap)))
    flags = [f"--kernel={kernel}", "--check", *flags_of(commands, fusion.options() | stated)]
    assert f"are wrong; {wrong}" in commands.refuse(tensors, *flags, status=KERNEL_FAULT)


def test_a_block_that_is_not_finite_passes_the_check(commands):
    tensors = FusedProblem(replace(RAGGED, out="e4m3"), EXPERT, 0).tensors()
    tensors["bias"][0, 130] = np.nan
    runner(commands, "--check")(tensors, **EXPERT.options())
    assert np.isnan(tensors["out_scale"][:5]).tolist() == [[False, True]] * 5


@pytest.mark.parametrize(("scaling", "format"), [("1x128", None), ("mx", "e2m1")])
def test_absent_results_start_as_zeros(commands, scaling, format):
    fusion = replace(EXPERT, out_scaling=scaling)
    problem = FusedProblem(replace(RAGGED, out=format or "e4m3"), fusion, 0)
    given = problem.tensors()
    inputs = {name: tensor for name, tensor in given.items() if not name.startswith("out")}
    runner(commands)(given, **fusion.options())
    flags = flags_of(commands, fusion.options() | {"out_format": format})
    commands.call("gemm-run", commands.save(inputs), "-o", commands.result, "--report=r", *flags)
    for name, found in load_results(commands.result).items():
        assert found.dtype == given[name].dtype
        assert found[:14].tobytes() == given[name][:14].tobytes()
        assert not any(found[14:].tobytes())
    written = json.loads((commands.folder / "r").read_text())["global"]
    assert (
        written["minimum_bytes_written"]
        == given["out"][:14].nbytes + given["out_scale"][:14].nbytes
    )


def test_inputs_go_to_the_arguments_of_their_names(commands):
    problem = FusedProblem(RAGGED, WEIGHTED, 0)
    tensors = problem.tensors()
    tensors |= {"weight": tensors.pop("in0"), "residual": tensors.pop("in1")}
    region = WEIGHTED.region().replace("%in0", "%weight").replace("%in1", "%residual")
    saved = "\ufeff// Takes (%residual) last.\r\n" + region.replace("\n", "\r\n")
    (commands.folder / "own.mlir").write_bytes(saved.encode())
    problem.assert_floats(commands.run(tensors, "--epilogue=own.mlir"))

    kernel = commands.compile(tensors, "--epilogue=own.mlir")
    problem.assert_floats(commands.run(tensors, f"--kernel={kernel}"))
    for source in ("--epilogue=own.mlir", f"--kernel={kernel}"):
        assert "--check cannot compute" in commands.refuse(tensors, source, "--check")
    other = flags_of(commands, WEIGHTED.options())
    assert "arguments in region.mlir is %residual" in commands.refuse(tensors, *other)


@pytest.mark.parametrize(
    ("flags", "changes", "status", "message"),
    [
        ("--activation=swish", {}, BAD_USAGE, "'swish'; allowed: silu, gelu"),
        ("--out-scaling=row", {}, BAD_USAGE, "'row'; allowed: 1x128, mx"),
        ("--out-format=e5m2", {}, BAD_USAGE, "--out-format requires --out-scaling"),
        ("--out-scaling=mx --out-type=f32", {}, BAD_USAGE, "excludes"),
        ("--limit=3", {}, BAD_INPUT, "limit is 3; allowed without an activation"),
        ("--activation=silu --alpha=2", {}, BAD_INPUT, "alpha is 2; allowed with silu: none"),
        ("--activation=silu --limit=nan", {}, BAD_INPUT, "limit is nan; allowed: a number above"),
        ("--activation=silu", {}, BAD_INPUT, "allowed: [M, N/2] = [16, 160]"),
        ("--out-scaling=mx", {}, BAD_INPUT, "out has dtype F32; allowed: F8_E4M3"),
        (
            "--out-scaling=mx --out-format=e5m2",
            {"out": ones("e4m3", 16, 320)},
            BAD_INPUT,
            "--out-format is e5m2, but the tensor out is e4m3",
        ),
        ("", {"a_rows": ones("f32", 16)}, BAD_INPUT, "a_rows has type f32; allowed: i32, i64"),
        ("", {"a_rows": np.ones(16)}, BAD_INPUT, "a_rows has dtype F64"),
        ("", {"residual": ones("f32", 1)}, BAD_INPUT, "out_scale, or with --epilogue any other"),
        ("--epilogue=absent", {}, BAD_INPUT, "cannot read absent"),
        ("--epilogue=utf16", {}, BAD_INPUT, "utf16 has zero bytes, as UTF-16 does"),
        ("--epilogue=broken", {}, BAD_INPUT, "undeclared SSA value"),
    ],
)
def test_refusals(commands, flags, changes, status, message):
    (commands.folder / "utf16").write_text(Fusion(inputs=()).region(), "utf-16")
    (commands.folder / "broken").write_text("^bb0(%x: f32):\ngemm.yield %y : f32")
    tensors = FusedProblem(RAGGED, Fusion(), 0).tensors() | changes
    for tool in ("gemm-run", "gemm-compile"):
        assert message in commands.refuse(tensors, *flags.split(), status=status, tool=tool)


def test_a_kernel_that_is_no_product(commands, target):
    kernel = f"--kernel={commands.compile(RMS_NORM, f'--target={target}')}"
    rng = np.random.default_rng(0)
    tensors = {"x": encode(rng.normal(size=(7, 264)), "bf16"), "weight": ones("bf16", 264) * 2}
    x = tensors["x"].astype(np.float64)
    out, report = commands.report(tensors, kernel)
    expected = 2 * x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-6)
    np.testing.assert_allclose(out.astype(np.float64), expected, rtol=2**-7)
    assert (out.dtype, report["grid"][0]) == (DTYPES["bf16"], 2)

    for changes, flags, message in [
        ({"weight": ones("bf16", 256)}, [], "weight has shape [256]; allowed: [columns] = [264]"),
        ({"out": ones("f32", 7, 264)}, [], "out has type f32; allowed: bf16"),
        ({"bias": ones("f32", 1)}, [], "'bias'; allowed with this kernel: x, weight, out"),
        ({}, ["--check"], "--check applies to a matmul"),
        ({}, ["--work-split=tiles"], "--work-split applies to a matmul"),
    ]:
        assert message in commands.refuse(tensors | changes, kernel, *flags)
    assert "the tensor weight is missing" in commands.refuse({"x": tensors["x"]}, kernel)


@pytest.mark.parametrize("flag", ["--layout=nt", "--config=t64x64", "--work-split=tiles"])
def test_a_flag_for_products_is_refused_for_another_kernel(commands, flag):
    assert "matmul" in commands.refuse(RMS_NORM, flag, tool="gemm-compile")
