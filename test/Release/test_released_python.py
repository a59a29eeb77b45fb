"""The Python package's names and signatures, and what was stored through it."""

import pickle
import pkgutil

import pytest
import safetensors.torch
import torch
from releases import assert_equal, each, each_release
from signatures import breaks, parameters_of

pytestmark = [
    pytest.mark.usefixtures("tilegemm"),
    pytest.mark.filterwarnings("ignore:tilegemm runs CPU tensors"),
]


@each_release
def test_signatures_only_grow(release):
    found = {
        name: breaks(released, parameters_of(pkgutil.resolve_name(name)))
        for name, released in release.names["Python signatures"].items()
    }
    assert {name: texts for name, texts in found.items() if texts} == {}


@pytest.mark.parametrize(
    ("today", "is_break"),
    [
        (lambda a, b=1, *, c=2: 0, False),
        (lambda a=0, b=1, new=3, c=2, **more: 0, False),
        (lambda a, new=3, b=1, *, c=2: 0, True),
        (lambda a, *, b=1, c=2: 0, True),
        (lambda a, b=5, *, c=2: 0, True),
        (lambda a, b=1, *, c=2, new: 0, True),
        (lambda a, b=1: 0, True),
        (lambda a, /, b=1, *, c=2: 0, True),
    ],
)
def test_the_rule_tells_growth_from_a_break(today, is_break):
    released = parameters_of(lambda a, b=1, *, c=2: 0)
    assert bool(breaks(released, parameters_of(today))) == is_break


@each_release
def test_exported_names_stay_exported(release, tilegemm):
    assert isinstance(tilegemm.__version__, str)
    for module, names in release.names["Python __all__"].items():
        assert set(names) - set(pkgutil.resolve_name(module).__all__) == set(), module


@each_release
def test_classes_keep_their_bases(release):
    for name, bases in release.names["Python bases"].items():
        for base in bases:
            assert issubclass(pkgutil.resolve_name(name), pkgutil.resolve_name(base)), name


@each_release
def test_torch_schemas_are_frozen(release):
    """Exported and compiled graphs store calls by position."""
    for name, schema in release.names["torch schemas"].items():
        assert str(getattr(torch.ops.tilegemm, name).default._schema) == schema


@each_release
def test_the_keywords_behind_options_are_taken(release, tilegemm):
    """`**options` hides them from the signatures."""
    a = torch.zeros(16, 128, dtype=torch.float8_e4m3fn)
    options = release.names["Python options"] | {"target": "gfx950"}
    kernel = tilegemm.compile(a, a, **options)
    assert tilegemm.select_config(a, a, **options) == kernel.config
    assert "gemm.matmul" in tilegemm.lower(a, a, emit="gemm", **options)
    assert tilegemm.workspace_size(a, a, kernel=kernel, **options) >= 0
    assert [name for name in release.names["Kernel attributes"] if not hasattr(kernel, name)] == []


@each_release
def test_config_names_mean_the_same(release, tilegemm):
    """A name in part may be completed differently today, but must keep what it fixes."""
    a = torch.empty(4096, 4096, dtype=torch.float8_e4m3fn, device="meta")
    for target, requests in release.names["configs"].items():
        for request, fixed in requests.items():
            name = tilegemm.select_config(a, a, config=request, target=target, out_dtype="float32")
            assert all(f"_{field}" in f"_{name}_" for field in fixed.split()), (target, request)


@each_release
def test_a_stored_state_dict_loads(release):
    layer = pkgutil.resolve_name("tilegemm.nn:MXFP8GroupedLinear")(2, 32, 32, bias=True)
    state = safetensors.torch.load_file(release.file("linear.safetensors"))
    layer.load_state_dict(state, strict=True)
    assert torch.equal(layer.weight, state["weight"])


@each("pickles")
def test_a_pickled_kernel_gives_the_product(release, entry):
    kernel = pickle.loads(release.file(entry["name"]).read_bytes())
    stored = safetensors.torch.load_file(release.problem(entry["problem"])[0])
    out = kernel(**{name: tensor.clone() for name, tensor in stored.items()})
    assert_equal(out.numpy(), release.expected(entry["problem"]))
