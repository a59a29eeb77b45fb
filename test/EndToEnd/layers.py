"""Expert layers with known results, and the C API's calls for them."""

import ctypes
import itertools
import math
from ctypes import POINTER, byref, c_char_p, c_float, c_int64, c_size_t, c_void_p
from dataclasses import dataclass

import numpy as np
from fusion import ACTIVATIONS, GATED, LARGEST, ROUNDING, activate, quantize
from problems import (
    DTYPES,
    MX,
    NVFP4,
    ROW,
    TENSOR,
    UNTOUCHED,
    WHOLE,
    Scale,
    by_columns,
    encode,
    scale_shape,
    scaled,
    shuffle_scale,
    tile_weights,
    with_row_gap,
)
from runtime import PARAMETERS, Tensor, call, library, tensor_of

BLOCKS = Scale("f32", 128, 128)
TENSORS = ["x", "x_scale", "gate_up", "gate_up_scale", "gate_up_bias", "down", "down_scale"]
TENSORS += ["down_bias", "topk_ids", "topk_weights", "expert_map", "out"]
TEXTS = ["gate_up_order", "a_type", "x_scaling", "gate_up_scaling", "down_scaling"]
TEXTS += ["gate_up_config", "down_config"]


class Moe(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        *((name, POINTER(Tensor)) for name in TENSORS),
        ("activation", c_char_p),
        *((name, POINTER(c_float)) for name in PARAMETERS),
        *((name, c_char_p) for name in TEXTS),
        ("max_workspace_bytes", c_int64),
        ("batch_invariant", c_int64),
        ("kernels", c_void_p),
        ("kernel_count", c_int64),
        ("gate_up_global_scale", POINTER(Tensor)),
        ("down_global_scale", POINTER(Tensor)),
    )


def describe(tensors, orders=None, **options):
    """A Moe over the arrays, which must outlive it."""
    moe = Moe(ctypes.sizeof(Moe))
    for name, array in tensors.items():
        setattr(moe, name, tensor_of(array, (orders or {}).get(name, "plain")))
    for name, value in options.items():
        assert hasattr(moe, name), name
        if name in PARAMETERS and value is not None:
            value = ctypes.pointer(c_float(value))
        setattr(moe, name, value.encode() if isinstance(value, str) else value)
    return moe


def run(device, tensors, **options):
    """Runs on the arrays in place and returns out."""
    bound = c_void_p()
    call("BindMoe", device.handle, byref(describe(tensors, **options)), byref(bound))
    try:
        call("CallRunOnHostTensors", bound)
    finally:
        library().tilegemmCallDestroy(bound)
    return tensors["out"]


def workspace_size(device, tensors, **options):
    size = c_size_t()
    call("MoeWorkspaceSize", device.handle, byref(describe(tensors, **options)), byref(size))
    return size.value


@dataclass(frozen=True)
class LayerSpec:
    tokens: int
    hidden: int = 256
    intermediate: int = 128
    experts: int = 4
    top_k: int = 2
    scales: tuple = (BLOCKS, BLOCKS)  # Of gate_up and of down.
    weights: tuple = ("e4m3", "e4m3")
    a_type: str = "e4m3"
    x: str = "bf16"  # Or `a_type`, with `x_scale`.
    x_scale: Scale | None = None
    out: str = "bf16"
    activation: str = "silu"
    limit: float | None = None
    order: str = "halves"
    bias: str | None = None
    index: str = "i32"
    router: str = "f32"
    mapped: bool = False
    holes: float = 0  # The share of the ids that are no expert's.
    global_scales: tuple = (None, None)  # Each has "one" value, one for "each" expert, or "pairs".


def decoded(values, type_name):
    """The values after a rounding to that type."""
    largest = LARGEST.get(type_name, np.inf)
    return np.float32(values).clip(-largest, largest).astype(DTYPES[type_name]).astype(np.float64)


