"""One operand's or one expert's state does not leak into another's numbers."""

import pytest
import torch

import tilegemm
from tilegemm.compat import aiter
from tilegemm.nn import MXFP8GroupedLinear


def test_aiters_shuffled_weights_are_not_taken_for_plain_ones():
    a, a_scale = tilegemm.quantize(torch.randn(16, 128), "row")
    b, b_scale = tilegemm.quantize(torch.randn(16, 128), "row")
    with pytest.raises(ValueError, match="b is in the order of aiter's shuffle_weight"):
        tilegemm.matmul(a, aiter.shuffle_weight(b), a_scale, b_scale)


def test_an_infinite_gradient_stays_with_its_expert():
    layer = MXFP8GroupedLinear(2, 32, 32, True)
    gradient = torch.ones(8, 32)
    gradient[0, 0] = torch.inf
    layer(torch.randn(8, 32), torch.tensor([0, 4, 8])).backward(gradient)
    assert layer.bias.grad[:, 0].tolist() == [torch.inf, 4]
