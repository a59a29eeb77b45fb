"""Whatever LLVM makes of float arithmetic, in each type, gives NumPy's result on the emulator."""

import os
import random

import ml_dtypes
import numpy as np
import pytest
from snippets import LANES, TARGETS, HipError, link, run_image

FIRST, END = map(int, os.environ.get("TILEGEMM_TEST_DRAWS", "0:2").split(":"))
TYPES = {
    "half": np.float16,
    "bfloat": ml_dtypes.bfloat16,
    "float": np.float32,
    "double": np.float64,
}
EDGES = (0.0, -0.0, 1.0, -0.5, 2.5, 448.0, 65504.0, 1e-6, 1e-40, 3e38, np.inf, -np.inf, np.nan)
CONSTANTS = (0.0, 0.5, 1.0, -1.0, 2.0, 4.0, 3.0, 6.0, -448.0)
THREADS, INPUTS = 64, 8


def ordered(function, prefers_negative):
    """NumPy's minima and maxima do not tell the zeros apart."""
    return lambda a, b: np.where(
        a == b, np.where(np.signbit(a) == prefers_negative, a, b), function(a, b)
    )


# Results that are rounded once. A name that starts with @ is an intrinsic.
EXACT = {
    "fadd": (2, np.add),
    "fsub": (2, np.subtract),
    "fmul": (2, np.multiply),
    "fdiv": (2, np.divide),
    "fneg": (1, np.negative),
    "@fma": (3, lambda a, b, c: a.astype(np.longdouble) * b + c),
    "@fabs": (1, np.abs),
    "@minnum": (2, ordered(np.fmin, True)),
    "@maxnum": (2, ordered(np.fmax, False)),
    "@minimum": (2, ordered(np.minimum, True)),
    "@maximum": (2, ordered(np.maximum, False)),
    "@floor": (1, np.floor),
    "@ceil": (1, np.ceil),
    "@trunc": (1, np.trunc),
    "@roundeven": (1, np.rint),
    "@round": (1, lambda a: np.copysign(np.floor(np.abs(a).astype(np.longdouble) + 0.5), a)),
    "@sqrt": (1, np.sqrt),
}
APPROXIMATE = {
    "exp": np.exp,
    "exp2": np.exp2,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sin": np.sin,
    "cos": np.cos,
    "amdgcn.rcp": np.reciprocal,
    "amdgcn.rsq": lambda a: a**-0.5,
    "amdgcn.tanh": np.tanh,
}
COMPARISONS = {"olt": np.less, "oge": np.greater_equal, "une": np.not_equal, "uno": np.isnan}


def rounded(values, kind):
    return np.asarray(values, np.float64).astype(TYPES[kind]).astype(np.float64)


