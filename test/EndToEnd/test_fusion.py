"""What the runtime makes of named tensors and an epilogue's options, and what it refuses."""

import re
from ctypes import byref, c_int64, c_size_t, c_void_p
from dataclasses import replace

import numpy as np
import pytest
from fusion import FusedProblem, Fusion, Input
from problems import DTYPES, SCALINGS, Spec
from runtime import Device, Refused, call, describe, library, named_tensors

RAGGED = Spec("group_offsets", (3, 5), 64, 128, SCALINGS["row"])
PLAIN = FusedProblem(RAGGED, Fusion(), 0).tensors()
ONE_INPUT = Fusion(inputs=(Input("f32", "", "addf"),)).region()
TWO_INPUTS = Fusion(inputs=(Input("f32", "", "addf"),) * 2).region()


def ones(type_name, *shape):
    return np.ones(shape, DTYPES[type_name])


def spread(array, strides):
    """Only described, never read."""
    return np.lib.stride_tricks.as_strided(array, strides=strides)


QUANTISED = {"out": ones("e4m3", 8, 64), "out_scale": ones("e8m0", 8, 2)}


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"activation": "swish"}, "activation is 'swish'; allowed: silu, gelu"),
        ({}, {"beta": 0}, "beta is 0; allowed without an activation: none"),
        ({}, {"gate_up_order": "pairs"}, "gate_up_order is 'pairs'; allowed: halves, interleaved"),
        (
            {},
            {"activation": "relu2", "gate_up_order": "interleaved"},
            "gate_up_order is interleaved; allowed with relu2",
        ),
        ({}, {"activation": "silu"}, "out has shape [8, 64]; allowed: [M, N/2] = [8, 32]"),
        ({"a_rows": ones("i32", 7)}, {}, "out has shape [8, 64]; allowed: [M, N] = [7, 64]"),
        ({"a_rows": ones("i32")}, {}, "a_rows has shape []; allowed: [M]"),
        ({"a_rows": ones("i32", 2, 8)}, {}, "a_rows has shape [2, 8]; allowed: [M]"),
        ({"a_rows": ones("i32", 16)[::2]}, {}, "a_rows has a stride of 8 bytes on its last axis"),
        (
            {"a_rows": ones("i32", 8), "a": ones("e4m3", 5, 128)},
            {},
            "a_scale has shape [8, 1]; allowed: [1], [5]",
        ),
        (
            {"a_rows": ones("i32", 8), "a": spread(ones("e4m3", 513, 128), (2**22, 1))},
            {"a_scaling": "tensor"},
            "a spans 2147483776 bytes for one group; allowed with a_rows: at most 2146435072",
        ),
        (
            {"b": spread(ones("e4m3", 2, 514, 128), (0, 2**22, 1)), "out": ones("f32", 8, 257)},
            {"activation": "silu", "b_scaling": "tensor"},
            "b spans 2151678080 bytes for one group; allowed with gate and up in halves",
        ),
        ({"out": QUANTISED["out"]}, {"out_scaling": "mx"}, "the tensor out_scale is missing"),
        (QUANTISED, {}, "out_scale is given, but out_scaling is not"),
        (QUANTISED, {"out_scaling": "1x128"}, "out_scale has type e8m0; allowed with out_scaling"),
        (
            QUANTISED | {"out_scale": ones("e8m0", 8, 1)},
            {"out_scaling": "mx"},
            "out_scale has shape [8, 1]; allowed: [M, N/32] = [8, 2]",
        ),
        (
            QUANTISED | {"out_scale": spread(QUANTISED["out_scale"], (1, 1))},
            {"out_scaling": "mx"},
            "out_scale has a stride of 1 bytes on axis 0, so its elements overlap",
        ),
        (
            QUANTISED | {"out_scale": spread(QUANTISED["out_scale"], (2**22, 1))},
            {"out_scaling": "mx"},
            "out_scale has a stride of 4194304 bytes from row to row; allowed: at most 2097152",
        ),
        ({"in0": ones("f32", 1)}, {}, "a matmul takes no tensor named in0, unless it has a region"),
        ({"in0": ones("i32", 1)}, {"epilogue": ONE_INPUT}, "in0 has type i32; allowed: bf16"),
        ({"in0": ones("f32", 8)}, {"epilogue": ONE_INPUT}, "in0 has shape [8]; allowed: [G or 1"),
        ({"in0": ones("f32", 2, 64)}, {"epilogue": ONE_INPUT}, "in0 has shape [2, 64]; allowed"),
        ({"in0": ones("f32", 3, 1, 64)}, {"epilogue": ONE_INPUT}, "in0 has shape [3, 1, 64]"),
        ({"m": ones("f32", 1)}, {"epilogue": ONE_INPUT}, "an input of the epilogue is named m"),
        (
            {"in1": ones("f32", 1), "other": ones("f32", 1)},
            {"epilogue": TWO_INPUTS},
            "the input in1 would go to the region's argument %in0",
        ),
    ],
)
def test_refusals(changes, options, message):
    scales = {f"{name[0]}_scale": ones("f32", 1) for name in options if name[1:] == "_scaling"}
    with pytest.raises(Refused, match="^" + re.escape(message)):
        call("Verify", byref(describe(PLAIN | scales | changes, **options)))


