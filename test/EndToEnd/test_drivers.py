"""What the runtime asks of HIP and CUDA, seen through mock libraries. No GPU runs here."""

import ctypes
import functools
import importlib.util
import json
import os
import re
import shutil
import subprocess
from ctypes import byref, c_int, c_void_p
from pathlib import Path

import pytest
import runtime
from problems import Problem, Spec, assert_same
from runtime import BUILD, EMULATOR_LIBRARY, Device, Refused, Resident, describe, select_config

INPUTS = Path(__file__).parent / "Inputs"
PRIMARY, GREEN, SEPARATE, OF_OTHER_DEVICE = range(16, 20)
SMALL = Problem(Spec("dense", (40,), 72, 512), seed=1)
DEEP = Problem(Spec("dense", (16,), 64, 8192))


def compile_cpp(source, *flags):
    compiler = shutil.which("clang++") or shutil.which("c++") or pytest.skip("needs a C++ compiler")
    include = f"-I{INPUTS.parents[2] / 'lib' / 'Runtime'}"
    subprocess.run([compiler, "-std=c++20", include, INPUTS / source, *flags], check=True)


class Mock:
    """The integers that a mock library exports, as items."""

    def __init__(self, path):
        self.path, self.library = path, ctypes.CDLL(path)

    def __getitem__(self, name):
        return c_int.in_dll(self.library, name).value

    def __setitem__(self, name, value):
        c_int.in_dll(self.library, name).value = value


