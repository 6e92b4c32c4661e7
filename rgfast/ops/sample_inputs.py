"""Seeded operator inputs, shared by the self-check, the tests and the benchmarks.

They depend on neither the global random state nor the default dtype.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

# (B, N, L, S, H), or (leading dimensions of g, D, P, E) for weighted_position.
type SampleShape = tuple[Any, ...]


def make_inputs(
    name: str,
    shape: SampleShape | None = None,
    dtype: torch.dtype = torch.float32,
    device: torch.device | str = "cpu",
    seed: int = 0,
) -> list[Tensor]:
    """Return the arguments of operator `name`. The floating-point ones require gradients."""
    generator = torch.Generator().manual_seed(seed)

    def make_values(*size: int, scale: float = 1.0) -> Tensor:
        values = torch.randn(size, generator=generator, dtype=torch.float32) * scale
        return values.to(dtype).to(device).requires_grad_()

    def make_mask(*size: int) -> Tensor:
        return (torch.rand(size, generator=generator, dtype=torch.float32) < 0.7).to(device)

    if name == "weighted_position":
        leading_shape, input_size, position_count, output_size = shape or ((2, 9), 40, 11, 24)
        return [
            make_values(*leading_shape, input_size),
            make_values(position_count, input_size, scale=input_size**-0.5),
            make_values(position_count),
            make_values(position_count, output_size),
        ]
    batch_size, source_count, query_count, key_count, hidden_size = shape or (2, 2, 9, 11, 5)
    inputs = [
        make_values(batch_size, query_count, hidden_size),
        make_values(batch_size, source_count, key_count, hidden_size),
        make_values(batch_size, source_count, key_count, hidden_size),
        make_mask(batch_size, source_count, key_count),
    ]
    if name == "keyword_weights":
        query_mask = make_mask(batch_size, query_count)
        inputs += [query_mask, make_values(hidden_size, scale=hidden_size**-0.5)]
    return inputs


def make_output_gradient(shape: Sequence[int]) -> Tensor:
    """Return float32 multiples of 1/16 on the CPU, which every dtype represents exactly."""
    values = torch.randn(shape, generator=torch.Generator().manual_seed(1), dtype=torch.float32)
    return (values * 16).round() / 16


def convert_to_float64(inputs: Sequence[Tensor]) -> list[Tensor]:
    """Return `inputs` with each differentiable tensor replaced by a float64 leaf."""
    return [x.detach().double().requires_grad_() if x.requires_grad else x for x in inputs]
