"""`math` and `arith` against NumPy in f64. The bounds are those that docs/kernels.md states."""

import functools
import math
import os
import re

import ml_dtypes
import numpy as np
import pytest
from kernels import CompileError, assembly, assert_same_floats, map_words, words_kernel

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)
SAMPLES = int(os.environ.get("TILEGEMM_MATH_SAMPLES", "512"))

# The reference, and the most error in units of the last place. 0.5 is correctly rounded.
FUNCTIONS = {
    "math.absf %x": (np.abs, 0),
    "math.floor %x": (np.floor, 0),
    "math.ceil %x": (np.ceil, 0),
    "math.trunc %x": (np.trunc, 0),
    "math.roundeven %x": (np.rint, 0),
    "math.round %x": (lambda x: np.trunc(x + np.copysign(0.5, x)), 0),
    "math.copysign %x, %y": (np.copysign, 0),
    "arith.remf %x, %y": (np.fmod, 0),
    "arith.divf %x, %y": (np.divide, 0.5),
    "math.sqrt %x": (np.sqrt, 0.5),
    "math.fma %x, %y, %x": (lambda x, y: x * y + x, 0.5),
    "math.rsqrt %x": (lambda x: 1 / np.sqrt(x), 2),
    "math.cbrt %x": (np.cbrt, 2),
    "math.log %x": (np.log, 2),
    "math.log2 %x": (np.log2, 2),
    "math.exp %x": (np.exp, 4),
    "math.exp2 %x": (np.exp2, 4),
    "math.powf %x, %y": (np.power, 4),
    "math.log10 %x": (np.log10, 4),
    "math.log1p %x": (np.log1p, 4),
    "math.sin %x": (np.sin, 4),
    "math.cos %x": (np.cos, 4),
    "math.atan %x": (np.arctan, 4),
    "math.atan2 %x, %y": (np.arctan2, 4),
    "math.acos %x": (np.arccos, 4),
    "math.expm1 %x": (np.expm1, 8),
    "math.tan %x": (np.tan, 8),
    "math.asin %x": (np.arcsin, 8),
    "math.erf %x": (erf, 8),
    "math.erfc %x": (erfc, 8),
    "math.tanh %x": (np.tanh, 8),
    "math.sinh %x": (np.sinh, 8),
    "math.cosh %x": (np.cosh, 8),
    "math.asinh %x": (np.arcsinh, 8),
    "math.acosh %x": (np.arccosh, 8),
    "math.atanh %x": (np.arctanh, 8),
}

# With `afn`: the most error for an operand x and a result r, in units of 2^-22.
ESTIMATES = {
    "math.exp2 %x": lambda x, y, r: abs(r) * 1.5,
    "math.exp %x": lambda x, y, r: abs(r) * (1.5 + abs(x) / 2),
    "math.log2 %x": lambda x, y, r: 2 * np.maximum(abs(r), 1),
    "math.log %x": lambda x, y, r: 2 * np.maximum(abs(r), 1),
    "math.log10 %x": lambda x, y, r: 2 * np.maximum(abs(r), 1),
    "arith.divf %x, %y": lambda x, y, r: abs(r),
    "math.sqrt %x": lambda x, y, r: abs(r),
    "math.rsqrt %x": lambda x, y, r: abs(r),
    "math.tanh %x": lambda x, y, r: 2,
    "math.erf %x": lambda x, y, r: 2,
    # The logarithm's error is in the exponent, so it compounds under a large y.
    "math.powf %x, %y": lambda x, y, r: (
        abs(r) * 2**22 * np.expm1((2 + 2 * abs(y) + 2 * abs(np.log2(abs(r)))) * 2**-22)
    ),
}

SPECIAL = np.array([0, 1e-45, 1e-40, 0.5, 1, 2, 3, 2**24 - 1, 3e38, np.inf, np.nan], np.float32)
SPECIAL = np.concatenate([SPECIAL, -SPECIAL])


