"""Reports how well the cost model chooses among the times of sweep_h100.py, or fits it to them."""

import argparse
import json
from pathlib import Path

import numpy as np

from cost_fit import Row, fit, report
from cost_model import HOPPER_RATES, read_rates, write_rates

DATA = Path(__file__).parent / "data" / "h100_sweep.jsonl"
# The sweep rests between configs, so it does not show what power costs under a steady load.
KEPT = ("slowdownPerByte",)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=DATA)
    parser.add_argument("--fit", action="store_true", help=f"and rewrite {HOPPER_RATES.name}")
    options = parser.parse_args()
    rows = [Row(json.loads(line)) for line in options.data.read_text().splitlines()]
    named = read_rates()
    rates = np.array(list(named.values()))
    is_free = [name not in KEPT for name in named]
    if options.fit:
        rates = fit(rows, rates, is_free, chooses=False)
    for row in rows:
        row.drop_disturbed(rates)
    if options.fit:
        rates = fit(rows, fit(rows, rates, is_free, chooses=False), is_free, chooses=True)
        write_rates(HOPPER_RATES, rates, Path(__file__).name)
    report(rows, rates)


if __name__ == "__main__":
    main()