class Program:
    """IR whose values are pairs of a name and what NumPy computes, as [element, thread]."""

    def __init__(self, seed, kind, width, shared, inputs):
        self.random, self.kind, self.width = random.Random(seed), kind, width
        self.lines, self.expected = [], []
        self.inputs = [self.load(inputs, width * i, shared) for i in range(INPUTS // width)]

    def of(self, element):
        return element if self.width == 1 else f"<{self.width} x {element}>"

    def emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def load(self, inputs, first, shared):
        index = self.emit(f"mul i32 {first if shared else '%t'}, {1 if shared else INPUTS}")
        index = self.emit(f"add i32 {index}, {0 if shared else first}")
        place = self.emit(f"getelementptr float, ptr addrspace(1) %in, i32 {index}")
        name = self.emit(f"load {self.of('float')}, ptr addrspace(1) {place}, align 4")
        rows = inputs[[0] * THREADS] if shared else inputs
        return self.convert((name, rows.T[first : first + self.width]), "float", self.kind)

    def convert(self, value, old, new):
        if old != new:
            how = "fpext" if new == "double" or (new == "float" and old != "double") else "fptrunc"
            value = self.emit(f"{how} {self.of(old)} {value[0]} to {self.of(new)}"), value[1]
        return value[0], rounded(value[1], new)

    def constant(self, number, element=None):
        element = element or self.kind
        if element == "bfloat":
            number *= 3  # No inline constant: see test_a_miscompiled_bf16_constant_is_a_fault.
        text = f"{number}" if self.width == 1 else f"splat ({element} {number})"
        return text, np.full((self.width, THREADS), number)

    def call(self, name, *values, kind=None):
        t = self.of(kind or self.kind)
        if name[0] != "@":
            return self.emit(f"{name} {t} {', '.join(value[0] for value in values)}")
        return self.emit(f"call {t} @llvm.{name[1:]}({', '.join(f'{t} {v[0]}' for v in values)})")

    def exact(self, name, *values, kind=None):
        result = EXACT[name][1](*(value[1] for value in values))
        return self.call(name, *values, kind=kind), rounded(result, kind or self.kind)

    def select(self, test, truth, a, b):
        t = self.of(self.kind)
        name = self.emit(f"select {self.of('i1')} {test}, {t} {a[0]}, {t} {b[0]}")
        return name, np.where(truth, a[1], b[1])

    def special(self, a, b):
        choice, t, i32 = self.random.choice, self.of(self.kind), self.of("i32")
        match self.random.randrange(7):
            case 0:
                low, high = choice([(0.0, 1.0), (-448.0, 448.0), (-1.0, 2.0)])
                return self.exact(
                    "@minnum", self.exact("@maxnum", a, self.constant(low)), self.constant(high)
                )
            case 1:
                test = choice(list(COMPARISONS))
                truth = (
                    np.isnan(a[1]) | np.isnan(b[1])
                    if test == "uno"
                    else COMPARISONS[test](a[1], b[1])
                )
                return self.select(
                    self.emit(f"fcmp {test} {t} {a[0]}, {b[0]}"), truth, self.exact("fneg", a), b
                )
            case 2:
                normal = np.abs(a[1]) >= float(ml_dtypes.finfo(TYPES[self.kind]).smallest_normal)
                mask, truth = choice(
                    [(0x207, ~np.isfinite(a[1])), (0x90, ~normal & (np.abs(a[1]) > 0))]
                )
                return self.select(
                    self.emit(f"call {self.of('i1')} @llvm.is.fpclass({t} {a[0]}, i32 {mask})"),
                    truth,
                    b,
                    a,
                )
            case 3:
                bits, sign = choice((8, 16, 32)), choice("su")
                limits, integer = (
                    np.iinfo(f"{'i' if sign == 's' else 'u'}{bits // 8}"),
                    self.of(f"i{bits}"),
                )
                name = self.emit(f"call {integer} @llvm.fpto{sign}i.sat({t} {a[0]})")
                whole = np.trunc(np.clip(np.nan_to_num(a[1]), limits.min, limits.max)) + 0.0
                return self.emit(f"{sign}itofp {integer} {name} to {t}"), rounded(whole, self.kind)
            case 4 if self.kind != "bfloat":
                parts = self.emit(f"call {{{t}, {i32}}} @llvm.frexp({t} {a[0]})")
                fraction, power = (
                    self.emit(f"extractvalue {{{t}, {i32}}} {parts}, {i}") for i in (0, 1)
                )
                power = self.emit(f"sdiv {i32} {power}, {self.constant(2, 'i32')[0]}")
                mantissa, exponent = np.frexp(a[1])
                value = np.ldexp(mantissa, np.trunc(exponent / 2).astype(int))
                return self.emit(f"call {t} @llvm.ldexp({t} {fraction}, {i32} {power})"), rounded(
                    value, self.kind
                )
            case 5 if self.kind != "double":
                wide = [self.convert(value, self.kind, "float") for value in (a, b)]
                value = self.exact(
                    "@fma", *wide, self.constant(choice(CONSTANTS), "float"), kind="float"
                )
                return self.convert(value, "float", self.kind)
        return self.exact("fadd", a, self.exact("@fabs", b))

    def expression(self, depth):
        if depth == 0:
            return self.random.choice(self.inputs)
        first = self.expression(depth - 1)
        if self.random.random() < 0.4:
            return self.special(first, self.random.choice(self.inputs))
        # The host's long double is too short for an f64 fma, and LLVM rounds a bf16 one twice.
        inexact = ["@fma"] if self.kind in ("double", "bfloat") else []
        name = self.random.choice([name for name in EXACT if name not in inexact])
        others = [*self.inputs, *map(self.constant, self.random.sample(CONSTANTS, 2))]
        return self.exact(name, first, *self.random.choices(others, k=EXACT[name][0] - 1))

    def store(self, value):
        name, values = self.convert(value, self.kind, "float")
        first = len(self.expected) * THREADS * self.width
        place = self.emit(f"getelementptr {self.of('float')}, ptr addrspace(1) %out, i32 %t")
        place = self.emit(f"getelementptr float, ptr addrspace(1) {place}, i32 {first}")
        self.lines.append(f"store {self.of('float')} {name}, ptr addrspace(1) {place}")
        self.expected.append(values.T)

    def run(self, target, inputs):
        source = "\n".join(
            [
                "define amdgpu_kernel void @kernel(ptr addrspace(1) noalias %in,",
                "ptr addrspace(1) noalias %out) { %t = call i32 @llvm.amdgcn.workitem.id.x()",
                *self.lines,
                "ret void }",
            ]
        )
        image = link(["llc", "-O3", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}"], source)
        words = run_image(target, image, inputs, waves=THREADS // LANES[target])
        expected = np.array(self.expected)
        return words.view(np.float32)[: expected.size].reshape(expected.shape), expected


forms = pytest.mark.parametrize(
    ("width", "shared"), [(1, False), (2, False), (1, True)], ids=["lane", "packed", "scalar"]
)


@forms
@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("seed", range(FIRST, END))
@np.errstate(all="ignore")
def test_exact_arithmetic(seed, kind, width, shared):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(0, 30, (THREADS, INPUTS)).astype(np.float32)
    inputs = np.where(rng.random(inputs.shape) < 0.25, rng.choice(EDGES, inputs.shape), inputs)
    inputs = inputs.astype(np.float32)
    program = Program(seed, kind, width, shared, inputs)
    for _ in range(64 // width):
        program.store(program.expression(program.random.randint(1, 3)))
    for target in TARGETS:
        np.testing.assert_array_equal(*program.run(target, inputs), target)


@forms
@pytest.mark.parametrize("kind", ["half", "bfloat", "float"])
@pytest.mark.parametrize("target", TARGETS)
def test_transcendentals(target, kind, width, shared):
    inputs = np.random.default_rng(0).uniform(0.1, 5, (THREADS, INPUTS)).astype(np.float32)
    program = Program(0, kind, width, shared, inputs)
    for name, function in APPROXIMATE.items():
        lacks = target == "gfx950" and (kind == "bfloat" or name == "amdgcn.tanh")
        if not (name.startswith("amdgcn") and (width > 1 or lacks)):
            value = program.random.choice(program.inputs)
            program.store((program.call(f"@{name}", value), function(value[1])))
    error = 4 * float(ml_dtypes.finfo(TYPES[kind]).eps)
    np.testing.assert_allclose(*program.run(target, inputs), rtol=error, atol=error)


def test_a_miscompiled_bf16_constant_is_a_fault():
    inputs = np.ones((THREADS, INPUTS), np.float32)
    program = Program(0, "bfloat", 2, False, inputs)
    program.store(program.exact("fmul", program.inputs[0], ("splat (bfloat 4.0)", 4)))
    with pytest.raises(HipError, match="lower half of an inline constant"):
        program.run("gfx1250", inputs)
