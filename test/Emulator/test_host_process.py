"""The emulator inside a process that forks, is interrupted, or has little address space."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from ctypes import byref, c_uint64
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
    load,
    run,
)

ENDLESS = "s_mov_b32 s8, 0; again:; s_add_u32 s8, s8, 1; s_branch again"
STORE = "global_store_dword v1, v0, s[6:7]"
Check = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)


def start_endless_kernel(stream=None):
    configure("gfx950", limit=2 * 10**8)
    arrays = [device_array(np.zeros(64, np.uint32)) for _ in range(2)]
    launch(load(assemble("gfx950", ENDLESS)), arrays, 64, groups=1000, stream=stream)
    return arrays


def cancel(wait, *arguments, patience=0):
    answers = iter([0] * patience + [1])
    check = Check(lambda _: next(answers))
    library.tilegemmEmuSetInterruptCheck(check, None)
    try:
        with pytest.raises(HipError, match=r"^cancelled"):
            call(wait, *arguments)
    finally:
        library.tilegemmEmuSetInterruptCheck(None, None)
    assert next(answers, None) is None


@pytest.mark.parametrize("awaited", ["Device", "Stream", "Event"])
def test_an_interrupt_cancels_the_kernel_and_the_work_behind_it(awaited):
    stream, event = create("hipStreamCreate"), create("hipEventCreate")
    arrays = start_endless_kernel(stream)
    launch(load(assemble("gfx950", STORE)), arrays, 64, stream=stream)
    call("hipEventRecord", event, stream)
    arguments = {"Device": (), "Stream": (stream,), "Event": (event,)}[awaited]
    began = time.monotonic()
    cancel(f"hip{awaited}Synchronize", *arguments, patience=2)
    assert time.monotonic() - began < 5
    assert not arrays[1].any()
    assert run("gfx950", STORE)[63] == 63


def test_an_interrupt_leaves_other_streams_running():
    first, second = create("hipStreamCreate"), create("hipStreamCreate")
    start_endless_kernel(first)
    finished, total = c_uint64(), c_uint64()
    while not total.value:
        library.tilegemmEmuProgress(byref(finished), byref(total))
    start_endless_kernel(second)
    cancel("hipStreamSynchronize", second)
    assert library.hipStreamQuery(first) == 600
    cancel("hipStreamSynchronize", first)


def status_of_child(body):
    if (child := os.fork()) == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(30)
        try:
            os._exit(body())
        finally:
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def works_or_says_why():
    try:
        return 0 if run("gfx950", STORE)[63] == 63 else 1
    except HipError as error:
        return 2 if "was forked while" in str(error) else 1


def test_a_child_works_unless_a_kernel_ran_at_the_fork():
    assert works_or_says_why() == 0
    assert status_of_child(works_or_says_why) == 0
    start_endless_kernel()
    assert status_of_child(works_or_says_why) == 2
    cancel("hipDeviceSynchronize")
    assert status_of_child(works_or_says_why) == 0


def test_a_child_that_is_forked_during_other_calls_never_hangs():
    done = threading.Event()

    def keep_calling():
        while not done.is_set():
            call("hipModuleUnload", create("hipModuleLoadData", image))

    image = assemble("gfx950", STORE)
    configure("gfx950")
    thread = threading.Thread(target=keep_calling)
    thread.start()
    try:
        assert {status_of_child(works_or_says_why) for _ in range(10)} <= {0, 2}
    finally:
        done.set()
        thread.join()


def test_small_problems_need_little_address_space():
    script = f"""if True:
        import resource, numpy as np, snippets
        image = snippets.assemble("gfx950", "{STORE}")
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (300 << 20),) * 2)
        held = [snippets.device_array(np.zeros(64)) for _ in range(200)]
        assert snippets.run_image("gfx950", image)[63] == 63"""
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, check=True)
