"""The runtime inside a process that forks or is interrupted, and on mostly idle problems."""

import ctypes
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from problems import Problem, Spec, assert_same
from runtime import Device, KernelFault, Refused, library

Check = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
SMALL = Problem(Spec("dense", (3,), 16, 128), seed=0)


@pytest.fixture(scope="module")
def emulator(target):
    return Device(target, "emulator")


def run_long_kernel(emulator, check):
    """Calls `check` while it waits for a kernel that takes seconds."""
    operand = np.zeros((4096, 4096), SMALL.tensors()["a"].dtype)
    callback = Check(check)
    library().tilegemmSetInterruptCheck(emulator.handle, callback, None)
    try:
        with pytest.raises(KernelFault, match="cancelled"):
            emulator.run({"a": operand, "b": operand, "out": np.zeros((4096, 4096), np.float32)})
    finally:
        library().tilegemmSetInterruptCheck(emulator.handle, None, None)


def outcome_in_child(emulator):
    if (child := os.fork()) == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(60)
        try:
            assert_same(emulator.solve(SMALL), SMALL.expected())
            os._exit(0)
        except Refused as error:
            os._exit(1 if "forked during another thread's call" in str(error) else 2)
        finally:
            os._exit(2)
    return ("works", "refuses", "fails")[os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])]


def test_a_fork_during_a_kernel_is_refused_and_one_after_its_cancellation_works(emulator):
    outcomes = []

    def fork_on_another_thread(_):
        with ThreadPoolExecutor(1) as pool:
            outcomes.append(pool.submit(outcome_in_child, emulator).result())
        return 1

    run_long_kernel(emulator, fork_on_another_thread)
    assert [*outcomes, outcome_in_child(emulator)] == ["refuses", "works"]


@pytest.mark.parametrize("config", ["t16x16_tiles", "t16x16_walk", "t16x16_splitk2"])
def test_idle_masked_groups_start_no_workgroups(emulator, config):
    groups, live = 10**5, {7: 8, 54321: 20, 99999: 1}
    dtype, rng = SMALL.tensors()["a"].dtype, np.random.default_rng(0)
    a, b = np.zeros((groups, 20, 256), dtype), np.zeros((groups, 24, 256), dtype)
    masks, out = np.zeros(groups, np.int32), np.zeros((groups, 20, 24), np.float32)
    for group, rows in live.items():
        masks[group] = rows
        a[group], b[group] = rng.integers(-3, 4, (20, 256)), rng.integers(-3, 4, (24, 256))
    emulator.run({"a": a, "b": b, "masked_m": masks, "out": out}, config=config)
    for group, rows in live.items():
        assert_same(out[group, :rows], a[group, :rows].astype("f4") @ b[group].astype("f4").T)
    emulator.hip.tilegemmEmuLastReport.restype = ctypes.c_char_p
    grid = json.loads(emulator.hip.tilegemmEmuLastReport())["grid"]
    assert grid == [16 if "splitk2" in config else 8, 1, 1]
