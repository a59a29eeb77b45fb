"""Small random models of transformers on our kernels, against themselves in BF16."""

import copy

import pytest
import torch
from layers import assert_near, make_routes
from reference import DEVICES, same_bytes

import tilegemm

transformers = pytest.importorskip("transformers")

from transformers.integrations import finegrained_fp8  # noqa: E402

from tilegemm.integrations.transformers import Experts, convert  # noqa: E402

# Equal sizes let the models share kernels. The weights are large enough for each layer to matter.
SIZES = {
    "vocab_size": 64, "hidden_size": 256, "intermediate_size": 128, "num_hidden_layers": 1,
    "num_attention_heads": 2, "num_key_value_heads": 2, "num_experts_per_tok": 2,
    "initializer_range": 0.08, "bos_token_id": None, "eos_token_id": None, "pad_token_id": None,
}  # fmt: skip
MODELS = {
    "mixtral": {"num_local_experts": 4},
    "qwen3_moe": {"num_experts": 4, "moe_intermediate_size": 128},
    "deepseek_v3": {
        "n_routed_experts": 4, "moe_intermediate_size": 128, "n_group": 1, "topk_group": 1,
        "first_k_dense_replace": 0, "q_lora_rank": 256, "kv_lora_rank": 128,
        "qk_rope_head_dim": 64, "qk_nope_head_dim": 64, "v_head_dim": 128,
    },
    "gpt_oss": {"num_local_experts": 4, "head_dim": 128},
}  # fmt: skip
TOKENS = 20


def make_model(kind="mixtral", **changes):
    config = transformers.AutoConfig.for_model(kind, **SIZES | MODELS[kind] | changes)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def experts_of(model):
    return model.model.layers[0].mlp.experts


def call_experts(module):
    torch.manual_seed(1)
    routes = make_routes(TOKENS)
    return module(torch.randn(TOKENS, 256).bfloat16(), routes["topk_ids"], routes["topk_weights"])


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", ["mixtral", "qwen3_moe", "deepseek_v3"])
def test_a_converted_model_keeps_its_perplexity_and_generates(kind, device):
    model, text = make_model(kind).to(device), torch.randint(64, (8, 128), device=device)
    before = model(text, labels=text)
    assert convert(model) is model and isinstance(experts_of(model), Experts)
    assert [name for name, m in model.named_modules() if type(m) is torch.nn.Linear] == ["lm_head"]
    after = model(text, labels=text)
    assert abs((after.loss - before.loss).exp() - 1) < 0.03
    # A token near a tie can change its experts, so this looks at the typical one.
    errors = (after.logits - before.logits).norm(dim=-1) / before.logits.norm(dim=-1)
    assert 0 < errors.median() < 0.2
    assert model.generate(text[:1, :1], max_new_tokens=2, do_sample=False).shape == (1, 3)


def test_transposed_and_interleaved_experts_with_biases():
    model = make_model("gpt_oss")
    for bias in (experts_of(model).gate_up_proj_bias, experts_of(model).down_proj_bias):
        bias.normal_()
    expected = call_experts(experts_of(model))
    convert(model, linears=False)
    assert experts_of(model).options["activation"] == "swiglu_oai"
    assert_near(call_experts(experts_of(model)), expected)


def test_the_registry_runs_float_experts_and_follows_their_changes(tmp_path):
    make_model().save_pretrained(tmp_path)
    model = transformers.AutoModelForCausalLM.from_pretrained(
        tmp_path, experts_implementation="tilegemm"
    )
    experts, names = experts_of(model), list(model.state_dict())
    first = call_experts(experts)
    assert same_bytes(first, call_experts(experts_of(convert(copy.deepcopy(model)))))
    experts.down_proj.mul_(2)
    assert same_bytes(call_experts(experts), first * 2) and list(model.state_dict()) == names
    torch.compiler.reset()
    compiled = torch.compile(experts, backend="aot_eager", fullgraph=True)
    assert same_bytes(call_experts(compiled), first * 2)


