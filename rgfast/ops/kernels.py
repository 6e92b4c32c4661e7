"""Loads the compiled extension and selects its function for a tensor's device."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from rgfast.utils.extensions import load_extension

if TYPE_CHECKING:
    from rgfast import _ops as extension
else:
    extension = load_extension("_ops")

# The values of Dtype in csrc/ops/operators.h.
DTYPE_CODES = {torch.float32: 0, torch.float16: 1, torch.bfloat16: 2}


def get_entry_point(name: str, tensor: Tensor) -> tuple[Callable[..., None], Any]:
    """Return the extension's function `cuda_<name>` or `cpu_<name>`, and its launch context."""
    if not tensor.is_cuda:
        return getattr(extension, "cpu_" + name), torch.get_num_threads()
    device_index = tensor.get_device()
    # Triton and Inductor use the same call: torch.cuda.current_stream is slower than a launch.
    stream = torch._C._cuda_getCurrentRawStream(device_index)
    return getattr(extension, "cuda_" + name), (device_index, stream, DTYPE_CODES[tensor.dtype])
