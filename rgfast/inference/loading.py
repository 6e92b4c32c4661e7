"""Chooses the engine that serves a saved model."""

import shutil
from typing import TYPE_CHECKING, Literal, get_args

from rgfast.backends.engine import Engine
from rgfast.backends.onnx_backend import OnnxEngine
from rgfast.checkpoint.reader import Checkpoint
from rgfast.utils.threads import resolve_thread_count

if TYPE_CHECKING:
    import torch

Precision = Literal["auto", "fp32", "fp16"]


def load_engine(
    checkpoint: Checkpoint,
    device: "str | torch.device | None",
    threads: int | None,
    precision: Precision,
) -> Engine:
    """Use the int8 export on a CPU if it matches the checkpoint's config, and otherwise torch."""
    if precision not in get_args(Precision):
        raise ValueError(f"precision must be auto, fp32 or fp16, got {precision!r}")
    thread_count = resolve_thread_count(threads)
    if not checkpoint.manifest.is_trained:
        raise ValueError(
            f"{checkpoint.directory} has not reached its first checkpoint; "
            "continue its training with --resume"
        )
    if precision == "auto" and _is_cpu(device) and (graphs := checkpoint.find_export_graphs()):
        return OnnxEngine(checkpoint, graphs, thread_count)

    import torch

    from rgfast.backends.torch_engine import TorchEngine
    from rgfast.utils.devices import resolve_device

    if threads:
        torch.set_num_threads(threads)
    return TorchEngine.from_checkpoint(checkpoint, resolve_device(device), precision == "fp16")


def _is_cpu(device: "str | torch.device | None") -> bool:
    """Imports torch only where an NVIDIA driver suggests that it could find a GPU."""
    if device is None and shutil.which("nvidia-smi"):
        from rgfast.utils.devices import resolve_device

        device = resolve_device(None)
    return str(device or "cpu") == "cpu"
