"""gpt-oss-20b's expert layer: BF16 activations by MXFP4 weights, as its checkpoint has them."""

import torch

from h100.layers import Layer, make_routes
from h100.problems import MX_BLOCK, Tensors, make_mxfp4

HIDDEN, INTERMEDIATE, EXPERTS, TOP_K = 2880, 2880, 32, 4
ALPHA, LIMIT = 1.702, 7.0
OPTIONS = {"activation": "swiglu_oai", "gate_up_order": "interleaved", "a_type": "bf16"}
SHAPES = {"gate_up": (2 * INTERMEDIATE, HIDDEN), "down": (HIDDEN, INTERMEDIATE)}
MAGNITUDES = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
EXPERT_BYTES = sum(n * (k // 2 + k // MX_BLOCK) for n, k in SHAPES.values())


def make_weights(device: str = "cuda") -> Tensors:
    tensors = {}
    for name, (n, k) in SHAPES.items():
        tensors[name], tensors[f"{name}_scale"] = make_mxfp4((EXPERTS, n), k, device)
        tensors[f"{name}_bias"] = torch.randn(EXPERTS, n, dtype=torch.bfloat16, device=device)
    return tensors


def make_tokens(tokens: int, is_skewed: bool = False, device: str = "cuda") -> Tensors:
    layer = Layer("gpt-oss-20b", tokens, HIDDEN, INTERMEDIATE, EXPERTS, TOP_K, "", 0, 0)
    x = torch.randn(tokens, HIDDEN, dtype=torch.bfloat16, device=device)
    return {"x": x, **make_routes(layer, is_skewed, device)}


def widen(weights: Tensors) -> Tensors:
    """The same weights in BF16, which holds them exactly."""
    values = [*MAGNITUDES, *(-value for value in MAGNITUDES)]
    pairs = [[low, high] for high in values for low in values]
    table = torch.tensor(pairs, dtype=torch.bfloat16, device=weights["down"].device)
    wide = {}
    for name, (n, k) in SHAPES.items():
        elements = table[weights[name].view(torch.uint8).int()].view(EXPERTS, n, -1, MX_BLOCK)
        scales = weights[f"{name}_scale"].to(torch.bfloat16)
        wide[name] = elements.mul_(scales[..., None]).view(EXPERTS, n, k)
        wide[f"{name}_bias"] = weights[f"{name}_bias"]
    return wide


def _activate(sums: torch.Tensor) -> torch.Tensor:
    gate, up = sums[:, ::2].clamp(max=LIMIT), sums[:, 1::2].clamp(-LIMIT, LIMIT)
    return gate * torch.sigmoid(ALPHA * gate) * (up + 1)


def layer_in_bf16(t: Tensors) -> torch.Tensor:
    """The layer through `torch._grouped_mm`, on the weights of `widen`. The host never waits."""
    experts, routes = t["topk_ids"].flatten().sort()
    all_experts = torch.arange(EXPERTS, dtype=experts.dtype, device=experts.device)
    ends = torch.searchsorted(experts, all_experts, right=True, out_int32=True)
    sums = torch._grouped_mm(t["x"][routes // TOP_K], t["gate_up"].mT, ends)
    inner = _activate(sums.float() + t["gate_up_bias"][experts]).bfloat16()
    rows = torch._grouped_mm(inner, t["down"].mT, ends)
    places = torch.empty_like(routes).scatter_(0, routes, torch.arange(len(routes), device="cuda"))
    slots = rows[places.view(-1, TOP_K)].float() + t["down_bias"][t["topk_ids"]]
    return (slots * t["topk_weights"][..., None]).sum(1).bfloat16()


def reference(t: Tensors) -> torch.Tensor:
    """The result in f32, on the weights of `widen`."""
    x = t["x"].float()
    out = torch.zeros_like(x)
    for expert in range(EXPERTS):
        tokens, slots = (t["topk_ids"] == expert).nonzero(as_tuple=True)
        inner = _activate(x[tokens] @ t["gate_up"][expert].float().T + t["gate_up_bias"][expert])
        rows = inner @ t["down"][expert].float().T + t["down_bias"][expert]
        out.index_add_(0, tokens, rows * t["topk_weights"][tokens, slots, None])
    return out
