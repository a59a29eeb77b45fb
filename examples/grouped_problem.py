"""Writes a problem file for gemm-run: DeepSeek-V3's expert projection on ragged groups."""

import argparse
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

N, K = 4096, 7168
TOKENS_PER_EXPERT = [300, 0, 1, 211]


def random_fp8(rng: np.random.Generator, *shape: int) -> NDArray[Any]:
    """Every E4M3 value of magnitude below 4 is equally likely."""
    bits = rng.integers(0, 0x48, shape, dtype=np.uint8)
    bits |= rng.integers(0, 2, shape, dtype=np.uint8) << np.uint8(7)
    return np.asarray(bits.view(ml_dtypes.float8_e4m3fn))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--tokens", type=int, nargs="+", default=TOKENS_PER_EXPERT)
    options = parser.parse_args()

    rng = np.random.default_rng(0)
    offsets = np.cumsum([0, *options.tokens], dtype=np.int32)
    tensors = {
        "a": random_fp8(rng, int(offsets[-1]), K),
        "b": random_fp8(rng, len(options.tokens), N, K),
        "a_scale": np.array([0.5], np.float32),
        "b_scale": np.array([0.02], np.float32),
        "group_offsets": offsets,
    }
    save_file(tensors, options.file)
    print(f"{options.file}: E4M3, N={N}, K={K}, tokens per expert {options.tokens}")


if __name__ == "__main__":
    main()
