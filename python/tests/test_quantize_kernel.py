"""The quantise kernels give the bits of the host function, on the emulator and on a GPU.

Without a GPU, its tests compile their kernels for sm_90a and are then skipped. The kernels stay in
TILEGEMM_CACHE_DIR, for a host that has no compiler.
"""

import functools
import itertools
import math
import os
import random

import numpy as np
import pytest
import torch
from reference import same_bytes, to_numpy
from torch._dynamo.testing import CompileCounterWithBackend
from torch.fx.experimental.proxy_tensor import make_fx

import tilegemm
from tilegemm._quantize_kernel import launch, precompile
from tilegemm._scalings import BLOCKS, FORMATS, ROUNDINGS

DRAWS = range(*map(int, os.environ.get("TILEGEMM_TEST_DRAWS", "30").split(":")))
TYPES = [torch.bfloat16, torch.float16, torch.float32]


class Chip:
    def __init__(self, name):
        self.name, self.device, self.target = name, "cpu", name
        if name == "gpu":
            self.device, self.target = "cuda" if torch.cuda.is_available() else "meta", None

    def precompile(self, x, scaling, form="e4m3", rounding=None, axes=(-1,), tiling=None):
        """Returns whether that is all that can be done."""
        if x.is_meta:
            rounding = rounding or ("up" if scaling == "mx" else "nearest")
            is_square = not tiling and len(axes) == 2 and scaling in ("tensor", "128x128")
            precompile(x, scaling, form, rounding, (-1,) if is_square else axes, "sm_90a", tiling)
        return x.is_meta

    def check(self, x, scaling, form="e4m3", rounding=None, axes=(-1,), tiling=None):
        """`x` is on the chip's device."""
        options = {"scale_rounding": rounding, "target": self.target}
        if self.precompile(x, scaling, form, rounding, axes, tiling):
            return
        if tiling:
            found = launch(x, scaling, form, rounding, axes, self.target, tiling)
        elif len(axes) == 2:
            found = itertools.chain(*tilegemm.quantize_both_axes(x, scaling, form, **options))
        else:
            found = tilegemm.quantize(x, scaling, form, axis=axes[0], **options)
        assert_as_host(found, x, scaling, form, rounding, axes)


def on_chips(*names):
    def decorate(test):
        @pytest.mark.parametrize("chip", list(map(Chip, names)), ids=names)
        @functools.wraps(test)
        def run(chip, **arguments):
            test(chip, **arguments)
            if chip.device == "meta":
                pytest.skip("compiled, but not run: needs a GPU")

        return run

    return decorate


on_every_chip, on_gpu = on_chips("gfx950", "gfx1250", "gpu"), on_chips("gpu")


def assert_as_host(found, x, scaling, form, rounding, axes):
    x = x.cpu()
    pairs = [tilegemm.quantize(x, scaling, form, scale_rounding=rounding, axis=a) for a in axes]
    for ours, host in zip(found, itertools.chain(*pairs), strict=True):
        case = (list(x.shape), x.dtype, scaling, form, rounding, axes)
        assert (ours.dtype, ours.shape) == (host.dtype, host.shape), case
        assert ours.is_contiguous() and (ours.numel() == 0 or same_bytes(ours, host)), case


