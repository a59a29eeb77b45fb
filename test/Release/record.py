"""Writes Inputs/NAME from the build of a release, which must have the Python package.

Usage: TILEGEMM_BUILD_DIR=BUILD .venv/bin/python test/Release/record.py NAME

LLVM's programs and Clang must be on the PATH.
"""

import argparse
import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path

from build_tree import BUILD, run

sys.path.insert(1, str(BUILD / "python"))
sys.path.insert(1, str(Path(__file__).parents[1] / "EndToEnd"))

from recorder import declarations, mlir, names, products, python_names


def record(folder, prefix):
    run("cmake", "--install", BUILD, "--prefix", prefix)
    index = products.record(folder) | {"mlir": mlir.record(folder, prefix)}
    lists = names.record(folder, prefix) | python_names.record(folder)
    declarations.record(folder, prefix)
    return {"index.json": index, "names.json": lists}


def pack(folder, path):
    """The files resemble each other, so one archive is about half the size of one for each."""
    with tarfile.open(path, "w:xz") as archive:
        for file in sorted(filter(Path.is_file, folder.rglob("*"))):
            entry = tarfile.TarInfo(str(file.relative_to(folder)))
            entry.size = file.stat().st_size
            with file.open("rb") as contents:
                archive.addfile(entry, contents)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="the release's commit or tag")
    destination = Path(__file__).parent / "Inputs" / parser.parse_args().name
    if destination.exists():
        parser.error(f"{destination} exists, and what a release stored never changes")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TILEGEMM_CACHE_DIR"] = f"{scratch}/cache"
        folder = Path(scratch, "release")
        folder.mkdir()
        lists = record(folder, Path(scratch, "prefix"))
        destination.mkdir(parents=True)
        pack(folder, destination / "files.tar.xz")
    for name, contents in lists.items():
        (destination / name).write_text(json.dumps(contents, indent=1) + "\n")


if __name__ == "__main__":
    main()
