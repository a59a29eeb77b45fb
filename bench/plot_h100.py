"""Draws the speed-ups in a file from compare_h100.py as SVG, on standard output."""

import argparse
import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

OURS = "TileGEMM"
TICKS = (0.8, 0.9, 1, 1.25, 1.5, 2)
# Text stays text, and the same times give the same file.
STYLE = {"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": OURS, "text.parse_math": False}


def speedup(times: dict[str, float]) -> float:
    """Without fast accumulation on either side."""
    rivals = (us for name, us in times.items() if name != OURS and "fast" not in name)
    return min(rivals) / times[OURS]


def draw(title: str, names: list[str], speedups: list[float]) -> Figure:
    figure = Figure(figsize=(8, 0.7 + 0.16 * len(names)), layout="constrained")
    figure.suptitle(title)
    axes = figure.subplots()
    colours = ["#2a6fb0" if ratio >= 1 else "#c8602a" for ratio in speedups]
    lengths = [ratio - 1 for ratio in speedups]
    bars = axes.barh(range(len(names)), lengths, left=1, color=colours, tick_label=names, zorder=2)
    axes.bar_label(bars, [f"{ratio:.2f}" for ratio in speedups], padding=3)
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [str(tick) for tick in TICKS])
    axes.minorticks_off()
    axes.set_xlim(min(*TICKS, *speedups) / 1.03, max(*TICKS, *speedups) * 1.08)
    axes.set_ylim(len(names), -1)
    axes.grid(axis="x", color="#ccc")
    return figure


def write_svg(title: str, names: list[str], speedups: list[float]) -> None:
    with matplotlib.rc_context(STYLE):
        figure = draw(title, names, speedups)
        figure.savefig(sys.stdout, format="svg", metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=Path)
    times = json.loads(parser.parse_args().times.read_bytes())
    names = [row["name"].removeprefix("h100_") for row in times["rows"]]
    title = f"The fastest rival's time over TileGEMM's, measured on an {times['gpu']}"
    write_svg(title, names, [speedup(row["us"]) for row in times["rows"]])


if __name__ == "__main__":
    main()
