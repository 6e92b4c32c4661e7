"""Compares the kernels on a device with the reference, forward and backward, in every dtype."""

import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Protocol

import torch
from torch import Tensor

from rgfast.ops.sample_inputs import (
    SampleShape,
    convert_to_float64,
    make_inputs,
    make_output_gradient,
)

# Limits on ‖actual - expected‖ / ‖expected‖. They are several times the rounding error, so that a
# correct kernel always passes, and float32's is still below the error of a single TF32 product.
TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 5e-2, torch.float16: 1e-2}


class CheckedOperator(Protocol):
    """The part of FusedOperator that the self-check uses."""

    name: str
    differentiable_names: list[str]
    reference: Callable[..., Tensor]

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]: ...

    def backward(
        self, gradient: Tensor, saved: Tensor, inputs: Sequence[Tensor]
    ) -> list[Tensor]: ...


_cases: list[tuple[CheckedOperator, SampleShape]] = []


def register_cases(operator: CheckedOperator, *shapes: SampleShape) -> None:
    """Add `shapes` to the self-check. Together they should launch every kernel instantiation."""
    _cases.extend((operator, shape) for shape in shapes)


def find_kernel_failure(device: torch.device) -> str | None:
    """Describe the first mismatch or launch error on `device`, or return None if there is none.

    The check runs in a new thread, because torch keeps the caller's context in thread-local state:
    grad and inference mode, autocast, fake tensors, function transforms, saved-tensor hooks, the
    default device and the current stream. Running out of memory says nothing about the kernels, so
    torch.OutOfMemoryError propagates.
    """
    future: Future[str | None] = Future()

    def run_in_thread() -> None:
        try:
            future.set_result(_run_cases(device))
        except BaseException as error:
            future.set_exception(error)

    # Not a ThreadPoolExecutor, which rejects work once the main thread has returned.
    threading.Thread(target=run_in_thread, name="rgfast-self-check").start()
    return future.result()


def _run_cases(device: torch.device) -> str | None:
    for (operator, shape), dtype in itertools.product(_cases, TOLERANCES):
        try:
            failure = _find_mismatch(operator, make_inputs(operator.name, shape, dtype), device)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            first_line = str(error).partition("\n")[0]
            failure = f"{type(error).__name__}: {first_line}"
        if failure is not None:
            return f"{operator.name} with shape {shape} in {dtype}: {failure}"
    return None


def _find_mismatch(
    operator: CheckedOperator, inputs: Sequence[Tensor], device: torch.device
) -> str | None:
    # The reference runs on the CPU in float64, which the TF32 and matmul settings do not affect.
    float64_inputs = convert_to_float64(inputs)
    expected_output = operator.reference(*float64_inputs)
    output_gradient = make_output_gradient(expected_output.shape)
    expected_gradients = torch.autograd.grad(
        (expected_output * output_gradient).sum(), [x for x in float64_inputs if x.requires_grad]
    )

    # The kernels are called directly: the caller may be autograd's only thread for this device.
    if device.type == "cuda":
        torch.cuda.set_device(device)  # otherwise this thread could create a context on cuda:0
    dtype = inputs[0].dtype
    device_inputs = [x.detach().to(device) for x in inputs]
    output, saved = operator.forward(device_inputs)
    gradients = operator.backward(output_gradient.to(dtype).to(device), saved, device_inputs)

    labels = ["the output", *(f"the gradient of {name}" for name in operator.differentiable_names)]
    for label, actual, expected in zip(
        labels, [output, *gradients], [expected_output.detach(), *expected_gradients], strict=True
    ):
        error = float((actual.cpu().double() - expected).norm() / expected.norm())
        if not error <= TOLERANCES[dtype]:  # also true for NaN
            return f"{label} has a relative error of {error:.2g}, above {TOLERANCES[dtype]:g}"
    return None
