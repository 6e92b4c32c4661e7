"""Forward and backward time of the operators, compared with their peers: `pytest bench/ops`.

pytest-benchmark times only rgfast's call. Each recorded result also has the time of every peer.
"""

import functools
from collections.abc import Callable, Sequence

import pytest
import torch
from torch import Tensor

from bench.ops.peers import get_peers
from bench.results import record_comparison
from bench.timing import (
    measure_call_times,
    measure_copy_bandwidth,
    measure_device_time,
    synchronize,
)
from rgfast import ops
from testkit.operator_cases import assert_matches_reference, make_inputs

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# label: (B, N, L, S, H). The kernels were tuned on the first two.
ALIGNMENT_SHAPES = {
    "paper": (512, 2, 50, 50, 5),
    "batch 1": (1, 2, 50, 50, 5),
    "K 20": (64, 20, 50, 50, 16),
    "H 64": (128, 5, 70, 70, 64),
    "512 tokens": (4, 20, 512, 512, 64),
}
# label: (rows, D, P, E)
POSITION_SHAPES = {
    "paper": ((512, 50), 768, 50, 768),
    "batch 1": ((1, 50), 768, 50, 768),
    "keywords only": ((512, 6), 768, 64, 768),
    "small BERT": ((64, 100), 256, 64, 256),
    "128 positions": ((64, 512), 1024, 128, 1024),
}
CASES = [
    pytest.param(name, label, shape, id=f"{name}-{label}")
    for name, shapes in [
        ("multi_source_alignment", ALIGNMENT_SHAPES),
        ("keyword_weights", ALIGNMENT_SHAPES),
        ("weighted_position", POSITION_SHAPES if DEVICE == "cuda" else {}),
    ]
    for label, shape in shapes.items()
]


def run_forward_backward(
    function: Callable[..., Tensor], inputs: Sequence[Tensor], output_gradient: Tensor
) -> None:
    torch.autograd.grad(function(*inputs), [x for x in inputs if x.requires_grad], output_gradient)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=["bf16", "fp32"])
@pytest.mark.parametrize(("name", "label", "shape"), CASES)
def test_forward_and_backward(benchmark, name, label, shape, dtype):
    inputs = make_inputs(name, shape, dtype, DEVICE)
    # Compiling takes seconds for each case, so only these two shapes have compiled peers.
    is_device_dtype = dtype == (torch.bfloat16 if DEVICE == "cuda" else torch.float32)
    use_compile = label in ("paper", "batch 1") and is_device_dtype
    variants = {"rgfast": getattr(ops, name), **get_peers(name, use_compile)}
    for variant, function in variants.items():
        assert_matches_reference(
            name, inputs, function, tolerance_scale=1 if variant == "rgfast" else 5
        )

    output_gradient = torch.randn_like(variants["rgfast"](*inputs))
    steps = {
        variant: functools.partial(run_forward_backward, function, inputs, output_gradient)
        for variant, function in variants.items()
    }
    benchmark.pedantic(lambda: (steps["rgfast"](), synchronize()), rounds=20, warmup_rounds=2)
    case = f"{name}, {label}, {str(dtype).removeprefix('torch.')}"
    record_comparison("operators, a call", case, measure_call_times(steps))
    if DEVICE == "cuda":
        times = {variant: measure_device_time(step) for variant, step in steps.items()}
        extra = {}
        if name == "weighted_position":  # g is read twice; out, dOut and dG are accessed once
            byte_count = (3 * inputs[0].numel() + 2 * output_gradient.numel()) * dtype.itemsize
            extra["of copy bandwidth"] = byte_count / times["rgfast"] / measure_copy_bandwidth()
        record_comparison("operators, GPU time", case, times, **extra)
