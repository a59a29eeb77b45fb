"""Problems with gathered rows, activations, regions and quantised results.

The sums are exact, as in `problems`. So is what follows them, unless there is an activation.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from problems import DTYPES, UNTOUCHED, Problem, assert_same, encode

GATED = ["silu", "gelu", "gelu_tanh", "swiglu_oai"]
ACTIVATIONS = [*GATED, "relu2"]
OUT_SCALINGS = {"1x128": (128, "f32"), "mx": (32, "e8m0")}
LARGEST = {"e4m3": 448, "e5m2": 57344, "e2m1": 6}
ROUNDING = {"bf16": 2.0**-8, "f16": 2.0**-11, "f32": 2.0**-24}
OPERATIONS = {"mulf": np.multiply, "addf": np.add, "subf": np.subtract, "maximumf": np.maximum}
UNTOUCHED_BYTE = 0x35


@dataclass(frozen=True)
class Input:
    type: str
    axes: str  # Those of g, m and n that it varies along.
    operation: str  # What the region does to the value with it.
    rank: int = 0  # The least that it has.


@dataclass(frozen=True)
class Fusion:
    gather: str | None = None  # The type of a_rows.
    source_rows: int = 37
    activation: str | None = None
    parameters: tuple = ()  # Pairs of a name and a value.
    order: str | None = None
    inputs: tuple | None = None  # With None there is no region.
    out_scaling: str | None = None

    @property
    def pairs(self):
        return self.order if self.activation is None else self.activation in GATED

    @property
    def in_halves(self):
        return self.pairs and self.order != "interleaved"

    @property
    def is_linear(self):
        bends = any(each.operation == "maximumf" for each in self.inputs or ())
        return not (self.activation or self.order or self.out_scaling or bends)

    def region(self):
        """Its value is the sum, or twice the gate less the up value, and then meets each input."""
        takes_pair = self.pairs and not self.activation
        names = ["gate", "up"] if takes_pair else ["x"]
        arguments = [*names, *(f"in{index}" for index in range(len(self.inputs)))]
        lines = [f"^bb0({', '.join(f'%{name}: f32' for name in arguments)}):"]
        lines.append(f"%twice = arith.addf %{names[0]}, %{names[0]} : f32")
        lines.append(f"%v0 = arith.subf %twice, %{names[-1]} : f32")
        for i, each in enumerate(self.inputs):
            lines.append(f"%v{i + 1} = arith.{each.operation} %v{i}, %in{i} : f32")
        return "\n".join([*lines, f"gemm.yield %v{len(self.inputs)} : f32"])

    def options(self):
        """Under the names that `tilegemm.matmul` gives them."""
        options = {
            "activation": self.activation,
            "gate_up_order": self.order,
            "epilogue": None if self.inputs is None else self.region(),
            "out_scaling": self.out_scaling,
            **dict(self.parameters),
        }
        return {name: value for name, value in options.items() if value is not None}


def activate(name, gate, up, alpha=1.702, beta=1.0, limit=None):
    """The value, and how far f32 arithmetic may be from it."""
    if name == "relu2":
        return np.maximum(gate, 0) ** 2, gate**2 * 2.0**-23
    if name != "swiglu_oai":
        alpha, beta = 1, 0
    limit = np.float32(limit or (7 if name == "swiglu_oai" else np.inf))
    gate, up = np.minimum(gate, limit), np.clip(up, -limit, limit) + np.float32(beta)
    if name == "gelu":
        share = np.vectorize(math.erfc, otypes=[float])(-gate / math.sqrt(2)) / 2
    elif name == "gelu_tanh":
        share = (1 + np.tanh(math.sqrt(2 / math.pi) * (gate + 0.044715 * gate**3))) / 2
    else:
        share = (1 + np.tanh(np.float32(alpha) * gate / 2)) / 2
    return gate * share * up, abs(gate * up) * 2.0**-20


def quantize(values, scaling, format):
    """The data and the scales that finite float32 values have."""
    block, scale_type = OUT_SCALINGS[scaling]
    columns, largest = values.shape[-1], np.float32(LARGEST[format])
    amax = np.maximum.reduceat(abs(values), range(0, columns, block), -1)
    if scale_type == "f32":
        scale = np.maximum(amax / largest, np.float32(2.0**-126))
    else:
        least = np.maximum(amax.astype(np.float64) / float(largest), 2.0**-127)
        scale = (2.0 ** np.ceil(np.log2(least))).astype(np.float32)
    data = values / np.repeat(scale, block, -1)[..., :columns]
    return encode(data.clip(-largest, largest), format), encode(scale, scale_type)


def as_numbers(data):
    """Without the sign of zero, which a sum need not keep."""
    if data.dtype == np.uint8:
        data = np.stack([data & 15, data >> 4], -1).view(DTYPES["e2m1"])
    return data.astype(np.float32)


class FusedProblem:
    """`spec.n` counts the rows of b, and `spec.out` may be a quantised format."""

    def __init__(self, spec, fusion, seed):
        self.spec, self.fusion = spec, fusion
        self.rng = rng = np.random.default_rng(seed)
        self.product = product = Problem(replace(spec, out="f32", accumulate=False), seed)
        self.columns = spec.n // 2 if fusion.pairs else spec.n
        if spec.kind == "k_offsets":
            self.groups = np.arange(len(spec.sizes))[:, None].repeat(spec.k, 1)
        else:
            self.groups = product.row_groups
        if fusion.activation:
            self._bring_sums_near_one()
        if fusion.gather:
            self._gather()
        self.inputs = [self._draw_input(each) for each in fusion.inputs or ()]
        shape = (*self.groups.shape, self.columns)
        self.out = rng.integers(-60, 61, shape) if spec.accumulate else np.full(shape, UNTOUCHED)

    def _bring_sums_near_one(self):
        if self.spec.scales[1]:
            self.product.b_scale = self.product.b_scale / 32
        if self.spec.bias:
            self.product.bias = self.product.bias / 8

    def _gather(self):
        """The rows of `source` that no live row reads hold NaN."""
        spec, rng, count = self.spec, self.rng, self.fusion.source_rows
        shape = self.product.a.shape[:-1]
        if spec.kind == "k_offsets":
            source_spec = replace(spec, k=count)
        else:
            sizes = (count,) * len(spec.sizes) if spec.kind == "masked_m" else (count,)
            kind = "masked_m" if spec.kind == "masked_m" else "dense"
            source_spec = replace(spec, kind=kind, sizes=sizes, spare=0)
        self.source = Problem(replace(source_spec, out="f32"), rng.integers(2**31))

        invalid = [-1, count, count + 1, -(2**31), 2**31 - 1]
        if self.fusion.gather == "i64":
            invalid += [2**32, 2**32 + 1, -(2**32), 2**63 - 1, -(2**63)]
        is_shared = len(shape) == 2 and rng.random() < 0.3
        rows = rng.integers(0, max(count, 1), shape[is_shared:])
        is_invalid = rng.random(rows.shape) < rng.choice([0, 0.1, 0.5])
        self.a_rows = np.where(is_invalid, rng.choice(invalid, rows.shape), rows)

        is_read = (self.a_rows >= 0) & (self.a_rows < count)
        self.is_read = np.broadcast_to(is_read, shape)
        is_live = self.is_read if spec.kind == "k_offsets" else self.is_read & (self.groups >= 0)
        self.places = (*np.indices(shape)[:-1], np.broadcast_to(self.a_rows, shape))
        is_unused = np.ones(self.source.a.shape[:-1], bool)
        is_unused[tuple(index[is_live] for index in self.places)] = False
        self.source.a[is_unused] = np.nan
        if spec.scales[0] and spec.scales[0].rows == 1:
            self.source.a_scale[is_unused] = np.nan

    def _draw_input(self, given):
        extents = {"g": len(self.spec.sizes), "m": self.groups.shape[-1], "n": self.columns}
        shape = [extent if axis in given.axes else 1 for axis, extent in extents.items()]
        rank = max([given.rank, *(3 - "gmn".index(axis) for axis in given.axes)])
        choices = [-2, -1, 0.5, 1, 2] if given.operation == "mulf" else range(-9, 10)
        return self.rng.choice(np.array(choices, np.float32), shape[3 - rank :])

    def sums(self):
        """In float64, with NaN in the rows of no group."""
        a = None
        if self.fusion.gather:
            a = np.zeros(self.product.a.shape)
            a[self.is_read] = self.source.scaled_a()[tuple(i[self.is_read] for i in self.places)]
        return np.where(self.groups[..., None] >= 0, self.product.exact(a), np.nan)

    def values(self):
        """The result before it is rounded or quantised, and the error that is allowed in it."""
        fusion, sums = self.fusion, self.sums()
        gate = up = sums
        if fusion.in_halves:
            gate, up = np.split(sums, 2, -1)
        elif fusion.pairs:
            gate, up = sums[..., ::2], sums[..., 1::2]
        value, error = 2 * gate - up, np.zeros(gate.shape)
        if fusion.activation:
            value, error = activate(fusion.activation, gate, up, **dict(fusion.parameters))
        rows = np.arange(self.groups.shape[-1])
        for given, values in zip(fusion.inputs or (), self.inputs, strict=True):
            whole = np.broadcast_to(values, (len(self.spec.sizes), len(rows), self.columns))
            value = OPERATIONS[given.operation](value, whole[self.groups, rows])
            error = 2 * error + abs(value) * 2.0**-23 * bool(fusion.activation)
        if self.spec.accumulate:
            value = value + self.out
            error = error + abs(value) * 2.0**-23 * bool(fusion.activation)
        return value, error

    def results(self, out_type):
        """What the tensors that the kernel writes hold at first."""
        if out_type in ROUNDING:
            return {"out": encode(self.out, out_type)}
        shapes = quantize(np.zeros(self.out.shape, np.float32), self.fusion.out_scaling, out_type)
        for tensor in shapes:
            tensor.view(np.uint8)[...] = UNTOUCHED_BYTE
        return dict(zip(("out", "out_scale"), shapes, strict=True))

    def tensors(self):
        tensors = self.product.tensors() | self.results(self.spec.out)
        if self.fusion.gather:
            source = self.source.tensors()
            tensors |= {name: source[name] for name in ("a", "a_scale") if name in source}
            tensors["a_rows"] = self.a_rows.astype(DTYPES[self.fusion.gather])
        for index, values in enumerate(self.inputs):
            tensors[f"in{index}"] = encode(values, self.fusion.inputs[index].type)
        return tensors

    def assert_floats(self, found):
        is_live, (value, error) = self.groups >= 0, self.values()
        type_name = next(name for name in ROUNDING if DTYPES[name] == found.dtype)
        assert_same(found[~is_live], encode(self.out, type_name)[~is_live])
        # Rounding keeps the order of values, so it takes the right one to between these.
        least, most = (encode(value + step, type_name)[is_live] for step in (-error, error))
        found, least, most = (x.astype(np.float32) for x in (found[is_live], least, most))
        np.testing.assert_array_equal(found, np.clip(found, least, most), strict=True)
        assert not np.isnan(found).any()

    def assert_quantised(self, found, floats=None):
        """`floats` is the same product's float32 result, which an activation needs."""
        is_live = self.groups >= 0
        values = (self.values()[0] if floats is None else floats)[is_live].astype(np.float32)
        expected = quantize(values, self.fusion.out_scaling, self.spec.out)
        for name, right in reversed([*zip(("out", "out_scale"), expected, strict=True)]):
            assert_same(as_numbers(found[name][is_live]), as_numbers(right))
            idle = np.ascontiguousarray(found[name][~is_live])
            assert (idle.view(np.uint8) == UNTOUCHED_BYTE).all()

    def check(self, run, tensors, **options):
        """`run(tensors, **options)` writes the results into their arrays."""
        options = self.fusion.options() | options
        run(tensors, **options)
        if not self.fusion.out_scaling:
            return self.assert_floats(tensors["out"])
        if not self.fusion.activation:
            return self.assert_quantised(tensors)
        twin = {name: x for name, x in tensors.items() if name != "out_scale"} | self.results("f32")
        run(twin, **(options | {"out_scaling": None, "config": None}))
        self.assert_floats(twin["out"])
        self.assert_quantised(tensors, twin["out"])
