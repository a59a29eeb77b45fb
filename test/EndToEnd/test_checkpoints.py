"""Expert layers read from checkpoints in the forms that the models are published in."""

import json

import numpy as np
import pytest
from problems import SCALINGS, Problem, Scale, Spec, assert_same

SIZES = (5, 0, 33, 1, 0, 0, 2, 0, 0, 0, 7, 4)  # More than ten, so that 10 must sort after 9.
LAYER = "model.layers.3.mlp.experts"
BYSTANDER = {"model.norm.weight": np.ones(3, np.float64)}


def block_scaled(scale_type, sizes=SIZES):
    scales = (SCALINGS["block"][0], Scale(scale_type, 128, 128))
    return Problem(Spec("group_offsets", sizes, 192, 384, scales, out="bf16"), seed=1)


def split_off_experts(problem):
    """The activations, and for each expert its tensors."""
    tensors = problem.tensors()
    pairs = zip(tensors.pop("b"), tensors.pop("b_scale"), strict=True)
    return tensors, [
        {f"{LAYER}.{e}.up_proj.weight": weight, f"{LAYER}.{e}.up_proj.weight_scale_inv": scale}
        for e, (weight, scale) in enumerate(pairs)
    ]


def merged(experts):
    return {name: tensor for expert in experts for name, tensor in expert.items()} | BYSTANDER


def gpt_oss(sizes):
    spec = Spec("group_offsets", sizes, 48, 2880, SCALINGS["mx"], b="e2m1", bias="bf16")
    problem = Problem(spec, seed=2)
    tensors = problem.tensors()
    blocks = tensors.pop("b").reshape(len(sizes), 48, 90, 16)
    return problem, tensors, (blocks, tensors.pop("b_scale").view(np.uint8), tensors.pop("bias"))


def test_deepseek_v3_in_shards(commands, target):
    problem = block_scaled("f32")
    activations, experts = split_off_experts(problem)
    (commands.folder / "model").mkdir()
    # The shard of another layer is absent, so the run fails if it opens more than it needs.
    weight_map = {"model.layers.4.mlp.experts.0.up_proj.weight": "absent.safetensors"}
    for number, part in enumerate((experts[:7], experts[7:])):
        commands.save(merged(part), f"model/{number}.safetensors")
        weight_map |= dict.fromkeys(merged(part), f"{number}.safetensors")
    index = commands.folder / "model" / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": weight_map}))
    flags = ["--checkpoint=model", f"--weights={LAYER}.*.up_proj", f"--target={target}"]
    assert_same(commands.run(activations, *flags), problem.expected())


@pytest.mark.parametrize("scale_type", ["bf16", "f16"])
def test_qwen3(commands, target, scale_type):
    problem = block_scaled(scale_type)
    activations, experts = split_off_experts(problem)
    path = commands.save(merged(experts), "qwen3.safetensors")
    flags = [f"--weights={path}:{LAYER}.*.up_proj", f"--target={target}"]
    assert_same(commands.run(activations, *flags), problem.expected())


@pytest.mark.parametrize(
    ("prefix", "suffixes"),
    [
        (f"{LAYER}.down_proj", ("_blocks", "_scales", "_bias")),
        ("block.3.mlp.mlp2", ("_weight.blocks", "_weight.scales", "_bias")),
    ],
    ids=["hugging face", "original"],
)
def test_gpt_oss(commands, target, prefix, suffixes):
    problem, activations, stored = gpt_oss((4, 0, 9))
    names = [prefix + suffix for suffix in suffixes]
    path = commands.save(dict(zip(names, stored, strict=True)), "oss.safetensors")
    flags = [f"--checkpoint={path}", f"--weights={prefix}", f"--target={target}"]
    assert_same(commands.run(activations, *flags), problem.expected())


def test_some_experts_of_a_stacked_tensor(commands):
    problem, activations, stored = gpt_oss((0, 6, 3, 0))
    path = commands.save(dict(zip("wsb", stored, strict=True)), "oss.safetensors")
    flags = [f"--checkpoint={path}", "--tensor=b=w", "--tensor=b_scale=s", "--tensor=bias=b"]
    activations["group_offsets"] = np.int32([0, 6, 9])
    assert_same(commands.run(activations, *flags, "--experts=1:3"), problem.expected())


def test_one_expert_as_a_dense_problem(commands):
    problem = block_scaled("f32", (0, 0, 20, 0))
    activations, experts = split_off_experts(problem)
    del activations["group_offsets"]
    path = commands.save(merged(experts), "model.safetensors")
    out = commands.run(activations, f"--weights={path}:{LAYER}.*.up_proj", "--experts=2")
    assert_same(out, problem.expected())


def test_faulty_checkpoints(commands):
    activations, experts = split_off_experts(block_scaled("f32"))

    def refusal(stored, layer=f"{LAYER}.*.up_proj", tensors=activations):
        return commands.refuse(tensors, f"--weights={commands.save(stored, 'model.st')}:{layer}")

    whole = merged(experts)
    assert f"no tensor named {LAYER}.4.up_proj.weight" in refusal(merged(experts[:4] + experts[5:]))
    assert "followed by any of .weight, _blocks" in refusal(whole, f"{LAYER}.*.gate_proj")
    assert "b is given twice" in refusal(whole, tensors=block_scaled("f32").tensors())
    unscaled = {name: tensor for name, tensor in whole.items() if "scale" not in name}
    assert "has no scale" in refusal(unscaled)
    name = f"{LAYER}.2.up_proj.weight"
    message = refusal(whole | {name: whole[name][:64]})
    assert f"{name} is F8_E4M3 [64, 384]; allowed: F8_E4M3 [192, 384]" in message
