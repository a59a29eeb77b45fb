"""Writes a problem file for gemm-run: an expert layer in DeepSeek-V3's format.

By default the experts have the size that one of eight GPUs holds under tensor parallelism. There
are 32 of them, and not the model's 256, to keep the file small.
"""

import argparse

import ml_dtypes
import numpy as np
from grouped_problem import random_fp8
from safetensors.numpy import save_file

BLOCK = 128
SIZES = {"tokens": 96, "hidden": 7168, "intermediate": 256, "experts": 32, "top_k": 8}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    for name, default in SIZES.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default)
    options = parser.parse_args()
    tokens, hidden, intermediate, experts, top_k = (getattr(options, name) for name in SIZES)

    rng = np.random.default_rng(0)
    # Some experts are more popular than others, as in a real model.
    scores = rng.normal(size=(tokens, experts)) + rng.normal(0, 0.5, experts)
    ids = np.argsort(-scores)[:, :top_k]
    weights = np.exp(np.take_along_axis(scores, ids, axis=1))
    tensors = {
        "x": rng.normal(size=(tokens, hidden)).astype(ml_dtypes.bfloat16),
        "topk_ids": np.ascontiguousarray(ids, np.int32),
        "topk_weights": (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32),
    }
    for name, n, k in ("gate_up", 2 * intermediate, hidden), ("down", hidden, intermediate):
        tensors[name] = random_fp8(rng, experts, n, k)
        blocks = (experts, -(-n // BLOCK), -(-k // BLOCK))
        tensors[f"{name}_scale"] = (rng.uniform(0.5, 1.5, blocks) / k**0.5).astype(np.float32)
    save_file(tensors, options.file)
    print(f"{options.file}: {tokens} tokens, {experts} E4M3 experts with scales for 128x128 blocks")


if __name__ == "__main__":
    main()
