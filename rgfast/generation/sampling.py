"""Samples each candidate's next token, with a logit bias toward the retrieved responses' words."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rgfast.config import Config
from rgfast.generation.bag_of_words import BagOfWordsMatrix
from rgfast.generation.constraints import NextTokenConstraints
from rgfast.generation.interfaces import DecodingRequest
from rgfast.tokenization.literals import build_literal_mask
from rgfast.tokenization.sequences import PAD_ID, IdArray, MaskArray
from rgfast.tokenization.wordpiece import WordPieceTokenizer
from rgfast.utils.records import DecodeOutputs

FloatArray = NDArray[np.floating]

_HALF_RARITY_RANK = 200  # the frequency rank at which a token's rarity is 0.5
_FORCED_BIAS = 2  # grows by 1 at each position, so a forced phrase comes early, where it fits best

# The Gumbel-max trick: the argmax of logits plus Gumbel noise is a sample from their softmax. The
# noise is indexed by token id, so the sample stays the same when rounding reorders the proposals.
_GUMBEL_TABLE = np.random.default_rng(0).gumbel(size=1 << 16)


@dataclass(frozen=True)
class SamplingContext:
    """What stays constant while a batch's candidates are sampled."""

    pools: list[BagOfWordsMatrix]  # each request's retrieved responses
    pool_frequency: FloatArray  # [B, V]: the weighted fraction of those that contain each word
    excluded_mask: MaskArray  # [B, V]: the tokens that `restrict_words` rules out
    noise_offsets: IdArray  # [B, candidates, positions], into the Gumbel table


