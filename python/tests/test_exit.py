"""The interpreter may exit, or fork, while another thread is inside a call."""

import os
import subprocess
import sys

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
