"""Seeded inputs for the operators, and the comparison with the reference in float64."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from rgfast import ops
from rgfast.ops.sample_inputs import convert_to_float64, make_inputs, make_output_gradient

__all__ = [
    "DTYPES",
    "OPERATOR_NAMES",
    "assert_matches_reference",
    "compute_output_and_gradients",
    "make_inputs",
]

OPERATOR_NAMES = ["multi_source_alignment", "keyword_weights", "weighted_position"]
DTYPES = [torch.float32, torch.bfloat16, torch.float16]
# Limits on ‖actual - expected‖ / ‖expected‖: a few rounding errors of the dtype.
TOLERANCES = {torch.float32: 5e-6, torch.bfloat16: 1e-2, torch.float16: 2e-3}


def compute_output_and_gradients(
    function: Callable[..., Tensor], inputs: Sequence[Tensor]
) -> list[Tensor]:
    """Return the output, then the gradient of each input that requires one."""
    output = function(*inputs)
    output_gradient = make_output_gradient(output.shape).to(output)
    leaves = [x for x in inputs if x.requires_grad]
    return [output, *torch.autograd.grad(output, leaves, output_gradient)]


def assert_matches_reference(
    name: str,
    inputs: Sequence[Tensor],
    function: Callable[..., Tensor] | None = None,
    dtype: torch.dtype | None = None,
    tolerance_scale: float = 1,
) -> None:
    """Compare `function`, by default operator `name`, whose output must have `dtype`."""
    dtype = dtype or inputs[0].dtype
    expected_tensors = compute_output_and_gradients(
        getattr(ops.reference, name), convert_to_float64(inputs)
    )
    actual_tensors = compute_output_and_gradients(function or getattr(ops, name), inputs)
    assert actual_tensors[0].dtype == dtype
    for index, (actual, expected) in enumerate(zip(actual_tensors, expected_tensors, strict=True)):
        assert actual.shape == expected.shape
        error, norm = (actual.double() - expected).norm(), expected.norm()
        # A gradient that is exactly zero, as with one key, uses an absolute tolerance.
        limit = tolerance_scale * TOLERANCES[dtype] * (norm if norm > 1e-9 else 1)
        assert error <= limit, f"tensor {index} has error {error:.2g} and norm {norm:.2g}"
