"""CUDA graph capture, with a fallback to eager execution."""

import warnings
from collections.abc import Callable

import torch

from rgfast.backends.torch_backend import enable_inference


class GraphCapturer:
    """Its graphs share a memory pool, so a result is valid only until any of them is replayed."""

    def __init__(self, device: torch.device) -> None:
        self.device, self._has_failed = device, False
        self._stream: torch.cuda.Stream | None = None
        self._pool: torch.cuda._POOL_HANDLE | None = None

    def capture[T](self, function: Callable[[], T]) -> Callable[[], T]:
        """Return a replay of `function`, which must read only tensors with fixed addresses.

        `function` also runs once as a warm-up. After a failed capture this warns once, and returns
        functions that run eagerly.
        """
        run_eagerly = enable_inference(self.device)(function)
        if self.device.type != "cuda" or self._has_failed:
            return run_eagerly
        try:
            return self._capture_graph(run_eagerly)
        except RuntimeError as error:
            self._has_failed = True
            reason = str(error).partition("\n")[0]
            message = f"rgfast runs without CUDA graphs on {self.device}: capture failed ({reason})"
            warnings.warn(message, stacklevel=1)
            return run_eagerly

    def _capture_graph[T](self, function: Callable[[], T]) -> Callable[[], T]:
        if self._stream is None:
            self._stream, self._pool = (
                torch.cuda.Stream(self.device),
                torch.cuda.graph_pool_handle(),
            )
        graph, caller_stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream(self.device)
        self._stream.wait_stream(caller_stream)
        try:
            with torch.cuda.stream(self._stream):
                function()  # libraries initialize on first use, which a capture forbids
                # torch.cuda.graph would also empty the allocator's cache, at every new shape.
                with torch.inference_mode(False):  # it creates tensors that later graphs update
                    graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    result = function()
                finally:
                    graph.capture_end()
        finally:
            caller_stream.wait_stream(self._stream)

        def replay() -> T:
            graph.replay()
            return result

        return replay

    def allocate_host_buffer(self, shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        """Return zeroed host memory that a graph may copy from or to."""
        return torch.zeros(shape, dtype=dtype, pin_memory=self.device.type == "cuda")

    def synchronize(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.current_stream(self.device).synchronize()
