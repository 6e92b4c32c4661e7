"""The self-check on the first use of a CUDA device, with faults injected into the emulator."""

import contextlib
import math
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch._subclasses import FakeTensorMode

from rgfast import ops
from rgfast.ops import backends, kernels, self_check
from rgfast.ops.self_check import TOLERANCES
from testkit.operator_cases import DTYPES, assert_matches_reference, make_inputs

GPU = torch.device("cuda", 0)
SMALL_SHAPES = {"multi_source_alignment": (1, 1, 5, 6, 5), "weighted_position": ((3,), 8, 5, 8)}
pytestmark = pytest.mark.filterwarnings("error:rgfast uses plain torch")


@pytest.fixture
def checked_devices(emulated_kernels, monkeypatch):
    """Make cuda:0 an unchecked, emulated device, and return the devices that get checked.

    CPU tensors use its backend. To save time, the emulator runs only SMALL_SHAPES, in float32.
    """
    devices, find_kernel_failure = [], self_check.find_kernel_failure

    def check_emulator(device):
        devices.append(device)
        return find_kernel_failure(torch.device("cpu"))

    operators = {operator.name: operator for operator, _ in self_check._cases}
    cases = [(operators[name], shape) for name, shape in SMALL_SHAPES.items()]
    monkeypatch.setattr(self_check, "TOLERANCES", {torch.float32: TOLERANCES[torch.float32]})
    monkeypatch.setattr(self_check, "_cases", cases)
    monkeypatch.setattr(self_check, "find_kernel_failure", check_emulator)
    monkeypatch.setattr(kernels, "extension", emulated_kernels)
    monkeypatch.setattr(backends, "_fallback_reasons", {})
    monkeypatch.setattr(backends, "backend_for", lambda device: ops.backend_for(GPU))
    return devices


def inject_fault(monkeypatch, function_name, fault, dtype=torch.float32):
    """Call fault(outputs) after each launch of `function_name` in `dtype`."""
    launch = getattr(kernels.extension, function_name)

    def launch_with_fault(context, shape, inputs, saved, outputs, *allocator):
        launch(context, shape, inputs, saved, outputs, *allocator)
        if inputs[0].dtype == dtype:
            fault(outputs)

    monkeypatch.setattr(kernels.extension, function_name, launch_with_fault)


def assert_falls_back_with_one_warning(pattern):
    with pytest.warns(UserWarning, match=pattern) as records:
        for name in ("keyword_weights", "weighted_position"):
            assert_matches_reference(name, make_inputs(name))
    assert sum("rgfast" in str(record.message) for record in records) == 1
    assert ops.backend_for(GPU) == "reference"


def test_correct_kernels_pass_with_a_margin(emulated_kernels, monkeypatch):
    # The case with 6151 rows is too slow to emulate in every dtype; test_position.py has one.
    monkeypatch.setattr(
        self_check, "_cases", [case for case in self_check._cases if case[1][0] != (6151,)]
    )
    tolerances = {dtype: limit / 5 for dtype, limit in TOLERANCES.items()}
    monkeypatch.setattr(self_check, "TOLERANCES", tolerances)
    assert self_check.find_kernel_failure(torch.device("cpu")) is None


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("kernel", ["alignment", "position"])
def test_wrong_output_falls_back(checked_devices, monkeypatch, kernel, dtype):
    monkeypatch.setattr(self_check, "TOLERANCES", TOLERANCES)
    inject_fault(monkeypatch, f"cuda_{kernel}_forward", lambda output: output.mul_(1.1), dtype)
    assert_falls_back_with_one_warning(f"{kernel} .* in {dtype}: the output has a relative error")


@pytest.mark.parametrize(
    ("kernel", "index", "name"),
    [("alignment", 1, "q"), ("alignment", 3, "v"), ("position", 1, "g"), ("position", 3, "bias")],
)
def test_nan_gradient_falls_back(checked_devices, monkeypatch, kernel, index, name):
    def write_nan(gradients):
        gradients[index].view(-1)[-1] = math.nan

    inject_fault(monkeypatch, f"cuda_{kernel}_backward", write_nan)
    assert_falls_back_with_one_warning(f"the gradient of {name} has a relative error of nan")


def test_launch_error_falls_back(checked_devices, monkeypatch):
    def raise_error(outputs):
        raise RuntimeError("no kernel image is available for execution on the device")

    inject_fault(monkeypatch, "cuda_position_backward", raise_error)
    assert_falls_back_with_one_warning("cuda:0: .* RuntimeError: no kernel image")


