"""The path of GPU tensors. Without a GPU, the emulator plays HIP and tensors claim to be on it."""

import ctypes

import pytest
import torch
from layers import FEW, MANY, assert_near, expected_of, make_layer
from reference import E4M3, assert_equal, elements, needs_gpu, ragged_product, same_bytes, values

import tilegemm
from tilegemm import _devices, _launch, _quantize_kernel


class PretendGpuTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cuda = True

    def get_device(self):
        return 0

    def view(self, *shape):
        return super().view(*shape).as_subclass(PretendGpuTensor)


class EmulatedHip:
    def __init__(self, path):
        self.library, self.shared = ctypes.CDLL(path), []
        self.stream = self.make("hipStreamCreate")

    def call(self, name, *arguments):
        assert getattr(self.library, name)(*arguments) == 0, name

    def make(self, name, *arguments):
        handle = ctypes.c_void_p()
        self.call(name, ctypes.byref(handle), *arguments)
        return handle

    def share(self, tensor):
        address = ctypes.c_void_p(tensor.data_ptr())
        self.call("hipHostRegister", address, ctypes.c_size_t(tensor.nbytes), 0)
        self.shared.append((address, tensor))
        return tensor.as_subclass(PretendGpuTensor)

    def capture(self, enqueue):
        graph = ctypes.c_void_p()
        self.call("hipStreamBeginCapture", self.stream, 0)
        enqueue()
        self.call("hipStreamEndCapture", self.stream, ctypes.byref(graph))
        return self.make("hipGraphInstantiate", graph, None, None, ctypes.c_size_t(0))

    def replay(self, graph):
        self.call("hipGraphLaunch", graph, self.stream)
        self.call("hipStreamSynchronize", self.stream)


@pytest.fixture
def hip(emulator_library, monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("the tests on the real GPU cover this")
    monkeypatch.setenv("TILEGEMM_HIP_LIBRARY", emulator_library)
    hip = EmulatedHip(emulator_library)
    hip.call("tilegemmEmuSetOption", b"target", b"gfx950")
    monkeypatch.setattr(_devices, "current_stream", lambda ordinal: hip.stream.value)
    yield hip
    for address, _ in hip.shared:
        hip.call("hipHostUnregister", address)


def test_a_captured_launch_reads_its_tensors_at_each_replay(hip):
    a, b, offsets = elements(8, 1024), elements(2, 32, 1024), torch.tensor([0, 0, 0])
    out, options = torch.zeros(8, 32), {"work_split": "split-k", "target": "gfx950"}
    size = tilegemm.workspace_size(a, b, group_offsets=offsets, out=out, **options)
    workspace = torch.empty(size, dtype=torch.uint8)
    named = {"a": a, "b": b, "group_offsets": offsets, "out": out, "workspace": workspace}
    on_gpu = {name: hip.share(tensor) for name, tensor in named.items()}
    graph = hip.capture(lambda: tilegemm.matmul(**on_gpu, **options))
    for bounds in ([0, 3, 8], [0, 7, 8]):
        offsets.copy_(torch.tensor(bounds))
        workspace.fill_(2)
        hip.replay(graph)
        assert_equal(out, ragged_product(values(a), values(b), bounds))
    with pytest.raises(ValueError, match="b is on the device cpu; allowed: cuda:0"):
        tilegemm.matmul(**{**on_gpu, "b": b}, **options)


def test_both_launches_of_a_quantise_call_are_captured(hip, monkeypatch):
    x, allocate = torch.zeros(200, 256), _quantize_kernel.empty
    monkeypatch.setattr(_quantize_kernel, "empty", lambda *facts: hip.share(allocate(*facts)))
    on_gpu, found = hip.share(x), []
    options = "tensor", "e4m3", "nearest", [-1], "gfx950"
    graph = hip.capture(lambda: found.extend(_quantize_kernel.launch(on_gpu, *options)))
    for size in (100, 0.01):
        x.normal_(0, size)
        hip.replay(graph)
        assert list(map(same_bytes, found, tilegemm.quantize(x, "tensor"))) == [True, True]


@pytest.mark.parametrize("tokens", [FEW, MANY])
def test_a_captured_layer_follows_new_routing(tokens, hip):
    layer = make_layer(tokens)
    size = tilegemm.moe_workspace_size(**layer, target="gfx950")
    given = {"out": torch.zeros_like(layer["x"]), "workspace": torch.empty(size, dtype=torch.uint8)}
    on_gpu = {name: hip.share(tensor) for name, tensor in (layer | given).items()}
    graph = hip.capture(lambda: tilegemm.fused_moe(**on_gpu, target="gfx950"))
    ids = layer["topk_ids"]
    for routing in (torch.zeros_like(ids), ids - 1):
        ids.copy_(routing)
        given["workspace"].random_()
        hip.replay(graph)
        assert_near(given["out"], expected_of(layer))


def test_a_table_of_groups_goes_to_the_device(hip, monkeypatch):
    def upload(entries, device):
        return hip.share(torch.frombuffer(bytearray(entries), dtype=torch.int64))

    monkeypatch.setattr(_launch, "_upload", upload)
    a, b = [elements(5, 128), elements(40, 128)], [elements(16, 128), elements(16, 128)]
    out = [torch.zeros(5, 16), torch.zeros(40, 16)]
    lists = [list(map(hip.share, tensors)) for tensors in (a, b, out)]
    options = {"out": lists[2], "target": "gfx950", "work_split": "tiles"}
    graph = hip.capture(lambda: tilegemm.matmul_groups(*lists[:2], **options))
    assert not out[0].any()
    hip.replay(graph)
    for group in range(2):
        assert_equal(out[group], values(a[group]) @ values(b[group]).T)


def test_index_values_on_the_device_are_checked_on_request(hip):
    labels = torch.tensor([0] * 64 + [1] * 64)
    named = {"a": elements(128, 128), "b": elements(2, 32, 128), "m_indices": labels}
    named["out"] = torch.full((128, 32), 7.0)
    on_gpu = {name: hip.share(tensor) for name, tensor in named.items()}
    with pytest.raises(ValueError, match=r"^m_indices\[64\] is 1 after 0"):
        tilegemm.matmul(**on_gpu, target="gfx950", work_split="tiles", check_indices=True)
    assert named["out"].eq(7).all()


@needs_gpu
def test_a_graph_on_the_gpu():
    a, b = elements(200, 1024), elements(2, 256, 1024)
    gpu_a, gpu_b, offsets = a.cuda(), b.cuda(), torch.tensor([0, 0, 0]).cuda()

    def layer():
        return tilegemm.matmul(gpu_a, gpu_b, group_offsets=offsets, work_split="split-k")

    layer()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = layer()
    for bounds in ([0, 3, 200], [0, 130, 150]):
        offsets.copy_(torch.tensor(bounds))
        graph.replay()
        assert_equal(out, ragged_product(values(a), values(b), bounds))


@needs_gpu
def test_the_launch_follows_work_on_the_current_stream():
    ones = torch.ones(128, 128, device="cuda").to(E4M3)
    a = torch.zeros_like(ones)
    tilegemm.matmul(a, ones)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        a.copy_(ones)
        assert_equal(tilegemm.matmul(a, ones), torch.full((128, 128), 128))
