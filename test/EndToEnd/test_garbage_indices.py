"""A kernel that is given bad index values ends, and stays inside its buffers."""

import numpy as np
import pytest
from problems import SCALINGS, Problem, Spec, assert_same
from runtime import Resident

SPECS = {
    "group_offsets": Spec("group_offsets", (40, 3, 0, 70), 40, 256, SCALINGS["block"], index="i64"),
    "m_indices": Spec("m_indices", (130, 3), 40, 256, SCALINGS["mx"], bias="f32", spare=5),
    "masked_m": Spec("masked_m", (40, 3, 0), 40, 256, SCALINGS["row"], bias="bf16", index="i64"),
    "k_offsets": Spec("k_offsets", (128, 32, 96), 48, 32, SCALINGS["mx"], layout="tn"),
}


def garbage(rng, valid):
    limits = np.iinfo(valid.dtype)
    extremes = [limits.min, limits.max, -1, -2, 0, 1, 2**31 - 1, -(2**31), limits.max // 2 + 1]
    yield from (np.full_like(valid, value) for value in extremes)
    yield valid[::-1].copy()
    yield np.resize([0, valid.max()], valid.shape).astype(valid.dtype)
    for _ in range(4):
        yield rng.choice(extremes, valid.shape).astype(valid.dtype)
        yield rng.integers(-3, 2 * valid.max() + 3, valid.shape, valid.dtype)
        yield rng.integers(limits.min, limits.max, valid.shape, valid.dtype)


@pytest.fixture(autouse=True)
def allow_races(device):
    """Groups that overlap race for their rows. A wild access or a deadlock is still a fault."""
    if not device.is_emulator:
        pytest.skip("only the emulator notices an access just outside a buffer")
    device.hip_call("tilegemmEmuSetOption", b"checks", b"off")
    yield
    device.hip_call("tilegemmEmuSetOption", b"checks", b"on")


@pytest.mark.parametrize("split", ["tiles", "walk", "splitk2", "streamk"])
@pytest.mark.parametrize("kind", SPECS)
def test_garbage(device, kind, split):
    problem = Problem(SPECS[kind], seed=1)
    tensors = problem.tensors()
    options = {"layout": problem.spec.layout, "config": f"t32x64x128_{split}"}
    cap = 5 if split in ("walk", "streamk") else 0
    with Resident(device, tensors, max_workgroups=cap, **options) as resident:
        for values in garbage(np.random.default_rng(0), tensors[kind]):
            print(kind, "=", values)
            resident.upload(kind, values)
            resident.launch()
            device.synchronize()
        for name in (kind, "out"):
            resident.upload(name, tensors[name])
        resident.launch()
        assert_same(resident.result(), problem.expected())