def block_of(scale, k):
    """The scaling of the activations that meet weights with this scale."""
    if scale is None:
        return "1x128"
    is_one_block = scale.k == WHOLE or k <= scale.k
    return "mx" if (scale.type == "e8m0" if is_one_block else scale.k < 128) else "1x128"


def requantised(values, scaling, format, beside=None):
    """What quantising leaves of the values, under the scales that `beside` would get."""
    scale = quantize(np.float32(values if beside is None else beside), scaling, format)[1]
    scale = np.repeat(np.float32(scale), 32 if scaling == "mx" else 128, -1)[:, : values.shape[1]]
    return decoded(np.float32(values) / scale, format) * scale


class Layer:
    """Holds values as floats, which a test may edit. What no valid route reads is NaN."""

    def __init__(self, spec, seed):
        self.spec = spec
        rng = np.random.default_rng(seed)
        t, h, i, e = spec.tokens, spec.hidden, spec.intermediate, spec.experts
        self.values, self.types = {}, {}

        def add(name, values, type_name):
            self.values[name], self.types[name] = decoded(values, type_name), type_name

        def add_scale(name, scale, shape, size):
            if scale:
                shape = scale_shape(scale, shape)
                add(name, size * rng.uniform(0.5, 2, shape), scale.type)

        add("x", rng.normal(0, 1, (t, h)), spec.x)
        add_scale("x_scale", spec.x_scale, (t, h), 1)
        shapes = (e, i * (2 if spec.activation in GATED else 1), h), (e, h, i)
        for name, shape, kind, scale in zip(
            ("gate_up", "down"), shapes, spec.weights, spec.scales, strict=True
        ):
            # Keeps the sums near 1, where the activations bend.
            size = 1 / math.sqrt(shape[2])
            add(name, rng.normal(0, 2 if scale or kind == "e2m1" else size, shape), kind)
            add_scale(f"{name}_scale", scale, shape, size / 2)
            if spec.bias:
                add(f"{name}_bias", rng.normal(0, 1, shape[:2]), spec.bias)
        add("topk_weights", rng.uniform(0.3, 1, (t, spec.top_k)), spec.router)

        for name, form in zip(("gate_up", "down"), spec.global_scales, strict=True):
            if form:
                shape = {"one": (1,), "each": (e,), "pairs": (e, 2)}[form]
                add(f"{name}_global_scale", rng.uniform(0.3, 2, shape), "f32")

        known = 3 * e if spec.mapped else e
        popularity = rng.lognormal(0, 1, known)
        self.ids = rng.choice(known, (t, spec.top_k), p=popularity / popularity.sum())
        garbage = [-1, known, -(2**31), 2**31 - 1, *([2**32] if spec.index == "i64" else [])]
        is_hole = rng.random(self.ids.shape) < spec.holes
        self.ids[is_hole] = rng.choice(garbage, is_hole.sum())
        self.map = rng.permutation(known) - e if spec.mapped else np.arange(e)
        self.experts = np.where(is_hole, -1, self.map[self.ids.clip(0, known - 1)])
        self.experts[self.experts >= e] = -1
        self.values["topk_weights"][self.experts < 0] = np.nan
        self.values["x"][(self.experts < 0).all(1)] = np.nan

    def tensors(self):
        spec = self.spec
        tensors = {name: encode(values, self.types[name]) for name, values in self.values.items()}
        tensors["topk_ids"] = self.ids.astype(DTYPES[spec.index])
        tensors["out"] = encode(np.full((spec.tokens, spec.hidden), UNTOUCHED), spec.out)
        if spec.mapped:
            tensors["expert_map"] = self.map.astype(DTYPES[spec.index])
        return tensors

    def options(self):
        spec = self.spec
        return {
            "activation": spec.activation,
            "limit": spec.limit,
            "gate_up_order": spec.order,
            "a_type": spec.a_type,
        }

    def _dequantised(self, name, scale):
        values = scaled(self.values[name], self.values.get(f"{name}_scale"), scale)
        factors = self.values.get(f"{name}_global_scale")
        if factors is None:
            return values
        if factors.ndim == 2:
            spread = np.repeat if self.spec.order == "halves" else np.tile
            factors = np.array([spread(pair, self.spec.intermediate) for pair in factors])
        return values * factors.reshape(len(factors), -1, 1)

    def _inner(self, sums, doubt):
        """The activations as they are quantised, and how far the doubt in `sums` may move them."""
        spec = self.spec

        def halves(values):
            if spec.activation not in GATED:
                return values, values
            if spec.order == "halves":
                return np.split(values, 2, 1)
            return values[:, ::2], values[:, 1::2]

        def value(gate_sign, up_sign):
            gate, up = halves(sums + gate_sign * doubt)[0], halves(sums + up_sign * doubt)[1]
            return activate(spec.activation, gate, up, limit=spec.limit)

        inner, rounding = value(0, 0)
        corners = [value(*signs)[0] for signs in itertools.product((-1, 1), repeat=2)]
        moved = np.sign(inner) * (abs(np.array(corners) - inner).max(0) + rounding)
        if spec.a_type == "bf16":
            return inner, abs(moved) + ROUNDING["bf16"] * abs(inner)
        scaling = block_of(spec.scales[1], spec.intermediate)
        outcomes = [
            requantised(inner + own * moved, scaling, spec.a_type, inner + largest * moved)
            for own, largest in itertools.product((-1, 1), repeat=2)
        ]
        return requantised(inner, scaling, spec.a_type), np.ptp(outcomes, 0)

    def expected(self, share):
        """The result, and its tolerance if a sum may err by `share` of its terms' magnitudes."""
        spec = self.spec
        x = np.nan_to_num(self._dequantised("x", spec.x_scale))
        if spec.a_type not in (spec.x, "bf16") and spec.tokens:
            x = requantised(x, block_of(spec.scales[0], spec.hidden), spec.a_type)
        gate_up, down = map(self._dequantised, ("gate_up", "down"), spec.scales)
        out, tolerance = np.zeros((2, spec.tokens, spec.hidden))
        for e in np.unique(self.experts[self.experts >= 0]):
            token, slot = np.nonzero(self.experts == e)
            biases = [self.values[f"{n}_bias"][e] if spec.bias else 0 for n in ("gate_up", "down")]
            sums = x[token] @ gate_up[e].T + biases[0]
            inner, slack = self._inner(sums, share * (abs(x[token]) @ abs(gate_up[e].T)))
            rows = inner @ down[e].T + biases[1]
            doubt = 4 * np.sqrt(slack**2 @ down[e].T ** 2) + ROUNDING["bf16"] * abs(rows)
            doubt += share * (abs(inner) @ abs(down[e].T))
            weights = self.values["topk_weights"][token, slot, None]
            np.add.at(out, token, weights * rows)
            np.add.at(tolerance, token, weights * doubt)
        return out, tolerance + (abs(out) + tolerance) * ROUNDING[spec.out] + (out != 0) * 2.0**-24

    def check(self, found, target):
        expected, tolerance = self.expected(2.0**-10 if target == "sm_90a" else 2.0**-18)
        excess = ~(abs(found.astype(np.float64) - expected) <= tolerance)
        place = tuple(np.argwhere(excess)[:1].ravel())
        assert not excess.any(), (
            f"{excess.sum()} are wrong; {place} is {found[place]}, "
            f"not {expected[place]} +- {tolerance[place]}, in {self.spec}"
        )


