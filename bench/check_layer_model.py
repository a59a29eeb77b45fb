"""Reports the timing model's error on the times that AMD published for aiter's fused expert layers.

None of these times played a part in fitting the model. The code objects for one block of columns
first run a small layer on the emulator, whose result is checked. The wider ones use the same LDS
for each block's amax with no barrier in between, so their values depend on the order of the waves.
"""

import argparse
import csv
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from peers import aiter
from peers.aiter_moe import BLOCK, MOST_ERROR, TARGET, Layer, MoeKernel, find_kernels
from peers.timing import Trace, print_errors

# Each is under aiter/configs/model_configs, and has no time that repeats or that memory forbids.
TABLES = (
    "a8w8_blockscale_tuned_fmoe_glm5.csv",
    "a8w8_blockscale_tuned_fmoe_qwen3_235b.csv",
    "a8w8_blockscale_tuned_fmoe_qwen3_5_397b.csv",
)
SIZES = ("token", "model_dim", "inter_dim", "expert", "topk")


def published_times(checkout: Path, most_tokens: int) -> Iterator[tuple[str, Layer, float]]:
    for table in TABLES:
        text = (checkout / "aiter/configs/model_configs" / table).read_text()
        for row in csv.DictReader(text.splitlines()):
            layer = Layer(*(int(row[size]) for size in SIZES))
            if row["cu_num"] == "256" and layer.tokens <= most_tokens:
                yield row["kernelName1"], layer, float(row["us"])


def check(kernel: MoeKernel) -> None:
    error = kernel.worst_error(Layer(kernel.rows + 5, 1024, 2 * kernel.columns, 3, 2))
    print(f"{kernel.path.name}: the worst token is {error:.1%} off", file=sys.stderr)
    if not error <= MOST_ERROR:
        sys.exit(f"that is more than {MOST_ERROR:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    aiter.add_checkout_option(parser)
    parser.add_argument("--most-tokens", type=int, default=16384)
    options = parser.parse_args()

    kernels = {kernel.symbol: kernel for kernel in find_kernels(options.aiter)}
    ratios: dict[str, list[float]] = defaultdict(list)
    checked = set()
    for symbol, layer, published in published_times(options.aiter, options.most_tokens):
        if not (kernel := kernels.get(symbol)):
            continue
        name = f"{kernel.rows}x{kernel.columns}"
        if kernel.columns == BLOCK and symbol not in checked:
            check(kernel)
            checked.add(symbol)
        trace = Trace(TARGET)
        trace.capture(partial(kernel.run_on_blank_data, layer), uneven=True)
        modelled = trace.estimate()["us"]
        print(f"{layer} {name}: {modelled:.1f} us, published {published:.1f}", file=sys.stderr)
        ratios[name].append(modelled / published)
    print_errors("Tile", ratios)


if __name__ == "__main__":
    main()
