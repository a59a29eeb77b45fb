"""The emulator as a HIP library."""

import ctypes
import mmap
import os
import subprocess
import sys
import threading
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest
from snippets import (
    HipError,
    assemble,
    call,
    configure,
    create,
    device_array,
    launch,
    library,
    link,
    load,
    report,
    run_image,
)

# second = 2 * second + first
STEP = """global_load_dword v8, v1, s[4:5]; global_load_dword v9, v1, s[6:7]; s_waitcnt vmcnt(0)
    v_lshl_add_u32 v8, v9, 1, v8; global_store_dword v1, v8, s[6:7]"""
AWAIT_FLAG = """v_mov_b32 v2, 0; again:; global_load_dword v8, v2, s[4:5] sc1; s_waitcnt vmcnt(0)
    v_cmp_eq_u32 vcc, 0, v8; s_cbranch_vccnz again; global_store_dword v1, v8, s[6:7]"""
NON_BLOCKING = 1


@pytest.fixture(autouse=True)
def gfx950():
    configure("gfx950")


def words(value):
    return device_array(np.full(64, value, np.uint32))


def pointer(array):
    return c_void_p(array.ctypes.data)


def refused(status, text, function, *arguments, **keywords):
    with pytest.raises(HipError, match=text) as raised:
        function(*arguments, **keywords)
    assert raised.value.status == status


@pytest.mark.parametrize(("target", "lanes"), [("gfx950", 64), ("gfx1250", 32)])
def test_the_environment_names_the_chip(target, lanes):
    script = """if True:
        import ctypes, snippets
        properties, lanes = ctypes.create_string_buffer(1472), ctypes.c_int()
        snippets.call("hipGetDevicePropertiesR0600", properties, 0)
        snippets.call("hipDeviceGetAttribute", ctypes.byref(lanes), 87, 0)
        print(properties[1160:1416].rstrip(bytes(1)).decode(), lanes.value)"""
    environment = os.environ | {"TILEGEMM_EMU_TARGET": target, "PYTHONPATH": Path(__file__).parent}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.split() == [target, str(lanes)]


def test_a_bad_option_names_the_allowed_values():
    refused(1, "'gfx942'; it must be one of gfx950, gfx1250", configure, "gfx942")
    refused(1, "seed is 'x'", configure, "gfx950", seed="x")


def test_kernel_params_follow_the_metadata():
    source = """define amdgpu_kernel void @kernel(i8 %a, ptr addrspace(1) %out, i32 inreg %b) {
          %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
          %groups = load i32, ptr addrspace(4) %hidden
          %wide = zext i8 %a to i32
          %product = mul i32 %wide, %b
          %sum = add i32 %product, %groups
          store i32 %sum, ptr addrspace(1) %out
          ret void
        }"""
    kernel = load(link(["llc", "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx950"], source))
    out = words(0)
    values = ctypes.c_uint8(7), pointer(out), ctypes.c_int(100)
    parameters = (c_void_p * 3)(*map(ctypes.addressof, values))
    call("hipModuleLaunchKernel", kernel, 5, 1, 1, 1, 1, 1, 0, None, parameters, None)
    call("hipDeviceSynchronize")
    assert out[0] == 705


def test_a_launch_over_the_limits_is_refused():
    arrays = words(0), words(0)
    kernel = load(assemble("gfx950", STEP))
    refused(701, "167936 bytes of LDS", launch, kernel, arrays, 64, dynamic_lds=163840)
    refused(701, "160 vector registers in each of 16 waves", launch, kernel, arrays, 1024)
    refused(9, "each axis needs 1 to 1024", launch, kernel, arrays, 64, groups=0)
    refused(9, "gfx950 allows 1 to 1", launch, kernel, arrays, 64, groups=2, cluster=2)
    configure("gfx1250")
    kernel = load(assemble("gfx1250", "s_nop 0"))
    refused(9, "whole clusters", launch, kernel, arrays, 32, groups=3, cluster=2)


def test_the_wrong_chip_or_name_is_refused():
    refused(209, "for gfx1250, but the emulated chip is gfx950", load, assemble("gfx1250", ""))
    module = create("hipModuleLoadData", assemble("gfx950", ""))
    refused(500, "no kernel other; it has kernel", create, "hipModuleGetFunction", module, b"other")
    kernel = create("hipModuleGetFunction", module, b"kernel")
    call("hipModuleUnload", module)
    refused(400, "not a live function", launch, kernel, (words(0), words(0)), 64)


def test_a_truncated_code_object_is_refused(tmp_path):
    image, path = assemble("gfx950", STEP), tmp_path / "cut.co"
    memory = mmap.mmap(-1, 3 * mmap.PAGESIZE)
    end = ctypes.addressof(ctypes.c_char.from_buffer(memory)) + 2 * mmap.PAGESIZE
    assert ctypes.CDLL(None).mprotect(c_void_p(end), mmap.PAGESIZE, 0) == 0
    for size in (*range(0, len(image), 97), len(image) - 1):
        path.write_bytes(image[:size])
        refused(200, "truncated", create, "hipModuleLoad", bytes(path))
        ctypes.memmove(end - size, image, size)
        refused(200, "truncated", create, "hipModuleLoadData", c_void_p(end - size))


def test_a_damaged_code_object_never_crashes():
    image, rng = np.frombuffer(assemble("gfx950", STEP), np.uint8), np.random.default_rng(0)
    outcomes = set()
    for _ in range(400):
        damaged = np.concatenate([image, np.zeros(1 << 16, np.uint8)])
        damaged[rng.choice(np.flatnonzero(image), 2)] = rng.integers(0, 256, 2)
        try:
            run_image("gfx950", damaged.tobytes())
            outcomes.add(0)
        except HipError as error:
            outcomes.add(error.status)
    assert {0, 200, 719} <= outcomes