@functools.cache
def operands():
    """Every pair of special values, any bits at all, and the ranges where functions turn."""
    generator = np.random.default_rng(0)
    uniform = functools.partial(generator.uniform, size=SAMPLES)

    def any_bits():
        return generator.integers(0, 2**32, SAMPLES, np.uint32).view(np.float32)

    near_one = 1 + uniform(-1, 1) * 2 ** uniform(-23, 0)
    pairs = [
        (np.repeat(SPECIAL, SPECIAL.size), np.tile(SPECIAL, SPECIAL.size)),
        (any_bits(), any_bits()),
        (uniform(-1, 1), uniform(-100, 100)),
        (uniform(-12, 12), np.rint(uniform(-40, 40))),
        (uniform(-155, 135), uniform(-20, 20)),
        (near_one, uniform(-100, 100) / np.log(near_one)),
        (np.rint(uniform(-999, 999)) * np.pi / 2, uniform(-2, 2)),
    ]
    x, y = (
        np.concatenate([part.astype(np.float32) for part in side])
        for side in zip(*pairs, strict=True)
    )
    # A signalling NaN's effect on min and max is not defined.
    return tuple(
        np.where(np.isnan(side), np.copysign(np.float32("nan"), side), side) for side in (x, y)
    )


def applying(ops, type="f32", flags=""):
    """The words hold f32, which is rounded to `type` and back."""
    inward, outward = {"f32": ("bitcast",) * 2, "f64": ("extf", "truncf")}.get(
        type, ("truncf", "extf")
    )
    lines = [
        f"""%{name}32 = arith.bitcast %w{j} : i32 to f32
        %{name} = arith.{inward} %{name}32 : f32 to {type}"""
        for j, name in enumerate("xy")
    ]
    lines += [
        f"""%v{j} = {op} {flags} : {type}
        %f{j} = arith.{outward} %v{j} : {type} to f32
        %r{j} = arith.bitcast %f{j} : f32 to i32"""
        for j, op in enumerate(ops)
    ]
    return "\n".join(lines)


def reference(op, x, y):
    return FUNCTIONS[op][0](*(side.astype(np.float64) for side in (x, y)[: 1 + ("%y" in op)]))


def ulps(found, exact, dtype):
    """Infinite where a NaN, an infinity or the sign of an exact zero is wrong."""
    info, rounded = ml_dtypes.finfo(dtype), exact.astype(dtype).astype(np.float64)
    exponent = np.clip(np.floor(np.log2(abs(exact))), info.minexp, info.maxexp - 1)
    error = np.where(found == rounded, 0, abs(found - exact) / np.exp2(exponent - info.nmant))
    error[(exact == 0) & (np.signbit(found) != np.signbit(exact))] = np.inf
    return np.where(np.isnan(found) & np.isnan(exact), 0, np.where(np.isnan(error), np.inf, error))


@pytest.mark.parametrize(
    ("type", "dtype"), [("f32", np.float32), ("f16", np.float16), ("bf16", ml_dtypes.bfloat16)]
)
def test_accuracy(target, type, dtype):
    x, y = (side.astype(dtype).astype(np.float32) for side in operands())
    results = map_words(target, applying(FUNCTIONS, type), [x, y], len(FUNCTIONS))
    faults = []
    for (op, (_, bound)), found in zip(FUNCTIONS.items(), results.view(np.float32), strict=True):
        error = ulps(found, reference(op, x, y), dtype)
        if "copysign" in op and type != "f32":
            error[np.isnan(y)] = 0  # Rounding need not keep the sign of a NaN.
        at = error.argmax()
        if error[at] > (bound if type == "f32" else 0.51 * (bound > 0)):
            faults.append(f"{op} of {x[at]!r}, {y[at]!r} is {found[at]!r}: {error[at]:.3g} ulp")
    assert not faults, "\n".join(faults)


