"""A reply's plan: one word that it contains (the anchor), and a bucket for its length.

Stage 2 trains on each response's own plan. Conditioning on a plan then gives a fluent sentence,
where a logit bias toward a word or a length would not.

`plan_ids` are [..., 2]: the anchor's first token, and the length bucket's row in the generator's
`plan_embeddings`.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rgfast.tokenization.sequences import PAD_ID, IdArray, MaskArray

_LENGTH_BOUNDARIES = (3, 5, 7, 9, 12, 16, 24)  # in words

# Rows of `plan_embeddings`: a zero vector, and "the anchor has not been generated yet".
UNSPECIFIED_ROW, ANCHOR_PENDING_ROW = 0, 1
PLAN_EMBEDDING_COUNT = 2 + (len(_LENGTH_BOUNDARIES) + 1)
NO_PLAN = (PAD_ID, UNSPECIFIED_ROW)

_PLAN_DROPOUT = 0.12  # the probability of dropping a whole plan, and then each of its two parts
_UNIFORM_TABLE = np.random.default_rng(0).random(1 << 16)


def get_length_row(word_count: ArrayLike) -> IdArray:
    return 2 + np.digitize(np.asarray(word_count), _LENGTH_BOUNDARIES)


def sample_plans(
    query_ids: IdArray,
    response_ids: IdArray,
    word_start_mask: MaskArray,
    inverse_frequency: NDArray,
    seed: int,
) -> tuple[IdArray, IdArray]:
    """Return `anchor_ids` [B], and `plan_ids` [B, 2] after dropout, for padded pairs [B, T].

    An anchor is sampled from the response's words in proportion to `inverse_frequency` [V], and is
    PAD_ID if there is none. The sample depends on the pair and `seed`, and not on the batch.
    """
    keys = seed + 31 * (query_ids + 1).sum(1, keepdims=True)
    keys += (response_ids + 1).sum(1, keepdims=True)
    word_mask = (response_ids != PAD_ID) & word_start_mask[response_ids]
    # The smallest of independent exponential variables is a sample in proportion to their rates.
    uniform = _UNIFORM_TABLE[(keys + response_ids) % len(_UNIFORM_TABLE)]
    exponential = -np.log(uniform) / inverse_frequency[response_ids]
    positions = np.where(word_mask, exponential, np.inf).argmin(1)
    sampled_ids = response_ids[np.arange(len(response_ids)), positions]
    anchor_ids = np.where(word_mask.any(1), sampled_ids, PAD_ID)

    plan_ids = np.stack([anchor_ids, get_length_row(word_mask.sum(1))], 1)
    dropped = _UNIFORM_TABLE[(7 * keys - np.arange(3)) % len(_UNIFORM_TABLE)] < _PLAN_DROPOUT
    return anchor_ids, np.where(dropped[:, :1] | dropped[:, 1:], NO_PLAN, plan_ids)
