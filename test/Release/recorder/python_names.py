"""The Python package's public names, the torch schemas, and config names."""

import importlib
import inspect
import itertools
import pkgutil

import safetensors.torch
import torch
from signatures import parameters_of

import tilegemm
from tilegemm._kernels import Options
from tilegemm.nn import MXFP8GroupedLinear

from . import cases

SPECIAL_METHODS = ("__init__", "__call__")


def public_modules():
    names = [module.name for module in pkgutil.walk_packages(tilegemm.__path__, "tilegemm.")]
    return [tilegemm, *(importlib.import_module(name) for name in names if "._" not in name)]


def public_members(module):
    """Those in `__all__`, or without one the functions and classes that the module defines."""
    defined = [
        name
        for name, value in vars(module).items()
        if callable(value) and not name.startswith("_") and value.__module__ == module.__name__
    ]
    names = getattr(module, "__all__", defined)
    return {f"{module.__name__}:{name}": getattr(module, name) for name in sorted(names)}


def functions_of(name, member):
    if not inspect.isclass(member):
        return {name: member}
    return {
        f"{name}.{method}": value
        for method, value in vars(member).items()
        if inspect.isfunction(value) and (method in SPECIAL_METHODS or not method.startswith("_"))
    }


def api():
    modules = public_modules()
    members = {name: value for module in modules for name, value in public_members(module).items()}
    return {
        "Python __all__": {m.__name__: m.__all__ for m in modules if hasattr(m, "__all__")},
        "Python signatures": {
            name: parameters_of(function)
            for member in members.items()
            for name, function in functions_of(*member).items()
        },
        "Python bases": {
            name: [f"{base.__module__}:{base.__name__}" for base in member.__bases__]
            for name, member in members.items()
            if inspect.isclass(member)
        },
    }


def config_names(target):
    """Names in part, and the whole names that the release chose over a range of shapes."""

    def select(m, n, k, config=None):
        a, b = (torch.empty(rows, k, dtype=torch.float8_e4m3fn, device="meta") for rows in (m, n))
        return tilegemm.select_config(a, b, config=config, target=target, out_dtype="float32")

    shapes = itertools.product((1, 32, 128, 512, 8192), (512, 2112, 7168), (2048, 7168))
    parts = cases.CONFIG_PARTS | cases.TARGET_PARTS[target]
    whole = {select(*shape) for shape in shapes} | {select(4096, 4096, 4096, p) for p in parts}
    kernel_name = {f"tilegemm_{min(whole)}": f"{min(whole)}_"}
    return parts | kernel_name | {name: f"{name}_" for name in sorted(whole)}


def record(folder):
    torch.manual_seed(0)
    state = MXFP8GroupedLinear(2, 32, 32, bias=True).state_dict()
    rounded = {name: (tensor * 8).round() for name, tensor in state.items()}
    safetensors.torch.save_file(rounded, folder / "linear.safetensors")
    defaults = inspect.signature(tilegemm.matmul).parameters
    kernel = tilegemm.load(next(folder.glob("kernels/gfx950/*")))
    schemas = [s for s in torch._C._jit_get_all_schemas() if s.name.startswith("tilegemm::")]
    return {
        **api(),
        "Python options": {name: defaults[name].default for name in Options.__annotations__},
        "Kernel attributes": [name for name in vars(kernel) if name in tilegemm.Kernel.__doc__],
        "torch schemas": dict(sorted((s.name.split("::")[1], str(s)) for s in schemas)),
        "configs": {target: config_names(target) for target in cases.KERNELS},
    }