def test_copies_and_fills_stay_inside_allocations():
    array, host = words(0), np.arange(65, dtype=np.uint32)
    call("hipMemcpy", pointer(array), pointer(host), c_size_t(256), 1)
    call("hipMemsetD32", pointer(array), 9, c_size_t(2))
    assert list(array[:4]) == [9, 9, 2, 3]
    refused(1, "only 256", call, "hipMemcpy", pointer(array), pointer(host), c_size_t(260), 1)
    refused(1, "in no allocation", call, "hipMemset", pointer(host), 0, c_size_t(4))
    refused(2, "are free", create, "hipMalloc", c_size_t(1 << 50))
    assert (library.hipGetLastError(), library.hipGetLastError()) == (2, 0)


def test_a_huge_allocation_costs_only_what_is_touched():
    size = 100 << 30
    huge = create("hipMalloc", c_size_t(size))
    last = np.ctypeslib.as_array((ctypes.c_uint32 * 64).from_address(huge.value + size - 256))
    launch(load(assemble("gfx950", STEP)), (words(5), last), 64)
    call("hipDeviceSynchronize")
    assert (last == 5).all()
    call("hipFree", huge)


def test_threads_may_register_overlapping_host_memory():
    kernel, shared = load(assemble("gfx950", STEP)), np.arange(72, dtype=np.uint32)
    results = {}

    def work(index):
        stream = create("hipStreamCreateWithFlags", NON_BLOCKING)
        arrays = shared[index:], np.zeros(64, np.uint32)
        for array in arrays:
            call("hipHostRegister", pointer(array), c_size_t(256), 0)
        launch(kernel, arrays, 64, stream=stream)
        call("hipStreamSynchronize", stream)
        for array in arrays:
            call("hipHostUnregister", pointer(array))
        results[index] = arrays[1][0]

    threads = [threading.Thread(target=work, args=(index,)) for index in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {index: index for index in range(8)}
    refused(713, "no registered range", call, "hipHostUnregister", pointer(shared))


def test_a_fault_drops_later_work_and_is_returned_once(capfd):
    kernel, out = load(assemble("gfx950", STEP)), words(0)
    launch(kernel, (np.zeros(64, np.uint32), out), 64)
    launch(kernel, (words(1), out), 64)
    refused(700, "outside every allocation", call, "hipStreamSynchronize", None)
    assert "error: illegal address" in capfd.readouterr().err
    assert (out == 0).all()
    launch(kernel, (words(1), out), 64)
    call("hipDeviceSynchronize")
    assert (out == 1).all()


def test_streams_interleave_on_one_thread():
    configure("gfx950", threads=1)
    first, second = (create("hipStreamCreateWithFlags", NON_BLOCKING) for _ in range(2))
    flag, out, event = words(0), words(0), create("hipEventCreate")
    kernel, step = load(assemble("gfx950", AWAIT_FLAG)), load(assemble("gfx950", STEP))
    third, one = create("hipStreamCreateWithFlags", NON_BLOCKING), words(1)

    launch(kernel, (flag, out), 64, stream=first)
    call("hipEventRecord", event, first)
    call("hipStreamWaitEvent", third, event, 0)
    launch(step, (one, out), 64, stream=third)
    assert library.hipEventQuery(event) == library.hipStreamQuery(third) == 600
    call("hipMemsetD32Async", pointer(flag), 4, c_size_t(1), second)
    call("hipStreamSynchronize", third)
    assert (out == 9).all()


def test_a_graph_replays_what_was_captured_on_two_streams():
    main, side = create("hipStreamCreate"), create("hipStreamCreate")
    kernel, event = load(assemble("gfx950", STEP)), create("hipEventCreate")
    addend, out, graph = words(0), words(0), c_void_p()
    call("hipStreamBeginCapture", main, 0)
    call("hipMemsetD32Async", pointer(addend), 3, c_size_t(64), main)
    call("hipEventRecord", event, main)
    call("hipStreamWaitEvent", side, event, 0)
    launch(kernel, (addend, out), 64, stream=side)
    call("hipEventRecord", event, side)
    call("hipStreamWaitEvent", main, event, 0)
    call("hipStreamEndCapture", main, byref(graph))
    call("hipDeviceSynchronize")
    assert (out == 0).all()

    executable = create("hipGraphInstantiate", graph, None, None, c_size_t(0))
    call("hipGraphDestroy", graph)
    for _ in range(3):
        call("hipGraphLaunch", executable, main)
    call("hipStreamSynchronize", main)
    assert (out == 21).all()


def test_synchronising_spoils_a_capture():
    stream = create("hipStreamCreate")
    call("hipStreamBeginCapture", stream, 0)
    refused(900, "while it is captured", call, "hipStreamSynchronize", stream)
    refused(901, "spoilt", call, "hipStreamEndCapture", stream, byref(c_void_p()))


def test_the_report_gives_resources_and_counts():
    run_image("gfx950", assemble("gfx950", STEP, lds=50_000), waves=2)
    got = report()
    assert got["registers"] == {"vgprs": 128, "agprs": 32, "sgprs": 0}
    assert got["occupancy"] == {"workgroups_per_cu": 3, "waves_per_simd": 2, "limited_by": "lds"}
    assert got["instructions"]["by_mnemonic"]["global_load_dword"] == 4
    assert got["instructions"]["total"] == sum(row["count"] for row in got["by_address"])
    assert got["global"] == {"bytes_read": 2 * (512 + 16), "bytes_written": 512}
