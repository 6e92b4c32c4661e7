"""Rescales BERT's linear layers so that int8 loses little. In exact arithmetic nothing changes.

Dynamic quantization gives a layer's whole input one scale. In BERT a few channels, and after the
activation function a few tokens, are outliers, which would leave the rest only a few levels.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from rgfast.model.bert import TransformerLayer


class SmoothQuantLinear(nn.Module):
    """SmoothQuant with α = 0.5: moves the square root of each channel's range to the weights."""

    def __init__(self, linear: nn.Linear, abs_max: Tensor) -> None:
        super().__init__()
        scales = abs_max.clamp(min=0.01).sqrt()
        self.linear, self.input_scales = linear, nn.Parameter(1 / scales)
        linear.weight = nn.Parameter(linear.weight * scales)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x * self.input_scales)


class PerTokenScaledLinear(nn.Module):
    """Scales each token to the same maximum. The input is a GELU's output, so never far below 0."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, x: Tensor) -> Tensor:
        token_max = x.amax(-1, keepdim=True).clamp(min=1)
        return nn.functional.linear(x * (1 / token_max), self.weight) * token_max + self.bias


def compute_weight_scales(weight: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return int8 scales [outputs] for `weight` [inputs, outputs] that bound adjacent sums too.

    Without VNNI, x86 adds two adjacent products in 16 bits, and 255 × 128 is the most that fits.
    """
    adjacent_max = np.abs(weight[1:] + weight[:-1]).max(0, initial=0)
    return np.maximum(np.abs(weight).max(0), adjacent_max).clip(1e-20) / np.float32(127)


@torch.no_grad()
def smooth_activations(layers: Sequence[TransformerLayer], calibrate: Callable[[], object]) -> None:
    """Modify `layers` in place. `calibrate` runs text through them, to measure each channel."""
    abs_max: dict[nn.Module, Tensor] = {}

    def observe_input(linear: nn.Module, inputs: tuple[Tensor]) -> None:
        observed = inputs[0].abs().flatten(0, -2).amax(0)
        abs_max[linear] = abs_max.get(linear, observed).maximum(observed)

    linears = [linear for layer in layers for linear in (layer.qkv, layer.intermediate.dense)]
    hooks = [linear.register_forward_pre_hook(observe_input) for linear in linears]
    calibrate()
    for hook in hooks:
        hook.remove()
    for layer in layers:
        if layer.qkv in abs_max:  # or else the model never runs this layer
            for parent, name in [(layer, "qkv"), (layer.intermediate, "dense")]:
                linear = getattr(parent, name)
                parent.add_module(name, SmoothQuantLinear(linear, abs_max[linear]))
            layer.output.add_module("dense", PerTokenScaledLinear(layer.output.dense))