class Sampler:
    def __init__(
        self, config: Config, tokenizer: WordPieceTokenizer, shortlist: Sequence[int]
    ) -> None:
        self.config, self.tokenizer = config, tokenizer
        self.literal_mask = build_literal_mask(tokenizer)
        # [V]: the tokens that a candidate may generate outside a literal.
        self.unconstrained_mask = tokenizer.text_mask & ~self.literal_mask
        self.unconstrained_mask[tokenizer.sep_token_id] = True
        ranks = np.full(len(tokenizer), len(shortlist))
        ranks[list(shortlist)] = np.arange(len(shortlist))
        self.token_rarity = ranks / (ranks + _HALF_RARITY_RANK)  # [V] in [0, 1), by frequency rank

    def build_context(self, requests: Sequence[DecodingRequest]) -> SamplingContext:
        word_start_mask = self.tokenizer.word_start_mask
        pools = [BagOfWordsMatrix.from_sentences(r.responses, word_start_mask) for r in requests]
        pool_frequency = np.zeros((len(requests), len(self.tokenizer)), np.float32)
        for row, request, pool in zip(pool_frequency, requests, pools, strict=True):
            row[pool.word_ids] = np.einsum("n,nu", request.weights, pool.incidence)
        excluded_mask = np.zeros(pool_frequency.shape, bool)
        for mask, request in zip(excluded_mask, requests, strict=True):
            if self.config.restrict_words and self.config.pool:
                mask[:] = word_start_mask | self.tokenizer.continuation_mask
                mask[list(itertools.chain(request.query, *request.responses))] = False
        shape = self.config.candidates, self.config.max_length + 1
        generators = (np.random.default_rng(request.seed) for request in requests)
        offsets = [generator.integers(len(_GUMBEL_TABLE), size=shape) for generator in generators]
        return SamplingContext(pools, pool_frequency, excluded_mask, np.stack(offsets))

    def sample_next_tokens(
        self,
        outputs: DecodeOutputs[NDArray],
        generated_ids: IdArray,
        request_indices: IdArray,
        candidate_indices: IdArray,
        context: SamplingContext,
        constraints: Mapping[tuple[int, int], NextTokenConstraints],
    ) -> tuple[IdArray, FloatArray]:
        """Return each candidate's next token [B, N], and its log-probability.

        `generated_ids` [B, N, T] starts with [CLS]. `request_indices` [B, 1] and
        `candidate_indices` [B, N] index `context`. `constraints` is keyed by (row, column).
        """
        config, (token_ids, log_probs) = self.config, outputs
        position, sep_token_id = generated_ids.shape[-1] - 1, self.tokenizer.sep_token_id
        pool_frequency = context.pool_frequency[request_indices[..., None], token_ids]
        logits = log_probs + self.compute_logit_bias(token_ids, generated_ids, pool_frequency)

        is_valid = mark_distinct_tokens(token_ids)
        if position == 0:
            is_valid &= (token_ids != sep_token_id) & ~self.tokenizer.continuation_mask[token_ids]
        is_allowed = is_valid & self.unconstrained_mask[token_ids]
        is_allowed &= ~context.excluded_mask[request_indices[..., None], token_ids]
        is_boosted = np.zeros_like(is_valid)
        for key, constraint in constraints.items():
            satisfied = self._apply_constraints(constraint, token_ids[key], is_allowed[key])
            is_allowed[key] = is_valid[key] & satisfied
            is_boosted[key] = _mark_members(token_ids[key], constraint.boosted_ids)
        # Min-p filter, which becomes greedy once the best token passes greedy_threshold.
        best = np.where(is_allowed, log_probs, -np.inf).max(-1, keepdims=True)
        margin = config.min_p_log_margin * (best <= np.log(config.greedy_threshold))
        is_allowed &= is_boosted | (log_probs >= best - margin)
        logits += is_boosted * (_FORCED_BIAS + position)

        offsets = context.noise_offsets[request_indices, candidate_indices, position, None]
        perturbed = logits / config.temperature + get_gumbel_noise(offsets, token_ids)
        columns = np.where(is_allowed, perturbed, -np.inf).argmax(-1)
        sampled = *np.indices(columns.shape, sparse=True), columns
        has_token = is_allowed[sampled]  # False where the constraints exclude every proposal
        return (
            np.where(has_token, token_ids[sampled], sep_token_id),
            np.where(has_token, log_probs[sampled], -np.inf),
        )

    def compute_logit_bias(
        self, token_ids: IdArray, generated_ids: IdArray, pool_frequency: FloatArray
    ) -> FloatArray:
        """Return [B, N, C]: a penalty for a recently generated word, or else the pool's bias."""
        config = self.config
        recent_ids = generated_ids[:, :, None, -config.repetition_window :]
        is_repeat = (token_ids[..., None] == recent_ids).any(-1)
        rarity = self.token_rarity[token_ids]
        penalty = -config.repetition_penalty - config.rare_repetition_penalty * rarity
        bias = np.where(is_repeat, penalty, config.pool_bias * pool_frequency)
        return bias * self.tokenizer.word_start_mask[token_ids]

    def _apply_constraints(
        self, constraints: NextTokenConstraints, token_ids: IdArray, is_unconstrained: MaskArray
    ) -> MaskArray:
        is_listed = _mark_members(token_ids, constraints.allowed_ids)
        if constraints.is_exclusive:
            return is_listed
        if constraints.is_word_boundary:
            is_unconstrained = is_unconstrained & ~self.tokenizer.continuation_mask[token_ids]
        end_ids = [] if constraints.can_end else [self.tokenizer.sep_token_id]
        is_banned = _mark_members(token_ids, constraints.banned_ids + end_ids)
        return (is_listed | is_unconstrained) & ~is_banned


def get_gumbel_noise(offsets: IdArray, token_ids: IdArray) -> FloatArray:
    return _GUMBEL_TABLE[(offsets + token_ids) % len(_GUMBEL_TABLE)]


def mark_distinct_tokens(token_ids: IdArray) -> MaskArray:
    """Return [..., C]: True for each token that is neither padding nor a repeat in its row."""
    first_columns = (token_ids[..., None] == token_ids[..., None, :]).argmax(-1)
    return (first_columns == np.arange(token_ids.shape[-1])) & (token_ids != PAD_ID)


def _mark_members(token_ids: IdArray, members: list[int]) -> MaskArray:
    return np.fromiter((t in members for t in token_ids.tolist()), bool, len(token_ids))
