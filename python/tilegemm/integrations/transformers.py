"""Runs transformers models on our kernels.

    model = AutoModelForCausalLM.from_pretrained(name, device_map="cuda")
    tilegemm.integrations.transformers.convert(model)

Importing this module also registers `experts_implementation="tilegemm"`.
"""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import inspect
import re
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, TypeVar

import torch
from torch import Tensor
from torch.nn import Module
from transformers.integrations.finegrained_fp8 import ALL_FP8_EXPERTS_FUNCTIONS
from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS

from .. import nn
from .._arrays import check_choice
from .._scalings import BLOCKS, Scaling
from .._weights import on_meta, target_of
from ._transformers_layers import (
    Arguments,
    check_loaded,
    experts_arguments,
    has_experts_interface,
    linear_arguments,
)

__all__ = ["Experts", "convert", "experts_forward"]

Model = TypeVar("Model", bound=Module)

# Noise in a router changes which experts run, and its weights are few.
_ROUTER = re.compile(r"(^|\.)(gate|shared_expert_gate|\w*router\w*)(\.|$)")
_CACHE = "_tilegemm_experts"
# A model repeats few kinds of layer many times.
_accepted: set[str] = set()


class Experts(nn.Experts):
    """With its arguments in the order of transformers' experts."""

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        return super().forward(hidden_states, top_k_weights, top_k_index)


@functools.cache
def _weights_used_by(kind: type) -> frozenset[str]:
    """The children whose `.weight` this class computes with, where it would miss the scale."""
    names: set[str] = set()
    bases = [base for base in kind.__mro__ if base is not Module]
    for method in (m for base in bases for m in vars(base).values() if inspect.isfunction(m)):
        if "init" in method.__name__:
            continue
        try:
            source = inspect.getsource(method)
        except OSError:  # Such as a class that was typed at a prompt.
            continue
        names.update(re.findall(r"self\.([\w.]+)\.weight\b(?!\.(?:device|shape))", source))
    return frozenset(names)


def _kept_linears(model: Any) -> set[Module]:
    kept = {model.get_output_embeddings()} if hasattr(model, "get_output_embeddings") else set()
    in_float32 = [
        *(getattr(model, "_keep_in_fp32_modules", None) or ()),
        *(getattr(model, "_keep_in_fp32_modules_strict", None) or ()),
    ]
    for name, module in model.named_modules():
        if _ROUTER.search(name) or any(f".{part}." in f".{name}." for part in in_float32):
            kept.add(module)
        used = _weights_used_by(type(module))  # type: ignore[arg-type]
        kept.update(child for path, child in module.named_modules() if used and path in used)
    return kept


def _is_experts(name: str, module: Module) -> bool:
    has_weights = next(module.parameters(recurse=False), None) is not None
    return has_experts_interface(module) or (name.endswith("experts") and has_weights)


def _layers(model: Module, skip: Sequence[str], linears: bool) -> Iterator[str]:
    kept, names = _kept_linears(model), dict(model.named_modules(remove_duplicate=False))
    for pattern in skip:
        if not fnmatch.filter(names, pattern):
            raise ValueError(f"skip has {pattern!r}; allowed: patterns that match a module's name")
    for name, module in names.items():
        if any(fnmatch.fnmatch(name, p) or fnmatch.fnmatch(name, f"{p}.*") for p in skip):
            continue
        is_linear = isinstance(module, torch.nn.Linear) and module not in kept
        if name and (_is_experts(name, module) or (linears and is_linear)):
            yield name


def _read(module: Module, scaling: str) -> tuple[Any, Arguments]:
    """Our class for this module, and its arguments."""
    # accelerate's hook only moves tensors to the device where the weights already are.
    has_own_forward = "forward" in vars(module) and not hasattr(module, "_hf_hook")
    if module._forward_hooks or module._forward_pre_hooks or has_own_forward:
        raise ValueError("it has hooks, which would be lost; allowed: a module without any")
    if isinstance(module, torch.nn.Linear):
        return nn.Linear, linear_arguments(module, scaling)
    if not has_experts_interface(module):
        kind = type(module).__name__
        raise ValueError(f"it is a {kind}; allowed: experts that take an experts_implementation")
    return Experts, experts_arguments(module, scaling)


def _make_on_meta(
    kind: Any, arguments: Arguments, device: torch.device, options: Arguments
) -> None:
    """Finds whatever the real module would refuse, and touches no weights."""
    described = {key: on_meta(value) for key, value in arguments.items()}
    described |= options | {"target": target_of(device, options.get("target"))}
    if (form := repr((kind, described))) not in _accepted:
        kind(**described)
        _accepted.add(form)


