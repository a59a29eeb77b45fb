"""Compiling ahead of time, and looking at what would run."""

from __future__ import annotations

import json
import os
import uuid
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from . import _devices, _native
from ._arrays import TYPE_CODES, Array, ArrayT, check_choice
from ._launch import check_out_dtype, out_type_name, scalar_like
from ._matmul import NUMBERS, Layout, WorkSplit, matmul, refuse_foreign_order

# In the order of TileGemmEmit.
_EMITS = ("object", "asm", "mlir", "llvm", "gemm", "tile")


class Options(TypedDict, total=False):
    """The keywords of `matmul` that describe the product."""

    bias: Array | None
    group_offsets: Array | None
    m_indices: Array | None
    masked_m: Array | None
    k_offsets: Array | None
    layout: Layout
    out: Array | None
    out_dtype: Any
    accumulate: bool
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


def _describe(a: Any, b: Any, a_scale: Any, b_scale: Any, options: Options) -> _native.Product:
    for name in options:
        if name not in Options.__annotations__:
            raise TypeError(f"{name} is given; allowed: {', '.join(Options.__annotations__)}")
    product = _native.Product(
        a,
        b,
        scalar_like(a, float(a_scale)) if isinstance(a_scale, NUMBERS) else a_scale,
        scalar_like(a, float(b_scale)) if isinstance(b_scale, NUMBERS) else b_scale,
        options.get("bias"),
        options.get("group_offsets"),
        options.get("m_indices"),
        options.get("masked_m"),
        options.get("k_offsets"),
        options.get("layout", "nt"),
        options.get("accumulate", False),
        options.get("expected_m"),
        options.get("max_workgroups"),
        options.get("config"),
        options.get("work_split"),
    )
    if options.get("out") is None:
        product.set_out_type(TYPE_CODES[out_type_name(options.get("out_dtype"))])
    else:
        product.set_out(options["out"])
        check_out_dtype(options["out"], options.get("out_dtype"))
    return product


def verify_call(a: Array, b: Array, a_scale: Array, b_scale: Array, options: Options) -> None:
    """Raises what `matmul` would, and writes nothing. It loads the kernel."""
    refuse_foreign_order(b)
    product = _describe(a, b, a_scale, b_scale, options)
    if product.device == _devices.META:
        return product.verify()
    product.prepare(_devices.open_device(product.device, options.get("target")), None)
    product.verify_launch(None)


def _emit(product: _native.Product, emit: str, options: Options) -> bytes:
    target = _devices.target_for(product.device, options.get("target"))
    return product.compile(target, _EMITS.index(emit))


def compile(
    a: Array,
    b: Array,
    a_scale: Array | float | None = None,
    b_scale: Array | float | None = None,
    **options: Unpack[Options],
) -> Kernel:
    """The kernel that `matmul` would run. It needs no GPU, and takes meta tensors."""
    return Kernel(_emit(_describe(a, b, a_scale, b_scale, options), "object", options))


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
    return _emit(_describe(a, b, a_scale, b_scale, options), emit, options).decode()


def select_config(
    a: Array,
    b: Array,
    a_scale: Array | float | None = None,
    b_scale: Array | float | None = None,
    **options: Unpack[Options],
) -> str:
    """The name of the config that `matmul` would choose. Nothing is compiled."""
    product = _describe(a, b, a_scale, b_scale, options)
    target = _devices.target_for(product.device, options.get("target"))
    return product.select_config(target).decode()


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
    product = _describe(a, b, a_scale, b_scale, options)
    if product.device == _devices.META:
        raise ValueError("a is on the device meta; allowed: the device that will run the kernel")
    if kernel is None:
        return product.prepare(_devices.open_device(product.device, options.get("target")), None)
    device = _devices.open_device(product.device, options.get("target") or kernel.target)
    return product.prepare(device, _devices.load_image(device, kernel.image))
