"""Writes Inputs/{jax,torch}.mlir as those front ends lower the functions below, and
Inputs/results.npz with what they compute on the CPU. The tests need none of these packages:

    pip install jax torch torch-mlir && python test/Graph/record.py
"""

import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F
from operands import draw
from torch_mlir import fx

INPUTS = Path(__file__).with_name("Inputs")
CASES = []
E4, E5 = "f8E4M3FN", "f8E5M2"
A, W = f"16x256x{E4}", f"32x256x{E4}"


def case(*types):
    """A function's name starts with that of its front end."""
    return lambda function: CASES.append((function, types))


def dot(a, w):
    return jnp.matmul(a, w.T, preferred_element_type=jnp.float32)


def f32(x):
    return x.astype(jnp.float32)


@case(A, W, "f32", "f32", "32xf32")
def jax_per_tensor(a, w, sa, sw, bias):
    return (dot(a, w) * (sa * sw) + bias).astype(jnp.bfloat16)


@case(A, f"256x32x{E5}", "16x1xf32", "32xf32")
def jax_per_token_nn(a, w, sa, sw):
    return (jnp.dot(a, w, preferred_element_type=jnp.float32) * sa * sw).astype(jnp.float16)


@case(f"256x16x{E5}", f"256x32x{E4}")
def jax_weight_gradient(dy, x):
    return jnp.einsum("km,kn->mn", dy, x, preferred_element_type=jnp.float32)


@case(A, W, "bf16", "bf16")
def jax_dequantised_bf16(a, w, sa, sw):
    return (a.astype(jnp.bfloat16) * sa) @ (w.astype(jnp.bfloat16) * sw).T


@case(A, f"128x256x{E4}", "16x2xf32", "1x2xf32")
def jax_blocks_by_repeat(a, w, sa, sw):
    weights = f32(w) * jnp.repeat(jnp.repeat(sw, 128, axis=0), 128, axis=1)
    return ((f32(a) * jnp.repeat(sa, 128, axis=1)) @ weights.T).astype(jnp.bfloat16)


@case(A, f"256x256x{E4}", "16x2xf32", "2x2xf32")
def jax_blocks_by_reshape(a, w, sa, sw):
    x = (f32(a).reshape(16, 2, 128) * sa[:, :, None]).reshape(16, 256)
    weights = (f32(w).reshape(2, 128, 2, 128) * sw[:, None, :, None]).reshape(256, 256)
    return (x @ weights.T).astype(jnp.bfloat16)


@case(A, W, "16x8xf8E8M0FNU", "32x8xf8E8M0FNU")
def jax_mx(a, w, sa, sw):
    x = f32(a).reshape(16, 8, 32) * f32(sa)[..., None]
    return jnp.einsum("mbk,nbk->mn", x, f32(w).reshape(32, 8, 32) * f32(sw)[..., None])


@case(f"3x16x256x{E4}", f"3x32x256x{E4}", "3xf32")
def jax_batch(a, w, scale):
    product = jnp.einsum("gmk,gnk->gmn", a, w, preferred_element_type=jnp.float32)
    return (product * scale[:, None, None]).astype(jnp.bfloat16)


@case(f"2x2x16x128x{E4}", f"2x2x16x128x{E4}")
def jax_attention_scores(q, k):
    return jnp.einsum("bhqd,bhkd->bhqk", q, k, preferred_element_type=jnp.float32) / 128**0.5


@case(f"2x8x256x{E4}", W, "2x8x1xf32", "32xbf16")
def jax_tokens_gelu(x, w, scale, bias):
    return jax.nn.gelu(dot(x, w) * scale + bias).astype(jnp.bfloat16)


@case(W, f"256x{E4}", "32xf32")
def jax_matrix_vector(w, x, scale):
    return jnp.dot(w, x, preferred_element_type=jnp.float32) * scale


@case(A, W, "f32", "16x32xbf16")
def jax_relu_residual(a, w, scale, residual):
    return jax.nn.relu(dot(a, w) * scale).astype(jnp.bfloat16) + residual


@case(A, f"256x256x{E4}", f"32x128x{E4}", "f32", "f32")
def jax_swiglu(x, gate_up, down, s1, s2):
    gate, up = jnp.split(dot(x, gate_up) * s1, 2, axis=-1)
    hidden = jnp.clip(jax.nn.silu(gate) * up, -448, 448).astype(jnp.float8_e4m3fn)
    return (dot(hidden, down) * s2).astype(jnp.bfloat16)


@case(A, f"64x256x{E4}", "64xf32", "64xf32")
def jax_interleaved_gates(a, w, scale, bias):
    y = dot(a, w) * scale + bias
    gate, up = (jax.lax.slice(y, (0, first), y.shape, (1, 2)) for first in (0, 1))
    gate, up = jnp.minimum(gate, 7), jnp.clip(up, -7, 7)
    return (gate * jax.nn.sigmoid(1.702 * gate) * (up + 1)).astype(jnp.bfloat16)


@case(f"16x208x{E4}", f"192x208x{E4}", "2x2xf32")
def jax_partial_blocks(a, w, scale):
    spread = jnp.repeat(jnp.repeat(scale, 128, 0), 128, 1)
    return f32(a) @ (f32(w) * spread[:192, :208]).T


@case(A, f"64x256x{E4}", "64x2xf32")
def jax_slice_of_dequantised(a, w, scale):
    return f32(a)[:, 128:] @ (f32(w) * jnp.repeat(scale, 128, 1))[8:40, 128:].T


# The next four look like something that fuses whole, and are not.
@case(A, f"256x256x{E4}", "2x1xf32")
def jax_tiled_scale_in_part(a, w, scale):
    return f32(a) @ (f32(w) * jnp.tile(scale, (128, 1))).T


