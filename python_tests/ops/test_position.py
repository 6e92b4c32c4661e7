import math

import pytest
import torch

from rgfast import ops
from testkit.operator_cases import DTYPES, assert_matches_reference, make_inputs

OPERATOR_NAME = "weighted_position"

# (leading dimensions of g, D, P, E)
SHAPES = [
    ((2, 10), 768, 50, 256),
    ((), 8, 2, 8),
    ((3, 7, 7), 72, 64, 136),
    ((33,), 40, 65, 24),
    ((17,), 64, 128, 64),
]


def test_reference_matches_worked_example():
    g, weight = torch.tensor([math.log(3)]), torch.tensor([[1.0], [0.0]])
    bias, table = torch.tensor([0, math.log(2)]), torch.tensor([[10.0], [20.0]])
    output = ops.reference.weighted_position(g, weight, bias, table)
    torch.testing.assert_close(output, torch.tensor([3 / 5 * 10 + 2 / 5 * 20]))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_values_and_gradients_match_float64(shape, dtype, device):
    assert_matches_reference(OPERATOR_NAME, make_inputs(OPERATOR_NAME, shape, dtype, device))


def test_large_row_count_matches_float64(device):
    assert_matches_reference(
        OPERATOR_NAME, make_inputs(OPERATOR_NAME, ((6151,), 24, 9, 8), torch.float32, device)
    )


@pytest.mark.parametrize("shape", [((5,), 33, 7, 16), ((5,), 16, 7, 9), ((5,), 16, 129, 16)])
def test_unsupported_shapes_fall_back_to_reference(shape, device):
    assert_matches_reference(OPERATOR_NAME, make_inputs(OPERATOR_NAME, shape, device=device))


def test_negative_infinite_bias_masks_position(device):
    inputs = make_inputs(OPERATOR_NAME, device=device)
    inputs[2].data[3:7] = -math.inf
    assert_matches_reference(OPERATOR_NAME, inputs)
