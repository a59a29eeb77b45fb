"""DTensors. Each rank works on its own shards where they are a problem of their own.

Other shards are gathered first. A plain tensor beside a DTensor is taken to be the same on every
rank, unless it is the first argument: then every rank gets whole tensors and a plain result.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ._arguments import FIXED_TENSORS, RESULTS, Named, is_dense, passed_by_name
from ._arrays import is_tensor
from ._torch import HAS_TORCH

if HAS_TORCH:
    import torch

# For each axis of the device mesh, the tensor's axis that is split along it, or None.
Split: TypeAlias = Sequence[int | None]


def is_sharded(x: Any) -> bool:
    # Importing DTensor is slow, and whoever holds one has done it.
    return is_tensor(x) and hasattr(x, "device_mesh") and hasattr(x, "to_local")


def _placements(split: Split) -> list[Any]:
    from torch.distributed.tensor import Replicate, Shard

    return [Replicate() if axis is None else Shard(axis) for axis in split]


def _spread(local: Any, mesh: Any, split: Split) -> Any:
    from torch.distributed.tensor import DTensor

    return DTensor.from_local(local, mesh, _placements(split), run_check=False)


def _split_of(x: Any, mesh: Any) -> Split:
    """Even shards alone count. Subclasses of Shard hold their rows in other orders."""
    from torch.distributed.tensor import Shard

    if not is_sharded(x) or x.device_mesh != mesh:
        return [None] * mesh.ndim
    axes = [place.dim if type(place) is Shard else None for place in x.placements]
    return [None if axis is None or x.shape[axis] % mesh.size() else axis for axis in axes]


def _shard(x: Any, mesh: Any, split: Split) -> Any:
    """This rank's part of `x`."""
    from torch.distributed.tensor import DTensor

    if all(axis is None for axis in split):
        if not is_sharded(x):
            return x
        split = [None] * x.device_mesh.ndim
    elif not is_sharded(x) or x.device_mesh != mesh:
        x = _spread(whole(x), mesh, [None] * mesh.ndim)
    if x.dtype.itemsize > 1:
        return x.redistribute(placements=_placements(split)).to_local()
    # Collectives lack most 8-bit types.
    data = x.to_local().view(torch.uint8)
    layout = {"shape": x.shape, "stride": x.stride()}
    as_bytes = DTensor.from_local(data, x.device_mesh, x.placements, run_check=False, **layout)
    return as_bytes.redistribute(placements=_placements(split)).to_local().view(x.dtype)


def whole(x: Any) -> Any:
    """A DTensor's values as a plain tensor. Anything else stays as it is."""
    return _shard(x, None, ()) if is_sharded(x) else x


def replicated_like(x: Any, local: Any) -> Any:
    return _spread(local, x.device_mesh, [None] * x.device_mesh.ndim) if is_sharded(x) else local


def store(out: Any, local: Any) -> None:
    """Writes back `whole(out)`, after it was changed."""
    if is_sharded(out):
        out.copy_(replicated_like(out, local))


def map_blocks(function: Callable[[Any], Sequence[Any]], x: Any, block: Sequence[int]) -> Any:
    """For a function of blocks of the last two axes. A block of 0 is the whole axis."""
    mesh, extents = x.device_mesh, [*[1] * (x.ndim - 2), *block]

    def keeps_blocks(axis: int | None) -> bool:
        return axis is not None and extents[axis] > 0 and _divides(x, axis, extents[axis], mesh)

    split = [axis if keeps_blocks(axis) else None for axis in _split_of(x, mesh)]
    return tuple(_spread(result, mesh, split) for result in function(_shard(x, mesh, split)))


def _divides(x: Any, axis: int, block: int, mesh: Any) -> bool:
    return bool(x.shape[axis] % (block * mesh.size()) == 0)


def _is_shared(scale: Any, operand: Any, axis: int) -> bool:
    if scale is None or scale.numel() == 1:
        return True
    return bool(scale.ndim == operand.ndim and scale.shape[axis] == 1)


def _split_rows(named: Named, name: str, mesh: Any) -> Split:
    """An operand's split, but for those along K and those that would cut a block of scales."""
    operand, scale = named[name], named[f"{name}_scale"]
    is_swapped = named.get("layout") in (("tn",) if name == "a" else ("nn", "tn"))

    def is_kept(axis: int) -> bool:
        if axis == operand.ndim - (2 if is_swapped else 1):
            return False
        if _is_shared(scale, operand, axis):
            # A stated scaling lets a line of scales lie either way round.
            return scale is None or scale.numel() == 1 or named.get(f"{name}_scaling") is None
        if scale.ndim != operand.ndim:
            return bool(operand.ndim == 2 and scale.shape == (operand.shape[axis],))
        if scale.shape[axis] == operand.shape[axis]:
            return True
        return _divides(operand, axis, 128, mesh) and scale.shape[axis] * 128 == operand.shape[axis]

    return [
        axis if axis is not None and is_kept(axis) else None for axis in _split_of(operand, mesh)
    ]


def _split_scale(scale: Any, operand: Any, split: Split) -> Split:
    return [
        None if axis is None or _is_shared(scale, operand, axis) else min(axis, scale.ndim - 1)
        for axis in split
    ]


def _plan(named: Named, mesh: Any) -> dict[str, Split]:
    """Rows of `a` give rows of the result, and rows of `b` its columns."""
    a, b, bias, layout = named["a"], named["b"], named.get("bias"), named.get("layout")
    of_a = _split_rows(named, "a", mesh)
    of_b = _split_rows(named, "b", mesh) if b.ndim == 2 else [None] * mesh.ndim
    # One axis of the mesh cannot split both. The weights stay, as they are usually larger.
    of_a = [axis if of_b[index] is None else None for index, axis in enumerate(of_a)]
    rows = [0 if axis is not None and layout == "tn" else axis for axis in of_a]
    return {
        "a": of_a,
        "b": of_b,
        "a_scale": _split_scale(named["a_scale"], a, of_a),
        "b_scale": _split_scale(named["b_scale"], b, of_b),
        "bias": [None if axis is None or bias is None else bias.ndim - 1 for axis in of_b],
        "out": [rows[index] if axis is None else a.ndim - 1 for index, axis in enumerate(of_b)],
    }


def _keeps_shards(named: Named) -> bool:
    """A gate, a block of the result or a named tensor could need another rank's part."""
    options = ("activation", "epilogue", "out_scaling")
    if passed_by_name(named) or any(named.get(name) is not None for name in options):
        return False
    out, is_layer = named.get("out"), is_dense(named) and named["b"].ndim in (2, 4)
    return is_sharded(named["a"]) and is_layer and (out is None or is_sharded(out))


def multiply(local_matmul: Callable[[Named], Sequence[Any]], named: Named) -> Sequence[Any]:
    """Both give a list of the results."""
    a, out = named["a"], named.get("out")
    if not _keeps_shards(named):
        results = local_matmul({name: whole(value) for name, value in named.items()})
        for index, result in enumerate(results):
            store(named.get(RESULTS[index]), result)
        return [replicated_like(a, result) for result in results]
    mesh = a.device_mesh
    plan = _plan(named, mesh)
    given = [name for name in (*FIXED_TENSORS, "out") if named.get(name) is not None]
    shards = {name: _shard(named[name], mesh, plan.get(name, ())) for name in given}
    result = _spread(local_matmul({**named, **shards})[0], mesh, plan["out"])
    return [result if out is None else out.copy_(result)]
