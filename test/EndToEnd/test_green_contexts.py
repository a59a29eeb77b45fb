"""Launches inside PyTorch's green contexts, on an H100.

As in test_hopper.py, each test first compiles its kernel into the cache, wherever it runs.
"""

import contextlib
import warnings
from ctypes import c_void_p

import pytest
from problems import Problem, Spec, assert_same
from runtime import Resident
from test_hopper import BLOCKS, gpu_for

CONFIGS = [
    "t128x128_w8x1_tiles_c1x1",
    "t128x128_w8x1_tiles_c1x2",
    "t16x256_w1x8_splitk8_c1x1x8",
    "t128x128_w8x1_streamk",
]
DELAY_CYCLES = 100_000_000
SMS = 16


@pytest.fixture(scope="module")
def problem():
    return Problem(Spec("dense", (700,), 776, 1024, BLOCKS), seed=1)


@pytest.fixture(scope="module")
def contexts():
    """Keeps each green context alive, as PyTorch's allocator remembers its streams."""
    return []


def green_context(contexts):
    torch = pytest.importorskip("torch")
    green_contexts = pytest.importorskip("torch.cuda.green_contexts")
    if not torch.cuda.is_available() or not green_contexts.SUPPORTED:
        pytest.skip("this PyTorch has no green contexts")
    if not contexts:
        torch.zeros(1, device="cuda")  # Starts the primary context.
        contexts.append(green_contexts.GreenContext.create(num_sms=SMS, device_id=0))
    return torch, contexts[0]


@contextlib.contextmanager
def inside(torch, green, way):
    if way == "stream":
        with torch.cuda.stream(green.Stream()):
            yield
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # Later versions prefer streams.
        green.set_context()
        try:
            yield
        finally:
            green.pop_context()


def borrow(torch, resident, name):
    """A tensor's bytes on the device, for PyTorch to queue work on."""
    interface = {
        "shape": (resident.tensors[name].nbytes,),
        "typestr": "|u1",
        "data": (resident.memory[name].value, False),
        "version": 2,
    }
    memory = type("Memory", (), {"__cuda_array_interface__": interface})()
    tensor = torch.as_tensor(memory, device="cuda:0")
    assert tensor.data_ptr() == resident.memory[name].value
    return tensor


def launch(torch, resident):
    resident.launch(c_void_p(torch.cuda.current_stream().cuda_stream))


@pytest.mark.parametrize("way", ["set_context", "stream"])
@pytest.mark.parametrize("config", CONFIGS)
def test_runs_in_order_with_the_callers_work(problem, contexts, config, way):
    tensors = problem.tensors()
    gpu = gpu_for(tensors, config=config)
    torch, green = green_context(contexts)
    with Resident(gpu, tensors, config=config) as resident:
        a, out = borrow(torch, resident, "a"), borrow(torch, resident, "out")
        true_a, seen = a.clone(), torch.empty_like(out)
        for _ in range(3):
            a.zero_()
            out.zero_()
            torch.cuda.synchronize()
            with inside(torch, green, way):
                # A launch that is out of order reads a before this copy, and gives zeros.
                torch.cuda._sleep(DELAY_CYCLES)
                a.copy_(true_a)
                launch(torch, resident)
                seen.copy_(out)
                torch.cuda.current_stream().synchronize()
            found = seen.cpu().numpy().view(tensors["out"].dtype).reshape(tensors["out"].shape)
            assert_same(found, problem.expected())


@pytest.mark.parametrize("way", ["set_context", "stream"])
def test_stays_on_the_contexts_sms(contexts, way):
    """On 16 of an H100's 114 or more SMs, a large product takes several times as long."""
    tensors = Problem(Spec("dense", (4096,), 4096, 2048, out="bf16")).tensors()
    gpu = gpu_for(tensors, config=CONFIGS[1])
    torch, green = green_context(contexts)

    def milliseconds(resident):
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(DELAY_CYCLES)  # Meanwhile the host queues every launch.
        start.record()
        for _ in range(10):
            launch(torch, resident)
        stop.record()
        stop.synchronize()
        return start.elapsed_time(stop)

    with Resident(gpu, tensors, config=CONFIGS[1]) as resident:
        whole = min(milliseconds(resident) for _ in range(2))
        with inside(torch, green, way):
            assert milliseconds(resident) > 2.5 * whole


@pytest.mark.parametrize("config", CONFIGS)
def test_a_green_stream_can_be_captured(problem, contexts, config):
    tensors = problem.tensors()
    gpu = gpu_for(tensors, config=config)
    torch, green = green_context(contexts)
    with Resident(gpu, tensors, config=config) as resident:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=green.Stream()):
            launch(torch, resident)
        graph.replay()
        torch.cuda.current_stream().synchronize()
        assert_same(resident.result(), problem.expected())