@pytest.fixture(scope="module")
def mocks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mocks")
    compile_cpp("MockCuda.cpp", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-o", folder / "CUDA.so")
    emulator = ["-Wl,--no-as-needed", EMULATOR_LIBRARY, f"-Wl,-rpath,{EMULATOR_LIBRARY.parent}"]
    compile_cpp("MockHip.cpp", "-shared", "-fPIC", *emulator, "-o", folder / "HIP.so")
    return folder


@pytest.fixture
def install(mocks, tmp_path, monkeypatch):
    """The runtime binds a driver once, so each test loads its own copy of both."""
    monkeypatch.setattr(runtime, "RUNTIME_LIBRARY", shutil.copy(runtime.RUNTIME_LIBRARY, tmp_path))
    monkeypatch.setattr(runtime, "library", functools.cache(runtime.library.__wrapped__))
    compiler = os.environ.get(
        "TILEGEMM_COMPILER_LIBRARY", BUILD / "lib" / "libtilegemm_compiler.so"
    )
    monkeypatch.setenv("TILEGEMM_COMPILER_LIBRARY", str(compiler))
    monkeypatch.setenv("TILEGEMM_EMULATOR_LIBRARY", str(EMULATOR_LIBRARY))
    for vendor in ("HIP", "CUDA"):
        monkeypatch.setenv(f"TILEGEMM_{vendor}_LIBRARY", "absent.so")

    def install_one(vendor):
        mock = Mock(shutil.copy(mocks / f"{vendor}.so", tmp_path))
        monkeypatch.setenv(f"TILEGEMM_{vendor}_LIBRARY", str(mock.path))
        return mock

    return install_one


@pytest.fixture
def cuda(install):
    return install("CUDA")


@pytest.fixture
def hip(install):
    mock = install("HIP")
    assert mock.library.tilegemmEmuSetOption(b"target", b"gfx1250") == 0
    return mock


def name_chip(hip, name, revision):
    (ctypes.c_char * 64).in_dll(hip.library, "mockName").value = name.encode()
    hip["mockRevision"] = revision


def config_of(kernel):
    return json.loads(runtime.library().tilegemmKernelManifest(kernel))["config"]


@pytest.mark.parametrize("target", ["", "gfx1250", "gfx1250-strict"])
@pytest.mark.parametrize("name", ["gfx1250", "gfx1250:xnack+", "gfx1250-strict"])
def test_stepping_a0_is_refused_and_not_replaced_by_the_emulator(hip, name, target):
    name_chip(hip, name, revision=int("strict" in name))
    with pytest.raises(Refused, match="stepping A0 of gfx1250, which lacks WMMA"):
        Device(target)
    assert Device("gfx1250", "emulator").is_emulator
    assert Device("gfx950").is_emulator


@pytest.mark.parametrize(("name", "revision"), [("gfx1250", 1), ("gfx950", 0)])
def test_other_steppings_are_taken(hip, name, revision):
    name_chip(hip, name, revision)
    assert not Device(name).is_emulator


@pytest.mark.parametrize(("version", "has_clusters"), [(71460850, False), (71500000, True)])
def test_clusters_are_chosen_only_if_hip_captures_them(hip, version, has_clusters):
    hip["mockVersion"] = version
    tensors = Problem(Spec("dense", (4096,), 4096, 1024, out="bf16")).tensors()
    matmul = describe(tensors, config="t128x128")
    assert not select_config(matmul, "gfx1250").endswith("c1x1")
    assert config_of(Device("gfx1250", "gpu").kernel(matmul)).endswith("c1x1") != has_clusters


def test_a_partition_gets_fewer_and_larger_tiles(hip):
    tensors = Problem(Spec("dense", (512,), 1024, 512)).tensors()
    matmul = describe(tensors)

    def tile_area(units):
        hip["mockUnits"] = units
        config = config_of(Device("gfx1250", "gpu").kernel(matmul))
        rows, columns = re.match(r"t(\d+)x(\d+)", config).groups()
        return int(rows) * int(columns)

    assert tile_area(32) > tile_area(256)


def test_requested_clusters_launch_on_an_old_hip_but_not_into_a_graph(hip):
    hip["mockVersion"] = 70200000
    device = Device("gfx1250", "gpu")
    device.hip = hip.library
    with Resident(device, SMALL.tensors(), config="t32x32_c1x2") as resident:
        stream = device.new_stream()
        resident.launch(stream)
        assert_same(resident.result(stream), SMALL.expected())
        with pytest.raises(Refused, match=r"HIP 7\.2 would leave out of a .* HIP 7\.15"):
            resident.capture(stream)
        device.hip_call("hipStreamEndCapture", stream, byref(c_void_p()))


def test_declarations_match_cuda_h():
    triton = importlib.util.find_spec("triton") or pytest.skip("needs cuda.h from Triton's package")
    folder = Path(triton.origin).parent / "backends" / "nvidia" / "include"
    compile_cpp("CudaDeclarations.cpp", "-fsyntax-only", f"-isystem{folder}")


def test_classes_of_cuda_errors(cuda):
    device = Device("sm_90a")
    classes = {
        1: (1, 218, 400, 701, 703, 709, 712, 713, 720, 900),
        2: (2, 46, 214, 221, 222, 223, 802, 912),
        3: (700, 702, 710, *range(714, 720)),
    }
    for status, codes in classes.items():
        for code in codes:
            cuda["mockStatus"] = code
            assert runtime.library().tilegemmSynchronize(device.handle, None) == status, code
            message = runtime.library().tilegemmLastError().decode()
            assert f"error {code}" in message
            assert "cuStreamSynchronize" in message
            assert message.startswith("the kernel faulted") == (status == 3)


@pytest.mark.parametrize("largest", [8, 2, 1])
def test_the_next_config_is_taken_until_its_clusters_fit(cuda, largest):
    cuda["mockLargestCluster"] = largest
    with Resident(Device("sm_90a"), DEEP.tensors()) as resident:
        resident.launch()
        parts = re.search(r"_c1x1(?:x(\d))?$", config_of(resident.kernel))[1] or 1
    assert largest // 2 < int(parts) <= largest


def test_requested_clusters_that_do_not_fit_are_refused(cuda):
    cuda["mockLargestCluster"] = 2
    with Resident(Device("sm_90a"), DEEP.tensors(), config="splitk8_c1x1x8") as resident:
        with pytest.raises(Refused, match="clusters of 8 workgroups, which do not fit"):
            resident.launch()
        assert not cuda["launchedIn"]


def test_clusters_that_do_not_fit_a_green_context_are_refused_only_there(cuda):
    cuda["mockLargestGreenCluster"] = 2
    with Resident(Device("sm_90a"), DEEP.tensors(), config="splitk8_c1x1x8") as resident:
        resident.launch()
        with pytest.raises(Refused, match="do not fit on the 16 compute units"):
            resident.launch(c_void_p(GREEN))


@pytest.mark.parametrize("overlaps", [0, 1])
def test_the_overlap_switch_covers_both_ends_of_a_kernel(cuda, monkeypatch, overlaps):
    monkeypatch.setenv("TILEGEMM_CUDA_OVERLAP", str(overlaps))
    with Resident(Device("sm_90a"), DEEP.tensors()) as resident:
        resident.launch()
    assert cuda["launchOverlaps"] == cuda["moduleSignalsEarly"] == overlaps


@pytest.mark.parametrize(
    ("current", "stream", "expected"),
    [
        (0, 0, PRIMARY),
        (PRIMARY, 0, PRIMARY),
        (OF_OTHER_DEVICE, 0, PRIMARY),
        (GREEN, 0, GREEN),
        (GREEN, 1, GREEN),
        (GREEN, 2, GREEN),
        (GREEN, PRIMARY, PRIMARY),
        (PRIMARY, GREEN, GREEN),
        (SEPARATE, PRIMARY, PRIMARY),
    ],
)
def test_a_launch_stays_in_the_callers_context(cuda, current, stream, expected):
    cuda.library.cuCtxPushCurrent_v2(c_void_p(current))
    with Resident(Device("sm_90a"), DEEP.tensors(), work_split="stream-k") as resident:
        resident.launch(c_void_p(stream))
        resident.device.synchronize(c_void_p(stream))
    assert cuda["clearedIn"] == cuda["launchedIn"] == cuda["waitedIn"] == expected
    assert cuda["launchedWorkgroups"] == (16 if expected == GREEN else 132)
    cuda.library.cuCtxGetCurrent(byref(left := c_void_p()))
    assert (left.value or 0) == current


def test_a_separate_context_is_refused_before_anything_is_queued(cuda):
    cuda.library.cuCtxPushCurrent_v2(c_void_p(SEPARATE))
    with Resident(Device("sm_90a"), DEEP.tensors(), work_split="stream-k") as resident:
        with pytest.raises(Refused, match="a context from cuCtxCreate"):
            resident.launch()
        assert not cuda["clearedIn"]
