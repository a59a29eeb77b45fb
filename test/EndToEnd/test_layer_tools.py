"""gemm-run and gemm-compile on expert layers."""

import json

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from commands import BAD_USAGE, KERNEL_FAULT

E, H, I, K = 4, 256, 192, 2  # noqa: E741
FP8 = ml_dtypes.float8_e4m3fn
EXPERTS = "model.layers.3.mlp.experts"
GPT_OSS = ["--activation=swiglu_oai", "--gate-up-order=interleaved"]


def routed(tokens, rng):
    return {
        "x": rng.normal(size=(tokens, H)).astype(ml_dtypes.bfloat16),
        "topk_ids": rng.integers(-1, E, (tokens, K)),
        "topk_weights": rng.uniform(0.3, 1, (tokens, K)).astype(np.float32),
    }


def fp8_matrices(rng, n, k):
    blocks = (E, -(-n // 128), -(-k // 128))
    scales = rng.uniform(0.5, 2, blocks) / k**0.5
    return rng.normal(size=(E, n, k)).astype(FP8), scales.astype(np.float32)


def fp8_layer(tokens=40):
    rng = np.random.default_rng(0)
    tensors = routed(tokens, rng)
    tensors["gate_up"], tensors["gate_up_scale"] = fp8_matrices(rng, 2 * I, H)
    tensors["down"], tensors["down_scale"] = fp8_matrices(rng, H, I)
    return tensors


def fp4_weights(rng):
    tensors = {}
    for name, n, k in ("gate_up", 2 * I, H), ("down", H, I):
        tensors[name] = rng.integers(0, 256, (E, n, k // 2), np.uint8)
        tensors[f"{name}_scale"] = rng.integers(120, 123, (E, n, k // 32), np.uint8)
        tensors[f"{name}_bias"] = rng.normal(size=(E, n)).astype(ml_dtypes.bfloat16)
    return tensors


def same_bits(first, second):
    return first.any() and first.tobytes() == second.tobytes()


def test_one_file_of_kernels_serves_any_number_of_tokens(commands, target):
    layer = fp8_layer()
    compiled = commands.run(layer, f"--target={target}", "--check")
    kernels = commands.compile(layer, f"--target={target}", name="kernels")
    steps = {"route", "gate_up", "down", "combine", "decode_gate_up", "decode_down"}
    assert set(safetensors.numpy.load_file(kernels)) == steps

    commands.environment["TILEGEMM_CACHE_DIR"] = str(commands.folder / "empty")
    assert same_bits(commands.run(layer, f"--kernel={kernels}"), compiled)
    for tokens, launches in (1, "as 2 launches"), (0, "nothing to run"):
        assert commands.run(fp8_layer(tokens), f"--kernel={kernels}", "--check").shape[0] == tokens
        assert launches in commands.stderr
    assert not (commands.folder / "empty").exists()
    assert "this layer's gate_up" in commands.refuse(layer, f"--kernel={kernels}", "--limit=3")


def test_the_report_has_each_launch(commands):
    out, report = commands.report(fp8_layer())
    launches = report["launches"]
    assert [launch["step"] for launch in launches] == ["route", "gate_up", "down", "combine"]
    assert [launch["matrix"]["flops"] > 0 for launch in launches] == [False, True, True, False]
    assert same_bits(out, commands.run(fp8_layer(), "--target=gfx950", "--device=emulator"))


def test_a_capped_workspace_gives_the_same_bits(commands):
    whole = commands.run(fp8_layer(), "--batch-invariant")
    assert same_bits(commands.run(fp8_layer(), "--batch-invariant", "--max-workspace=40kB"), whole)
    assert "as 8 launches" in commands.stderr
    assert "allowed: at least" in commands.refuse(fp8_layer(), "--max-workspace=100")


def test_the_check_finds_a_kernel_that_computes_something_else(commands):
    """The code of another activation, under this one's manifest."""
    flags = ["--target=gfx950", "--device=emulator", "--check", "--limit=2.5"]
    path = commands.compile(fp8_layer(), "--target=gfx950", "--limit=0.5", name="kernels")
    objects = safetensors.numpy.load_file(path)
    edited = objects["gate_up"].tobytes().replace(b'"limit":0.5', b'"limit":2.5')
    commands.save(objects | {"gate_up": np.frombuffer(edited, np.uint8)}, "kernels")
    message = commands.refuse(fp8_layer(), f"--kernel={path}", *flags, status=KERNEL_FAULT)
    assert "the check failed: the worst token" in message


@pytest.mark.parametrize(
    ("change", "flags", "words"),
    [
        ({}, ["--accumulate"], "--accumulate applies to a single product"),
        ({}, ["--config=t64x64"], "--config applies to a single product"),
        ({}, ["--layout=nn"], "--layout applies to a single product"),
        ({"w1": np.zeros(1, np.float32)}, [], "named 'w1'; allowed in an expert layer: x, "),
        ({"x": None}, [], "x is missing"),
        ({"down": None}, [], "down is missing"),
        ({"topk_weights": np.zeros((40, 3), np.float32)}, [], "topk_weights has shape [40, 3]"),
        ({"out": np.zeros((40, H), np.float16)}, ["--out-type=f32"], "the tensor out is f16"),
        ({"topk_ids": None}, ["--a-type=e4m3"], "--a-type applies to an expert layer"),
    ],
)
def test_refusals(commands, change, flags, words):
    tensors = {name: value for name, value in (fp8_layer() | change).items() if value is not None}
    assert words in commands.refuse(tensors, *flags)
    assert words in commands.refuse(tensors, *flags, tool="gemm-compile")


def test_a_file_of_other_tensors_is_no_file_of_kernels(commands):
    path = commands.save(fp8_layer(), "other.safetensors")
    assert "allowed in a file of kernels" in commands.refuse(fp8_layer(), f"--kernel={path}")
    commands.refuse(fp8_layer(), "--max-workspace=much", status=BAD_USAGE)


def test_texts_follow_one_another(commands):
    commands.call("gemm-compile", commands.save(fp8_layer()), "--target=gfx950", "--emit=gemm")
    parts = commands.stdout.split("// -----\n")
    assert [part.split()[2] for part in parts[:4]] == ["route", "gate_up", "down", "combine"]
    assert ["gemm.matmul" in part for part in parts] == [False, True, True, False, False, False]


# I is no multiple of 128, so the blocks of the up rows do not line up with those of gate_up.
@pytest.mark.parametrize(
    ("names", "is_per_tensor"),
    [(("gate_proj", "up_proj", "down_proj"), False), (("w1", "w3", "w2"), True)],
)
def test_gate_and_up_from_a_checkpoint_are_joined(commands, names, is_per_tensor):
    rng = np.random.default_rng(1)
    matrices = [fp8_matrices(rng, *shape) for shape in ((I, H), (I, H), (H, I))]
    if is_per_tensor:
        matrices = [(weights, scales[:, :1, :1].copy()) for weights, scales in matrices]
    stored = {}
    for name, (weights, scales) in zip(names, matrices, strict=True):
        for expert in range(E):
            scale = scales[expert].reshape(()) if is_per_tensor else scales[expert]
            stored[f"{EXPERTS}.{expert + 1}.{name}.weight"] = weights[expert]
            stored[f"{EXPERTS}.{expert + 1}.{name}.weight_scale"] = scale
    path = commands.save(stored, "model.safetensors")

    tokens = routed(1, rng) | {"topk_ids": np.array([[3, 0]])}
    halves = [scales.repeat(I if is_per_tensor else 128, 1)[:, :I] for _, scales in matrices[:2]]
    joined = {
        "gate_up": np.concatenate([matrices[0][0], matrices[1][0]], 1),
        "gate_up_scale": np.concatenate(halves, 1),
        "down": matrices[2][0],
        "down_scale": matrices[2][1],
    }
    flags = [f"--weights={path}:{EXPERTS}", "--experts=1:"]
    assert same_bits(commands.run(tokens, *flags, "--check"), commands.run(tokens | joined))
    assert "stored apart" in commands.refuse(tokens, *flags, "--gate-up-order=interleaved")
    assert "no experts under mlp" in commands.refuse(tokens, f"--weights={path}:mlp")


def test_gpt_oss_from_a_checkpoint(commands):
    rng = np.random.default_rng(2)
    tokens, weights, stored = routed(30, rng), fp4_weights(rng), {}
    for name in ("gate_up", "down"):
        stored[f"{EXPERTS}.{name}_proj_blocks"] = weights[name].reshape(
            *weights[name].shape[:2], -1, 16
        )
        stored[f"{EXPERTS}.{name}_proj_scales"] = weights[f"{name}_scale"]
        stored[f"{EXPERTS}.{name}_proj_bias"] = weights[f"{name}_bias"]
    commands.save(stored, "shard.safetensors")
    index = commands.folder / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": dict.fromkeys(stored, "shard.safetensors")}))
    flags = [f"--checkpoint={index}", f"--weights={EXPERTS}"]
    assert "--gate-up-order=interleaved" in commands.refuse(tokens, *flags)
    from_checkpoint = commands.run(tokens, *flags, *GPT_OSS, "--check")
    assert same_bits(from_checkpoint, commands.run(tokens | weights, *GPT_OSS))
    commands.run(tokens, *flags, *GPT_OSS, "--preshuffle", "--check")


def test_tokens_that_are_quantised_already(commands):
    rng = np.random.default_rng(3)
    x, scale = fp8_matrices(rng, 1, H)
    tensors = fp8_layer(1) | {"x": x[0], "x_scale": 16 * scale[0], "topk_ids": np.array([[1, 2]])}
    assert commands.run(tensors, "--check", "--out-type=f16").dtype == np.float16


@pytest.mark.parametrize("name", ["f32", "fp8"])
def test_a_bad_a_type_lists_only_those_that_are_allowed(commands, name):
    message = commands.refuse(fp8_layer(), f"--a-type={name}", status=BAD_USAGE)
    assert f"--a-type: {name} not in {{e4m3,e5m2,e2m1,bf16}}" in message
