"""Equation 3's operator."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from rgfast.ops import reference, self_check
from rgfast.ops.backends import Backend
from rgfast.ops.fused import FusedOperator
from rgfast.ops.kernels import extension

_MAX_POSITION_COUNT = extension.MAX_POSITION_COUNT


class _PositionOperator(FusedOperator):
    kernel_name = "position"

    def get_shape(self, inputs: Sequence[Tensor]) -> tuple[int, ...]:
        *leading_shape, input_size = inputs[0].shape
        return math.prod(leading_shape), input_size, *inputs[3].shape

    def supports_shape(self, backend: Backend, shape: tuple[int, ...]) -> bool:
        # There is no CPU kernel: the reference is two BLAS matrix products.
        _, input_size, position_count, output_size = shape
        is_vectorizable = input_size % 8 == 0 and output_size % 8 == 0
        return backend == "cuda" and position_count <= _MAX_POSITION_COUNT and is_vectorizable

    def allocate_outputs(
        self, inputs: Sequence[Tensor], shape: tuple[int, ...]
    ) -> tuple[Tensor, Tensor]:
        g = inputs[0]
        saved = g.new_empty(extension.get_position_saved_size(*shape))
        return g.new_empty((*g.shape[:-1], shape[3])), saved

    def prepare_input(self, tensor: Tensor) -> Tensor:
        if tensor.data_ptr() % 16:  # the kernels load 16 bytes at a time
            return tensor.clone(memory_format=torch.contiguous_format)
        return tensor.contiguous()


_weighted_position = _PositionOperator(reference.weighted_position, "... D", "P D", "P", "P E")

# P pads to 64 or 128. From 6144 rows, as in training, each warp processes its own rows.
self_check.register_cases(_weighted_position, ((70,), 72, 100, 40), ((6151,), 8, 9, 8))


def weighted_position(g: Tensor, weight: Tensor, bias: Tensor, table: Tensor) -> Tensor:
    """Equation 3: [..., E] = softmax(g weightᵀ + bias) table.

    g is [..., D], weight [P, D], bias [P] and table [P, E], for P positions.
    """
    return _weighted_position(g, weight, bias, table)
