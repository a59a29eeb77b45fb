"""Tensors that keep their data elsewhere, or have none, in every position of every call."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from calls import CALLS, clones, tensors_and_axes
from reference import assert_equal, elements, same_bytes, values
from torch.distributed._functional_collectives import AsyncCollectiveTensor
from torch.distributed.tensor import DTensor, Replicate, init_device_mesh

import tilegemm


@pytest.fixture(scope="module")
def mesh():
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    yield init_device_mesh("cpu", (1,))
    torch.distributed.destroy_process_group()


class Weight(torch.nn.Parameter):
    """Serving engines derive their parameters so."""


def with_a_row_before(x):
    return x.expand(17, *x.shape).clone()


WRAPPERS = {
    "async": lambda x, mesh: AsyncCollectiveTensor(with_a_row_before(x))[16],
    "dtensor": lambda x, mesh: DTensor.from_local(x, mesh, [Replicate()], run_check=False),
    "parameter": lambda x, mesh: Weight(x, requires_grad=False),
}


def unwrapped(x):
    if isinstance(x, DTensor):
        return x.to_local()
    return x.wait() if isinstance(x, AsyncCollectiveTensor) else x


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("call", CALLS)
def test_a_subclass_in_each_position_and_in_all(call, wrapper, mesh):
    tensors, _ = tensors_and_axes(call)
    expected, positions = call(*clones(tensors)), range(len(tensors))
    for chosen in [*([position] for position in positions), positions]:
        given = clones(tensors)
        for position in chosen:
            given[position] = WRAPPERS[wrapper](given[position], mesh)
        assert all(map(same_bytes, map(unwrapped, call(*given)), expected)), chosen


@pytest.mark.parametrize("size", [0, 1])
@pytest.mark.parametrize("call", CALLS)
def test_a_view_of_a_storage_that_was_freed_or_shrunk_is_refused(call, size):
    tensors, _ = tensors_and_axes(call)
    for position, tensor in enumerate(tensors):
        if tensor.numel() == 2**20:  # The emulator has a workspace of its own.
            continue
        given = clones(tensors)
        given[position] = with_a_row_before(tensor)[16]
        given[position].untyped_storage().resize_(size)
        with pytest.raises(ValueError, match="storage"):
            call(*given)


def test_a_subclass_serves_to_describe_a_product():
    a, b = elements(8, 256), elements(32, 256)
    kernel = tilegemm.compile(a, WRAPPERS["async"](b, None))
    assert_equal(kernel(a, b), values(a) @ values(b).T)


@pytest.mark.parametrize("transform", [torch.func.vmap, torch.func.grad])
def test_the_wrappers_of_torch_func_are_refused(transform):
    a = elements(16, 32)
    with pytest.raises(TypeError, match=r"^bias has no address"), torch.no_grad():
        transform(torch.no_grad()(lambda bias: tilegemm.matmul(a, a, bias=bias)))(torch.ones(1, 16))


def test_dtensors_on_two_ranks(tmp_path):
    command = [sys.executable, Path(__file__).with_name("two_ranks.py"), tmp_path / "store"]
    # The script forks, which OpenMP's threads would not survive.
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment)
    assert done.returncode == 0, done.stderr
