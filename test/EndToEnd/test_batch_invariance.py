"""With batch_invariant, a row's bits depend on that row and the weights alone.

The values are real ones, whose sums round, so that any change of order shows.
TILEGEMM_INVARIANCE_DRAWS gives the property test more draws.
"""

import os
import random
from ctypes import byref

import numpy as np
import pytest
from problems import DTYPES, MX, SCALINGS, Problem, Scale, Spec, encode, scale_shape
from runtime import Device, Refused, call, describe, select_config

DRAWS = int(os.environ.get("TILEGEMM_INVARIANCE_DRAWS", "2"))
ON, OFF = 1, 2
GROUPS = 3
BY_ROW = [SCALINGS[name] for name in ("block", "row", "mx", "tensor", "none")]
BY_ROW += [(Scale("f32", 1, 128), Scale("f32", 1, 128)), (SCALINGS["row"][0], SCALINGS["block"][1])]
TILES = ["t16x64", "t32x128", "t64x64", "t64x128", "t128x128", "t128x256", "t256x128"]


class Pool:
    """Rows that each belong to one group, and the groups' weights."""

    def __init__(self, seed, target):
        pick = random.Random(f"{target} {seed}").choice
        self.rng = rng = np.random.default_rng(seed)
        formats = ["e4m3", "e5m2"] + ([] if target == "sm_90a" else ["e2m1"])
        scales = BY_ROW[seed % len(BY_ROW)]
        n, k = pick([128, 272, 384]), pick([512, 1184, 2048])
        self.k = k
        self.groups = rng.integers(0, GROUPS, 300)
        self.tensors = {"bias": rng.normal(size=(GROUPS, n)).astype(np.float32)}
        for name, shape, scale in zip("ab", ((300, k), (GROUPS, n, k)), scales, strict=True):
            self.tensors[name] = encode(rng.normal(size=shape), pick(formats))
            if scale:
                values = 2 ** rng.uniform(-6, 6, scale_shape(scale, shape))
                self.tensors[f"{name}_scale"] = values.astype(DTYPES[scale.type])

    def widen(self):
        """Makes it a product of BF16 by MXFP4."""
        shape = (*self.tensors["bias"].shape, self.k)
        powers = 2.0 ** self.rng.integers(-6, 6, scale_shape(MX, shape))
        self.tensors.pop("a_scale", None)
        self.tensors |= {
            "a": encode(self.rng.normal(size=(300, self.k)), "bf16"),
            "b": encode(self.rng.normal(size=shape), "e2m1"),
            "b_scale": powers.astype(DTYPES[MX.type]),
        }

    def multiply(self, device, rows, **options):
        """The bits of those rows' results, in their order."""
        order = np.argsort(self.groups[rows], kind="stable")
        tensors = dict(self.tensors)
        for name in "a", "a_scale":
            if name in tensors and tensors[name].ndim == 2:
                tensors[name] = tensors[name][rows[order]]
        counts = np.bincount(self.groups[rows], minlength=GROUPS)
        tensors["group_offsets"] = np.cumsum([0, *counts], dtype=np.int32)
        tensors["out"] = np.zeros((len(rows), tensors["bias"].shape[1]), np.float32)
        return device.run(tensors, **options).view(np.uint32)[np.argsort(order)]


def check_draw(device, seed, is_widened=False):
    pool = Pool(seed, device.target)
    if is_widened:
        pool.widen()
    whole = pool.multiply(device, np.arange(300), batch_invariant=ON)
    assert np.isfinite(whole.view(np.float32)).all()
    compared = 0
    batches = [(1, {}), (40, {"max_workgroups": 3})]
    batches += [(150, {"config": str(tile)}) for tile in pool.rng.choice(TILES, 2, replace=False)]
    for m, options in batches:
        rows = pool.rng.choice(300, m, replace=False)
        try:
            found = pool.multiply(device, rows, batch_invariant=ON, **options)
        except Refused:
            assert "config" in options
            continue
        np.testing.assert_array_equal(found, whole[rows], f"{m} rows with {options}")
        compared += 1
    assert compared >= 2


@pytest.mark.parametrize("seed", range(DRAWS))
def test_a_row_keeps_its_bits(device, seed):
    check_draw(device, seed)


@pytest.mark.parametrize("seed", range(DRAWS))
def test_a_row_keeps_its_bits_on_an_h100(seed):
    try:
        device = Device("sm_90a", "gpu")
    except Refused as refusal:
        pytest.skip(f"needs an H100: {refusal}")
    check_draw(device, seed)
    check_draw(device, seed, is_widened=True)


def test_a_widened_row_keeps_its_bits(device):
    check_draw(device, 0, is_widened=True)


def test_warps_do_not_multiply_on_their_own():
    spec = Spec("group_offsets", (2,) * 8, 256, 1024, (None, MX), "bf16", "e2m1")
    tensors = Problem(spec).tensors()
    assert "warpmma" in select_config(describe(tensors, batch_invariant=OFF), "sm_90a")
    assert "roles" in select_config(describe(tensors, batch_invariant=ON), "sm_90a")
    with pytest.raises(Refused, match="warpmma, which sums K in an order of its own"):
        select_config(describe(tensors, config="warpmma", batch_invariant=ON), "sm_90a")


def test_these_values_show_a_split_of_k(device):
    pool, rows = Pool(0, device.target), np.arange(5)
    split = pool.multiply(device, rows, config="splitk2", batch_invariant=OFF)
    assert (split != pool.multiply(device, rows, batch_invariant=ON)).any()


@pytest.mark.parametrize("target", ["gfx950", "gfx1250", "sm_90a"])
def test_no_config_splits_k(target):
    tensors = Problem(Spec("dense", (4,), 64, 32768)).tensors()
    assert "_splitk" in select_config(describe(tensors, batch_invariant=OFF), target)
    for cap in 0, 8:
        config = select_config(describe(tensors, batch_invariant=ON, max_workgroups=cap), target)
        assert "_tiles_" in config or "_walk_" in config


def test_a_split_of_k_is_refused(device):
    tensors = Problem(Spec("dense", (4,), 64, 512)).tensors()
    with pytest.raises(Refused, match="the work split is stream-k; allowed with batch_invariant"):
        device.kernel(describe(tensors, batch_invariant=ON, work_split="stream-k"))
    kernel = device.kernel(describe(tensors, config="splitk2", batch_invariant=OFF))
    with pytest.raises(Refused, match="the kernel's work split is split-k; allowed with batch_inv"):
        call("RunOnHostTensors", kernel, byref(describe(tensors, batch_invariant=ON)))
    with pytest.raises(Refused, match="batchInvariant is 3; allowed: a TileGemmSwitch"):
        device.kernel(describe(tensors, batch_invariant=3))


def test_the_flag_and_the_variable_reach_the_tools(commands):
    path = commands.save(Problem(Spec("dense", (4,), 64, 32768)).tensors())
    commands.call("gemm-compile", path, "--emit=gemm", "-o", "product.mlir")
    for flags, variable in (["--batch-invariant"], "0"), ([], "1"):
        commands.environment["TILEGEMM_BATCH_INVARIANT"] = variable
        commands.call("gemm-compile", path, "--emit=asm", *flags)
        assert "_tiles_" in commands.stdout and "splitk" not in commands.stdout
        message = commands.refuse(commands.folder / "product.mlir", *flags, tool="gemm-compile")
        assert "allowed with batch_invariant" in message