def test_cpu_only_build_falls_back(checked_devices, monkeypatch):
    monkeypatch.setattr(kernels.extension, "CUDA_BUILD", None)
    monkeypatch.setattr(kernels.extension, "CUDA_DISABLED_REASON", "RGFAST_CUDA was OFF")
    assert_falls_back_with_one_warning("without CUDA kernels, because RGFAST_CUDA was OFF")
    assert checked_devices == []


def test_out_of_memory_does_not_disable_kernels(checked_devices, monkeypatch):
    def raise_error(outputs):
        raise torch.OutOfMemoryError

    with monkeypatch.context() as patch, pytest.raises(torch.OutOfMemoryError):
        inject_fault(patch, "cuda_alignment_forward", raise_error)
        ops.backend_for(GPU)
    assert ops.backend_for(GPU) == "cuda"


@contextlib.contextmanager
def override_setting(get_value, set_value, value):
    previous = get_value()
    set_value(value)
    try:
        yield
    finally:
        set_value(previous)


CONTEXTS = {
    "inference_mode": torch.inference_mode,
    "no_grad": torch.no_grad,
    "autocast": lambda: torch.autocast("cpu", torch.bfloat16),
    "matmul_precision": lambda: override_setting(
        torch.get_float32_matmul_precision, torch.set_float32_matmul_precision, "medium"
    ),
    "default_dtype": lambda: override_setting(
        torch.get_default_dtype, torch.set_default_dtype, torch.bfloat16
    ),
    "default_device": lambda: torch.device("meta"),
    "fake_tensors": FakeTensorMode,
    "saved_tensor_hooks": lambda: torch.autograd.graph.saved_tensors_hooks(
        torch.zeros_like, torch.zeros_like
    ),
}


@pytest.mark.parametrize("has_fault", [False, True])
@pytest.mark.parametrize("context", CONTEXTS)
def test_result_is_independent_of_context(checked_devices, monkeypatch, context, has_fault):
    if has_fault:
        inject_fault(monkeypatch, "cuda_alignment_backward", lambda tensors: tensors[2].mul_(1.001))
    random_state = torch.get_rng_state()
    expect_warning = pytest.warns(match="gradient of k") if has_fault else contextlib.nullcontext()
    with expect_warning, CONTEXTS[context]():
        assert ops.backend_for(GPU) == ("reference" if has_fault else "cuda")
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize("has_fault", [False, True])
def test_first_use_during_compilation(checked_devices, monkeypatch, has_fault):
    if has_fault:
        inject_fault(monkeypatch, "cuda_alignment_forward", torch.Tensor.zero_)
    torch.compiler.reset()
    compiled = torch.compile(ops.keyword_weights, fullgraph=True, backend="aot_eager")
    with pytest.warns(match="self-check") if has_fault else contextlib.nullcontext():
        assert_matches_reference("keyword_weights", make_inputs("keyword_weights"), compiled)
    assert checked_devices == [GPU]


def test_graph_capture_defers_self_check(checked_devices, monkeypatch):
    def get_backend_during_capture():
        with monkeypatch.context() as patch:
            patch.setattr(torch.cuda, "is_initialized", lambda: True)
            patch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
            return ops.backend_for(GPU)

    assert get_backend_during_capture() == "reference"
    assert checked_devices == []
    assert ops.backend_for(GPU) == "cuda"
    assert get_backend_during_capture() == "cuda"


def test_concurrent_first_uses_check_and_warn_once(checked_devices, monkeypatch):
    inject_fault(monkeypatch, "cuda_position_forward", torch.Tensor.zero_)
    messages, barrier = [], threading.Barrier(4)
    monkeypatch.setattr(warnings, "warn", lambda message, **options: messages.append(message))

    def get_backend(_):
        barrier.wait()
        return ops.backend_for(GPU)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(get_backend, range(4))) == {"reference"}
    assert checked_devices == [GPU]
    assert len(messages) == 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_self_check_on_cuda_is_deferred_by_capture_and_passes(monkeypatch):
    monkeypatch.setattr(backends, "_fallback_reasons", {})
    inputs = [x.detach() for x in make_inputs("keyword_weights", device=GPU)]
    expected = ops.reference.keyword_weights(*inputs)  # also initializes cuBLAS
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        actual = ops.keyword_weights(*inputs)
    graph.replay()
    torch.testing.assert_close(actual, expected)
    assert ops.backend_for(GPU) == "cuda"
