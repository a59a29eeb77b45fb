"""Compiling ahead of time, and looking at what would run."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from . import _devices, _native
from ._aiter_order import refuse_aiter_order
from ._arguments import OF_MATMUL, Named, with_defaults
from ._arrays import TYPE_CODES, Array, ArrayT, check_choice
from ._batches import is_batch, join_rows
from ._launch import check_out_dtype, out_type_name, scalar_like
from ._matmul import NUMBERS, Layout, WorkSplit, matmul
from ._strides import Result, run_on_readable

# In the order of TileGemmEmit.
_EMITS = ("object", "asm", "mlir", "llvm", "gemm", "tile")


class Options(TypedDict, total=False):
    """The keywords of `matmul` that describe the product."""

    a_scaling: str | None
    b_scaling: str | None
    bias: Array | None
    group_offsets: Array | None
    m_indices: Array | None
    masked_m: Array | None
    k_offsets: Array | None
    layout: Layout
    out: Array | None
    out_dtype: Any
    accumulate: bool
    check_indices: bool
    expected_m: int | None
    max_workgroups: int | None
    config: str | None
    work_split: WorkSplit | None
    target: str | None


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
        self.config: str = self.manifest["config"]
        self.key = _devices.remember_image(image)

    def __call__(
        self,
        a: ArrayT,
        b: Array,
        a_scale: Array | float | None = None,
        b_scale: Array | float | None = None,
        **options: Any,
    ) -> ArrayT:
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


def _describe(named: Named, out: Any, out_dtype: Any) -> _native.Product:
    product = _native.Product(*named.values())
    if out is None:
        product.set_out_type(TYPE_CODES[out_type_name(out_dtype)])
    else:
        product.set_out(out, False)
        check_out_dtype(out, out_dtype)
    return product


def _ask(
    question: Callable[[_native.Product], Result], operands: Sequence[Any], options: Options
) -> Result:
    """Puts the question to the product that `matmul` would launch for these arguments."""
    for name in options:
        if name not in Options.__annotations__:
            raise TypeError(f"{name} is given; allowed: {', '.join(Options.__annotations__)}")
    a, b, *scales = operands
    a_scale, b_scale = (scalar_like(a, float(x)) if isinstance(x, NUMBERS) else x for x in scales)
    tensors = {"a": a, "b": b, "a_scale": a_scale, "b_scale": b_scale}
    named = with_defaults(OF_MATMUL, {**options, **tensors})
    out, out_dtype = options.get("out"), options.get("out_dtype")
    if is_batch(named):
        named, out = join_rows(named, out)
    return run_on_readable(lambda new: question(_describe(new, out, out_dtype)), named)


def verify_call(a: Array, b: Array, a_scale: Array, b_scale: Array, options: Options) -> None:
    """Raises what `matmul` would, and writes nothing. It loads the kernel."""

    def verify(product: _native.Product) -> None:
        if product.device == _devices.META:
            return product.verify()
        product.prepare(_devices.open_device(product.device, options.get("target")), None)
        product.verify_launch(None)

    refuse_aiter_order("b", b)
    _ask(verify, (a, b, a_scale, b_scale), options)


def _target(product: _native.Product, options: Options) -> str:
    return _devices.target_for(product.device, options.get("target"))


def _emit(emit: str, operands: Sequence[Any], options: Options) -> bytes:
    stage = _EMITS.index(emit)
    return _ask(
        lambda product: product.compile(_target(product, options), stage), operands, options
    )


def compile(
    a: Array,
    b: Array,
    a_scale: Array | float | None = None,
    b_scale: Array | float | None = None,
    **options: Unpack[Options],
) -> Kernel:
    """The kernel that `matmul` would run. It needs no GPU, and takes meta tensors."""
    return Kernel(_emit("object", (a, b, a_scale, b_scale), options))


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
    return _emit(emit, (a, b, a_scale, b_scale), options).decode()


def select_config(
    a: Array,
    b: Array,
    a_scale: Array | float | None = None,
    b_scale: Array | float | None = None,
    **options: Unpack[Options],
) -> str:
    """The name of the config that `matmul` would choose. Nothing is compiled."""

    def select(product: _native.Product) -> str:
        return product.select_config(_target(product, options)).decode()

    return _ask(select, (a, b, a_scale, b_scale), options)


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

    def measure(product: _native.Product) -> int:
        if product.device == _devices.META:
            raise ValueError(
                "a is on the device meta; allowed: the device that will run the kernel"
            )
        if kernel is None:
            return product.prepare(
                _devices.open_device(product.device, options.get("target")), None
            )
        device = _devices.open_device(product.device, options.get("target") or kernel.target)
        return product.prepare(device, _devices.load_image(device, kernel.image))

    return _ask(measure, (a, b, a_scale, b_scale), options)
