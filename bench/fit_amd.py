"""Reports how well the AMD cost model chooses under the timing model, or fits it to those times.

With --sweep it first times the likeliest configs of each row of a workloads file, and adds them to
the data. A row that the data has already gets only the configs that it lacks.
"""

import argparse
import csv
import json
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from cost_fit import Row, fit, report
from cost_model import AMD_RATES, Candidates, Values, read_rates, write_rates

ROOT = Path(__file__).resolve().parents[1]
BENCH = Path(os.environ.get("TILEGEMM_BUILD_DIR", ROOT / "build")) / "bin" / "gemm-bench"
# The spread is a guess about users' groups.
KEPT = ("groupSpread",)


def bench(workload: dict[str, str], folder: Path, *flags: str) -> Any:
    """What gemm-bench says about one row."""
    (folder / "row.csv").write_text(",".join(workload) + "\n" + ",".join(workload.values()) + "\n")
    command = [str(BENCH), "row.csv", "--device=emulator", f"--target={workload['target']}"]
    subprocess.run(
        [*command, "--json=row.json", *flags], cwd=folder, check=True, capture_output=True
    )
    return json.loads((folder / "row.json").read_text())[0]


def describe(workload: dict[str, str], folder: Path) -> dict[str, Any]:
    """A row of the data, with the default config's time. A tuning entry has the problem."""
    tuning = folder / "tuning.json"
    tuning.unlink(missing_ok=True)
    default = bench(workload, folder, "--tune", "--candidates=1", f"--tuning-file={tuning}")
    (entry,) = json.loads(tuning.read_text())["entries"]
    sizes = {
        name: entry.get(name, 0) for name in ("target", "problem", "m", "k", "groups", "expected_m")
    }
    return {
        "name": workload["name"],
        "sizes": sizes | {"request": ""},
        "us": {default["config"]: default["us"]},
    }


def shortlist(candidates: Candidates, rates: Values, count: int) -> list[str]:
    """The best by the cost model, with each tile and split once, and each tile at most twice."""
    times = candidates.microseconds(rates, np.arange(len(candidates.names)))
    seen: Counter[str] = Counter()
    chosen: list[str] = []
    for index in times.argsort(kind="stable"):
        fields = candidates.names[index].split("_")
        tile = fields[0].rpartition("x")[0]
        if seen[tile] < 2 and not seen[tile + fields[4]]:
            seen.update([tile, tile + fields[4]])
            chosen.append(candidates.names[index])
    return chosen[:count]


def sweep(workloads: Path, data: Path, rates: Values, count: int) -> None:
    lines = data.read_text().splitlines() if data.exists() else []
    rows = {row["name"]: row for row in map(json.loads, lines)}
    with tempfile.TemporaryDirectory() as scratch:
        for workload in csv.DictReader(workloads.read_text().splitlines()):
            row = rows.get(workload["name"]) or describe(workload, Path(scratch))
            for config in shortlist(Candidates(**row["sizes"]), rates, count):
                if config not in row["us"]:
                    result = bench(workload, Path(scratch), f"--config={config}")
                    # A config that spills is skipped.
                    row["us"] |= {config: result["us"]} if "us" in result else {}
            row["us"] = {config: round(time, 2) for config, time in row["us"].items()}
            rows[row["name"]] = row
            data.write_text(
                "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows.values())
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=ROOT / "bench/data/amd_sweep.jsonl")
    parser.add_argument("--sweep", type=Path, metavar="CSV", help="with columns name and target")
    parser.add_argument("--configs", type=int, default=8, help="to time for each row")
    parser.add_argument("--fit", action="store_true", help=f"and rewrite {AMD_RATES.name}")
    options = parser.parse_args()
    named = read_rates(AMD_RATES)
    rates = np.array(list(named.values()))
    if options.sweep:
        sweep(options.sweep, options.data, rates, options.configs)
    rows = [Row(json.loads(line)) for line in options.data.read_text().splitlines()]
    if options.fit:
        is_free = [name not in KEPT for name in named]
        rates = fit(rows, fit(rows, rates, is_free, chooses=False), is_free, chooses=True)
        write_rates(AMD_RATES, rates, Path(__file__).name)
    report(rows, rates)


if __name__ == "__main__":
    main()
