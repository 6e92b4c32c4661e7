"""The operators in plain torch. These functions are their specification."""

import torch
from torch import Tensor


def multi_source_alignment(q: Tensor, k: Tensor, v: Tensor, source_mask: Tensor) -> Tensor:
    """Equation 2: attention from `q` to each source separately, summed over the sources."""
    padding_mask = ~source_mask[..., None]  # [B, N, S, 1]
    # Masked rows may contain NaN. After zeroing them, a fully masked source contributes zeros.
    k, v = k.masked_fill(padding_mask, 0), v.masked_fill(padding_mask, 0)
    scores = (q[:, None] * q.shape[-1] ** -0.5) @ k.mT  # [B, N, L, S]
    return (_compute_masked_softmax(scores, padding_mask.mT) @ v).sum(1)


def keyword_weights(
    q: Tensor, k: Tensor, v: Tensor, source_mask: Tensor, query_mask: Tensor, w_s: Tensor
) -> Tensor:
    """M = softmax(Y · W_S) over the unmasked tokens. The softmax cancels the paper's b_S."""
    padding_mask = ~query_mask
    y = multi_source_alignment(q.masked_fill(padding_mask[..., None], 0), k, v, source_mask)
    return _compute_masked_softmax(y @ w_s, padding_mask).masked_fill(padding_mask, 0)


def weighted_position(g: Tensor, weight: Tensor, bias: Tensor, table: Tensor) -> Tensor:
    """Equation 3: the rows of `table`, mixed by the predicted distribution over positions."""
    return torch.nn.functional.linear(g, weight, bias).softmax(-1) @ table


def _compute_masked_softmax(scores: Tensor, padding_mask: Tensor) -> Tensor:
    # The lowest finite value, because -inf would make a fully masked row NaN.
    return scores.masked_fill(padding_mask, torch.finfo(scores.dtype).min).softmax(-1)
