"""Copy mechanisms: a pointer over the prefix, and a gate for the plan's anchor."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rgfast.tokenization.sequences import PAD_ID

_POINTER_SIZE = 64
# Finite, so that a logsumexp over masked entries alone has a gradient of 0 and not NaN.
MASKED_LOGIT = -1e4


class Pointer(nn.Module):
    """A pointer sentinel mixture: one attention head over the prefix, plus "copy nothing".

    The vocabulary softmax alone gives a rare name little probability, even if the query has it.
    """

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.keys = nn.Linear(hidden_size, _POINTER_SIZE, bias=False)
        self.queries = nn.Linear(hidden_size, _POINTER_SIZE + 2)
        with torch.no_grad():  # at first it seldom copies, except to continue a phrase
            self.queries.bias[_POINTER_SIZE:] = torch.tensor([-5.0, 2.0])

    def forward(
        self, hidden: Tensor, keys: Tensor, continuation_mask: Tensor, copyable_mask: Tensor
    ) -> Tensor:
        """Return `copy_log_probs` [R, N, W + 1] for `hidden` [R, N, D] and `keys` [R, W, 64].

        The last entry is the sentinel. `continuation_mask` [R, N, W] marks the prefix tokens that
        follow an occurrence of the token just generated.
        """
        queries, bias, continuation_bias = self.queries(hidden).split([_POINTER_SIZE, 1, 1], -1)
        scores = (queries @ keys.mT).float() * _POINTER_SIZE**-0.5 + bias
        scores = scores + continuation_bias * continuation_mask
        scores = scores.masked_fill(~copyable_mask, MASKED_LOGIT)
        return functional.pad(scores, (0, 1)).log_softmax(-1)


class AnchorCopyGate(nn.Module):
    """Learned gate that moves probability mass to the anchor token until it has been generated."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.projection = nn.Linear(2 * hidden_size, 1)
        nn.init.zeros_(self.projection.weight)
        nn.init.constant_(self.projection.bias, 4.0)

    def forward(
        self,
        hidden: Tensor,
        word_embeddings: nn.Embedding,
        token_ids: Tensor,
        base_log_probs: Tensor,
    ) -> Tensor:
        """Return the gated log-probabilities [..., C] of `token_ids`, given `hidden` [..., D].

        The last of `token_ids` is the anchor, or PAD_ID where none is pending.
        """
        anchor_ids = token_ids[..., -1:]
        anchor_embedding = word_embeddings(anchor_ids[..., 0].clamp(min=0))
        anchor_embedding = functional.layer_norm(anchor_embedding, hidden.shape[-1:])
        boost = self.projection(torch.cat([hidden, anchor_embedding], -1)).float()
        logit = (base_log_probs[..., -1:] + boost).masked_fill(anchor_ids == PAD_ID, MASKED_LOGIT)
        gate_log_probs = functional.pad(logit, (0, 1)).log_softmax(-1)
        is_anchor = (token_ids == anchor_ids)[..., None]
        return mix_copy_log_probs(gate_log_probs[..., None, :], is_anchor, base_log_probs)


def mix_copy_log_probs(
    copy_log_probs: Tensor, match_mask: Tensor, vocabulary_log_probs: Tensor
) -> Tensor:
    """Return a token's log-probability [...] of being either copied or generated.

    `copy_log_probs` [..., W + 1] ends with the sentinel, `match_mask` [..., W] marks the token's
    occurrences in the prefix, and `vocabulary_log_probs` [...] is from the softmax alone.
    """
    copied = copy_log_probs[..., :-1].where(match_mask, MASKED_LOGIT)
    generated = copy_log_probs[..., -1:] + vocabulary_log_probs[..., None]
    return torch.cat([copied, generated], -1).logsumexp(-1)
