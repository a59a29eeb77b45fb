"""Functions as JAX and torch lower them become gemm.matmul, and give those front ends' results."""

import re
from pathlib import Path

import numpy as np
import pytest
from operands import draw
from programs import SMALL, Program, error_of, merge, optimise, signatures

INPUTS = Path(__file__).with_name("Inputs")
TEXT = merge("// -----".join((INPUTS / f"{name}.mlir").read_text() for name in ("jax", "torch")))
NAMES = list(signatures(TEXT))
# Two weights that lie apart cannot be read as one matrix of gates and up values.
PRODUCTS = {"jax_swiglu": 2, "torch_swiglu": 2, "torch_swiglu_apart": 3}
# These round each dequantised operand to bf16, and the kernel does not.
ROUGH = ("jax_dequantised_bf16", "torch_per_channel_bf16")


@pytest.fixture(scope="module")
def functions():
    converted = optimise(TEXT, "--convert-linalg-to-gemm")
    assert "func.func private" not in converted
    return dict(re.findall(r"func\.func (?:public )?@(\w+)(.*?)\n  }", converted, re.DOTALL))


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Program(TEXT, tmp_path_factory.mktemp("program"), f"target=gfx950 {SMALL}")


@pytest.mark.parametrize("name", [name for name in NAMES if not name.endswith("_in_part")])
def test_only_products_are_left(functions, name):
    assert functions[name].count("gemm.matmul") == PRODUCTS.get(name, 1)
    assert "linalg." not in functions[name]


@pytest.mark.parametrize("name", NAMES)
def test_the_result_is_the_front_ends_own(program, name):
    found = program(name, *draw(program.signatures[name][0]))
    assert error_of(found, np.load(INPUTS / "results.npz")[name]) <= (3 if name in ROUGH else 1)


def test_hopper_gets_every_product_in_its_one_layout():
    converted = optimise(TEXT, "--convert-linalg-to-gemm=target=sm_90a")
    assert "layout" not in converted
    assert converted.count("gemm.matmul") == optimise(TEXT, "--convert-linalg-to-gemm").count(
        "gemm.matmul"
    )
    optimise(converted, "--gemm-select-config=target=sm_90a")
