"""Assigns a plan (see `rgfast.tokenization.plans`) to each candidate."""

from collections.abc import Sequence

import numpy as np

from rgfast.generation.interfaces import DecodingRequest, InferenceBackend
from rgfast.generation.sampling import (
    Sampler,
    SamplingContext,
    get_gumbel_noise,
    mark_distinct_tokens,
)
from rgfast.tokenization import plans
from rgfast.tokenization.sequences import IdArray, pad_sequences
from rgfast.utils.records import DecodeInputs, DecodeState

_POOL_ANCHOR_COUNT = 12  # words of the retrieved responses that are scored as anchors
_POOL_PRIOR_WEIGHT = 0.05  # mixed into the model's probability; more brings in unrelated names
_ANCHOR_TEMPERATURE = 0.3
_LENGTH_QUANTILES = (0.55, 0.7)  # of the retrieved responses' lengths; longer plans lose coherence


class Planner:
    def __init__(self, backend: InferenceBackend, sampler: Sampler) -> None:
        self.backend, self.sampler, self.tokenizer = backend, sampler, sampler.tokenizer

    def assign_plans(
        self, requests: Sequence[DecodingRequest], context: SamplingContext, state: DecodeState
    ) -> IdArray:
        """Return `plan_ids` [B, candidates, 2], cycling through the best anchors and lengths."""
        count = context.noise_offsets.shape[1]
        plan_ids = np.tile(plans.NO_PLAN, (len(requests), count, 1))
        anchors = self._rank_anchors(requests, context, state)
        for row, request, pool, anchor_ids in zip(
            plan_ids, requests, context.pools, anchors, strict=True
        ):
            if request.forced:
                row[:, 0] = request.forced[0][0]
            elif len(anchor_ids):
                row[:, 0] = np.resize(anchor_ids, count)
            if request.responses:
                lengths = np.quantile(
                    pool.word_counts,
                    _LENGTH_QUANTILES,
                    weights=request.weights,
                    method="inverted_cdf",
                )
                row[:, 1] = np.resize(plans.get_length_row(lengths), count)
        return plan_ids

    def _rank_anchors(
        self, requests: Sequence[DecodingRequest], context: SamplingContext, state: DecodeState
    ) -> list[IdArray]:
        """Return each request's anchor words, best first, by the model and a prior from the pool.

        The model predicts an anchor in a decode step that reads [SEP].
        """
        rarity, requested_ids = self.sampler.token_rarity, []
        for request, pool, frequency in zip(
            requests, context.pools, context.pool_frequency, strict=True
        ):
            order = np.argsort(-frequency[pool.word_ids] * rarity[pool.word_ids], kind="stable")
            pool_ids = pool.word_ids[order[:_POOL_ANCHOR_COUNT]]
            requested_ids.append([*dict.fromkeys(request.query), *pool_ids])
        sep_ids = np.full((len(requests), 1), self.tokenizer.sep_token_id)
        inputs = DecodeInputs(
            token_ids=sep_ids,
            positions=np.zeros_like(sep_ids),
            plan_ids=np.tile(plans.NO_PLAN, (len(requests), 1, 1)),
            attention_mask=np.ones((len(requests), 1, 1), bool),
            requested_ids=pad_sequences(requested_ids)[:, None],
        )
        outputs, _ = self.backend.decode_step(inputs, state)
        token_ids, log_probs = outputs.token_ids[:, 0], outputs.log_probs[:, 0]

        prior = np.take_along_axis(context.pool_frequency, token_ids, 1) * rarity[token_ids]
        scores = np.log(np.exp(log_probs) + _POOL_PRIOR_WEIGHT * prior + 1e-12)
        noise = get_gumbel_noise(context.noise_offsets[:, 0, -1:], token_ids)
        scores += _ANCHOR_TEMPERATURE * noise
        valid_mask = mark_distinct_tokens(token_ids) & self.tokenizer.word_start_mask[token_ids]
        valid_mask &= self.sampler.unconstrained_mask[token_ids]
        ranked = []
        for request, row, is_valid, order in zip(
            requests, token_ids, valid_mask, np.argsort(-scores), strict=True
        ):
            for phrase in request.banned:
                is_valid &= row != phrase[0]
            ranked.append(row[order[is_valid[order]]])
        return ranked
