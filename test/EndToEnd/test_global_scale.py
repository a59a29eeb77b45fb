"""A second level of scales: one f32 for each group, on top of any others."""

import numpy as np
import pytest
from commands import load_results
from problems import SCALINGS, Problem, Spec, assert_same
from runtime import Refused

SPECS = {
    "dense": Spec("dense", (33,), 48, 256, SCALINGS["mx"], b="e2m1", out="f32", bias="f32"),
    "ragged": Spec("group_offsets", (5, 0, 70), 40, 384, SCALINGS["block"], out="f32", bias="f32"),
    "masked": Spec("masked_m", (9, 0, 9), 32, 128, SCALINGS["row"], out="f32"),
    "gradient": Spec("k_offsets", (128, 0, 64), 32, 32, layout="tn", out="f32", bias="f32"),
}


def scaled(name):
    """The tensors with a global scale, and the result of folding that into b's own."""
    spec = SPECS[name]
    problem = Problem(spec, 1)
    tensors = problem.tensors()
    factors = np.array([0.5, np.nan, -4], np.float32)[: len(spec.sizes)]
    if spec.kind == "k_offsets":
        problem.b *= np.repeat(factors, spec.sizes)
    else:
        problem.b *= factors.reshape(-1, *[1] * (problem.b.ndim - 1))
    return problem, tensors | {"global_scale": factors}


@pytest.mark.parametrize("split", ["tiles", "splitk2", "streamk", "streamkatomic"])
@pytest.mark.parametrize("name", SPECS)
def test_it_multiplies_the_sum_and_not_the_bias(commands, target, name, split):
    problem, tensors = scaled(name)
    flags = [f"--target={target}", f"--config={split}", f"--layout={problem.spec.layout}"]
    commands.call("gemm-run", commands.save(tensors), "-o", commands.result, "--check", *flags)
    assert_same(load_results(commands.result)["out"], problem.expected())


@pytest.mark.parametrize(
    ("scale", "message"),
    [
        (np.ones(2, np.float32), r"global_scale has shape \[2\]; allowed: \[G or 1\] = \[3\]"),
        (np.ones(3, np.float16), "global_scale has type f16; allowed: f32"),
    ],
)
def test_another_shape_or_type_is_refused(device, scale, message):
    with pytest.raises(Refused, match=message):
        device.solve(Problem(SPECS["ragged"]), {"global_scale": scale})


@pytest.mark.parametrize("order", ["halves", "interleaved"])
def test_gate_and_up_may_each_have_one(commands, target, order):
    """Powers of two give the same bits as when they are folded into b."""
    problem = Problem(Spec("group_offsets", (5, 0, 70), 80, 256, bias="f32"), 1)
    factors = np.float32([[0.25, 2], [4, 4], [-1, 0.5]])
    flags = f"--target={target}", "--activation=silu", f"--gate-up-order={order}"
    out = {"out": np.zeros((75, 40), np.float32)}
    given = problem.tensors() | out | {"gate_up_global_scale": factors}
    found = commands.run(given, *flags, "--check")
    spread = np.repeat if order == "halves" else np.tile
    problem.b *= np.array([spread(pair, 40) for pair in factors])[..., None]
    assert_same(found, commands.run(problem.tensors() | out, *flags))
