"""Times many configs of each sm_90a workload, as data for fit_h100.py or as a test of its fit.

It takes the cost model's best configs, and the best of each tile and work split that is not far
behind them. Each result is compared with that of the default config. The rows of one weight share
their kernels, which one process compiles while another has the GPU.

Two further columns of the file are optional. `request` is a part of a config that all must have.
With `fused`, a product is the first of an expert layer: it gathers each token so many times, and
gives SwiGLU's result in the type of a. The scaling e8m0_1x32 is BF16 by MXFP4.
"""

import argparse
import csv
import functools
import json
import multiprocessing
import os
import statistics
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

import tilegemm
from cost_model import Candidates, read_rates
from h100.problems import Tensors, Workload, arguments, make_inputs, read_workloads, valid_rows
from h100.timing import capture_launches, graph_inputs, input_sets, time_replays

BEST = 6
MOST = 14
SLOWDOWN = 1.25
PASSES = 2
MAX_DIFFERENCE = 0.01

Row = dict[str, Any]
GPU = multiprocessing.Lock()


@dataclass(frozen=True)
class Case:
    work: Workload
    request: str
    fused: int

    def arguments(self, tensors: Tensors) -> Row:
        named = arguments(self.work, tensors)
        if not self.fused:
            return named
        rows, device = len(named["a"]), named["a"].device
        tokens, half = -(-rows // self.fused), self.work.n // 2
        order = torch.randperm(rows, generator=torch.Generator().manual_seed(0)) % tokens
        named |= {"a": named["a"][:tokens], "a_rows": order.to(device, torch.int32)}
        data = torch.empty(rows, half, dtype=named["a"].dtype, device=device)
        if self.work.is_widened:
            return named | {"activation": "silu", "out": data}
        return named | {
            "a_scale": named["a_scale"][:tokens].contiguous(),
            "activation": "silu",
            "out_scaling": "1x128",
            "out": (data, torch.empty(half // 128, rows, device=device).T),
        }


def shortlist(candidates: Candidates) -> list[str]:
    rates = np.array(list(read_rates().values()))
    times = candidates.microseconds(rates, np.arange(len(candidates.names)))
    ranked = [candidates.names[i] for i in times.argsort() if times[i] < SLOWDOWN * times.min()]
    best_of: dict[str, str] = {}
    for name in ranked:
        tile, waves, _, _, split, cluster = name.split("_")
        best_of.setdefault(tile.rsplit("x", 1)[0] + waves, name)
        best_of.setdefault(split + cluster, name)
    return list(dict.fromkeys([*ranked[:BEST], *best_of.values()]))[:MOST]


def prepare(case: Case) -> Row:
    """Loads the kernels, and gives the row of the result without its times."""
    work, meta = case.work, make_inputs(case.work, "meta")
    blank = case.arguments({name: torch.empty_like(t, device="cuda") for name, t in meta.items()})
    kernel = tilegemm.compile(**blank, config=case.request or None)
    sizes = {
        "problem": kernel.manifest["problem"],
        "m": meta["a"].shape[-2],
        "groups": work.groups,
        "expected_m": blank.get("expected_m", 0),
        "request": case.request,
    }
    configs = dict.fromkeys([kernel.config, *shortlist(Candidates(**sizes))])
    for config in configs:
        tilegemm.workspace_size(**blank, config=config)
    return {
        "name": work.name,
        "routing": work.routing,
        "sizes": sizes,
        "default": kernel.config,
        "us": configs,
    }


def launch(config: str, named: Row) -> None:
    tilegemm.matmul(**named, config=config)


def measure(case: Case, row: Row) -> None:
    sets = [case.arguments(tensors) for tensors in input_sets(case.work)]
    sequence, expected, graphs = graph_inputs(case.work, sets), None, {}
    out = sets[0]["out"][0] if "out_scaling" in sets[0] else sets[0]["out"]
    for config in row["us"]:
        out.fill_(torch.nan)
        tilegemm.matmul(**sets[0], config=config)
        found = valid_rows(case.work, out.float())
        expected = found if expected is None else expected
        if not (difference := float((found - expected).norm() / expected.norm())) < MAX_DIFFERENCE:
            raise ValueError(f"{row['name']}: {config} differs from the default by {difference}")
        graphs[config] = capture_launches(functools.partial(launch, config), sequence)

    # The GPU's clock dips now and then, so each config gets its best time of several passes.
    times: dict[str, list[float]] = defaultdict(list)
    for config in list(graphs) * PASSES:
        replays = time_replays(graphs[config], 2)
        times[config] += replays
        time.sleep(sum(replays) / 1e6)
    row["us"] = {config: round(min(all) / len(sequence), 2) for config, all in times.items()}


def sweep(cases: list[Case]) -> list[Row]:
    rows = [prepare(case) for case in cases]
    torch.cuda.empty_cache()
    with GPU:
        for case, row in zip(cases, rows, strict=True):
            measure(case, row)
        torch.cuda.empty_cache()
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", type=Path)
    parser.add_argument("output", type=Path, help="gets a line of JSON for each row")
    options = parser.parse_args()
    with options.workloads.open() as file:
        cells = {row["name"]: row for row in csv.DictReader(file)}
    by_weight = defaultdict(list)
    for work in read_workloads(options.workloads):
        row = cells[work.name]
        case = Case(work, row.get("request") or "", int(row.get("fused") or 0))
        by_weight[work.kind, work.scaling, work.n, work.k, case.request, case.fused].append(case)

    slowdowns = {}
    with (
        multiprocessing.get_context("fork").Pool(os.cpu_count()) as pool,
        options.output.open("w") as output,
    ):
        for rows in pool.imap_unordered(sweep, by_weight.values()):
            for row in rows:
                print(json.dumps(row, separators=(",", ":")), file=output, flush=True)
                slowdowns[row["name"]] = row["us"][row["default"]] / min(row["us"].values())
    if not slowdowns:
        sys.exit(f"{options.workloads} has no sm_90a row")
    worst = max(slowdowns, key=slowdowns.__getitem__)
    mean = statistics.geometric_mean(slowdowns.values())
    print(f"Over {len(slowdowns)} rows, the default takes {mean:.3f} times the best config's time")
    print(f"in geometric mean, and {slowdowns[worst]:.3f} on {worst}.")


if __name__ == "__main__":
    main()
