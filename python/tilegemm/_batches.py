"""A dense layer's activations [..., M, K], taken as the rows of one matrix.

`_native.Product` itself joins the usual [B, M, K]. This sees to the batches that it refuses.
"""

from __future__ import annotations

import math
from typing import Any

from ._arguments import INPUT_PREFIX, RESULTS, Named, is_dense, passed_by_name
from ._arrays import address, as_copyable, ceil_div, check_memory, is_array, library, type_name
from ._shuffle import is_shuffled_weight, unshuffle_scale

# For the scalings whose blocks span rows: how many (0 is all), and the scaling of one such row.
_BY_ROW = {
    "tensor": (0, "row"),
    "allx128": (0, "1x128"),
    "allx32": (0, "mx"),
    "128xall": (128, "row"),
    "128x128": (128, "1x128"),
    "128x32": (128, "mx"),
}


def is_batch(named: Named) -> bool:
    a, b = named["a"], named["b"]
    if not (is_array(a) and is_array(b) and is_dense(named)) or named.get("layout") == "tn":
        return False
    if named.get("a_rows") is not None:
        return False
    return a.ndim > 2 and b.ndim in (2, 4) and not is_shuffled_weight(a)


def _rows(x: Any) -> Any:
    """A view if the strides allow it, else a copy."""
    return as_copyable(x).reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _spread_over_rows(scale: Any, a: Any, scaling: str | None) -> Any:
    """A block of rows ends with its matrix, so it is no block of the joined rows."""
    (*batch, rows, _), (*leading, count, columns) = a.shape, scale.shape
    heights = [_BY_ROW[scaling][0]] if scaling in _BY_ROW else [128, 0, 1]
    by_count = {ceil_div(rows, height) if height else 1: height or rows for height in heights}
    fits = all(found in (1, wanted) for found, wanted in zip(leading, batch, strict=True))
    if count not in by_count or not fits:
        raise ValueError(
            f"a_scale has shape {list(scale.shape)}; allowed before its last two axes: {batch}, "
            f"and along the rows: one of {sorted(by_count)}"
        )
    height = by_count[count]
    blocks = library(scale).broadcast_to(scale[..., None, :], (*batch, count, height, columns))
    return blocks.reshape(*batch, count * height, columns)[..., :rows, :]


def _scale_of_rows(scale: Any, a: Any, scaling: Any) -> tuple[Any, Any]:
    """Returns the scaling too, which changes if each row gets scales of its own."""
    if not is_array(scale) or not isinstance(scaling, str | None):
        return scale, scaling
    if scale.shape == a.shape[:-1]:
        scale = scale[..., None]
    if (a.ndim, scale.ndim) == (3, 5):
        k = a.shape[-1] * (1 if type_name(a.dtype).startswith("float8") else 2)
        scale = unshuffle_scale(scale, a.shape[-2], ceil_div(k, 32))
    if scale.ndim != a.ndim:
        return scale, scaling
    is_per_row = scale.shape[:-1] == a.shape[:-1] and scaling not in _BY_ROW
    if is_per_row or (math.prod(scale.shape) == 1 and scaling in (None, "tensor")):
        return _rows(scale), scaling
    by_row = _BY_ROW[scaling][1] if scaling in _BY_ROW else scaling
    return _rows(_spread_over_rows(scale, a, scaling)), by_row


def _result_of_rows(name: str, result: Any, a: Any) -> Any:
    if not is_array(result):
        return result
    if result.shape[:-1] != a.shape[:-1]:
        leading = ", ".join(map(str, a.shape[:-1]))
        raise ValueError(f"{name} has shape {list(result.shape)}; allowed: [{leading}, N]")
    rows = _rows(result)
    if address(rows) != address(result) and 0 not in result.shape:
        raise ValueError(
            f"{name} has gaps between its matrices; allowed: one stride for all its rows"
        )
    return rows


def _input_of_rows(name: str, x: Any, a: Any) -> Any:
    if not is_array(x) or x.ndim < 2:
        return x
    leading, wanted = x.shape[:-1], a.shape[:-1]
    pairs = zip(reversed(leading), reversed(wanted), strict=False)
    if x.ndim > a.ndim or any(found not in (1, extent) for found, extent in pairs):
        raise ValueError(
            f"{name.removeprefix(INPUT_PREFIX)} has shape {list(x.shape)}; allowed before its "
            f"last axis: what broadcasts to {list(wanted)}"
        )
    if math.prod(leading) == 1:
        return x.reshape(x.shape[-1])
    return _rows(library(x).broadcast_to(x, (*wanted, x.shape[-1])))


def join_rows(named: Named) -> Named:
    """The same product on one matrix."""
    a, inputs = named["a"], passed_by_name(named)
    for name in ("a", "a_scale", *RESULTS, *inputs):
        check_memory(name, named.get(name))
    scale, scaling = _scale_of_rows(named.get("a_scale"), a, named.get("a_scaling"))
    joined = {"a": _rows(a), "a_scale": scale, "a_scaling": scaling}
    joined |= {name: _result_of_rows(name, named.get(name), a) for name in RESULTS}
    return named | joined | {name: _input_of_rows(name, named[name], a) for name in inputs}


def part_rows(result: Any, named: Named) -> Any:
    """What the batch `named` returns, given the result of its joined rows."""
    results = result if isinstance(result, tuple) else (result,)
    if named.get("out") is None:
        parted = [x.reshape(*named["a"].shape[:-1], x.shape[-1]) for x in results]
    else:
        parted = [named[name] for name in RESULTS[: len(results)]]
    return tuple(parted) if isinstance(result, tuple) else parted[0]