def _rehearse(name: str, module: Module, scaling: str, options: Arguments) -> None:
    try:
        check_loaded(module)
        _make_on_meta(*_read(module, scaling), next(module.parameters()).device, options)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} cannot be converted: {error}. The model is unchanged; to leave that module as "
            f"it is, pass skip=[{name!r}]"
        ) from None


def _refuse_saving(*arguments: Any, **options: Any) -> NoReturn:
    raise NotImplementedError(
        "from_pretrained could not read a converted model; save it before convert, or save its "
        "state_dict and load that into another converted model"
    )


def convert(
    model: Model,
    scaling: Scaling = "128x128",
    *,
    linears: bool = True,
    skip: Sequence[str] = (),
    batch_invariant: bool | None = None,
    target: str | None = None,
) -> Model:
    """Puts a loaded model's linear layers and experts on our kernels, in place, and returns it.

    Float weights are quantised to E4M3, and those that are quantised already are kept. These linear
    layers stay as they are: the output embedding, routers, those that the model keeps in float32,
    and those whose `.weight` its own code reads.

    Args:
        scaling: As in `quantize`, for the float weights.
        linears: With False, only the experts are converted.
        skip: Names of modules to leave, with all that they hold. `*` matches any text.
        batch_invariant, target: As in `fused_moe`.

    Raises:
        ValueError: A module, which the message names, cannot run. The model is unchanged.
    """
    if not isinstance(model, Module):
        raise TypeError(f"model is a {type(model).__name__}; allowed: a torch.nn.Module")
    check_choice("scaling", scaling, tuple(BLOCKS))
    names = list(_layers(model, [skip] if isinstance(skip, str) else skip, linears))
    if not names and not any(isinstance(m, (nn.Linear, nn.Experts)) for m in model.modules()):
        raise ValueError(f"the {type(model).__name__} has no linear layers or experts to convert")
    options = {"batch_invariant": batch_invariant, "target": target}
    for name in names:
        _rehearse(name, model.get_submodule(name), scaling, options)
    # One at a time, so that each layer's 16-bit weights are freed before the next is quantised.
    replaced: weakref.WeakKeyDictionary[Module, Module] = weakref.WeakKeyDictionary()
    for name in names:
        module = model.get_submodule(name)
        if module not in replaced and not isinstance(module, (nn.Linear, nn.Experts)):
            kind, arguments = _read(module, scaling)
            replaced[module] = kind(**arguments, **options).train(module.training)
        model.set_submodule(name, replaced.get(module, module))
    if hasattr(model, "save_pretrained"):
        vars(model)["save_pretrained"] = _refuse_saving
    return model


@contextlib.contextmanager
def _naming(module: Module) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"TileGEMM cannot run {type(module).__name__}: {error}") from None


def _check_when_built(parent: Module, name: str, module: Module | None) -> None:
    """transformers calls an implementation only for the first token, which is late to refuse."""
    chosen = getattr(getattr(module, "config", None), "_experts_implementation", None)
    if module is not None and chosen == "tilegemm" and has_experts_interface(module):
        # The weights have yet to be loaded and moved.
        device = torch.device("cuda", 0) if torch.cuda.is_available() else torch.device("cpu")
        with _naming(module):
            _make_on_meta(Experts, experts_arguments(module, "128x128"), device, {})


def _state_of(module: Module) -> list[tuple[int, int]]:
    """Changes when a weight is moved, replaced or written in place."""
    return [(x.data_ptr(), 0 if x.is_inference() else x._version) for x in module.parameters()]


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _current_experts(module: Module) -> Experts:
    # The module's __dict__ keeps the copy out of its state_dict.
    state, experts = vars(module).get(_CACHE, (None, None))
    if state != _state_of(module):
        with _naming(module):
            check_loaded(module)
            experts = Experts(**experts_arguments(module, "128x128"))
        vars(module)[_CACHE] = _state_of(module), experts
    return experts  # type: ignore[no-any-return]


def experts_forward(
    module: Module, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor
) -> Tensor:
    """What `experts_implementation="tilegemm"` runs.

    Quantised weights are read in place. Float weights stay in the module, and get a quantised copy
    at the first call and after each change. `convert` frees them instead.
    """
    is_ready = torch.compiler.is_compiling() and hasattr(module, _CACHE)
    experts = getattr(module, _CACHE)[1] if is_ready else _current_experts(module)
    result: Tensor = experts.forward(hidden_states, top_k_index, top_k_weights)
    return result


for _registry in ALL_EXPERTS_FUNCTIONS, ALL_FP8_EXPERTS_FUNCTIONS:
    _registry.register("tilegemm", experts_forward)
torch.nn.modules.module.register_module_module_registration_hook(_check_when_built)
