import pytest
import torch

import rgfast
from rgfast.backends.onnx_backend import OnnxEngine
from rgfast.inference import loading
from rgfast.model.compilation import CompiledFunction
from rgfast.training import distributed
from rgfast.utils import devices


@pytest.fixture
def unsupported_gpu(monkeypatch):
    """Torch lists a GPU, and has no kernels for it."""
    ones = torch.ones

    def fail_on_cuda(*shape, device=None, **options):
        if str(device).startswith("cuda"):
            raise RuntimeError("CUDA error: no kernel image is available\nmore advice")
        return ones(*shape, device=device, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail_on_cuda)
    monkeypatch.setattr(devices, "_probe_device", devices._probe_device.__wrapped__)
    monkeypatch.setattr(loading.shutil, "which", lambda name: f"/usr/bin/{name}")


def test_an_unsupported_gpu_is_not_the_default(trained_model_directory, unsupported_gpu):
    with pytest.warns(UserWarning, match="uses the CPU.*no kernel image"):
        assert devices.resolve_device(None) == torch.device("cpu")
        responder = rgfast.Responder.from_pretrained(trained_model_directory)
    assert isinstance(responder._engine, OnnxEngine)


def test_a_named_unsupported_gpu_is_an_error(unsupported_gpu):
    with pytest.raises(ValueError, match=r"cannot use the device cuda:0: .*is available$"):
        devices.resolve_device("cuda:0")


def test_bf16_support_is_that_of_the_given_device(monkeypatch):
    capabilities = {0: (7, 5), 1: (9, 0)}
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda d: capabilities[d.index])
    assert [devices.has_native_bf16(torch.device("cuda", i)) for i in (0, 1)] == [False, True]


@pytest.mark.parametrize(("requested", "expected"), [("cuda", "cuda:1"), ("cuda:3", "cuda:3")])
def test_a_distributed_job_keeps_a_named_gpu(requested, expected, monkeypatch):
    selected = []
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setattr(torch.cuda, "set_device", selected.append)
    torch.distributed.init_process_group(
        "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    try:
        with distributed.init_distributed(torch.device(requested)) as context:
            assert [context.device] == selected == [torch.device(expected)]
    finally:
        torch.distributed.destroy_process_group()


def test_a_failed_compilation_warns_once_and_runs_eagerly(monkeypatch):
    def fail_to_compile(graph, example_inputs):
        raise RuntimeError("Failed to find C compiler")

    compile = torch.compile
    monkeypatch.setattr(torch, "compile", lambda f, **kw: compile(f, backend=fail_to_compile, **kw))
    square, x = CompiledFunction(lambda x: x * x), torch.tensor([3.0, 4.0], requires_grad=True)
    with pytest.warns(UserWarning, match="runs eagerly") as caught:
        (square(x) + square(x)).sum().backward()
    assert x.grad.tolist() == [12, 16]
    assert ["C compiler" in str(w.message) for w in caught if "rgfast" in str(w.message)] == [True]


def test_an_error_of_the_compiled_function_is_raised():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        CompiledFunction(lambda x: x @ x)(torch.ones(2, 3))
