"""Connects a forward and a backward kernel to autograd, autocast and torch.library."""

import abc
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from rgfast.ops import backends, kernels

_LIBRARY = torch.library.Library("rgfast", "DEF")
_EAGER_TENSOR_TYPES = (Tensor, torch.nn.Parameter)
_MAX_DISPATCH_CACHE_SIZE = 1024  # combinations of input shapes, dtypes and devices


class FusedOperator(abc.ABC):
    """Registers `torch.ops.rgfast.<reference's name>`, which returns (output, saved).

    `layouts` gives each input's dimensions, such as "B L H"; a leading "..." matches any number.
    Inputs whose names end in "mask" are boolean, and the others are differentiable.
    Inputs that no kernel supports fall back to `reference`.
    """

    kernel_name: str  # <kernel> in the extension's function names; see rgfast/_ops.pyi

    def __init__(self, reference: Callable[..., Tensor], *layouts: str) -> None:
        self.reference = reference
        self.name = reference.__name__
        self.parameter_names = list(inspect.signature(reference).parameters)
        self.layouts = [layout.split() for layout in layouts]
        self.is_mask = [name.endswith("mask") for name in self.parameter_names]
        self.differentiable_names = [
            name
            for name, is_mask in zip(self.parameter_names, self.is_mask, strict=True)
            if not is_mask
        ]
        self._dispatch_cache: dict[tuple[Any, ...], bool] = {}
        self._register_with_torch()

    @abc.abstractmethod
    def get_shape(self, inputs: Sequence[Tensor]) -> tuple[int, ...]:
        """Return the `shape` argument of the extension's functions."""

    @abc.abstractmethod
    def supports_shape(self, backend: backends.Backend, shape: tuple[int, ...]) -> bool:
        """Return whether `backend` has a kernel for `shape`."""

    @abc.abstractmethod
    def allocate_outputs(
        self, inputs: Sequence[Tensor], shape: tuple[int, ...]
    ) -> tuple[Tensor, Tensor]:
        """Allocate the output, and the buffer that is saved for the backward pass."""

    def __call__(self, *inputs: Tensor) -> Tensor:
        if torch.compiler.is_exporting() and torch.onnx.is_in_onnx_export():
            return self.reference(*inputs)
        device = inputs[0].device
        backend = backends.backend_for(device)
        if backend != "reference" and torch.is_autocast_enabled(device.type):
            inputs = _cast_inputs(inputs, torch.get_autocast_dtype(device.type))
        dtype = inputs[0].dtype
        is_tracing = torch.compiler.is_compiling() or type(inputs[0]) not in _EAGER_TENSOR_TYPES
        if not (self._supports_inputs if is_tracing else self._supports_inputs_cached)(
            backend, inputs
        ):
            return self.reference(*inputs)
        if backend == "cpu" and dtype != torch.float32:
            return self._run_kernel(_cast_inputs(inputs, torch.float32), is_tracing).to(dtype)
        return self._run_kernel(inputs, is_tracing)

    def _run_kernel(self, inputs: Sequence[Tensor], is_tracing: bool) -> Tensor:
        # The dispatcher costs more than the kernels at small sizes, so only tracing uses it.
        if is_tracing:
            return self._operator(*inputs)[0]
        if torch.is_grad_enabled():
            return _EagerFunction.apply(self, *inputs)
        return self.forward(inputs)[0]

    def _validate_inputs(self, inputs: Sequence[Tensor]) -> None:
        sizes: dict[str, int] = {}
        device, dtype = inputs[0].device, inputs[0].dtype
        for name, layout, is_mask, tensor in zip(
            self.parameter_names, self.layouts, self.is_mask, inputs, strict=True
        ):
            shape = tensor.shape
            if layout[0] == "...":
                layout, shape = layout[1:], shape[1 - len(layout) :]
            matches = len(shape) == len(layout)
            for dimension, size in zip(layout, shape, strict=False):
                matches = matches and sizes.setdefault(dimension, size) == size
            if not matches:
                raise ValueError(
                    f"{self.name}: {name} has the wrong shape. {self._format_shapes(inputs)}"
                )
            if tensor.device != device:
                raise ValueError(
                    f"{self.name}: {name} is on {tensor.device}, "
                    f"but {self.parameter_names[0]} is on {device}"
                )
            if tensor.dtype != (torch.bool if is_mask else dtype) or not dtype.is_floating_point:
                expected = (
                    "torch.bool" if is_mask else "the floating-point dtype of the other inputs"
                )
                raise TypeError(f"{self.name}: {name} must be {expected}, got {tensor.dtype}")

    def _format_shapes(self, inputs: Sequence[Tensor]) -> str:
        return "; ".join(
            f"{name} is {list(tensor.shape)}, expected [{', '.join(layout)}]"
            for name, layout, tensor in zip(self.parameter_names, self.layouts, inputs, strict=True)
        )

    def _supports_inputs_cached(self, backend: backends.Backend, inputs: Sequence[Tensor]) -> bool:
        """Memoize `_supports_inputs`, because validation is slower than a small kernel."""
        key = backend, *[(x.shape, x.dtype, x.device) for x in inputs]
        if (is_supported := self._dispatch_cache.get(key)) is None:
            if len(self._dispatch_cache) >= _MAX_DISPATCH_CACHE_SIZE:
                self._dispatch_cache.clear()
            is_supported = self._dispatch_cache[key] = self._supports_inputs(backend, inputs)
        return is_supported

    def _supports_inputs(self, backend: backends.Backend, inputs: Sequence[Tensor]) -> bool:
        """Return whether a kernel supports `inputs`. Invalid ones raise ValueError or TypeError."""
        self._validate_inputs(inputs)
        shape = self.get_shape(inputs)
        return (
            inputs[0].dtype in kernels.DTYPE_CODES
            and all(size > 0 for size in shape)
            and self.supports_shape(backend, shape)
        )

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        shape = self.get_shape(inputs)
        output, saved = self.allocate_outputs(inputs, shape)
        launch, context = kernels.get_entry_point(self.kernel_name + "_forward", output)
        launch(context, shape, tuple(map(self.prepare_input, inputs)), saved, output)
        return output, saved

    def backward(self, gradient: Tensor, saved: Tensor, inputs: Sequence[Tensor]) -> list[Tensor]:
        gradients = self._allocate_gradients(inputs)
        launch, context = kernels.get_entry_point(self.kernel_name + "_backward", gradient)
        launch(
            context,
            self.get_shape(inputs),
            tuple(map(self.prepare_input, inputs)),
            saved,
            (self.prepare_input(gradient), *gradients),
            lambda float_count: saved.new_empty(float_count, dtype=torch.float32),
        )
        return gradients

    def prepare_input(self, tensor: Tensor) -> Tensor:
        """Return `tensor` in the memory layout that the kernels read."""
        return tensor.contiguous()

    def insert_mask_gradients(self, gradients: Sequence[Tensor]) -> tuple[Tensor | None, ...]:
        """Return one gradient per input, with None for each mask."""
        remaining = iter(gradients)
        return tuple([None if is_mask else next(remaining) for is_mask in self.is_mask])

    def _allocate_gradients(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        return [
            torch.empty_like(tensor, memory_format=torch.contiguous_format)
            for tensor, is_mask in zip(inputs, self.is_mask, strict=True)
            if not is_mask
        ]

    def _require_kernel(self, inputs: Sequence[Tensor]) -> None:
        """Validate a direct call of the registered operator: the extension checks no pointers."""
        backend = backends.backend_for(inputs[0].device)
        if not self._supports_inputs(backend, inputs) or (
            backend == "cpu" and inputs[0].dtype != torch.float32
        ):
            raise ValueError(
                f"no kernel supports these inputs; call rgfast.ops.{self.name}, "
                "which falls back to the reference"
            )

    def _register_with_torch(self) -> None:
        def forward(*inputs: Tensor) -> tuple[Tensor, Tensor]:
            self._require_kernel(inputs)
            return self.forward(inputs)

        def backward(gradient: Tensor, saved: Tensor, *inputs: Tensor) -> list[Tensor]:
            self._require_kernel(inputs)
            return self.backward(gradient, saved.contiguous(), inputs)

        def setup_context(
            ctx: Any, inputs: Sequence[Tensor], output: tuple[Tensor, Tensor]
        ) -> None:
            ctx.mark_non_differentiable(output[1])
            ctx.save_for_backward(output[1], *inputs)

        def compute_gradients(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
            return self.insert_mask_gradients(backward_operator(gradient, *ctx.saved_tensors))

        def define_operator(name: str, schema: str, kernel: Callable, fake: Callable) -> Any:
            _LIBRARY.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))
            for device in ("CPU", "CUDA"):
                _LIBRARY.impl(name, kernel, device)
            torch.library.register_fake(f"rgfast::{name}", fake, lib=_LIBRARY)
            return getattr(torch.ops.rgfast, name).default

        arguments = ", ".join(f"Tensor {name}" for name in self.parameter_names)
        self._operator = define_operator(
            self.name,
            f"({arguments}) -> (Tensor, Tensor)",
            forward,
            lambda *inputs: self.allocate_outputs(inputs, self.get_shape(inputs)),
        )
        backward_operator = define_operator(
            f"_{self.name}_backward",
            f"(Tensor gradient, Tensor saved, {arguments}) -> Tensor[]",
            backward,
            lambda gradient, saved, *inputs: self._allocate_gradients(inputs),
        )
        torch.library.register_autograd(
            self._operator, compute_gradients, setup_context=setup_context, lib=_LIBRARY
        )


