"""The opt-in check of index values that lie on the device."""

import os
import re
import subprocess
import sys
from ctypes import byref, c_void_p
from pathlib import Path

import numpy as np
import pytest
from problems import UNTOUCHED, Problem, Spec, assert_same
from runtime import Refused, Resident, call, describe

RAGGED = Spec("group_offsets", (5, 3), 16, 128, index="i64")
GROUP_TABLE = 5
WITH_THE_VARIABLE = """
import numpy as np, pytest, sys
from problems import Problem, assert_same
from runtime import Device, Refused, Resident
from test_index_check import RAGGED
device, problem = Device(sys.argv[1]), Problem(RAGGED, seed=1)
assert_same(device.solve(problem), problem.expected())
with Resident(device, problem.tensors()) as resident:
    stream = device.new_stream()
    resident.capture(stream)()
    assert_same(resident.result(stream), problem.expected())
    resident.upload("group_offsets", np.array([0, 9, 8]))
    with pytest.raises(Refused, match="is 9"):
        resident.launch()
"""


@pytest.mark.parametrize(
    ("spec", "values", "message"),
    [
        (Spec("m_indices", (128, 0), 16, 128), [0] * 64 + [1] * 64, "m_indices[64] is 1 after 0"),
        (RAGGED, [0, 9, 8], "group_offsets[1] is 9; allowed: 0 (the entry before it) to 8"),
        (Spec("masked_m", (4, 2, 1), 16, 128), [4, 2, 5], "masked_m[2] is 5; allowed: 0 to 4"),
        (Spec("k_offsets", (64, 64), 16, 8), [0, 48, 128], "k_offsets[1] is 48"),
    ],
)
def test_names_the_first_bad_value_and_launches_nothing(device, spec, values, message):
    problem = Problem(spec, seed=1)
    tensors = problem.tensors()
    with Resident(device, tensors, check_indices=1) as resident:
        resident.upload(spec.kind, np.array(values, tensors[spec.kind].dtype))
        with pytest.raises(Refused, match=re.escape(message)):
            resident.launch()
        assert (resident.result() == UNTOUCHED).all()
        resident.upload(spec.kind, tensors[spec.kind])
        resident.launch()
        assert_same(resident.result(), problem.expected())


def test_a_group_table_must_be_that_of_the_tensors(device):
    problem, table = Problem(Spec("dense", (5,), 16, 128), seed=1), np.zeros((1, 8), np.int64)
    with Resident(device, problem.tensors(), check_indices=1) as resident:
        matmul = resident.matmul
        matmul.kind, matmul.group_count = GROUP_TABLE, 1
        call("FillGroupTable", byref(matmul), c_void_p(table.ctypes.data))
        resident._allocate("table", table.nbytes)
        matmul.groups = describe({"groups": table}).groups
        matmul.groups.contents.data = resident.memory["table"]
        resident.kernel = device.kernel(matmul)
        resident.upload("table", table)
        resident.launch()
        assert_same(resident.result(), problem.expected())
        table[0, 6] = 4
        resident.upload("table", table)
        with pytest.raises(Refused, match=re.escape("group_table[0, 6] is 4; allowed: 5")):
            resident.launch()


def test_is_refused_under_capture_which_stays_valid(device):
    with Resident(device, Problem(RAGGED).tensors(), check_indices=1) as resident:
        stream = device.new_stream()
        with pytest.raises(Refused, match="cannot run under stream capture"):
            resident.capture(stream)
        device.hip_call("hipStreamEndCapture", stream, byref(c_void_p()))


def test_the_variable_checks_every_launch_but_captured_ones(target):
    done = subprocess.run(
        [sys.executable, "-c", WITH_THE_VARIABLE, target],
        cwd=Path(__file__).parent,
        env=os.environ | {"TILEGEMM_CHECK_INDICES": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert "cannot run under stream capture" in done.stderr
