"""Writes this folder's pages from what TableGen generated in the build folder."""

import argparse
import re
import sys
from pathlib import Path

PAGES = {
    "gemm.md": ("", "Dialect/Gemm/IR/Gemm.md"),
    "tile.md": ("", "Dialect/Tile/IR/Tile.md"),
    "passes.md": ("# Passes\n", "**/Passes.md"),
}
NOTICE = "<!-- Generated from the TableGen sources by update.py. -->\n"


def render(generated: Path, title: str, pattern: str) -> str:
    text = title + "".join(path.read_text() for path in sorted(generated.glob(pattern)))
    text = re.sub(r"<!--.*?-->|\[TOC\]| \(::tilegemm::\S+\)", "", text)
    # Traits and C++ types matter only to the dialect's own code.
    text = re.sub(r"^(Traits|Interfaces|Effects): .*$", "", text, flags=re.MULTILINE)
    return NOTICE + re.sub(r"\n{3,}", "\n\n", "\n" + text).rstrip() + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--check", action="store_true", help="fail if a page is out of date")
    options = parser.parse_args()
    for name, (title, pattern) in PAGES.items():
        page = Path(__file__).with_name(name)
        text = render(options.build / "include" / "tilegemm", title, pattern)
        if not options.check:
            page.write_text(text)
        elif page.read_text() != text:
            sys.exit(f"{page} is out of date; run: python {__file__} {options.build}")


if __name__ == "__main__":
    main()
