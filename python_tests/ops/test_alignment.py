import math
import os
import subprocess
import sys

import pytest
import torch

from rgfast import ops
from rgfast.ops.kernels import extension
from testkit.operator_cases import DTYPES, OPERATOR_NAMES, assert_matches_reference, make_inputs

for_both_operators = pytest.mark.parametrize("name", OPERATOR_NAMES[:2])

# (B, N, L, S, H): each padded H, full and partial tiles, and H above the kernels' limit.
SHAPES = [
    (3, 2, 50, 50, 5),
    (2, 1, 1, 1, 1),
    (1, 3, 131, 70, 8),
    (2, 2, 17, 65, 19),
    (1, 2, 64, 33, 32),
    (1, 1, 20, 66, 64),
    (1, 1, 5, 7, 41),
    (1, 2, 4, 6, 65),
]


def test_reference_matches_worked_example():
    q = torch.tensor([[[2 * math.log(3), 0, 0, 0]]])  # scores log 3 and 0, so weights ¾ and ¼
    k = torch.eye(4)[:3].expand(1, 2, 3, 4)
    v = torch.tensor([4.0, 8, 100]).view(3, 1).expand(1, 2, 3, 4)
    mask = torch.tensor([[[True, True, False], [False, True, False]]])
    y = ops.reference.multi_source_alignment(q, k, v, mask)
    torch.testing.assert_close(y, torch.full((1, 1, 4), (3.0 + 2.0) + 8.0))


@for_both_operators
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_values_and_gradients_match_float64(name, shape, dtype, device):
    if shape[-1] > 64 and dtype != torch.float32:
        pytest.skip("only the reference runs, and it rounds every step")
    assert_matches_reference(name, make_inputs(name, shape, dtype, device))


@for_both_operators
def test_nan_padding_and_masked_sources_are_ignored(name, device):
    inputs = make_inputs(name, (4, 3, 40, 100, 5), device=device)
    q, k, v, source_mask, *keyword_inputs = inputs
    source_mask[0] = False  # no source at all
    source_mask[1, 1] = False
    source_mask[2, :, :70] = False  # whole tiles of padding before the first token
    k.data[~source_mask], v.data[~source_mask] = math.nan, math.inf
    if keyword_inputs:
        keyword_inputs[0][3] = False  # an empty query
        q.data[~keyword_inputs[0]] = math.nan
    assert_matches_reference(name, inputs)


@pytest.mark.parametrize("source_count", [0, 2])
def test_without_sources_y_is_zero_and_m_is_uniform(source_count, device):
    inputs = make_inputs("keyword_weights", (2, source_count, 9, 4, 5), device=device)
    inputs[3][:] = False
    assert not ops.multi_source_alignment(*inputs[:4]).any()
    unmasked = inputs[4].float()
    torch.testing.assert_close(
        ops.keyword_weights(*inputs), unmasked / unmasked.sum(1, keepdim=True)
    )


def test_log_loss_on_unmasked_tokens_has_finite_gradients(device):
    inputs = make_inputs("keyword_weights", device=device)
    ops.keyword_weights(*inputs).log()[inputs[4]].sum().backward()  # padding gets 0 / 0
    assert all(x.grad.isfinite().all() for x in inputs if x.requires_grad)


def test_large_scores_do_not_overflow(device):
    q, k, v, mask = make_inputs("multi_source_alignment", (2, 2, 9, 70, 5), device=device)
    y = ops.multi_source_alignment(q * 100, k, v, mask)
    expected = ops.reference.multi_source_alignment(q.double() * 100, k.double(), v.double(), mask)
    torch.testing.assert_close(y, expected.float(), atol=2e-4, rtol=0)


@for_both_operators
def test_cpu_results_are_independent_of_thread_count(name):
    inputs = make_inputs(name, (64, 3, 70, 70, 16))
    assert_matches_reference(name, inputs)
    thread_count = torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        single_threaded = getattr(ops, name)(*inputs)
        torch.set_num_threads(3)
        assert torch.equal(getattr(ops, name)(*inputs), single_threaded)
    finally:
        torch.set_num_threads(thread_count)


@pytest.mark.parametrize("instruction_set", ["baseline", "avx2"])
def test_narrower_instruction_sets_match_float64(instruction_set):
    if instruction_set == "avx2" and extension.get_cpu_instruction_set() == "baseline":
        pytest.skip("this processor has no AVX2")
    script = f"""
from rgfast.ops.kernels import extension
from testkit.operator_cases import assert_matches_reference, make_inputs
assert extension.get_cpu_instruction_set() == {instruction_set!r}
for shape in {SHAPES}:
    assert_matches_reference("keyword_weights", make_inputs("keyword_weights", shape))
"""
    environment = {**os.environ, "RGFAST_CPU_VECTORS": instruction_set}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
