"""Checks DTensors with every placement, on two processes. The argument names a new file."""

import itertools
import os
import sys

import torch
from calls import CALLS, clones, tensors_and_axes
from reference import E8M0, assert_equal, elements, same_bytes, scales, values
from torch.distributed.tensor import DTensor, Replicate, Shard, init_device_mesh
from torch.distributed.tensor.debug import CommDebugMode

import tilegemm
from tilegemm.nn import mxfp8_grouped_linear

PLACES = [Replicate(), Shard(0), Shard(1)]


def spread(x, place):
    local = x if place.is_replicate() else x.chunk(2, place.dim)[rank].contiguous()
    return DTensor.from_local(local, mesh, [place], shape=x.shape, stride=x.stride())


def gathered(x):
    layout = {"shape": x.shape, "stride": x.stride()}
    if x.itemsize > 1:
        return x.full_tensor()
    return DTensor.from_local(
        x.to_local().view(torch.uint8), mesh, x.placements, **layout
    ).full_tensor()


def check_every_placement():
    # Halves of 256 rows keep their blocks of 128, and halves of 160 do not.
    for n, m in [(256, 8), (160, 7)]:
        a, b, bias = elements(m, 256), elements(n, 256), scales(n)
        a_scale, b_scale = scales(m, 8, dtype=E8M0), scales(2, 2)
        expected = values(a, a_scale, (1, 32)) @ values(b, b_scale, (128, 128)).T + bias
        for of_a, of_b in itertools.product(PLACES, PLACES):
            inputs = spread(a, of_a), spread(b, of_b), spread(a_scale, of_a), b_scale
            assert_equal(tilegemm.matmul(*inputs, bias=bias).full_tensor(), expected)
            out = spread(torch.ones(m, n), Shard(0))
            tilegemm.matmul(*inputs, bias=bias, out=out, accumulate=True)
            assert_equal(out.full_tensor(), expected + 1)


def check_that_a_column_parallel_layer_sends_nothing():
    x, weight = elements(2, 4, 256).float(), elements(256, 256).float()
    with CommDebugMode() as traffic:
        a, a_scale = tilegemm.quantize(spread(x, Replicate()), "mx")
        b, b_scale = tilegemm.quantize(spread(weight, Shard(0)), "mx")
        out = tilegemm.matmul(a, b, a_scale, b_scale)
    assert (traffic.get_total_counts(), out.placements) == (0, (Shard(2),))
    assert_equal(out.full_tensor(), x @ weight.T)


def check_that_plain_activations_may_differ_between_ranks():
    a, b, b_scale = elements(2, 8, 256)[rank], elements(32, 256), scales(1, 32)
    expected = values(a) @ values(b).T * b_scale
    assert_equal(tilegemm.matmul(a, spread(b, Shard(0)), None, b_scale[0]), expected)
    a = elements(8, 256)
    expected = values(a) @ values(b).T * b_scale
    inputs = spread(a, Replicate()), spread(b, Shard(0)), None, spread(b_scale, Shard(1))
    assert_equal(tilegemm.matmul(*inputs, b_scaling="row").full_tensor(), expected)


def check_quantize():
    x = torch.randn(256, 192)
    for scaling, place in itertools.product(["tensor", "row", "128x128", "mx"], PLACES):
        found = map(gathered, tilegemm.quantize(spread(x, place), scaling))
        assert all(list(map(same_bytes, found, tilegemm.quantize(x, scaling))))


def check_every_call():
    for call in CALLS:
        tensors, _ = tensors_and_axes(call)
        found = call(*[spread(x, Shard(0) if len(x) > 1 else Replicate()) for x in clones(tensors)])
        for ours, expected in zip(found, call(*tensors), strict=True):
            assert same_bytes(gathered(ours), expected), call


def check_gradients():
    x, weight, offsets = torch.randn(8, 32), torch.randn(2, 32, 32), torch.tensor([0, 3, 8])
    leaves = spread(x, Shard(0)).requires_grad_(), spread(weight, Shard(0)).requires_grad_()
    mxfp8_grouped_linear(*leaves, offsets).sum().backward()
    mxfp8_grouped_linear(x.requires_grad_(), weight.requires_grad_(), offsets).sum().backward()
    for found, expected in zip(leaves, (x, weight), strict=True):
        assert_equal(found.grad.full_tensor(), expected.grad)


child = os.fork()
rank = int(child == 0)
torch.manual_seed(0)
torch.distributed.init_process_group("gloo", f"file://{sys.argv[1]}", rank=rank, world_size=2)
mesh = init_device_mesh("cpu", (2,))
check_every_placement()
check_that_a_column_parallel_layer_sends_nothing()
check_that_plain_activations_may_differ_between_ranks()
check_quantize()
check_every_call()
check_gradients()
torch.distributed.barrier()
torch.distributed.destroy_process_group()
sys.exit(child and os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