def test_accuracy_with_afn(target):
    x, y = operands()
    body = applying(ESTIMATES, flags="fastmath<afn>")
    results = map_words(target, body, [x, y], len(ESTIMATES)).view(np.float32)

    def is_usual(value):
        return ~(
            (abs(value) > 0) & (abs(value) < 2.0**-125)
            | (abs(value) > 2.0**125) & np.isfinite(value)
        )

    for (op, bound), found in zip(ESTIMATES.items(), results, strict=True):
        exact = reference(op, x, y)
        allowed = bound(x.astype(np.float64), y.astype(np.float64), exact) * 2**-22
        overflows = np.isinf(found) & (abs(exact) + allowed > np.finfo(np.float32).max)
        close = (abs(found - exact) <= allowed) | overflows & (np.sign(found) == np.sign(exact))
        right = close | (found == exact) | np.isnan(found) & np.isnan(exact)
        wrong = np.flatnonzero(~right & is_usual(x) & is_usual(y) & is_usual(exact))[:5]
        assert wrong.size == 0, (
            f"{op} of {x[wrong]}, {y[wrong]} is {found[wrong]}, not {exact[wrong]}"
        )


def instructions(target, ops, flags):
    code = assembly(target, words_kernel(target, applying(ops, flags=flags), 2, 1))
    pattern = r"^\t(\S+\.f32)\s" if target == "sm_90a" else r"^\t(v_\w+_f32)"
    return re.findall(pattern, code, re.MULTILINE)


@pytest.mark.parametrize(
    ("op", "flag", "count"),
    [
        ("math.exp2 %x", "afn", 1),
        ("math.exp %x", "afn", 2),
        ("math.log %x", "afn", 2),
        ("arith.divf %x, %y", "afn", 2),
        ("arith.divf %x, %y", "arcp", 2),
    ],
)
def test_an_estimate_is_one_instruction_and_at_most_a_multiply(target, op, flag, count):
    assert len(instructions(target, [op], f"fastmath<{flag}>")) == count


def test_tanh_and_erf_stay_within_one(target):
    x = np.linspace(-10, 10, 4096, dtype=np.float32)
    for flags in ("", "fastmath<afn>"):
        body = applying(["math.tanh %x", "math.erf %x"], flags=flags)
        results = map_words(target, body, [x, x], 2).view(np.float32)
        assert abs(results).max() == 1
        np.testing.assert_array_equal(results[:, [0, -1]], [[-1, 1]] * 2)


@pytest.mark.parametrize(
    ("type", "dtype"), [("f32", np.float32), ("f16", np.float16), ("bf16", ml_dtypes.bfloat16)]
)
def test_classes(target, type, dtype):
    lines = [applying([], type)]
    for j, name in enumerate(["isnan", "isinf", "isfinite", "isnormal"]):
        lines += [f"%b{j} = math.{name} %x : {type}", f"%r{j} = arith.extui %b{j} : i1 to i32"]
    x = operands()[0].astype(dtype).astype(np.float32)
    is_normal = np.isfinite(x) & (abs(x) >= float(ml_dtypes.finfo(dtype).smallest_normal))
    np.testing.assert_array_equal(
        map_words(target, "\n".join(lines), [x, x], 4),
        [np.isnan(x), np.isinf(x), np.isfinite(x), is_normal],
    )