def hard_values(shape, dtype):
    """Patches of every magnitude, with a few zeros, extremes and values that are not finite."""
    info, rows, columns = torch.finfo(dtype), shape[-2], shape[-1]
    lowest, highest = math.log2(info.tiny * info.eps) - 2, math.log2(info.max) + 1
    patches = torch.empty(*shape[:-2], rows // 40 + 1, columns // 70 + 1).uniform_(lowest, highest)
    if random.random() < 0.5:
        patches = patches.flatten()[:1].sum() + torch.randn_like(patches)
    sizes = patches.repeat_interleave(40, -2).repeat_interleave(70, -1)[..., :rows, :columns]
    x = (torch.randn(shape).double() * sizes.double().exp2()).clamp(-info.max, info.max).to(dtype)
    for value in (0.0, -0.0, info.max, -info.max, math.nan, -math.nan, math.inf, -math.inf):
        if x.numel() > 0 and random.random() < (0.5 if value == 0 else 0.15):
            count = x.numel() // 4 + 1 if value == 0 else 1
            x.view(-1)[torch.randint(x.numel(), (count,))] = value
    return x


def among_nans(x, device, gap, skip):
    """A view whose rows are `gap` apart and start at column `skip`. What lies around it is NaN."""
    padded = torch.nn.functional.pad(x, (skip, gap, 0, 1), value=math.nan).to(device)
    return padded[..., : x.shape[-2], skip : skip + x.shape[-1]]


def draw_case():
    form = random.choice(list(FORMATS))
    axes = (-1,) if form == "e2m1" else random.choice([(-1,), (-2,), (-1, -2)])
    unit = random.choice([16, 16, 16, 8, 4, 2, 2 if form == "e2m1" else 1])
    rows = random.choice([1, 2, 31, 33, 128, random.randint(1, 150), random.randint(129, 300)])
    columns = unit * random.randint(1, random.choice([40, 300, 700]) // unit)
    shape = (*random.choice([(), (), (2,), (1, 2)]), rows, columns)
    rounding = random.choice(["nearest", None, *ROUNDINGS])
    return hard_values(shape, random.choice(TYPES)), unit, (form, rounding, axes)


@pytest.mark.parametrize("seed", DRAWS)
@on_every_chip
def test_random_cases(chip, seed):
    random.seed(f"{chip.name} {seed}")
    torch.manual_seed(random.getrandbits(32))
    x, unit, options = draw_case()
    gap, skip = (unit * random.choice([0, 0, 1, 3]) + (random.random() < 0.1) for _ in range(2))
    chip.check(among_nans(x, chip.device, gap, skip), list(BLOCKS)[seed % len(BLOCKS)], *options)


@pytest.mark.parametrize("seed", DRAWS[::3])
@on_every_chip
def test_random_tilings(chip, seed):
    random.seed(f"{chip.name} {seed}")
    torch.manual_seed(random.getrandbits(32))
    x, _, (form, rounding, axes) = draw_case()
    scaling, x = list(BLOCKS)[seed % len(BLOCKS)], x.to(chip.device)
    options = scaling, form, rounding or "floor", axes
    for _ in range(10000):
        down, across, rows, run = (2 ** random.randint(0, most) for most in (7, 7, 3, 4))
        runs = random.randint(1, 3)
        if down * across * rows * runs * run > 2**14:  # It might not fit the registers.
            continue
        tiling = f"threads{down}x{across}_rows{rows}_runs{runs}x{run}"
        try:
            return chip.check(x, *options, tiling)
        except ValueError as error:
            assert f"tiling is {tiling}; allowed: " in str(error)
    pytest.fail("no tiling was accepted")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("form", FORMATS)
@on_every_chip
def test_every_16_bit_value(chip, dtype, form):
    """Each is the largest of a block, beside a random one that is up to 2^20 times smaller."""
    bits = torch.arange(2**15, dtype=torch.int32)
    step = 1 << (7 if dtype == torch.bfloat16 else 10)
    below = (bits - (torch.rand(2**15) ** 3 * 20 * step).int()).clamp(0)
    signs = torch.randint(2, (2**15, 2)) << 15
    x = (torch.stack([bits, below], 1) | signs).short().view(dtype).to(chip.device)
    for rounding in ROUNDINGS if chip.name == "gpu" else ("nearest", random.choice(ROUNDINGS[1:])):
        chip.check(x, "row", form, rounding, tiling="threads64x1_rows4_runs1x2")


@pytest.mark.parametrize(("dtype", "bits"), [(torch.bfloat16, 7), (torch.float16, 10)])
@pytest.mark.parametrize("form", ["e4m3", "e5m2"])
@on_every_chip
def test_every_pair_of_16_bit_values_that_makes_a_tie(chip, dtype, bits, form):
    """No other pair comes near enough to a tie for the kernel's shorter division to matter."""
    facts, significands = FORMATS[form], torch.arange(2**bits, 2 ** (bits + 1)).double() / 2**bits
    pairs = torch.cartesian_prod(significands, significands / 2)
    steps = torch.frexp(pairs[:, 1] / pairs[:, 0] * facts.largest)[0] * 2 ** (
        facts.mantissa_bits + 2
    )
    pairs = pairs[(steps - steps.round()).abs() < 1e-6]
    powers = (-110, 0, 127) if dtype == torch.bfloat16 else (0,)
    x = torch.cat([pairs * 2.0**power for power in powers]).to(dtype).to(chip.device)
    chip.check(x, "row", form, "nearest", tiling="threads64x1_rows4_runs1x2")


@pytest.mark.parametrize("form", FORMATS)
@on_every_chip
def test_quotients_beside_ties(chip, form):
    """One last bit of `x / scale` decides these, so the division must be correctly rounded.

    The quotient comes nearest to a tie of float32 under scales of k * 2^20 + 1 or - 1 last bits.
    """
    facts = FORMATS[form]
    near = [k * 2**20 + step for k in range(8, 17) for step in (-1, 0, 1)]
    fractions = torch.tensor(near + [random.randrange(2**23, 2**24) for _ in range(13)]).double()
    scales = torch.cat([fractions * 2.0 ** (power - 23) for power in (-126, -100, -61, 0, 108)])
    steps = 2**facts.mantissa_bits
    ties = 1 + (torch.arange(steps) + 0.5) / steps
    ties = torch.cat([ties * 2.0**power for power in (facts.largest_exponent - 1, 0)])
    centres = (scales[:, None] * ties).float().view(torch.int32)
    beside = torch.cat([centres + step for step in range(-2, 3)], 1).view(torch.float32)
    x = torch.cat([(scales[:, None] * facts.largest).float().expand(-1, 2), beside, -beside], 1)
    chip.check(x.to(chip.device), "row", form)


@pytest.mark.parametrize("scaling", ["tensor", "row", "mx"])
@on_every_chip
def test_no_elements(chip, scaling):
    for shape in ((0, 64), (3, 0), (0, 0), (0, 2, 64), (2, 0, 64), (2, 0, 3, 64)):
        chip.check(torch.ones(shape, device=chip.device), scaling, axes=(-1, -2))


@pytest.mark.parametrize(
    ("shape", "scaling", "axis"),
    [((2, 70000), "row", -1), ((1100, 40), "row", -2), ((2, 200, 600), "tensor", -1)],
)
@on_every_chip
def test_the_largest_value_is_found_in_any_tile(chip, shape, scaling, axis):
    for place in (0, math.prod(shape) // 3, -1):
        x = torch.randn(shape).bfloat16()
        x.view(-1)[place] = -50
        chip.check(x.to(chip.device), scaling, axes=(axis,))


@on_every_chip
def test_a_workgroup_takes_several_parts_of_a_matrix(chip):
    x = torch.randn(40, 60, 50).half().to(chip.device)
    chip.check(x, "tensor", rounding="nearest", tiling="threads8x8_rows1_runs1x2")


@pytest.mark.parametrize(
    ("shape", "strides"),
    [((1030, 48), (2**21, 1)), ((260, 48), (2**23, 1)), ((2, 3, 48), (2**31 + 16, 2**30 - 16, 1))],
)
@pytest.mark.parametrize("scaling", BLOCKS)
@on_every_chip
def test_rows_that_lie_past_4_gib(chip, shape, strides, scaling):
    span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    # Memory that is never touched takes no room.
    x = torch.empty(span, dtype=torch.bfloat16, device=chip.device).as_strided(shape, strides)
    chip.check(x.copy_(torch.randn(shape)), scaling, axes=(-1, -2))


@pytest.mark.parametrize("shape", [(2**19 + 256, 8192), (512, 2**23 + 2**15)])
@on_gpu
def test_results_that_pass_4_gib(chip, shape):
    if chip.precompile(torch.empty(shape, device="meta").bfloat16(), "mx", axes=(-1, -2)):
        return
    if torch.cuda.mem_get_info()[0] < 20 << 30:
        pytest.skip("needs 20 GiB of GPU memory")
    x = torch.randn(shape, dtype=torch.bfloat16, device="cuda")
    (data, scale), (down, down_scale) = tilegemm.quantize_both_axes(x, "mx")
    found = data[-32:, -64:], scale[-32:, -2:], down[-32:, -64:], down_scale[-1:, -64:]
    found = [part.view(torch.uint8).contiguous().view(part.dtype) for part in found]
    assert_as_host(found, x[-32:, -64:], "mx", "e4m3", None, (-1, -2))


@on_every_chip
def test_views_that_no_kernel_reads_in_place(chip):
    x = torch.randn(3, 2, 40, 64, device=chip.device)
    views = [x[0].mT, x[0, 0, :, ::2], x[0, 0, :1].expand(5, 64), x[0, :1].expand(3, 40, 64)]
    for view in [*views, x.transpose(0, 1), x[0]._neg_view()]:
        chip.check(view, "mx")


@pytest.mark.parametrize("form", ["e4m3", "e2m1"])
def test_numpy_arrays(form):
    x = to_numpy(torch.randn(2, 5, 64).bfloat16())
    unaligned = np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)
    for view in (x, x[::-1], x[:, ::-1], unaligned):
        found = tilegemm.quantize(view, "mx", form, target="gfx950")
        for ours, host in zip(found, tilegemm.quantize(view, "mx", form), strict=True):
            assert (ours.dtype, ours.shape, ours.tobytes()) == (
                host.dtype,
                host.shape,
                host.tobytes(),
            )


def test_only_a_target_sends_cpu_tensors_to_a_kernel():
    x = torch.randn(2, 32)
    with pytest.raises(ValueError, match="target is 'gfx1'"):
        tilegemm.quantize(x, "mx", target="gfx1")
    with pytest.raises((ValueError, tilegemm.UnavailableError), match="sm_90a"):
        tilegemm.quantize(x, "mx", target="sm_90a")
    with pytest.raises(ValueError, match="format is 'e2m1'; allowed: 'e4m3', 'e5m2'"):
        tilegemm.quantize_both_axes(x, "mx", "e2m1")
    ours = make_fx(lambda x: tilegemm.quantize_both_axes(x, "mx", target="gfx950"))(x)
    assert ours.code.count("torch.ops.tilegemm.quantize") == 1
    assert "tilegemm" not in make_fx(lambda x: tilegemm.quantize_both_axes(x, "mx"))(x).code


@pytest.mark.parametrize(
    ("scaling", "form"), [("1x128", "e5m2"), ("mx", "e2m1"), ("tensor", "e4m3")]
)
@on_every_chip
def test_one_compiled_graph_serves_any_size(chip, scaling, form):
    inputs = [torch.randn(shape, device=chip.device) for shape in ((5, 320), (9, 512))]
    if sum(chip.precompile(x, scaling, form) for x in inputs):
        return
    torch.compiler.reset()
    backend = "inductor" if chip.name == "gpu" else "aot_eager"
    counter = CompileCounterWithBackend(backend)

    @torch.compile(backend=counter, fullgraph=True, dynamic=True)
    def compiled(x):
        return tilegemm.quantize(-x, scaling, form, target=chip.target)

    for x in inputs:
        assert_as_host(compiled(x), -x, scaling, form, None, (-1,))
    assert counter.frame_count == 1


@on_every_chip
def test_the_op_describes_its_results_truly(chip):
    x = torch.randn(2, 40, 64, device=chip.device)
    if chip.precompile(x, "mx", axes=(-1, -2)) & chip.precompile(x.transpose(0, 1), "row"):
        return
    arguments = x, "mx", "e4m3", "up", [-1, -2], chip.target
    torch.library.opcheck(torch.ops.tilegemm.quantize, arguments, test_utils="test_faketensor")
    mapped = torch.vmap(lambda x: tilegemm.quantize(x, "row", target=chip.target), in_dims=1)
    assert_as_host(mapped(x), x.transpose(0, 1), "row", "e4m3", None, (-1,))


@pytest.mark.parametrize("scaling", BLOCKS)
@on_gpu
def test_a_captured_call_reads_its_input_at_each_replay(chip, scaling):
    x = torch.zeros(700, 1024, dtype=torch.bfloat16, device=chip.device)
    if chip.precompile(x, scaling, axes=(-1, -2)):
        return
    tilegemm.quantize_both_axes(x, scaling)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = [*itertools.chain(*tilegemm.quantize_both_axes(x, scaling))]
    for size in (100, 0.01):
        x.normal_(0, size)
        graph.replay()
        assert_as_host(found, x, scaling, "e4m3", None, (-1, -2))


@on_gpu
def test_a_launch_is_on_the_current_stream(chip):
    x = torch.zeros(700, 1024, device=chip.device)
    if chip.precompile(x, "tensor"):
        return
    tilegemm.quantize(x, "tensor")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        found = tilegemm.quantize(x.normal_(), "tensor")
        assert_as_host(found, x, "tensor", "e4m3", None, (-1,))