def as_fp8_checkpoint(model, block):
    """What from_pretrained makes on a GPU. Without one, it would dequantise the weights."""
    stored, state = copy.deepcopy(model), model.state_dict()
    config = transformers.FineGrainedFP8Config(weight_block_size=block)
    finegrained_fp8.replace_with_fp8_linear(stored, ["lm_head"], config)
    for name, empty in stored.state_dict().items():
        if name.endswith("_scale_inv"):
            weight = state[name.removesuffix("_scale_inv")]
            if block:
                data, scale = tilegemm.quantize(weight, "128x128")
            else:
                data, scale = tilegemm.quantize(weight.view(empty.numel(), -1), "row")
            state[name.removesuffix("_scale_inv")] = data.view(weight.shape)
            state[name] = scale.view(empty.shape)
    stored.load_state_dict(state, assign=True)
    return stored


@pytest.mark.parametrize("block", [(128, 128), None])
def test_fp8_checkpoints_keep_their_weights(block):
    model = make_model()
    stored = as_fp8_checkpoint(model, block)
    stored.set_experts_implementation("tilegemm")
    assert isinstance(experts_of(stored), finegrained_fp8.FP8Experts)
    by_registry, address = call_experts(experts_of(stored)), experts_of(stored).down_proj.data_ptr()
    assert_near(by_registry, call_experts(experts_of(model)), 0.15)
    convert(stored)
    assert experts_of(stored).down.data_ptr() == address
    assert same_bytes(call_experts(experts_of(stored)), by_registry)
    x, name = torch.randn(1, 256).bfloat16(), "model.layers.0.self_attn.q_proj"
    assert_near(stored.get_submodule(name)(x), model.get_submodule(name)(x), 0.06)


def clamp_after_silu(model):
    def gate(sums):
        gate, up = sums.chunk(2, -1)
        return torch.nn.functional.silu(gate).clamp(max=7) * up.clamp(-7, 7)

    experts_of(model)._apply_gate, experts_of(model).limit = gate, 7


OBSTACLES = {
    "the gate function is that of MixtralExperts with SiLU": clamp_after_silu,
    "the gate function is that of MixtralExperts with Tanh": lambda model: setattr(
        experts_of(model), "act_fn", torch.nn.Tanh()
    ),
    "it holds the tensor gain": lambda model: experts_of(model).register_buffer(
        "gain", torch.ones(1)
    ),
    "it has hooks": lambda model: experts_of(model).register_forward_hook(print),
    "gate_up_proj is on the device meta": lambda model: experts_of(model).to("meta"),
}


@pytest.mark.parametrize("message", OBSTACLES)
def test_a_refused_model_is_unchanged(message):
    model = make_model()
    OBSTACLES[message](model)
    modules = list(model.modules())
    with pytest.raises(ValueError, match=rf"^model.layers.0.mlp.experts cannot be .*{message}"):
        convert(model)
    assert list(model.modules()) == modules
    convert(model, skip=["*.experts"])
    assert experts_of(model) in modules and list(model.modules()) != modules


def test_the_registry_refuses_a_model_while_it_loads(tmp_path):
    make_model(hidden_act="tanh").save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=r"^TileGEMM cannot run MixtralExperts: .* with Tanh"):
        transformers.AutoModelForCausalLM.from_pretrained(
            tmp_path, experts_implementation="tilegemm"
        )


def test_other_refusals(tmp_path):
    model = make_model(hidden_act="tanh")
    model.set_experts_implementation("tilegemm")
    with pytest.raises(ValueError, match="MixtralExperts with Tanh"):
        call_experts(experts_of(model))
    with pytest.raises(ValueError, match=r"^skip has 'expert'"):
        convert(make_model(), skip=["expert"])
    with pytest.raises(ValueError, match=r"experts cannot be converted: .*\b100\b"):
        convert(make_model(intermediate_size=100))
    with pytest.raises(NotImplementedError, match="converted model"):
        convert(make_model()).save_pretrained(tmp_path)


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.router, self.read, self.called = (torch.nn.Linear(128, 128) for _ in range(3))
        self.shared = self.called

    def forward(self, x):
        return self.called(x @ self.read.weight.float())


def test_routers_and_layers_whose_weights_the_model_reads_are_kept():
    block = convert(Block())
    assert type(block.router) is type(block.read) is torch.nn.Linear
    assert isinstance(block.called, tilegemm.nn.Linear) and block.shared is block.called


def test_layers_whose_weights_torch_reads_are_kept():
    attention = torch.nn.MultiheadAttention(128, 2)  # As in SigLIP's head.
    model = convert(torch.nn.ModuleList([attention, torch.nn.Linear(128, 128)]))
    assert isinstance(attention.out_proj, torch.nn.Linear)
    assert isinstance(model[1], tilegemm.nn.Linear)
