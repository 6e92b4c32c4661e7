"""Equation 2's two operators, which share their kernels."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rgfast.ops import reference, self_check
from rgfast.ops.backends import Backend
from rgfast.ops.fused import FusedOperator
from rgfast.ops.kernels import extension

_MAX_HIDDEN_SIZE = extension.MAX_HIDDEN_SIZE


class _AlignmentOperator(FusedOperator):
    kernel_name = "alignment"

    def get_shape(self, inputs: Sequence[Tensor]) -> tuple[int, ...]:
        batch_size, source_count, key_count, hidden_size = inputs[1].shape
        return batch_size, source_count, inputs[0].shape[1], key_count, hidden_size

    def supports_shape(self, backend: Backend, shape: tuple[int, ...]) -> bool:
        return backend != "reference" and shape[-1] <= _MAX_HIDDEN_SIZE

    def allocate_outputs(
        self, inputs: Sequence[Tensor], shape: tuple[int, ...]
    ) -> tuple[Tensor, Tensor]:
        batch_size, source_count, query_count, _, hidden_size = shape
        q, has_w_s = inputs[0], "w_s" in self.parameter_names
        output = q.new_empty((batch_size, query_count) if has_w_s else q.shape)
        saved_size = extension.get_alignment_saved_size(
            batch_size, source_count, query_count, hidden_size, has_w_s
        )
        return output, q.new_empty(saved_size, dtype=torch.float32)


_LAYOUTS = ("B L H", "B N S H", "B N S H", "B N S")
_multi_source_alignment = _AlignmentOperator(reference.multi_source_alignment, *_LAYOUTS)
_keyword_weights = _AlignmentOperator(reference.keyword_weights, *_LAYOUTS, "B L", "H")

# H pads to 8, 32 or 64 columns, and a length above 64 takes a second tile.
self_check.register_cases(_multi_source_alignment, (2, 2, 20, 67, 5), (1, 2, 9, 11, 64))
self_check.register_cases(_keyword_weights, (2, 2, 67, 20, 5), (1, 2, 20, 35, 19))


def multi_source_alignment(q: Tensor, k: Tensor, v: Tensor, source_mask: Tensor) -> Tensor:
    """Equation 2: Y [B, L, H] = the sum over sources of softmax(Q Kᵀ / √H) V.

    q is [B, L, H]; k and v are [B, N, S, H]; source_mask is [B, N, S], True for a token.
    A source with no tokens adds zeros, and N may be 0.
    """
    return _multi_source_alignment(q, k, v, source_mask)


def keyword_weights(
    q: Tensor, k: Tensor, v: Tensor, source_mask: Tensor, query_mask: Tensor, w_s: Tensor
) -> Tensor:
    """Equation 2, then M [B, L] = softmax(Y · w_s) over the tokens in query_mask [B, L].

    w_s is [H]. Padding has weight 0. With no source, M is uniform over the unmasked tokens.
    """
    return _keyword_weights(q, k, v, source_mask, query_mask, w_s)
