"""Draws the speed-ups in a file from layers_h100.py as SVG, on standard output."""

import argparse
import json
from pathlib import Path

from plot_h100 import OURS, write_svg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=Path)
    times = json.loads(parser.parse_args().times.read_bytes())
    rows = [row for row in times["rows"] if row["routing"] == "uniform" and OURS in row["us"]]
    if not rows:
        parser.error("the file has no time under uniform routing, which is that of peer_us")
    write_svg(
        f"The fastest fused layer's time over TileGEMM's, measured on an {times['gpu']}",
        [f"{row['name'].removeprefix('h100_')} ({row['peer']})" for row in rows],
        [row["peer_us"] / row["us"][OURS] for row in rows],
    )


if __name__ == "__main__":
    main()
