"""The interpreter may be interrupted, exit or fork while another thread is inside a call."""

import os
import signal
import subprocess
import sys
import time

import pytest

# Without torch, so that it starts quickly.
PROGRAM = """
import os, sys, threading, time, warnings
sys.modules["torch"] = None
import ml_dtypes, numpy, tilegemm

warnings.simplefilter("ignore")
a = numpy.ones((256, 1024), ml_dtypes.float8_e4m3fn)
if sys.argv[1] != "compiling":
    tilegemm.matmul(a, a)

def work():
    while True:
        tilegemm.matmul(a, a)

class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.5)

threading.Thread(target=work, daemon=True).start()
time.sleep(0.05)
if sys.argv[1] == "returning":
    sys.modules["slow"] = Slow()
if sys.argv[1] == "forking" and (child := os.fork()):
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
sys.exit(7)
"""


@pytest.mark.parametrize("moment", ["compiling", "running", "returning", "forking"])
def test_a_daemon_thread_does_not_change_how_the_process_ends(moment, tmp_path):
    cache = {"TILEGEMM_CACHE_DIR": str(tmp_path)} if moment == "compiling" else {}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, moment],
        env=os.environ | cache,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (done.returncode, done.stderr) == (7, "")


# The long product would take minutes. It uses the kernel that the short one has compiled.
LONG_KERNEL = """
import os, sys, threading, time, warnings
sys.modules["torch"] = None
import ml_dtypes, numpy, tilegemm

warnings.simplefilter("ignore")
a = numpy.ones((2**16, 4096), ml_dtypes.float8_e4m3fn)
b, out = a[:4096], numpy.zeros((2**16, 4096), numpy.float16)
kernel = tilegemm.compile(a, b, out=out)

def run_long():
    print("running", flush=True)
    kernel(a, b, out=out)

def run_short():
    return tilegemm.matmul(a[:1, :128], b[:16, :128], out_dtype="float32")[0, 0]

run_short()
"""


@pytest.mark.parametrize("thread", ["main", "daemon"])
def test_ctrl_c_ends_a_long_kernel(thread):
    run = {
        "main": "run_long()",
        "daemon": "threading.Thread(target=run_long, daemon=True).start(); time.sleep(60)",
    }[thread]
    program = f"""{LONG_KERNEL}
import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    {run}
except KeyboardInterrupt:
    print("interrupted", flush=True)
    {"print(run_short())" if thread == "main" else ""}
"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            assert child.stdout.readline() == "running\n"
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            start = time.monotonic()
            assert child.stdout.readline() == "interrupted\n"
            assert time.monotonic() - start < 1
            assert child.wait(10) == 0
            assert child.stdout.read() == ("128.0\n" if thread == "main" else "")
        finally:
            child.kill()


def test_a_child_works_after_a_quiet_fork_and_raises_after_one_during_a_kernel():
    program = f"""{LONG_KERNEL}
def run_in_child():
    if os.fork() == 0:
        try:
            print(run_short(), flush=True)
        except tilegemm.UnavailableError as error:
            print("forked during" in str(error), flush=True)
        os._exit(0)
    os.wait()

run_in_child()
threading.Thread(target=run_long, daemon=True).start()
time.sleep(0.5)
run_in_child()
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stdout.split()) == (0, ["128.0", "running", "True"]), done.stderr
