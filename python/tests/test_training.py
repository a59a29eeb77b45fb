"""Layers that train in FP8. TILEGEMM_TRAINING_STEPS=200 also compares a whole run with BF16."""

import itertools
import os

import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

import tilegemm
from tilegemm import training
from tilegemm._native import MoeStage
from tilegemm._quantize_kernel import run
from tilegemm._training_operands import Prologue, quantize_copies

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
STEPS = int(os.environ.get("TILEGEMM_TRAINING_STEPS", "0"))
RECIPES = ["128x128", "mx"]
OFFSETS = [3, 40, 40, 170]
N, K = 48, 144


def leaves(*shapes, dtype=torch.bfloat16):
    return [torch.randn(shape, dtype=dtype, device=DEVICE, requires_grad=True) for shape in shapes]


def grouped_reference(x, weight, bias=None):
    y = x.new_zeros(len(x), N)
    for group, (first, end) in enumerate(itertools.pairwise(OFFSETS)):
        y[first:end] = x[first:end] @ weight[group].T + (0 if bias is None else bias[group])
    return y


def experts_reference(x, gate_up, down, weights, ids, gate_up_bias=None, down_bias=None):
    out = 0
    for expert in range(len(gate_up)):
        share = torch.where(ids == expert, weights, 0).sum(1, keepdim=True)
        biases = [None if bias is None else bias[expert] for bias in (gate_up_bias, down_bias)]
        inner = training.swiglu(F.linear(x, gate_up[expert], biases[0]))
        out = out + share * F.linear(inner, down[expert], biases[1])
    return out


def gated(function):
    return lambda rows: function(*rows.chunk(2, -1))


def swiglu_oai(gate, up):
    # Older versions of torch's clamp pass a gradient at the limit itself.
    gate, up = gate.where(gate < 7, 7), up.where(up.abs() < 7, 7 * up.detach().sign())
    return gate * (1.702 * gate).sigmoid() * (up + 1)


ACTIVATIONS = {
    "silu": training.swiglu,
    "gelu": gated(lambda gate, up: F.gelu(gate) * up),
    "gelu_tanh": gated(lambda gate, up: F.gelu(gate, approximate="tanh") * up),
    "swiglu_oai": gated(swiglu_oai),
    "relu2": lambda rows: rows.relu().square(),
}


def assert_like(function, reference, inputs, share=0.06):
    """The result and each gradient, which FP8's rounding moves by a few percent."""
    wide = [tensor.detach().float().requires_grad_() for tensor in inputs]
    found, expected = function(*inputs), reference(*wide)
    dy = torch.randn_like(found)
    grads = torch.autograd.grad(found, inputs, dy), torch.autograd.grad(expected, wide, dy.float())
    for ours, exact in zip((found, *grads[0]), (expected, *grads[1]), strict=True):
        assert (ours - exact).norm() <= share * exact.norm()
        assert not ours[exact == 0].any()


@pytest.mark.parametrize("scaling", ["1x128", "mx"])
def test_each_group_is_quantised_by_itself_and_padded(scaling):
    x = torch.randn(180, K, dtype=torch.bfloat16, device=DEVICE)
    x[:3], x[170:] = torch.nan, torch.nan
    copies = quantize_copies(x, scaling, "e4m3", True, True, torch.tensor(OFFSETS, device=DEVICE))
    assert copies.k_offsets.tolist() == [0, 128, 128, 384]
    padded = torch.zeros(512, K, dtype=x.dtype)
    padded[:37], padded[128:258] = x[3:40], x[40:170]
    by_rows = [part[3:170] for part in copies.by_rows]
    expected = *tilegemm.quantize(x[3:170].cpu(), scaling), *tilegemm.quantize(padded.T, scaling)
    for ours, hosts in zip((*by_rows, *copies.transposed), expected, strict=True):
        assert torch.equal(ours.cpu().float(), hosts.float())


