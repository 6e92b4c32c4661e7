"""`rgfast info` with a CPU-only build, and with GPUs that torch cannot use."""

import pytest
import torch

from rgfast.cli import main
from rgfast.ops.kernels import extension


def test_info_reports_why_kernels_were_not_built(monkeypatch, capsys):
    monkeypatch.setattr(extension, "CUDA_BUILD", None)
    monkeypatch.setattr(extension, "CUDA_DISABLED_REASON", "RGFAST_CUDA was OFF")
    assert main(["info"]) == 0
    assert "CUDA kernels: not built, because RGFAST_CUDA was OFF" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("function", "error", "label"),
    [
        ("torch.cuda.get_device_name", RuntimeError("The NVIDIA driver is too old"), "cuda:1"),
        ("torch.cuda.get_device_name", AssertionError("Invalid device id"), "cuda:1"),
        ("torch.ones", RuntimeError("no kernel image is available"), "cuda:1 (Tesla V100)"),
    ],
    ids=["old_driver", "invalid_device", "old_architecture"],
)
def test_info_reports_unusable_gpu(monkeypatch, capsys, function, error, label):
    def raise_error(*args, **kwargs):
        raise error

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Tesla V100")
    monkeypatch.setattr(function, raise_error)
    assert main(["info"]) == 0
    assert f"on {label}: torch cannot use this GPU: {error}\n" in capsys.readouterr().out