def draw_spec(rng, target, widens=False):
    pick = rng.choice
    formats = ["e4m3", "e4m3", "e5m2"] + ([] if target == "sm_90a" else ["e2m1"])
    a_type, weights = pick(formats), (pick(formats), pick(formats))
    if widens:
        a_type = pick(["bf16", "bf16", "e4m3"] if target == "sm_90a" else ["bf16"])
        weights = "e2m1" if a_type == "e4m3" else pick(["e2m1", "e4m3"]), pick(["e2m1", "e5m2"])
    unit = 32 if "e2m1" in (a_type, *weights) else 16
    odd = [Scale("bf16", 1, 128), Scale("f16", 128, 32), Scale("e8m0", 128, 128), None]
    odd += [Scale("e8m0", 32, 32), Scale("f32", 64, 64), Scale("e8m0", 1, 64)]
    scales = [pick([BLOCKS, BLOCKS, MX, MX, ROW, TENSOR, pick(odd)]) for _ in weights]
    is_quantised = rng.random() < 0.25 and a_type != "bf16"
    activation = pick(ACTIVATIONS)
    is_gated = activation in GATED
    global_scales = None, None
    if widens:
        if a_type == "bf16" and rng.random() < 0.6:
            weights, scales, unit = ("e2m1", "e2m1"), [NVFP4, pick([NVFP4, MX])], 32
            if target != "sm_90a":
                a_type = pick(["bf16", "bf16", "e4m3"])
        forms = [None, "one", "each"]
        global_scales = pick(forms + ["pairs"] * 3 * is_gated), pick(forms)
    return LayerSpec(
        tokens=pick([1, rng.randint(0, 8), rng.randint(9, 40), rng.randint(9, 300)]),
        hidden=pick([128, 256, unit * rng.randint(1, 24), unit * rng.randint(1, 90)]),
        intermediate=pick([128, 192, unit * rng.randint(1, 20)]),
        experts=pick([1, 3, rng.randint(2, 12)]),
        top_k=pick([1, 2, 2, 3, 4, 8, 9, rng.randint(1, 22)]),
        scales=(scales[0], pick([scales[0], scales[1]])),
        weights=weights,
        a_type=a_type,
        x=a_type if is_quantised else pick(["bf16", "bf16", "f16", "f16" if widens else "f32"]),
        x_scale=pick([ROW, TENSOR, MX, Scale("f32", 1, 128), None]) if is_quantised else None,
        out=pick(["bf16", "bf16", "f32"]),
        activation=activation,
        limit=pick([None, 1.5]) if is_gated else None,
        order=pick(["halves", "halves", "interleaved"]) if is_gated else "halves",
        bias=pick([None, None, "bf16", "f32"]),
        index=pick(["i32", "i64"]),
        router=pick(["f32", "bf16", "f16"]),
        mapped=rng.random() < 0.25,
        holes=pick([0, 0, 0.3]),
        global_scales=global_scales,
    )