@pytest.mark.parametrize(("type", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_vectors_of_16_bits_with_constants(target, type, dtype):
    """Left to itself, LLVM 22 adds 0 for the 1 in bf16 on gfx1250."""
    vector = f"vector<2x{type}>"
    body = f"""%x = llvm.bitcast %w0 : i32 to {vector}
        %one = arith.constant dense<1.0> : {vector}
        %two = arith.constant dense<2.0> : {vector}
        %sum = arith.addf %x, %one : {vector}
        %least = arith.maximumf %sum, %two : {vector}
        %root = math.sqrt %least : {vector}
        %y = arith.divf %x, %root : {vector}
        %r0 = llvm.bitcast %y : {vector} to i32"""
    x = np.random.default_rng(0).uniform(-9, 99, 512).astype(dtype)
    [result] = map_words(target, body, [x.view(np.uint32)], 1)
    expected = x / np.sqrt(np.maximum(x + dtype(1), dtype(2)))
    assert_same_floats(result.view(dtype), expected, x)


def test_forms_of_bf16_on_which_llvm_would_abort(target):
    body = f"""{applying(["arith.maximumf %x, %y"], "bf16", "fastmath<fast>")}
        %wide_x = arith.extf %x : bf16 to f32
        %wide_y = arith.extf %y : bf16 to f32
        %least = arith.minimumf %wide_x, %wide_y fastmath<nnan> : f32
        %r1 = arith.bitcast %least : f32 to i32
        %bit = arith.fptoui %x : bf16 to i1
        %r2 = arith.extui %bit : i1 to i32"""
    x, y = np.array([[0, 0.5, 1, 1.5], [-3, 7, 0.25, 1.5]], np.float32)
    results = map_words(target, body, [x, y], 3)
    np.testing.assert_array_equal(
        results[:2].view(np.float32), [np.maximum(x, y), np.minimum(x, y)]
    )
    np.testing.assert_array_equal(results[2], [0, 0, 1, 1])


def test_integer_powers_and_divisions(target):
    body = """%r0 = math.ipowi %w0, %w1 : i32
        %x = arith.sitofp %w0 : i32 to f32
        %power = math.fpowi %x, %w1 : f32, i32
        %r1 = arith.bitcast %power : f32 to i32
        %three = arith.constant 3 : i32
        %cube = math.fpowi %x, %three : f32, i32
        %r2 = arith.bitcast %cube : f32 to i32
        %r3 = arith.floordivsi %w0, %three : i32
        %r4 = arith.ceildivsi %w0, %three : i32
        %r5 = math.absi %w0 : i32"""
    x, n = (grid.ravel().astype(np.int32) for grid in np.mgrid[-7:8, -3:11])
    results = map_words(target, body, [x, n], 6).view(np.int32)
    exact = x.astype(np.float64) ** n
    np.testing.assert_array_equal(results[0], np.where(np.isinf(exact), 0, np.trunc(exact)))
    assert ulps(results[1].view(np.float32), exact, np.float32).max() <= 4
    np.testing.assert_array_equal(results[2].view(np.float32), x**3)
    np.testing.assert_array_equal(results[3:], [x // 3, -(-x // 3), abs(x)])


def test_what_is_allowed_in_f64_and_fp8_needs_no_library(target):
    exact = [op for op, (_, bound) in FUNCTIONS.items() if bound <= 0.5] + ["math.rsqrt %x"]
    others = [f"arith.{name}f %x, %y" for name in ("add", "sub", "mul", "maximum", "minnum")]
    others += ["arith.negf %x", "math.clampf %x to [%y, %x]"]
    for type, ops in [("f64", exact + others), ("f8E5M2", ["math.exp %x", *exact, *others])]:
        code = assembly(target, words_kernel(target, applying(ops, type), 2, len(ops)))
        assert not re.search(r"\.extern|\tcall|s_swap_?pc", code)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (applying(["math.exp %x"], "f64"), "works on f64; allowed: f32 or a narrower float"),
        (applying(["math.exp %x"], "f8E4M3FNUZ"), "has a value of type 'f8E4M3FNUZ'; allowed"),
    ],
    ids=["f64", "fnuz"],
)
def test_refusals_point_at_the_op(target, body, message):
    with pytest.raises(CompileError, match=rf"kernel\.mlir:\d+:\d+: error: .* {message}"):
        assembly(target, words_kernel(target, body, 2, 1))
