"""Selects the implementation that the operators use on each device."""

import threading
import warnings
from typing import Literal

import torch

from rgfast.ops import kernels, self_check

Backend = Literal["cuda", "cpu", "reference"]

_probe_lock = threading.Lock()
# For each probed CUDA device index: why it uses the reference, or None if it uses the kernels.
_fallback_reasons: dict[int, str | None] = {}


def backend_for(device: torch.device) -> Backend:
    """Return the implementation used on `device` for the shapes that the kernels support.

    The first call for a CUDA device checks the kernels against the reference, and warns once if
    they fail.
    """
    if device.type == "cuda":
        device_index = torch.cuda.current_device() if device.index is None else device.index
        return "cuda" if _can_use_cuda_kernels(device_index) else "reference"
    return "cpu" if device.type == "cpu" else "reference"


@torch.compiler.assume_constant_result
def _can_use_cuda_kernels(device_index: int) -> bool:
    if device_index not in _fallback_reasons:
        if _is_capturing_graph():
            # The self-check synchronises, which would invalidate the capture. This graph records
            # the reference, and the next call outside a capture runs the self-check.
            return False
        _probe_device(device_index)
    return _fallback_reasons[device_index] is None


def _is_capturing_graph() -> bool:
    return torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()


def _probe_device(device_index: int) -> None:
    """Set `_fallback_reasons[device_index]` once, however many threads call concurrently."""
    with _probe_lock:
        if device_index in _fallback_reasons:
            return
        reason = _fallback_reasons[device_index] = _find_fallback_reason(device_index)
    if reason is not None:
        message = f"rgfast uses plain torch operators on cuda:{device_index}: {reason}"
        warnings.warn(message, stacklevel=1)


def _find_fallback_reason(device_index: int) -> str | None:
    extension = kernels.extension
    if extension.CUDA_BUILD is None:
        return f"it was built without CUDA kernels, because {extension.CUDA_DISABLED_REASON}"
    failure = self_check.find_kernel_failure(torch.device("cuda", device_index))
    return failure and f"its kernels ({extension.CUDA_BUILD}) failed their self-check: {failure}"
