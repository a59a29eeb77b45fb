"""The entry points that vLLM and SGLang call in each of their processes.

Installing TileGEMM must not change what a server runs, so they wait for TILEGEMM_SERVING.
"""

import os

SWITCH = "TILEGEMM_SERVING"
_PARTS = {
    "": (),
    "0": (),
    "1": ("experts", "linear"),
    "experts": ("experts",),
    "linear": ("linear",),
}


def _parts() -> tuple[str, ...]:
    value = os.environ.get(SWITCH, "")
    if value not in _PARTS:
        raise ValueError(f"{SWITCH} is {value!r}; allowed: 0, 1, experts, linear")
    return _PARTS[value]


def for_vllm() -> None:
    if parts := _parts():
        from . import vllm

        vllm.register(parts)


def for_sglang() -> None:
    if parts := _parts():
        from . import sglang

        sglang.register(parts)