@case(f"2x200x128x{E4}", f"8x128x{E4}", "2x2x1xf32")
def jax_blocks_across_sequences_in_part(a, w, scale):
    return (f32(a) * jnp.repeat(scale, 128, 1)[:, :200]) @ f32(w).T


@case(W, W)
def jax_symmetric_in_part(a, w):
    y = dot(a, w)
    return y + y.T


@case(W, W)
def jax_halves_of_rows_in_part(a, w):
    top, bottom = jnp.split(dot(a, w), 2, axis=0)
    return top - 2 * bottom


@case(A, W)
def torch_rounding_kept(a, w):
    return F.linear(a.float(), w.float()).bfloat16().float() * 3


@case(A, W, "f32", "f32", "32xf32")
def torch_linear(a, w, sa, sw, bias):
    return F.linear(a.float() * sa, w.float() * sw, bias).bfloat16()


@case(A, W, "16x1xf32", "32x1xf32")
def torch_per_token(a, w, sa, sw):
    return ((a.float() @ w.float().T) * sa * sw.T).bfloat16()


@case(A, W, "32x1xbf16", "32xbf16")
def torch_per_channel_bf16(a, w, sw, bias):
    return F.linear(a.bfloat16(), w.bfloat16() * sw, bias)


@case(A, f"256x256x{E4}", "16x2xf32", "2x2xf32")
def torch_blocks_by_view(a, w, sa, sw):
    x = (a.float().view(16, 2, 128) * sa.unsqueeze(-1)).view(16, 256)
    weights = (w.float().view(2, 128, 2, 128) * sw[:, None, :, None]).view(256, 256)
    return F.linear(x, weights).bfloat16()


@case(A, f"256x256x{E4}", "2x2xf32")
def torch_blocks_by_repeat(a, w, sw):
    scale = sw.repeat_interleave(128, 0).repeat_interleave(128, 1)
    return F.linear(a.float(), w.float() * scale).bfloat16()


@case(f"3x16x256x{E4}", f"3x32x256x{E4}", "3x16x1xf32", "3x32x1xf32")
def torch_batch(a, w, sa, sw):
    return torch.bmm(a.float() * sa, (w.float() * sw).transpose(1, 2)).half()


@case(f"2x8x256x{E4}", W, "2x8x1xf32", "32xf32", "2x8x32xbf16")
def torch_tokens_residual(x, w, scale, bias, residual):
    return F.linear(x.float() * scale, w.float(), bias).bfloat16() + residual


@case(f"2x8x256x{E4}", f"256x32x{E4}")
def torch_tokens_matmul(x, w):
    return torch.tanh(torch.matmul(x.float(), w.float()) / 16)


@case(f"?x256x{E4}", W, "?x1xf32", "32xf32")
def torch_dynamic_gelu(x, w, scale, bias):
    return F.gelu(F.linear(x.float() * scale, w.float(), bias)).bfloat16()


@case(W, f"256x{E4}", "f32")
def torch_matrix_vector(w, x, scale):
    return torch.mv(w.float(), x.float()) * scale


@case(A, f"256x32x{E4}", "16x32xf32")
def torch_addmm(a, w, c):
    return torch.addmm(c, a.float(), w.float(), alpha=0.5, beta=2.0)


@case(A, f"256x256x{E4}", f"32x128x{E4}", "f32", "f32")
def torch_swiglu(x, gate_up, down, s1, s2):
    gate, up = F.linear(x.float(), gate_up.float() * s1).chunk(2, dim=-1)
    hidden = (F.silu(gate) * up).clamp(-448, 448).to(torch.float8_e4m3fn)
    return F.linear(hidden.float(), down.float() * s2).bfloat16()


@case(A, f"128x256x{E4}", f"128x256x{E4}", f"32x128x{E4}", "f32")
def torch_swiglu_apart(x, gate, up, down, scale):
    x = x.float() * scale
    hidden = F.silu(F.linear(x, gate.float())) * F.linear(x, up.float())
    hidden = hidden.clamp(-448, 448).to(torch.float8_e4m3fn)
    return F.linear(hidden.float(), down.float()).bfloat16()


def from_jax(function, types):
    arguments, compiled = draw(types), jax.jit(function)
    tool = ["torch-mlir-opt", "--stablehlo-legalize-to-linalg"]
    source = compiled.lower(*arguments).as_text()
    text = subprocess.run(tool, input=source, text=True, check=True, stdout=subprocess.PIPE).stdout
    return text, np.asarray(f32(compiled(*arguments)))


def from_torch(function, types):
    class Module(torch.nn.Module):
        def forward(self, *arguments):
            return function(*arguments)

    arguments = [torch.tensor(np.float32(x)).to(getattr(torch, x.dtype.name)) for x in draw(types)]
    rows = torch.export.Dim("rows")
    dynamic = [tuple({0: rows} if text[0] == "?" else None for text in types)]
    lowered = fx.export_and_import(
        Module(), *arguments, output_type="linalg-on-tensors", dynamic_shapes=dynamic
    )
    return str(lowered), function(*arguments).float().numpy()


def main():
    results = {}
    for name, lower in {"jax": from_jax, "torch": from_torch}.items():
        parts = []
        for function, types in CASES:
            if function.__name__.startswith(name):
                text, results[function.__name__] = lower(function, types)
                parts.append(re.sub(r"@main\b", f"@{function.__name__}", text).strip() + "\n")
        origin = f"{name} {version(name)} and torch-mlir {version('torch-mlir')}"
        header = f"// Written by record.py, with {origin}.\n"
        (INPUTS / f"{name}.mlir").write_text(header + "\n// -----\n\n".join(parts))
    np.savez_compressed(INPUTS / "results.npz", **results)


if __name__ == "__main__":
    main()
