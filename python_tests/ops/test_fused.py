"""Integration of all three operators with autograd, autocast and torch.compile."""

import pytest
import torch

from rgfast import ops
from rgfast.ops import backends, kernels
from testkit.operator_cases import (
    OPERATOR_NAMES,
    assert_matches_reference,
    compute_output_and_gradients,
    make_inputs,
)

pytestmark = pytest.mark.parametrize("name", OPERATOR_NAMES)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def has_kernel(name, device):
    return name != "weighted_position" or backends.backend_for(device) == "cuda"


def test_operator_calls_kernels(name, device, monkeypatch):
    calls, entry_point = [], kernels.get_entry_point
    monkeypatch.setattr(
        kernels, "get_entry_point", lambda *a: calls.append(a[0]) or entry_point(*a)
    )
    compute_output_and_gradients(getattr(ops, name), make_inputs(name, device=device))
    passes = [call.split("_")[1] for call in calls]
    assert passes == (["forward", "backward"] if has_kernel(name, device) else [])


def test_opcheck(name, device):
    if not has_kernel(name, device):
        pytest.skip("this operator has no CPU kernel")
    torch.library.opcheck(getattr(torch.ops.rgfast, name).default, make_inputs(name, device=device))


def test_compiles_as_one_graph(name, device):
    torch.compiler.reset()
    backend = "inductor" if device.type == "cuda" else "aot_eager"
    compiled = torch.compile(getattr(ops, name), fullgraph=True, backend=backend)
    assert_matches_reference(name, make_inputs(name, device=device), compiled)


def test_compiles_once_for_dynamic_shapes(name, device):
    """The size of the saved buffer, which the extension computes, stays symbolic."""
    torch.compiler.reset()
    compiled = torch.compile(getattr(ops, name), fullgraph=True, dynamic=True, backend="aot_eager")
    if name == "weighted_position":
        shapes = [((2, 9), 40, 11, 24), ((3, 5), 72, 65, 136)]
    else:
        shapes = [(2, 3, 9, 11, 5), (4, 2, 13, 7, 6)]
    with torch._dynamo.config.patch(error_on_recompile=True):
        for shape in shapes:
            assert_matches_reference(name, make_inputs(name, shape, device=device), compiled)


def test_strided_and_misaligned_inputs(name, device):
    def make_strided(x):
        return torch.stack([x, x], -1)[..., 0]

    def make_misaligned(x):
        return torch.cat([x.new_zeros(1), x.flatten()])[1:].view(x.shape)

    inputs = make_inputs(name, None if name == "weighted_position" else (2, 2, 9, 11, 8))
    for transform in (make_strided, make_misaligned):
        transformed = [
            transform(x.detach().to(device)).requires_grad_(x.requires_grad) for x in inputs
        ]
        assert_matches_reference(name, transformed)


def test_empty_batch(name, device):
    shape = ((0,), 8, 3, 8) if name == "weighted_position" else (0, 2, 9, 11, 5)
    assert_matches_reference(name, make_inputs(name, shape, device=device))


def test_autocast(name, device):
    def call_with_autocast(*inputs):
        with torch.autocast(device.type, torch.bfloat16):
            return getattr(ops, name)(*inputs)

    rounded = make_inputs(name, dtype=torch.bfloat16, device=device)
    inputs = [x.detach().float().requires_grad_() if x.requires_grad else x for x in rounded]
    assert_matches_reference(name, inputs, call_with_autocast, torch.bfloat16)


def test_second_derivatives(name, device):
    def differentiate_gradient_penalty(function):
        inputs = make_inputs(name, device=device)
        (first,) = torch.autograd.grad(
            function(*inputs).square().sum(), inputs[0], create_graph=True
        )
        return torch.autograd.grad(first.square().sum(), inputs[1])

    torch.testing.assert_close(
        differentiate_gradient_penalty(getattr(ops, name)),
        differentiate_gradient_penalty(getattr(ops.reference, name)),
        atol=1e-4,
        rtol=1e-4,
    )


def test_reference_passes_gradcheck(name):
    shape = ((3,), 4, 5, 2) if name == "weighted_position" else (2, 2, 3, 4, 2)
    assert torch.autograd.gradcheck(getattr(ops, name), make_inputs(name, shape, torch.float64))


def test_invalid_inputs_raise(name):
    inputs = make_inputs(name)
    for index in range(1, len(inputs)):
        for error, message, invalid_input in [
            (ValueError, "wrong shape", inputs[index][None]),
            (ValueError, "wrong shape", inputs[index][1:]),
            (TypeError, "must be", inputs[index].long()),
            (ValueError, "is on meta", inputs[index].to("meta")),
        ]:
            with pytest.raises(error, match=message):
                getattr(ops, name)(*inputs[:index], invalid_input, *inputs[index + 1 :])
    with pytest.raises(ValueError, match="wrong shape"):
        getattr(torch.ops.rgfast, name)(inputs[0][..., 1:], *inputs[1:])


@needs_gpu
def test_large_inputs_on_cuda_match_and_are_deterministic(name):
    shape = ((512, 50), 768, 50, 768) if name == "weighted_position" else (64, 5, 200, 150, 32)
    for dtype in (torch.float32, torch.bfloat16):
        inputs = make_inputs(name, shape, dtype, "cuda")
        assert_matches_reference(name, inputs)
        first, second = (compute_output_and_gradients(getattr(ops, name), inputs) for _ in range(2))
        assert all(map(torch.equal, first, second))


@needs_gpu
def test_cuda_graph_replays_on_new_inputs(name):
    """Capture also fails if a launch leaves the current stream or synchronises."""

    def run_step(inputs):
        output = getattr(ops, name)(*inputs)
        leaves = [x for x in inputs if x.requires_grad]
        return [output, *torch.autograd.grad(output.square().sum(), leaves)]

    static_inputs, new_inputs = (make_inputs(name, device="cuda", seed=seed) for seed in (0, 1))
    expected = run_step(new_inputs)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        captured = run_step(static_inputs)
    for old, new in zip(static_inputs, new_inputs, strict=True):
        old.data.copy_(new)
    graph.replay()
    assert all(map(torch.equal, captured, expected))
