"""Device selection, and the precision and attention kernels to use on a device."""

import contextlib
import functools
import threading
import warnings
from collections.abc import Iterator

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

_SDPA_LOCK = threading.RLock()  # torch's choice of attention kernels is global to the process


def resolve_device(device: str | torch.device | None) -> torch.device:
    """Validate `device`. None selects a GPU if torch can run kernels on it, and else the CPU."""
    if device is None:
        if not torch.cuda.is_available():
            return torch.device("cpu")
        if error := _probe_device("cuda"):
            warnings.warn(f"rgfast uses the CPU: torch cannot use the GPU ({error})", stacklevel=1)
        return torch.device("cpu" if error else "cuda")
    if error := _probe_device(str(device) if isinstance(device, torch.device) else device):
        raise ValueError(f"cannot use the device {device}: {error}")
    return torch.device(device)


@functools.cache
def _probe_device(device: str) -> str | None:
    """Run one kernel and return its error. An unsupported GPU allocates, and fails only here."""
    try:
        torch.ones(1, device=device).add(1).cpu()
    except (RuntimeError, AssertionError) as error:
        return str(error).splitlines()[0]
    return None


def copy_to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy `tensor` to `device` without blocking the host."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@contextlib.contextmanager
def disable_cudnn_attention(device: torch.device) -> Iterator[None]:
    """Torch prefers cuDNN's attention on Hopper, which builds a kernel for each new shape."""
    if device.type != "cuda":
        yield
        return
    with _SDPA_LOCK, sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        yield


def has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def enable_mixed_precision(device: torch.device) -> torch.autocast:
    """Autocast to bfloat16 where `device` has it. Emulated, it is far slower than float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_native_bf16(device))
