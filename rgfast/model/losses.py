"""Auxiliary losses that supervise SAKE and stage 1 from the true response, with no other labels.

Trained through the response loss alone, SAKE's keywords are no better than chance.
"""

import torch
from torch import Tensor
from torch.nn import functional

from rgfast.model.batches import RetrievalBatch, TokenBatch
from rgfast.model.keywords import Keywords
from rgfast.model.position_predictor import PositionPrediction

_REUSED_DIFFKEY_WEIGHT = 3  # added for a DIFFKEY word that the response contains
_SIMKEY_WEIGHT = 5  # compensates for how seldom a retrieved word is in the response
_RARE_FREQUENCY = 1e-4  # tokens well below this relative frequency all weigh about 1


def compute_inverse_frequency(token_counts: Tensor) -> Tensor:
    """Return [V] from the corpus's `token_counts`: near 0 for frequent tokens, 1 for rare ones."""
    return (1 + token_counts / (token_counts.sum() + 1) / _RARE_FREQUENCY).rsqrt().float()


def compute_keyword_loss(
    weights: Tensor,
    candidate_mask: Tensor,
    context: RetrievalBatch,
    response: TokenBatch,
    inverse_frequency: Tensor,
) -> Tensor:
    """Return the summed cross-entropy from M [B, 2, T] to target words weighted by their rarity.

    DIFFKEY's targets are the query's words that no retrieved utterance has. SIMKEY's are the first
    retrieved response's words that the true `response` has.
    """
    ids = context.keyword_sources.ids
    in_response = response.match_tokens(ids.flatten(1)).any(-1).view_as(ids)
    is_new = ~context.utterances.match_tokens(ids[:, 0]).any(-1)
    token_weights = inverse_frequency[ids] * candidate_mask
    diffkey = token_weights[:, 0] * is_new * (1 + _REUSED_DIFFKEY_WEIGHT * in_response[:, 0])
    # Not normalized, or a sentence that shares only "I" would count as one that shares a topic.
    simkey = token_weights[:, 1] * in_response[:, 1] * _SIMKEY_WEIGHT
    target = torch.stack([functional.normalize(diffkey, p=1, dim=-1), simkey], 1)
    return -(target * weights.clamp(min=1e-9).log()).sum()


def compute_position_loss(
    keywords: Keywords, prediction: PositionPrediction, response: TokenBatch
) -> Tensor:
    """Return the summed cross-entropy to each keyword's first position in `response`.

    The target of a keyword that `response` lacks is the last position.
    """
    is_present, first_positions = response.match_tokens(keywords.ids).max(-1)
    target = first_positions.where(is_present, prediction.logits.shape[-1] - 1)
    target = target.where(keywords.mask, -1).flatten()
    logits = prediction.logits.flatten(0, 1)
    return functional.cross_entropy(logits, target, ignore_index=-1, reduction="sum")
