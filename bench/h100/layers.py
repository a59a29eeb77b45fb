"""The sm_90a expert layers as CUDA tensors, and what their results must be."""

import csv
from dataclasses import dataclass
from pathlib import Path

import torch

from h100.problems import BLOCK, SKEW, Tensors

LAYERS = Path(__file__).parents[1] / "data" / "layers.csv"
FLOOR_BYTES_PER_US = 3e6
MOST_DRAWS = 200


@dataclass(frozen=True)
class Layer:
    name: str
    tokens: int
    hidden: int
    intermediate: int
    experts: int
    top_k: int
    peer: str
    peer_us: float
    floor_us: float

    @property
    def experts_in_floor(self) -> int:
        """How many experts the peers' routing used, as far as the time to read them tells."""
        each = 3 * self.hidden * self.intermediate / FLOOR_BYTES_PER_US
        return min(round(self.floor_us / each), self.experts)


def read_layers(path: Path = LAYERS) -> list[Layer]:
    """The rows that have a peer's time. All are SwiGLU, with E4M3 weights in blocks of 128x128."""
    sizes = ("tokens", "hidden", "intermediate", "experts", "top_k")
    with path.open() as file:
        return [
            Layer(
                name=row["name"],
                peer=row["peer"],
                peer_us=float(row["peer_us"]),
                floor_us=float(row["floor_us"]),
                **{size: int(row[size]) for size in sizes},
            )
            for row in csv.DictReader(file)
            if row["target"] == "sm_90a" and row["peer_us"]
        ]


def make_routes(layer: Layer, is_skewed: bool, device: str = "cuda") -> Tensors:
    """Each token draws its experts without replacement, by the Gumbel top-k trick."""
    noise = torch.empty(layer.tokens, layer.experts, device=device).exponential_().log().neg()
    popularity = torch.randn(layer.experts, device=device) * (SKEW if is_skewed else 0)
    return {
        "topk_ids": (noise + popularity).topk(layer.top_k).indices.int(),
        "topk_weights": torch.rand(layer.tokens, layer.top_k, device=device).softmax(-1),
    }


def make_routes_like_peers(layer: Layer) -> Tensors:
    """Uniform routes to as many experts as the peers' used, which sets a small layer's time."""
    for _ in range(MOST_DRAWS):
        routes = make_routes(layer, is_skewed=False)
        if experts_used(routes) == layer.experts_in_floor:
            break
    return routes


def experts_used(routes: Tensors) -> int:
    return int(routes["topk_ids"].flatten().bincount().count_nonzero())


def _shapes(layer: Layer) -> dict[str, tuple[int, int]]:
    return {
        "gate_up": (2 * layer.intermediate, layer.hidden),
        "down": (layer.hidden, layer.intermediate),
    }


def describe_inputs(layer: Layer, device: str) -> Tensors:
    """The arguments of `fused_moe`, uninitialised."""

    def empty(dtype: torch.dtype, *shape: int) -> torch.Tensor:
        return torch.empty(shape, dtype=dtype, device=device)

    tensors = {
        "x": empty(torch.bfloat16, layer.tokens, layer.hidden),
        "topk_ids": empty(torch.int32, layer.tokens, layer.top_k),
        "topk_weights": empty(torch.float32, layer.tokens, layer.top_k),
    }
    for name, (n, k) in _shapes(layer).items():
        tensors[name] = empty(torch.float8_e4m3fn, layer.experts, n, k)
        tensors[f"{name}_scale"] = empty(torch.float32, layer.experts, n // BLOCK, k // BLOCK)
    return tensors


def make_inputs(layer: Layer, device: str = "cuda") -> Tensors:
    """Normal weights that fill E4M3's range, with scales that keep the sums near 1."""
    tensors = describe_inputs(layer, device) | make_routes(layer, False, device)
    tensors["x"].normal_()
    for name, (_, k) in _shapes(layer).items():
        values = torch.empty_like(tensors[name], dtype=torch.bfloat16).normal_(0, 128)
        tensors[name].copy_(values.clamp_(-448, 448))
        tensors[f"{name}_scale"].uniform_(0.5, 1.5).div_(128 * k**0.5)
    return tensors


def _matrix(tensors: Tensors, name: str, expert: int) -> torch.Tensor:
    data, scale = tensors[name][expert], tensors[f"{name}_scale"][expert]
    blocks = data.float().view(scale.shape[0], BLOCK, scale.shape[1], BLOCK)
    return blocks.mul_(scale[:, None, :, None]).view(data.shape)


def reference(tensors: Tensors) -> torch.Tensor:
    """The result in f32, with no rounding of the activations."""
    x, ids = tensors["x"].float(), tensors["topk_ids"]
    out, weights = torch.zeros_like(x), tensors["topk_weights"].flatten()
    by_expert = ids.flatten().argsort().split(ids.flatten().bincount().tolist())  # type: ignore[no-untyped-call]
    for expert, routes in enumerate(by_expert):
        if len(routes):
            tokens = routes // ids.shape[1]
            gate, up = (x[tokens] @ _matrix(tensors, "gate_up", expert).T).chunk(2, -1)
            rows = (torch.nn.functional.silu(gate) * up) @ _matrix(tensors, "down", expert).T
            out.index_add_(0, tokens, rows * weights[routes, None])
    return out


def error_of(out: torch.Tensor, expected: torch.Tensor) -> float:
    """The relative error of the worst token. NaN if there is one in `out`."""
    return float(((out - expected).norm(dim=1) / expected.norm(dim=1)).max())
