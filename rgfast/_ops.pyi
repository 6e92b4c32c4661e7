"""Stubs for csrc/ops/bindings.cpp.

rgfast.ops.kernels looks the kernels up by name, as <device>_<kernel>_<forward or backward>. The
cuda_* functions exist only if CUDA_BUILD is not None. No function validates its tensors.
"""

from collections.abc import Callable

from torch import Tensor

type _CudaContext = tuple[int, int, int]  # device index, stream, dtype code
type _AlignmentShape = tuple[int, int, int, int, int]  # B, N, L, S, H
type _PositionShape = tuple[int, int, int, int]  # R, D, P, E
type _Tensors = tuple[Tensor, ...]
type _Allocator = Callable[[int], Tensor]  # returns a float32 tensor of that many elements

MAX_HIDDEN_SIZE: int
MAX_POSITION_COUNT: int
# Exactly one of these two is None.
CUDA_BUILD: str | None
CUDA_DISABLED_REASON: str | None

def get_cpu_instruction_set() -> str: ...

# The sizes may also be torch.SymInt, and then so is the result.
def get_alignment_saved_size(
    batch_size: int, source_count: int, query_count: int, hidden_size: int, has_w_s: bool, /
) -> int: ...
def get_position_saved_size(
    row_count: int, input_size: int, position_count: int, output_size: int, /
) -> int: ...

# `gradients` is the gradient of the output, then one buffer for each differentiable input.
def cpu_alignment_forward(
    thread_count: int, shape: _AlignmentShape, inputs: _Tensors, saved: Tensor, out: Tensor, /
) -> None: ...
def cpu_alignment_backward(
    thread_count: int,
    shape: _AlignmentShape,
    inputs: _Tensors,
    saved: Tensor,
    gradients: _Tensors,
    allocate_workspace: _Allocator,
    /,
) -> None: ...
def cuda_alignment_forward(
    context: _CudaContext, shape: _AlignmentShape, inputs: _Tensors, saved: Tensor, out: Tensor, /
) -> None: ...
def cuda_alignment_backward(
    context: _CudaContext,
    shape: _AlignmentShape,
    inputs: _Tensors,
    saved: Tensor,
    gradients: _Tensors,
    allocate_workspace: _Allocator,
    /,
) -> None: ...
def cuda_position_forward(
    context: _CudaContext, shape: _PositionShape, inputs: _Tensors, saved: Tensor, out: Tensor, /
) -> None: ...
def cuda_position_backward(
    context: _CudaContext,
    shape: _PositionShape,
    inputs: _Tensors,
    saved: Tensor,
    gradients: _Tensors,
    allocate_workspace: _Allocator,
    /,
) -> None: ...
