"""Small expert layers, and a reference for them that shares no code with ours."""

import torch
from reference import values

import tilegemm

# Most tests share these sizes, and so their kernels.
HIDDEN, INNER, EXPERTS, TOP_K = 256, 128, 4, 2
# The layer takes another path for very few tokens.
FEW, MANY = 2, 20
# Rounding both products' activations to E4M3 gives about 0.05. A lost route gives far more.
TOLERANCE = 0.12
BLOCKS = {"128x128": (128, 128), "mx": (1, 32), "row": (1, 2**12), "tensor": (2**12, 2**12)}


def float_weights(experts=EXPERTS, hidden=HIDDEN, inner=INNER):
    return {
        "gate_up": torch.randn(experts, 2 * inner, hidden) / hidden**0.5,
        "down": torch.randn(experts, hidden, inner) / inner**0.5,
    }


def make_routes(tokens, experts=EXPERTS, top_k=TOP_K):
    return {
        "topk_weights": torch.rand(tokens, top_k) + 0.5,
        "topk_ids": torch.rand(tokens, experts).topk(top_k).indices,
    }


def make_layer(tokens, scaling="128x128", format="e4m3", hidden=HIDDEN, top_k=TOP_K, **sizes):
    """The arguments of fused_moe."""
    layer = {"x": torch.randn(tokens, hidden).bfloat16()}
    for name, weight in float_weights(hidden=hidden, **sizes).items():
        layer[name], layer[f"{name}_scale"] = tilegemm.quantize(weight, scaling, format)
    return layer | make_routes(tokens, len(layer["down"]), top_k)


def on(device, layer):
    return {name: x.to(device) if torch.is_tensor(x) else x for name, x in layer.items()}


def swiglu(sums):
    gate, up = sums.chunk(2, -1)
    return torch.nn.functional.silu(gate) * up


def _matrices(layer, name, scaling):
    data, scale = layer[name], layer.get(f"{name}_scale")
    rows, columns = BLOCKS[scaling]
    return values(data, scale, (min(rows, data.shape[-2]), min(columns, 2 * data.shape[-1])))


def expected_of(layer, scaling="128x128", activate=swiglu):
    """In float64, with no rounding of the activations."""
    layer = on("cpu", layer)
    gate_up, down = (_matrices(layer, name, scaling) for name in ("gate_up", "down"))
    x, ids = values(layer["x"], layer.get("x_scale"), (1, 128)), layer["topk_ids"].long()
    if "expert_map" in layer:
        ids = layer["expert_map"][ids]
    out = torch.zeros_like(x)
    for expert in range(len(down)):
        tokens, slots = (ids == expert).nonzero(as_tuple=True)
        first, second = (
            layer[name][expert] if name in layer else 0 for name in ("gate_up_bias", "down_bias")
        )
        rows = activate(x[tokens] @ gate_up[expert].T + first) @ down[expert].T + second
        out.index_add_(0, tokens, rows * layer["topk_weights"][tokens, slots, None])
    return out


def assert_near(found, expected, tolerance=TOLERANCE):
    """Row by row, so a row that must be zero is exactly that."""
    assert found.shape == expected.shape
    expected = expected.cpu().double()
    errors, sizes = (found.cpu().double() - expected).norm(dim=-1), expected.norm(dim=-1)
    assert (errors <= tolerance * sizes).all(), errors / sizes