def assert_copies_hold(copies, expected):
    """Both copies, to within half a step of E4M3 and of BF16."""
    offsets = copies.k_offsets.tolist()
    by_rows, transposed = (
        tilegemm.dequantize(data.cpu(), scale.cpu()).float().to(DEVICE)
        for data, scale in (copies.by_rows, copies.transposed)
    )
    for place, (first, end) in zip(offsets, itertools.pairwise(OFFSETS), strict=False):
        for found in by_rows[first:end], transposed.T[place : place + end - first]:
            torch.testing.assert_close(found, expected[first:end], rtol=0.07, atol=0.01)


def test_the_quantiser_gathers_weighs_and_sums():
    x, weights = torch.randn(50, K, device=DEVICE).half(), torch.randn(180, device=DEVICE)
    rows = torch.randint(-1, 51, (180,), device=DEVICE, dtype=torch.int32)
    offsets, steps = torch.tensor(OFFSETS, device=DEVICE), Prologue(rows, None, weights)
    copies = quantize_copies(x, "1x128", "e4m3", True, True, offsets, torch.float32, steps)
    expected = (F.pad(x, (0, 0, 0, 1))[rows] * weights[:, None]).half().float()
    assert_copies_hold(copies, expected)
    sums = [expected[first:end].sum(0) for first, end in itertools.pairwise(OFFSETS)]
    torch.testing.assert_close(copies.group_sums, torch.stack(sums), rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_the_quantiser_differentiates_an_activation(name):
    x = 4 * torch.randn(180, 160, device=DEVICE).bfloat16()
    x[51, :3], x[51, 80:83] = torch.tensor([7.0, 2, 2]), torch.tensor([2.0, 7, -7])
    x[50, :3] = torch.tensor([-100.0, -3e4, 30])
    wide, weights = x.float().requires_grad_(), torch.rand(180, device=DEVICE, requires_grad=True)
    result = ACTIVATIONS[name](wide) * weights[:, None]
    gradient = torch.randn_like(result).bfloat16()
    expected = torch.autograd.grad(result, (wide, weights), gradient.float())
    offsets = torch.tensor(OFFSETS, device=DEVICE)
    steps = Prologue(None, name, weights.detach(), gradient)
    copies = quantize_copies(x, "1x128", "e4m3", True, True, offsets, None, steps)
    assert_copies_hold(copies, expected[0])
    found = copies.weight_gradient.sum(1)
    torch.testing.assert_close(found[3:170], expected[1][3:170], rtol=1e-4, atol=1e-2)


def test_many_groups_and_garbage_offsets():
    x = torch.randn(90, 16, dtype=torch.bfloat16, device=DEVICE)
    offsets = torch.tensor([0] * 63 + [1, 2] + [2] * 64 + [90], device=DEVICE)
    k_offsets = quantize_copies(x, "mx", "e4m3", True, True, offsets).k_offsets
    assert torch.equal(k_offsets.diff(), 128 * (offsets.diff() > 0).int())
    garbage = torch.tensor([2**40, -5, 2**31 - 1, 0, 90, 7], device=DEVICE)
    copies = quantize_copies(x, "mx", "e4m3", True, True, garbage)
    assert 0 <= copies.k_offsets.min() <= copies.k_offsets.max() <= copies.transposed[0].shape[1]


@pytest.mark.parametrize("recipe", RECIPES)
def test_grouped_linear(recipe):
    offsets = torch.tensor(OFFSETS, device=DEVICE)
    assert_like(
        lambda x, weight, bias: training.grouped_linear(x, weight, offsets, bias, recipe=recipe),
        grouped_reference,
        leaves((180, K), (3, N, K), (3, N)),
    )


@pytest.mark.parametrize("recipe", RECIPES)
def test_linear(recipe):
    assert_like(
        lambda *inputs: training.linear(*inputs, recipe=recipe, grad_format="e5m2"),
        F.linear,
        leaves((3, 7, K), (N, K), (N,)),
        share=0.08,
    )


@pytest.mark.parametrize(
    ("recipe", "activation", "biases", "compiled"),
    [
        ("128x128", "silu", (), False),
        ("mx", "silu", ((3, N * 2), (3, K)), True),
        ("mx", training.swiglu, (), False),
    ],
)
def test_experts(recipe, activation, biases, compiled):
    ids = torch.randint(-1, 2, (30, 2), device=DEVICE)
    ids[:3] = 3

    def layer(*inputs):
        named = dict(zip(("gate_up_bias", "down_bias"), inputs[4:], strict=False))
        return training.experts(*inputs[:4], ids, recipe=recipe, activation=activation, **named)

    assert_like(
        torch.compile(layer, backend="aot_eager", fullgraph=True) if compiled else layer,
        lambda *inputs: experts_reference(*inputs[:4], ids, *inputs[4:]),
        leaves((30, K), (3, N * 2, K), (3, K, N), (30, 2), *biases),
        share=0.12,
    )


def test_each_gradient_of_the_experts_alone_and_with_no_tokens():
    inputs = leaves((30, K), (3, N * 2, K), (3, K, N), (30, 2))
    ids = torch.randint(-1, 2, (30, 2), device=DEVICE)
    together = torch.autograd.grad(training.experts(*inputs, ids).sum(), inputs)
    for index in (2, 3):
        frozen = [leaf if at == index else leaf.detach() for at, leaf in enumerate(inputs)]
        [alone] = torch.autograd.grad(training.experts(*frozen, ids).sum(), inputs[index])
        assert torch.equal(alone, together[index])
    y = training.experts(inputs[0][:0], *inputs[1:3], inputs[3][:0], ids[:0])
    assert not any(grad.any() for grad in torch.autograd.grad(y.sum(), inputs))


def test_autocast_with_f32_weights_and_an_f32_gradient():
    layer = training.Linear(K, N, bias=False, device=DEVICE)
    [x] = leaves((21, K))
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        layer(x).sum().backward()
    assert max(saved, key=torch.numel).dtype == torch.float8_e4m3fn
    assert sum(tensor.nbytes for tensor in saved) < (x.nbytes + layer.weight.nbytes) / 2
    once, layer.weight.grad = layer.weight.grad, None
    layer.weight.main_grad = torch.ones_like(once)
    with torch.autocast(DEVICE, torch.bfloat16):
        y = layer(x.float())
    y.sum().backward()
    assert (y.dtype, layer.weight.grad) == (torch.bfloat16, None)
    torch.testing.assert_close(layer.weight.main_grad, once + 1)


def test_experts_under_autocast_add_to_f32_gradients():
    layer = training.Experts(3, K, N, device=DEVICE)
    x, weights = leaves((30, K), (30, 2), dtype=torch.float32)
    ids = torch.randint(2, (30, 2), device=DEVICE)
    with torch.autocast(DEVICE, torch.bfloat16):
        expected = torch.autograd.grad(layer(x, weights, ids).sum(), [layer.gate_up, layer.down])
        for weight in layer.parameters():
            weight.main_grad = torch.ones_like(weight)
        y = layer(x, weights, ids)
    y.sum().backward()
    assert (y.dtype, x.grad.dtype, layer.down.grad) == (torch.bfloat16, torch.float32, None)
    for weight, once in zip(layer.parameters(), expected, strict=True):
        assert once[:2].any() and not once[2].any()
        torch.testing.assert_close(weight.main_grad, once + 1)


def test_a_stage_alone_refuses_what_it_cannot_hold():
    def bind(stage, **shapes):
        tensors = {name: torch.zeros(shape, device=DEVICE).int() for name, shape in shapes.items()}
        run(MoeStage(stage, tensors), None, None)

    with pytest.raises(ValueError, match="stage is 'decode_down'; allowed: route, combine"):
        bind("decode_down", topk_ids=(4, 2))
    with pytest.raises(ValueError, match=r"route_tokens has 7 entries; allowed: T\*k = 8"):
        bind("route", topk_ids=(4, 2), offsets=3, route_tokens=7, route_places=(4, 2))
    with pytest.raises(ValueError, match="the tensor offsets is missing"):
        bind("route", topk_ids=(4, 2), route_tokens=8, route_places=(4, 2))


def test_a_step_is_six_kernels_and_nothing_else():
    class Record(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if not function.is_view:
                seen.append(function.namespace)
            return function(*args, **(kwargs or {}))

    seen, inputs = [], leaves((180, K), (3, N, K), (3, N))
    offsets, dy = torch.tensor(OFFSETS, device=DEVICE), inputs[0].new_ones(180, N)
    with Record():
        torch.autograd.grad(training.grouped_linear(*inputs[:2], offsets, inputs[2]), inputs, dy)
    assert seen == ["tilegemm"] * 6


def test_refusals():
    x, weight = leaves((4, K), (N, K))
    with pytest.raises(ValueError, match="recipe is 'row'; allowed: "):
        training.linear(x, weight, recipe="row")
    with pytest.raises(ValueError, match=r"main_grad is torch.bfloat16 of shape \[48, 144\]"):
        training.linear(x, weight, main_grad=weight.detach())
    with pytest.raises(ValueError, match=r"group_offsets has shape \[3\]; allowed: \[G\+1\]"):
        training.grouped_linear(x, weight[None], torch.tensor([0, 1, 4]))
    routing = torch.ones(4, 1, device=DEVICE), torch.zeros(4, 1, dtype=torch.int32, device=DEVICE)
    with pytest.raises(ValueError, match=r"down has shape \[1, 48, 144\]; allowed: .*144, 24\]"):
        training.experts(x, weight[None], weight[None], *routing)
    with pytest.raises(ValueError, match="allowed: at least one expert"):
        training.experts(x, weight[None][:0], weight[None][:0], *routing)
    with pytest.raises(ValueError, match="activation is 'tanh'; allowed: silu"):
        training.experts(x, weight[None], weight[None], *routing, activation="tanh")
    with pytest.raises(ValueError, match=r"alignment is 8 elements; allowed: .* in each half"):
        quantize_copies(x.detach(), "mx", "e4m3", True, False, None, None, Prologue(None, "silu"))


def final_loss(layer):
    """A router and four experts learn another such layer's noisy results, from fresh tokens."""
    torch.manual_seed(1)
    shapes = (4, 128), (4, 128, 128), (4, 128, 64)
    teacher, student = ([torch.randn(s) / s[-1] ** 0.5 for s in shapes] for _ in range(2))
    teacher = [tensor.to(DEVICE) for tensor in teacher]
    student = [tensor.to(DEVICE).requires_grad_() for tensor in student]
    optimizer, losses = torch.optim.Adam(student, 3e-3), []

    def apply(experts, x, router, gate_up, down):
        with torch.autocast(DEVICE, torch.bfloat16):
            top = (x @ router.T).softmax(-1).topk(2)
            return experts(x, gate_up, down, top.values, top.indices).float()

    for _ in range(STEPS):
        x, noise = torch.randn(2, 64, 128).to(DEVICE)
        wanted = apply(experts_reference, x, *teacher) + 0.05 * noise
        loss = (apply(layer, x, *student) - wanted).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert sum(losses[-20:]) < 0.7 * sum(losses[:20])
    return sum(losses[-20:]) / 20


@pytest.mark.skipif(not STEPS, reason="takes a minute on the emulator; set TILEGEMM_TRAINING_STEPS")
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_small_moe_learns_as_in_bf16(recipe):
    ours = final_loss(lambda *inputs: training.experts(*inputs, recipe=recipe))
    usual = final_loss(experts_reference)
    print(f"{recipe}: {ours:.5f}, and in BF16 {usual:.5f}")
    assert ours == pytest.approx(usual, rel=0.02)
