"""Loads a real MoE model, puts it on TileGEMM with one call, and generates text.

    python examples/granite.py
    python examples/granite.py --text FILE    # also compares perplexities, before and after

It needs transformers. Without a GPU the kernels run on the emulator, which is slow.
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tilegemm.integrations.transformers import convert

MAX_RISE = 0.03


def perplexity(model: Any, tokens: torch.Tensor) -> float:
    return float(model(tokens, labels=tokens).loss.exp())


def main() -> None:
    parser = argparse.ArgumentParser(description="Generates text with a model on TileGEMM.")
    parser.add_argument("--model", default="ibm-granite/granite-3.1-1b-a400m-instruct")
    parser.add_argument("--prompt", default="In one sentence, what is a mixture of experts?")
    parser.add_argument("--new-tokens", type=int, default=32)
    parser.add_argument("--text", type=Path, help="a UTF-8 file on which to measure perplexity")
    parser.add_argument("--text-tokens", type=int, default=1024, help="how much of it to use")
    options = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.bfloat16).to(device)
    if options.text:
        text = tokenizer(options.text.read_text("utf-8-sig"), return_tensors="pt").input_ids
        text = text[:, : options.text_tokens].to(device)
        before = perplexity(model, text)

    convert(model)

    chat = [{"role": "user", "content": options.prompt}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    tokens = model.generate(**prompt.to(device), max_new_tokens=options.new_tokens, do_sample=False)
    print(tokenizer.decode(tokens[0, prompt.input_ids.shape[1] :], skip_special_tokens=True))
    if options.text:
        after = perplexity(model, text)
        print(
            f"Perplexity on {text.shape[1]} tokens: {before:.3f} in BF16, {after:.3f} on TileGEMM"
        )
        if not after < before * (1 + MAX_RISE):
            raise SystemExit(f"that is a rise of more than {MAX_RISE:.0%}")


if __name__ == "__main__":
    with torch.no_grad():
        main()