def draw_layer(rng, target, widens=False):
    """A layer, its tensors as they are stored, and the options of a launch."""
    spec = draw_spec(rng, target, widens)
    layer = Layer(spec, rng.randrange(2**31))
    tensors, orders = layer.tensors(), {}
    for name, scale in zip(("gate_up", "down"), spec.scales, strict=True):
        shuffles = target != "sm_90a" and rng.random() < 0.4
        if shuffles:
            tensors[name], orders[name] = tile_weights(tensors[name]), "tiled16"
        key = f"{name}_scale"
        is_promoted = (spec.a_type, spec.x, name) == ("bf16", "f16", "gate_up")
        if shuffles and scale == MX and spec.intermediate % 32 == 0 and not is_promoted:
            orders[key] = rng.choice(["n32k8", "n32k4"])
            tensors[key] = shuffle_scale(tensors[key], orders[key])
        elif scale and scale != TENSOR and rng.random() < 0.3:
            tensors[key] = by_columns(tensors[key])
    for name in ("x", "out", "topk_ids", "topk_weights"):
        if spec.tokens and rng.random() < 0.3:
            gap = 16 if name in ("x", "out") else tensors[name].itemsize
            tensors[name] = with_row_gap(tensors[name], gap, gap)
    if spec.x == spec.out and rng.random() < 0.3:
        tensors["out"] = tensors["x"]
    options = layer.options() | {"orders": orders}
    for name, scale in zip(("x", "gate_up", "down"), (spec.x_scale, *spec.scales), strict=True):
        if scale == ROW:
            options[f"{name}_scaling"] = "row"
    return layer, tensors, options
