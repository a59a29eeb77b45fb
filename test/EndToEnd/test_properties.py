"""Any mix of kind, format, scaling, layout, order, split and epilogue is accepted and right.

TILEGEMM_TEST_DRAWS is the number of draws, or a range FIRST:END. A draw's number is its seed, and
the targets take turns. gpu_properties.py makes the fused draws on an NVIDIA GPU.
"""

import os
import random

import pytest
from conftest import TARGETS
from draws import draw_config, draw_fused, draw_launch, draw_spec, draw_storage
from problems import Problem, assert_same
from runtime import Device, Refused, describe, select_config

DRAWS = range(*map(int, os.environ.get("TILEGEMM_TEST_DRAWS", "40").split(":")))


def is_legal(spec, tensors, options, target):
    matmul = describe(tensors, spec.layout, accumulate=spec.accumulate, **options)
    try:
        return bool(select_config(matmul, target))
    except Refused:
        return False


@pytest.fixture(scope="module")
def devices():
    return [Device(target) for target in TARGETS]


@pytest.mark.parametrize("draw", DRAWS)
def test_draw(devices, draw):
    rng, device = random.Random(draw), devices[draw % len(devices)]
    spec = draw_spec(rng)
    problem = Problem(spec, seed=draw)
    tensors = problem.tensors()
    options = draw_launch(rng, spec, device.target, draw_storage(rng, spec, tensors))
    # A tile may be too large for the problem's scales, but the problem itself is never refused.
    if not is_legal(spec, tensors, options, device.target):
        options["config"] = None
    print(device.target, spec, options, {name: t.strides for name, t in tensors.items()}, sep="\n")
    found = device.solve(problem, tensors, **options)
    print(device.last_manifest["config"])
    assert_same(found, problem.expected())


@pytest.mark.parametrize("draw", DRAWS[: len(DRAWS) // 2])
def test_any_legal_config(devices, draw):
    rng, device = random.Random(f"config {draw}"), devices[draw % len(devices)]
    spec = draw_spec(rng)
    problem = Problem(spec, seed=draw)
    tensors = problem.tensors()
    orders = draw_storage(rng, spec, tensors)
    while True:
        config = draw_config(rng, device.target)
        options = {"config": config, "orders": orders, "max_workgroups": 13 * ("streamk" in config)}
        if not is_legal(spec, tensors, options, device.target):
            continue
        print(device.target, spec, options, sep="\n")
        try:
            found = device.solve(problem, tensors, **options)
            break
        except Refused as refusal:
            # Legality only estimates registers, so a clear refusal is also a right answer.
            if "bytes of scratch" not in str(refusal):
                raise
    assert_same(found, problem.expected())


@pytest.mark.parametrize("draw", DRAWS)
def test_fused_draw(devices, draw):
    """Every third draw has a whole config."""
    rng, device = random.Random(f"fused {draw}"), devices[draw % len(devices)]
    problem, tensors, options = draw_fused(rng, device.target)
    spec, fused = problem.spec, problem.fusion.options()
    print(device.target, spec, problem.fusion, sep="\n")
    print({name: (tensor.shape, tensor.strides) for name, tensor in tensors.items()})

    def run(arrays, **given):
        print({name: value for name, value in given.items() if name not in fused})
        device.run(arrays, layout=spec.layout, accumulate=spec.accumulate, **given)
        print(device.last_manifest["config"])

    for _ in range(500 if draw % 3 == 0 else 0):
        config = draw_config(rng, device.target)
        forced = {"config": config, "max_workgroups": 13 * ("streamk" in config)}
        forced["orders"] = options["orders"]
        if is_legal(spec, tensors, fused | forced, device.target):
            try:
                return problem.check(run, tensors, **forced)
            except Refused as refusal:
                if "bytes of scratch" not in str(refusal):
                    raise
    if not is_legal(spec, tensors, fused | options, device.target):
        options["config"] = None
    try:
        problem.check(run, tensors, **options)
    except Refused as refusal:
        # The drawn tile may spill with every config that has it. The problem itself must run.
        if not options["config"] or "bytes of scratch" not in str(refusal):
            raise
        problem.check(run, tensors, **options | {"config": None})
