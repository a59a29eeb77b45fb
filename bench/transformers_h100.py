"""Times a transformers model with Qwen3-30B-A3B's layer sizes under each experts implementation.

The model has few layers, a small vocabulary and random BF16 weights. Decoding is one token for each
sequence beside a static cache, and prefill is one prompt. Each is timed as eager calls and as
replays of a CUDA graph, where one can capture it, with other data read before each run.
"""

import argparse
import copy
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS

from h100.layers import error_of
from h100.timing import capture, time_cold
from tilegemm.integrations.transformers import convert

SIZES = {
    "hidden_size": 2048, "moe_intermediate_size": 768, "num_experts": 128, "num_experts_per_tok": 8,
    "num_attention_heads": 32, "num_key_value_heads": 4, "head_dim": 128, "norm_topk_prob": True,
    "vocab_size": 4096,
}  # fmt: skip
CONTEXT = 128
# For the worst token of one layer's experts, against transformers' own loop. FP8 gives about 0.065.
MAX_ERROR = 0.1
# In the first, the linear layers stay in BF16, as they do for the others.
OURS = ("tilegemm", "tilegemm, converted")
# batched_mm copies an expert's weights for each route, which does not fit in memory beyond this.
MOST_BATCHED_TOKENS = 256

Run = Callable[[], torch.Tensor]


def make_model(layers: int, device: str) -> Any:
    config = transformers.Qwen3MoeConfig(**SIZES, num_hidden_layers=layers)
    with torch.device(device):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def prefill(model: Any, tokens: torch.Tensor) -> Run:
    return lambda: model(tokens).logits


def decode(model: Any, tokens: torch.Tensor) -> Run:
    """One step after CONTEXT tokens. Each call rewinds the cache, so that all are alike."""
    config, device, batch = model.config, tokens.device, len(tokens)
    cache = transformers.StaticCache(config=config, max_cache_len=CONTEXT + 1)
    generator = torch.Generator(device).manual_seed(0)
    shape = (2, batch, config.num_key_value_heads, CONTEXT, config.head_dim)
    for layer in range(config.num_hidden_layers):
        cache.update(*torch.randn(shape, generator=generator, device=device).bfloat16(), layer)
    positions = torch.full((batch, 1), CONTEXT, device=device)
    mask = torch.ones(batch, 1, 1, CONTEXT + 1, dtype=torch.bool, device=device)

    def step() -> torch.Tensor:
        for layer in cache.layers:
            layer.cumulative_length.fill_(CONTEXT)
        options = {"position_ids": positions, "attention_mask": mask, "past_key_values": cache}
        logits: torch.Tensor = model(tokens, **options).logits
        return logits

    return step


def run_experts(model: Any, tokens: int) -> torch.Tensor:
    """On fixed routes. In the whole model a small error can change them, and so become large."""
    generator = torch.Generator(model.device).manual_seed(0)
    x, logits = (
        torch.randn(tokens, SIZES[size], generator=generator, device=model.device).bfloat16()
        for size in ("hidden_size", "num_experts")
    )
    weights, ids = logits.topk(SIZES["num_experts_per_tok"])
    result: torch.Tensor = model.model.layers[0].mlp.experts(x, ids, weights.softmax(-1))
    return result.float()


def waits_for_the_gpu(run: Run) -> bool:
    """A capture that fails can spoil the ones after it, so this finds out beforehand."""
    torch.cuda.set_sync_debug_mode("error")
    try:
        run()
    except RuntimeError:
        return True
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return False


def measure(run: Run) -> dict[str, Any]:
    expected = run().float()
    result = {"eager_us": time_cold(run, 5)}
    if not waits_for_the_gpu(run):
        graph, logits = capture(run)
        logits.fill_(torch.nan)
        result["graph_us"] = time_cold(graph.replay)
        # Under capture transformers takes another attention kernel, whose rounding gives a few
        # tokens other experts. So this looks at the typical token.
        errors = (logits - expected).norm(dim=-1) / expected.norm(dim=-1)
        if errors.isnan().any() or not errors.median() < MAX_ERROR:
            raise ValueError(f"the graph's logits differ from the eager ones by {errors.median()}")
    return result


def best_time(result: dict[str, Any]) -> float:
    if not result.get("error", 1) < MAX_ERROR:
        return float("inf")
    return float(min(result["eager_us"], result.get("graph_us", float("inf"))))


def print_case(case: str, results: dict[str, dict[str, Any]]) -> None:
    theirs = min(best_time(result) for name, result in results.items() if name not in OURS)
    for name, result in results.items():
        if "failure" in result:
            print(f"| {case} | {name} | does not run: {result['failure']} | | | |")
            continue
        graph = f"{result['graph_us']:.0f}" if "graph_us" in result else "cannot be captured"
        cells = f"{result['eager_us']:.0f} | {graph} | {theirs / best_time(result):.2f}"
        print(f"| {case} | {name} | {cells} | {result['error']:.3f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--decode", type=int, nargs="*", default=[1, 32], metavar="SEQUENCES")
    parser.add_argument("--prefill", type=int, nargs="*", default=[4096], metavar="TOKENS")
    parser.add_argument("--json", type=Path, help="where to write every time and error")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("torch finds no CUDA GPU")

    torch.manual_seed(0)
    model = make_model(options.layers, "cuda")
    converted = convert(copy.deepcopy(model))
    theirs = ["eager", *(name for name in ALL_EXPERTS_FUNCTIONS if name not in OURS)]
    cases = {f"prefill {n}": (prefill, (1, n)) for n in options.prefill}
    cases |= {f"decode {n}": (decode, (n, 1)) for n in options.decode}

    def model_for(name: str, count: int) -> Any:
        if name == OURS[1]:
            return converted
        if name == "batched_mm" and count > MOST_BATCHED_TOKENS:
            raise MemoryError("it would copy an expert's weights for each route")
        model.set_experts_implementation(name)
        return model

    report: dict[str, Any] = {"version": 1, "gpu": torch.cuda.get_device_name(), "cases": {}}
    report |= {"torch": torch.__version__, "transformers": transformers.__version__}
    print("| Case | Experts | Eager, µs | Graph, µs | Speed-up over transformers' best | Error |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for case, (make_run, shape) in cases.items():
        tokens = torch.randint(SIZES["vocab_size"], shape, device="cuda")
        count = tokens.numel()
        expected = run_experts(model_for("eager", count), count)
        results = report["cases"][case] = {}
        for name in (*OURS, *theirs):
            try:
                chosen = model_for(name, count)
                error = error_of(run_experts(chosen, count), expected)
                results[name] = measure(make_run(chosen, tokens)) | {"error": error}
            except Exception as failure:  # Some need kernels that they fetch from the Hub.
                results[name] = {"failure": " ".join(repr(failure).split())[:200]}
        print_case(case, results)
        if options.json:
            options.json.write_text(
                json.dumps(report | {"layers": options.layers}, indent=1) + "\n"
            )
    for case, results in report["cases"].items():
        if any(best_time(results[name]) == float("inf") for name in OURS):
            sys.exit(f"TileGEMM failed or was wrong in {case}")


if __name__ == "__main__":
    with torch.no_grad():
        main()
