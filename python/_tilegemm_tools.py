"""The wheel's commands. They are outside the package, as importing that would load torch."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _become(program: str) -> NoReturn:
    # Python ignores these two signals, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "tilegemm" / "bin" / program, [program, *sys.argv[1:]])


def run() -> NoReturn:
    _become("gemm-run")


def compile() -> NoReturn:
    _become("gemm-compile")


def bench() -> NoReturn:
    _become("gemm-bench")
