"""Lists the instructions in TileGEMM's kernels that no foreign kernel has run on the emulator.

Run ./dev test first: our kernels are those that it left in its cache.
"""

import argparse
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "bench"))

from foreign_cases import NO_AITER, aiter_cases, run_and_check, triton_cases  # noqa: E402
from witnesses import EXECUTED, mnemonics_run, without_encoding  # noqa: E402


def mnemonics_in(entry: bytes, target: str) -> set[str]:
    image = entry[entry.index(b"\x7fELF") :]
    command = ["llvm-objdump", "-d", f"--mcpu={target}", "-"]
    text = subprocess.run(command, input=image, capture_output=True, check=True).stdout.decode()
    return set(map(without_encoding, re.findall(r"^\t(\w+)", text, re.MULTILINE))) - {"s_code_end"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, nargs="?", default=ROOT / "build/test/results/cache")
    cache = parser.parse_args().cache
    if not aiter_cases():
        parser.error(NO_AITER)

    ours, theirs, kernels = defaultdict(set), defaultdict(set), defaultdict(int)
    for entry in (path.read_bytes() for path in cache.rglob("*") if path.is_file()):
        if target := re.search(rb'"target":"(gfx\d+)"', entry):
            ours[target[1].decode()] |= mnemonics_in(entry, target[1].decode())
            kernels[target[1].decode()] += 1
    for kernel, shape in triton_cases() + aiter_cases():
        theirs[kernel.target] |= mnemonics_run(run_and_check(kernel, shape))
    if pytest.main(["-q", str(Path(__file__).with_name("test_instruction_groups.py"))]):
        sys.exit("a witness failed")

    for target, used in sorted(ours.items()):
        missing = sorted(used - theirs[target] - EXECUTED[target])
        print(f"\n{target}: {len(missing)} of the {len(used)} in {kernels[target]} kernels")
        print(" ".join(missing))


if __name__ == "__main__":
    main()