class _EagerFunction(torch.autograd.Function):
    """Autograd for eager calls, which bypass the dispatcher."""

    @staticmethod
    def forward(ctx: Any, operator: FusedOperator, *inputs: Tensor) -> Tensor:
        output, saved = operator.forward(inputs)
        ctx.operator = operator
        ctx.save_for_backward(saved, *inputs)
        return output

    @staticmethod
    def backward(ctx: Any, *gradient: Tensor) -> tuple[Tensor | None, ...]:
        saved, *inputs = ctx.saved_tensors
        operator = ctx.operator
        if torch.is_grad_enabled():  # create_graph=True: only the reference has second derivatives
            gradients = _compute_reference_gradients(operator, gradient[0], inputs)
        else:
            gradients = operator.backward(gradient[0], saved, inputs)
        return None, *operator.insert_mask_gradients(gradients)


def _compute_reference_gradients(
    operator: FusedOperator, gradient: Tensor, inputs: Sequence[Tensor]
) -> Sequence[Tensor]:
    def call_reference(*float_inputs: Tensor) -> Tensor:
        pairs = zip(inputs, operator.insert_mask_gradients(float_inputs), strict=True)
        return operator.reference(*(mask if value is None else value for mask, value in pairs))

    return torch.func.vjp(call_reference, *(x for x in inputs if x.is_floating_point()))[1](
        gradient
    )


def _cast_inputs(inputs: Sequence[Tensor], dtype: torch.dtype) -> tuple[Tensor, ...]:
    return tuple([x.to(dtype) if x.dtype in kernels.DTYPE_CODES else x for x in inputs])
