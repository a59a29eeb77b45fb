"""Recognises the gate function of a transformers experts module.

`_apply_gate` is free code, so its name and its module's flags prove nothing. It is run on a grid
of values instead, and compared with each activation that the kernels have.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# Dense where activations bend, and wide enough to pass any model's limit.
_MAGNITUDES = (0.3, 1.0, 1.7, 2.6, 4.1, 6.5, 11.0, 40.0, 1e3, 1e5)
_FUNCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda gate: functional.gelu(gate, approximate="tanh"),
}


def _numbers(module: torch.nn.Module, *names: str) -> list[float]:
    found = [getattr(module, name, None) for name in names]
    return [float(x) for x in found if isinstance(x, (int, float)) and math.isfinite(x)]


def _candidates(module: Any) -> Iterator[dict[str, Any]]:
    """Options of `fused_moe`, with the parameters that the module holds."""
    if not module.has_gate:
        yield {"activation": "relu2"}
        return
    limits, alphas = (_numbers(module, name, f"swiglu_{name}") for name in ("limit", "alpha"))
    for order in ("halves", "interleaved"):
        for name, limit in itertools.product(_FUNCTIONS, [None, *limits]):
            yield {"activation": name, "limit": limit, "gate_up_order": order}
        for alpha, limit in itertools.product(alphas, limits):
            parameters = {"alpha": alpha, "beta": 1.0, "limit": limit}
            yield {"activation": "swiglu_oai", **parameters, "gate_up_order": order}


def _evaluate(sums: Tensor, options: dict[str, Any]) -> Tensor:
    if options["activation"] == "relu2":
        return sums.relu().square()
    is_interleaved = options["gate_up_order"] == "interleaved"
    gate, up = (sums[:, ::2], sums[:, 1::2]) if is_interleaved else sums.chunk(2, -1)
    if (limit := options["limit"]) is not None:
        gate, up = gate.clamp(max=limit), up.clamp(-limit, limit)
    if options["activation"] == "swiglu_oai":
        return gate * torch.sigmoid(options["alpha"] * gate) * (up + float(options["beta"]))
    result: Tensor = _FUNCTIONS[options["activation"]](gate) * up
    return result


def recognise_gate(module: Any, columns: int) -> dict[str, Any]:
    """The activation's options for `fused_moe`. `columns` are those of the first product."""
    grid = torch.tensor(
        [*_MAGNITUDES, *(-x for x in _MAGNITUDES)], dtype=torch.float64, device="cpu"
    )
    shape = max(2, 8192 // columns), columns
    sums = grid[
        torch.randint(len(grid), shape, generator=torch.Generator().manual_seed(0), device="cpu")
    ]
    function = module._apply_gate if module.has_gate else module.act_fn
    with torch.no_grad():
        found = function(sums.clone()).double()
    for options in _candidates(module):
        known = _evaluate(sums, options)
        # gelu and gelu_tanh differ by 1e-4 of a value.
        if known.shape == found.shape and torch.allclose(found, known, rtol=1e-5, atol=1e-5):
            return options
    act_fn = getattr(module, "act_fn", None)
    around = "" if act_fn is None else f" with {getattr(act_fn, '__name__', type(act_fn).__name__)}"
    raise ValueError(
        f"the gate function is that of {type(module).__name__}{around}; allowed: one that computes "
        f"{', '.join(_FUNCTIONS)} or swiglu_oai, or relu2 with no gate"
    )
