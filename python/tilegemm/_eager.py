"""Runs a call on tensors that hold their own data. The torch ops end here too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ._aiter_order import checksums, refuse_aiter_order
from ._arguments import OF_GROUPS, OF_MATMUL, Named, by_name, entries
from ._arrays import check_memory
from ._batches import is_batch, join_rows
from ._launch import launch, launch_groups
from ._native import Product
from ._strides import retry_with_copies, run_on_readable

_ACCUMULATE = OF_MATMUL.index("accumulate")


def multiply(
    arguments: Sequence[Any],
    out: Any,
    out_dtype: Any,
    workspace: Any,
    target: str | None,
    image: bytes | None,
) -> Any:
    a, accumulate = arguments[0], arguments[_ACCUMULATE]
    if checksums:
        refuse_aiter_order("b", arguments[1])
    try:
        return launch(Product(*arguments), a, out, accumulate, out_dtype, workspace, target, image)
    except ValueError as error:
        refusal = str(error)  # The error itself would hold this frame, and its tensors, in a cycle.
    named = by_name(OF_MATMUL, arguments)
    if is_batch(named):
        named, out_rows = join_rows(named, out)
        rows = multiply(tuple(named.values()), out_rows, out_dtype, workspace, target, image)
        return rows.reshape(*a.shape[:-1], rows.shape[-1]) if out is None else out
    check_memory("out", out)
    others = a, out, accumulate, out_dtype, workspace, target, image
    return retry_with_copies(lambda new: launch(Product(*new.values()), *others), named, refusal)


def multiply_groups(arguments: Sequence[Any], target: str | None) -> None:
    def run(named: Named) -> None:
        launch_groups(Product(*named.values()), named["out"], named["accumulate"], target)

    named = by_name(OF_GROUPS, arguments)
    for group, b in enumerate(entries(named["b"])):
        refuse_aiter_order(f"b[{group}]", b)
    run_on_readable(run, named)
