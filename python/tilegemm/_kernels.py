"""Compiling ahead of time, and looking at what would run."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, Unpack

from . import _devices, _native
from ._aiter_order import refuse_aiter_order
from ._arguments import Named, Options, arguments_of
from ._arrays import Array, check_choice
from ._batches import is_batch, join_rows
from ._launch import given_kernel
from ._matmul import matmul
from ._results import check_out_type, out_type_name
from ._strides import Result, run_on_readable

# In the order of TileGemmEmit.
_EMITS = ("object", "asm", "mlir", "llvm", "gemm", "tile")


def _own_region(epilogue: dict[str, Any]) -> dict[str, Any]:
    """The options that a call takes from its kernel if it states no region."""
    if "region" not in epilogue:
        return {}
    order = None if "activation" in epilogue else epilogue.get("gate_up_order")
    return {"epilogue": epilogue["region"], "gate_up_order": order}


class Kernel:
    """A compiled kernel. It serves any M, number of groups and strides.

    Attributes:
        image: The code object, as `gemm-compile` writes it.
        manifest: What the kernel computes and how to launch it.
        target, config: The chip, and the name of the config.
    """

    def __init__(self, image: bytes) -> None:
        self.manifest: dict[str, Any] = json.loads(_native.read_manifest(image))
        self.image = image
        self.target: str = self.manifest["target"]
        self.config: str = self.manifest.get("config", "")
        self._own_region = _own_region(self.manifest.get("problem", {}).get("epilogue", {}))
        self.key = _devices.remember_image(image)

    def __call__(
        self,
        a: Array,
        b: Array,
        a_scale: Array | float | None = None,
        b_scale: Array | float | None = None,
        **options: Any,
    ) -> Any:
        """`matmul` with this kernel. Tensors that it was not compiled for are refused."""
        return matmul(a, b, a_scale, b_scale, kernel=self, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the code object. A failure leaves an existing file as it was."""
        partial = Path(f"{os.fspath(path)}.{uuid.uuid4().hex}")
        try:
            partial.write_bytes(self.image)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def __reduce__(self) -> tuple[type[Kernel], tuple[bytes]]:
        return Kernel, (self.image,)

    def __repr__(self) -> str:
        return f"<tilegemm.Kernel {self.config} for {self.target}>"


def _describe(named: Named) -> _native.Product:
    product = _native.Product(named, False)
    if named.get("out") is None:
        product.assume_results(out_type_name(named))
    else:
        product.set_results(named["out"], named.get("out_scale"), False)
        check_out_type(named)
    return product


def _ask(question: Callable[[_native.Product], Result], named: Named) -> Result:
    """Puts the question to the product that `matmul` would launch for these arguments."""
    rows = join_rows(named) if is_batch(named) else named
    return run_on_readable(lambda readable: question(_describe(readable)), rows)


def verify_call(a: Array, b: Array, a_scale: Array, b_scale: Array, options: Options) -> None:
    """Raises what `matmul` would, and writes nothing. It loads the kernel."""

    def verify(product: _native.Product) -> None:
        if product.device == _devices.META:
            return product.verify()
        product.bind(_devices.open_device(product.device, options.get("target")), None)
        product.verify_launch(None)

    refuse_aiter_order("b", b)
    _ask(verify, arguments_of(a, b, a_scale, b_scale, options, ()))


def _target(product: _native.Product, named: Named) -> str:
    return _devices.target_for(product.device, named.get("target"))


def _emit(emit: str, named: Named) -> bytes:
    stage = _EMITS.index(emit)
    return _ask(lambda product: product.compile(_target(product, named), stage), named)


def compile(
    a: Array,
    b: Array,
    a_scale: Array | float | None = None,
    b_scale: Array | float | None = None,
    **options: Unpack[Options],
) -> Kernel:
    """The kernel that `matmul` would run. It needs no GPU, and takes meta tensors."""
    return Kernel(_emit("object", arguments_of(a, b, a_scale, b_scale, options, ())))


def load(path: str | os.PathLike[str]) -> Kernel:
    """Reads a kernel that `Kernel.save` or `gemm-compile` wrote."""
    try:
        return Kernel(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def lower(
    a: Array,
    b: Array,
    a_scale: Array | float | None = None,
    b_scale: Array | float | None = None,
    *,
    emit: Literal["gemm", "tile", "mlir", "llvm", "asm"] = "asm",
    **options: Unpack[Options],
) -> str:
    """The IR or the assembly of the kernel that `matmul` would run."""
    check_choice("emit", emit, _EMITS[1:])
    return _emit(emit, arguments_of(a, b, a_scale, b_scale, options, ())).decode()


def select_config(
    a: Array,
    b: Array,
    a_scale: Array | float | None = None,
    b_scale: Array | float | None = None,
    **options: Unpack[Options],
) -> str:
    """The name of the config that `matmul` would choose. Nothing is compiled."""
    named = arguments_of(a, b, a_scale, b_scale, options, ())

    def select(product: _native.Product) -> bytes:
        if product.device in (_devices.META, _devices.HOST):
            return product.select_config(_target(product, named))
        return product.select_config_on(_devices.open_device(product.device, named.get("target")))

    return _ask(select, named).decode()


def warm_up(
    a: Array,
    b: Array,
    a_scale: Array | float | None = None,
    b_scale: Array | float | None = None,
    *,
    max_m: int = 16384,
    **options: Unpack[Options],
) -> int:
    """Loads every kernel that this call of `matmul` could need with up to `max_m` rows.

    The missing ones are compiled on all cores, and nothing runs. Meta tensors only fill the cache
    on disk. `max_m` bounds `expected_m` if that is given, and K under `k_offsets`.

    Returns:
        The number of kernels.
    """
    check_warm_up_limit("max_m", max_m)
    named = arguments_of(a, b, a_scale, b_scale, options, ())

    def load_all(product: _native.Product) -> int:
        if product.device == _devices.META:
            return product.precompile(_target(product, named), max_m)
        return product.warm_up(_devices.open_device(product.device, named.get("target")), max_m)

    return _ask(load_all, named)


def check_warm_up_limit(name: str, limit: Any) -> None:
    if isinstance(limit, bool) or not isinstance(limit, Integral) or not 1 <= int(limit) <= 2**30:
        raise ValueError(f"{name} is {limit!r}; allowed: an integer from 1 to 2^30")


def workspace_size(
    a: Array,
    b: Array,
    a_scale: Array | float | None = None,
    b_scale: Array | float | None = None,
    *,
    kernel: Kernel | None = None,
    **options: Unpack[Options],
) -> int:
    """The bytes of workspace that this call of `matmul` needs; often 0. It loads the kernel."""
    named = arguments_of(a, b, a_scale, b_scale, {**options, "kernel": kernel}, ("kernel",))

    def measure(product: _native.Product) -> int:
        if product.device == _devices.META:
            raise ValueError(
                "a is on the device meta; allowed: the device that will run the kernel"
            )
        device = _devices.open_device(product.device, named.get("target"))
        return product.workspace_size(device, given_kernel(device, named))

    return _ask(measure, named)
