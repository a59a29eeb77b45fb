"""One operand's or one expert's state does not leak into another's numbers."""

import pytest
import safetensors.torch
import torch
from reference import DEVICES, assert_equal, elements, to_numpy, values

import tilegemm
from tilegemm.compat import aiter
from tilegemm.nn import MXFP8GroupedLinear


def loaded(weight):
    layer = torch.nn.Linear(128, 32, bias=False).requires_grad_(False).to(weight.dtype)
    layer.load_state_dict(safetensors.torch.load(safetensors.torch.save({"weight": weight})))
    return layer.weight


CARRIERS = {
    "itself": lambda weight: weight,
    "parameter": lambda weight: torch.nn.Parameter(weight, requires_grad=False),
    "data": lambda weight: weight.data,
    "clone": torch.clone,
    "file": loaded,
    "shard": lambda weight: weight[16:],
    "stack": lambda weight: torch.stack([torch.zeros_like(weight), weight]),
    "numpy": lambda weight: to_numpy(weight.clone()),
}


@pytest.mark.parametrize("carrier", CARRIERS)
def test_aiters_shuffled_weights_are_not_taken_for_plain_ones(carrier):
    a, b = elements(4, 128), CARRIERS[carrier](aiter.shuffle_weight(elements(32, 128)))
    calls = [
        lambda: tilegemm.matmul(a, b),
        lambda: tilegemm.matmul(a, b.mT, layout="nn"),
        lambda: tilegemm.matmul_groups([a], [b], out=[torch.empty(4, 32)]),
        lambda: tilegemm.shuffle_weight(b),
        lambda: tilegemm.dequantize(b, torch.ones(1)),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="is in the order of aiter's shuffle_weight"):
            call()


@pytest.mark.parametrize("device", DEVICES)
def test_one_of_aiters_experts_is_recognised_and_plain_weights_still_work(device):
    a, b = elements(4, 128), elements(2, 32, 128)
    shuffled = aiter.shuffle_weight(b)[1].clone().to(device)
    with pytest.raises(ValueError, match="aiter's shuffle_weight"):
        tilegemm.matmul(a.to(device), shuffled)
    shuffled.copy_(b[1])
    assert_equal(tilegemm.matmul(a.to(device), shuffled), values(a) @ values(b[1]).T)


def test_an_infinite_gradient_stays_with_its_expert():
    layer = MXFP8GroupedLinear(2, 32, 32, True)
    gradient = torch.ones(8, 32)
    gradient[0, 0] = torch.inf
    layer(torch.randn(8, 32), torch.tensor([0, 4, 8])).backward(gradient)
    assert layer.bias.grad[:, 0].tolist() == [torch.inf, 4]