@pytest.fixture(scope="module")
def device():
    return Device("gfx950")


def run_with(kernel, tensors, **options):
    call("RunOnHostTensors", kernel, byref(describe(tensors, **options)))
    return tensors["out"]


def test_halves_beside_no_gate_is_ignored(device):
    for options in ({}, {"activation": "relu2"}):
        kernels = [
            device.kernel(describe(PLAIN, gate_up_order=order, **options)).value
            for order in (None, "halves")
        ]
        assert kernels[0] == kernels[1]


@pytest.mark.parametrize("axes", ["m", "n", "mn"])
def test_one_row_runs_on_the_kernel_of_many(device, axes):
    """The call states neither the region nor its gate, so it takes the kernel's."""
    fusion = Fusion(order="interleaved", inputs=(Input("bf16", axes, "addf", 2),))
    many, one = (FusedProblem(Spec("dense", (m,), 64, 128), fusion, 0) for m in (9, 1))
    kernel = device.kernel(describe(many.tensors(), **fusion.options()))
    one.assert_floats(run_with(kernel, one.tensors()))


def test_an_expanded_input_is_one_that_broadcasts(device):
    fusion = Fusion(inputs=(Input("f32", "n", "addf"), Input("f16", "m", "mulf")))
    problem = FusedProblem(RAGGED, fusion, 0)
    tensors = problem.tensors()
    kernel = device.kernel(describe(tensors, **fusion.options()))
    expanded = {name: np.broadcast_to(tensors.pop(name), (8, 64)) for name in ("in1", "in0")}
    problem.assert_floats(device.run(tensors | expanded, **fusion.options()))
    assert device.last_kernel.value == kernel.value


def test_a_kernel_names_what_it_was_not_compiled_for(device):
    fusion = Fusion(gather="i32", activation="swiglu_oai", inputs=(Input("f32", "n", "addf"),))
    tensors = FusedProblem(RAGGED, fusion, 0).tensors()
    kernel = device.kernel(describe(tensors, **fusion.options()))
    for changes, options, found, wanted in [
        ({}, {"activation": "silu"}, "activation is silu", "swiglu_oai"),
        ({}, {"alpha": 2}, "alpha is 2", "1.702"),
        ({}, {"gate_up_order": "interleaved"}, "gate_up_order is interleaved", "halves"),
        ({}, {"epilogue": ONE_INPUT + " "}, "the epilogue is a region", "the text in its manifest"),
        ({"a_rows": ones("i64", 8)}, {}, "the type of a_rows is i64", "i32"),
        ({"in0": ones("f32", 8, 1)}, {}, "the shape of in0 is [G, M, 1]", "[G, 1, N/2]"),
    ]:
        with pytest.raises(Refused) as refusal:
            run_with(kernel, tensors | changes, **(fusion.options() | options))
        assert str(refusal.value) == f"{found}; the kernel was compiled for: {wanted}"


def test_a_matmul_bound_by_name(device):
    fusion = Fusion(gather="i64", out_scaling="mx")
    problem = FusedProblem(replace(RAGGED, out="e5m2"), fusion, 0)
    tensors = problem.tensors()
    kernel = device.kernel(describe(tensors, **fusion.options(), work_split="stream-k"))
    tensors["groups"] = tensors.pop("group_offsets")
    bound = c_void_p()
    call("Bind", kernel, named_tensors(tensors), c_int64(len(tensors)), byref(bound))
    library().tilegemmCallWorkspaceSize.restype = c_size_t
    assert library().tilegemmCallWorkspaceSize(bound) > 0
    call("CallRunOnHostTensors", bound)
    problem.assert_quantised(tensors)
    tensors["groups"][1] = 9
    with pytest.raises(Refused, match=re.escape("group_offsets[1] is 9")):
        call("CallRunOnHostTensors", bound)
    library().tilegemmCallDestroy(bound)


@pytest.mark.parametrize("out", ["bf16", "f16"])
@pytest.mark.parametrize("factor", ["bf16", "f16"])
def test_a_factor_of_one_half_type_and_a_result_of_another(target, factor, out):
    """Single stores let LLVM fold the conversions on both sides into the multiplication."""
    fusion = Fusion(inputs=(Input(factor, "m", "mulf"),))
    problem = FusedProblem(Spec("dense", (5,), 17, 128, out=out), fusion, 0)
    problem.check(Device(target).run, problem.tensors())
