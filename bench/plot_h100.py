"""Draws the speed-ups in a file from compare_h100.py as SVG, on standard output."""

import argparse
import json
import math
from pathlib import Path

OURS = "TileGEMM"
WIDTH, TOP, ROW = 760, 44, 15
# Where a speed-up of 1 lies, and how far right each doubling goes.
PARITY, OCTAVE = 330, 260


def place(speedup: float) -> float:
    return round(PARITY + OCTAVE * math.log2(speedup), 1)


def text(x: float, y: float, content: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{content}</text>'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=Path)
    times = json.loads(parser.parse_args().times.read_text())
    bottom = TOP + ROW * len(times["rows"])
    size = f'width="{WIDTH}" height="{bottom + 10}"'
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    )
    print(f'<rect {size} fill="white"/>')
    title = f"The fastest rival's time over TileGEMM's, measured on an {times['gpu']}"
    print(text(WIDTH / 2, 16, title, "middle"))
    for tick in (0.9, 1, 1.25, 1.5, 2, 2.5):
        print(f'<path d="M{place(tick)} {TOP - 4}V{bottom}" stroke="#ccc"/>')
        print(text(place(tick), TOP - 8, f"{tick}", "middle"))
    for index, row in enumerate(times["rows"]):
        speedup = min(us for name, us in row["us"].items() if name != OURS) / row["us"][OURS]
        y, colour = TOP + ROW * index + 7, "#2a6fb0" if speedup >= 1 else "#c8602a"
        print(f'<path d="M{PARITY} {y}H{place(speedup)}" stroke="{colour}" stroke-width="10"/>')
        print(text(PARITY - 60, y + 4, row["name"].removeprefix("h100_"), "end"))
        print(text(place(max(speedup, 1)) + 4, y + 4, f"{speedup:.2f}", "start"))
    print("</svg>")


if __name__ == "__main__":
    main()
