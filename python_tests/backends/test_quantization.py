import torch

from rgfast.backends.quantization import smooth_activations
from rgfast.model.bert import TransformerLayer


def test_smoothing_preserves_outputs_and_reduces_outliers():
    torch.manual_seed(0)
    layer, x, bias = (
        TransformerLayer.from_sizes(16, 32).eval(),
        torch.randn(1, 5, 16),
        torch.zeros(1, 1, 5, 5),
    )
    x[..., 3] *= 100
    layer.intermediate.dense.weight.data *= 10
    expected, observed = layer(x, bias)[0], []
    layer.qkv.register_forward_pre_hook(lambda _, inputs: observed.append(inputs[0].abs().amax(1)))
    smooth_activations([layer, TransformerLayer.from_sizes(16, 32)], lambda: layer(x, bias))
    torch.testing.assert_close(layer(x, bias)[0], expected, atol=1e-4, rtol=1e-4)
    original, smoothed = (abs_max.max() / abs_max.median() for abs_max in observed)
    assert original > 50 and smoothed < 15
