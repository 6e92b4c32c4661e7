"""The default decoding strategy: sample candidates, add retrieved responses, and rerank them."""

import math
import operator
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from rgfast.config import Config
from rgfast.generation.constraints import ConstraintTracker, satisfies_constraints
from rgfast.generation.interfaces import (
    DecodingRequest,
    DecodingResult,
    DecodingStrategy,
    InferenceBackend,
)
from rgfast.generation.planning import Planner
from rgfast.generation.reranking import Candidate, Reranker
from rgfast.generation.sampling import Sampler
from rgfast.tokenization.plans import NO_PLAN
from rgfast.tokenization.sequences import PAD_ID, TokenIds, pad_sequences
from rgfast.tokenization.wordpiece import WordPieceTokenizer
from rgfast.utils.records import (
    DecodeInputs,
    DecodeOutputs,
    DecodeState,
    KeywordPrediction,
    map_record,
)

# Finished queries are removed from a batch once they are this many, and a quarter of it.
_MIN_REMOVED_ROW_COUNT = 8


class SampleAndRerankDecoder(DecodingStrategy):
    state_type, output_type = DecodeState, DecodeOutputs

    def __init__(
        self,
        config: Config,
        tokenizer: WordPieceTokenizer,
        backend: InferenceBackend,
        shortlist: Sequence[int],
    ) -> None:
        super().__init__(config, tokenizer, backend, shortlist)
        self.sampler = Sampler(config, tokenizer, shortlist)
        self.planner = Planner(backend, self.sampler)
        rarity = self.sampler.token_rarity
        self.reranker = Reranker(tokenizer.word_start_mask, rarity, config.restraint)

    def generate(
        self,
        requests: Sequence[DecodingRequest],
        keywords: KeywordPrediction[NDArray],
        state: DecodeState,
    ) -> list[DecodingResult]:
        retrieved = self.score_retrieved_responses(requests, state)
        is_reliable = list(map(self._is_generator_reliable, retrieved, requests))
        candidates = list(map(_filter_retrieved_candidates, retrieved, requests, is_reliable))
        # An unreliable generator is used only where no retrieved response can be.
        if indices := [i for i in range(len(requests)) if is_reliable[i] or not candidates[i]]:
            sampled = self.sample_candidates(requests, state, indices)
            for index in indices:
                candidates[index][:0] = sampled[index]
        return list(map(self._select_result, candidates, requests, is_reliable))

    def _is_generator_reliable(
        self, retrieved: Sequence[Candidate], request: DecodingRequest
    ) -> bool:
        """Whether the model predicts people's responses well enough to write one.

        For a model that was never validated, the loss on the `retrieved` responses stands in. That
        detects too little training, but not a memorized small corpus.
        """
        if not retrieved:
            return True
        token_count = sum(len(candidate.token_ids) + 1 for candidate in retrieved)
        retrieved_loss = -sum(candidate.log_prob for candidate in retrieved) / token_count
        loss = retrieved_loss if request.valid_loss is None else request.valid_loss
        return loss <= self.config.max_generator_loss

    def _select_result(
        self, candidates: Sequence[Candidate], request: DecodingRequest, is_reliable: bool
    ) -> DecodingResult:
        (best, best_score), *others = self.reranker.rank_candidates(candidates, request)
        if not is_reliable and (
            best.pool_index is None or not request.is_reusable(best.pool_index)
        ):
            return DecodingResult(best.token_ids, best.pool_index, is_unreliable=True)
        alternatives = [
            (
                DecodingResult(other.token_ids, other.pool_index),
                math.exp(min(score - best_score, 0)),
            )
            for other, score in others
        ]
        return DecodingResult(best.token_ids, best.pool_index, alternatives=alternatives)

    def sample_candidates(
        self,
        requests: Sequence[DecodingRequest],
        state: DecodeState,
        request_indices: Sequence[int] | None = None,
    ) -> list[list[Candidate]]:
        """Sample `config.candidates` replies for each request, or only for `request_indices`.

        A step samples one token of each candidate. A request's candidates share one row of the KV
        cache, and the attention mask lets each attend only to the prefix and its own tokens.
        """
        count, max_length = self.config.candidates, self.config.max_length
        sep_token_id = self.tokenizer.sep_token_id
        context = self.sampler.build_context(requests)
        all_plan_ids = self.planner.assign_plans(requests, context, state)
        trackers = {
            index: [
                ConstraintTracker(request, self.sampler.literal_mask, max_length)
                for _ in range(count)
            ]
            for index, request in enumerate(requests)
            if request.literals or request.forced or request.banned
        }
        sequences = np.full((len(requests), count, max_length + 2), PAD_ID)
        sequences[..., 0] = self.tokenizer.cls_token_id
        log_probs, is_active = np.zeros(sequences.shape[:2]), np.ones(sequences.shape[:2], bool)
        if request_indices is not None:
            is_active &= np.isin(np.arange(len(requests)), request_indices)[:, None]
        batch_indices = np.arange(len(requests))  # the request in each row of `state`
        cached_candidates = np.zeros(
            (len(requests), 0), int
        )  # the candidate of each cached reply token
        for position in range(max_length + 1):
            kept = np.flatnonzero(is_active[batch_indices].any(1))
            if len(batch_indices) - len(kept) >= max(
                _MIN_REMOVED_ROW_COUNT, len(batch_indices) / 4
            ):
                batch_indices, cached_candidates = batch_indices[kept], cached_candidates[kept]
                state = map_record(operator.itemgetter(kept), state)
            # [B, N]: each row's active candidates, then finished ones as padding.
            order = np.argsort(~is_active[batch_indices], axis=1, kind="stable")
            rows, columns = batch_indices[:, None], order[:, : is_active.sum(1).max()]
            is_stepped = is_active[rows, columns]
            generated_ids = sequences[rows, columns, : position + 1]
            step_candidates = np.where(is_stepped, columns, -1)
            cached_candidates = np.concatenate([cached_candidates, step_candidates], 1)

            step_trackers = {
                (row, column): trackers[request_index][candidate_index]
                for row, request_index in enumerate(batch_indices.tolist())
                if request_index in trackers
                for column, candidate_index in enumerate(step_candidates[row].tolist())
                if candidate_index >= 0
            }
            constraints = {key: tracker.get_constraints() for key, tracker in step_trackers.items()}
            max_count = max([1, *(len(each.allowed_ids) for each in constraints.values())])
            requested_ids = np.full((*step_candidates.shape, max_count), PAD_ID)
            for key, constraint in constraints.items():
                requested_ids[key][: len(constraint.allowed_ids)] = constraint.allowed_ids

            plan_ids, last_ids = all_plan_ids[rows, columns], generated_ids[..., -1].clip(0)
            anchor_ids = plan_ids[..., 0]
            if position == 0:
                last_ids = np.where(anchor_ids == PAD_ID, last_ids, anchor_ids)
            anchor_ids[(generated_ids == anchor_ids[..., None]).any(-1)] = PAD_ID  # generated
            inputs = DecodeInputs(
                token_ids=last_ids,
                positions=np.full_like(step_candidates, position),
                plan_ids=plan_ids,
                attention_mask=step_candidates[..., None] == cached_candidates[:, None],
                requested_ids=requested_ids,
            )
            outputs, state = self.backend.decode_step(inputs, state)
            next_ids, next_log_probs = self.sampler.sample_next_tokens(
                outputs, generated_ids, rows, columns, context, constraints
            )

            stepped = batch_indices[is_stepped.nonzero()[0]], columns[is_stepped]
            sequences[*stepped, position + 1] = next_ids[is_stepped]
            is_active[stepped] = next_ids[is_stepped] != sep_token_id
            log_probs[stepped] += next_log_probs[is_stepped]
            for key, tracker in step_trackers.items():
                tracker.append_token(int(next_ids[key]))
            is_active &= (is_active.sum(1) > self.config.early_stop_fraction * count)[:, None]
            if not is_active.any():
                break
        return [
            list(map(self._build_candidate, *row))
            for row in zip(sequences[..., 1:].tolist(), log_probs.tolist(), strict=True)
        ]

    def _build_candidate(self, padded_ids: list[int], log_prob: float) -> Candidate:
        special_ids = self.tokenizer.sep_token_id, PAD_ID
        token_ids = tuple(t for t in padded_ids[: self.config.max_length] if t not in special_ids)
        return Candidate(token_ids, self.tokenizer.sep_token_id in padded_ids, log_prob)

    def score_retrieved_responses(
        self, requests: Sequence[DecodingRequest], state: DecodeState
    ) -> list[list[Candidate]]:
        """Return the pool's responses of highest consensus, all scored in one decode step."""
        cls_id, sep_id = self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        selected = list(map(self._select_retrieved_responses, requests))
        if not any(selected):
            return [[] for _ in requests]
        # A row holds its request's responses end to end.
        input_ids = pad_sequences([[t for ids in row for t in (cls_id, *ids)] for row in selected])
        target_ids = pad_sequences([[t for ids in row for t in (*ids, sep_id)] for row in selected])
        positions = pad_sequences(
            [[i for ids in row for i in range(len(ids) + 1)] for row in selected]
        )
        sequence_ids = np.where(positions < 0, -1, (positions == 0).cumsum(1) - 1)
        inputs = DecodeInputs(
            token_ids=input_ids.clip(0),
            positions=positions.clip(0),
            plan_ids=np.tile(NO_PLAN, (*input_ids.shape, 1)),
            attention_mask=np.tril(sequence_ids[:, :, None] == sequence_ids[:, None]),
            requested_ids=target_ids[..., None],
        )
        log_probs = self.backend.decode_step(inputs, state)[0].log_probs[..., 0]
        return [
            [
                Candidate(token_ids, True, float(row_log_probs[row_ids == i].sum()), pool_index)
                for i, (token_ids, pool_index) in enumerate(row.items())
            ]
            for row, row_log_probs, row_ids in zip(selected, log_probs, sequence_ids, strict=True)
        ]

    def _select_retrieved_responses(self, request: DecodingRequest) -> dict[TokenIds, int]:
        """Return up to `config.retrieved_candidates` distinct responses, with their pool index.

        They are reusable if any is, or else safe. Failing that, others still measure the generator.
        """
        ranked = [i for i in self.reranker.rank_by_consensus(request) if request.responses[i]]
        for is_allowed in (request.is_reusable, request.is_safe, None):
            selected: dict[TokenIds, int] = {}
            for pool_index in ranked:
                if is_allowed is None or _can_return(pool_index, request, is_allowed):
                    token_ids = request.responses[pool_index][: self.config.max_length]
                    selected.setdefault(token_ids, pool_index)
                if len(selected) == self.config.retrieved_candidates:
                    break
            if selected:
                break
        return selected


def _filter_retrieved_candidates(
    candidates: Sequence[Candidate], request: DecodingRequest, can_generate: bool
) -> list[Candidate]:
    """Without a reliable generator, a response that is merely safe is better than none."""
    is_allowed = request.is_reusable if can_generate else request.is_safe
    return [c for c in candidates if _can_return(c.pool_index, request, is_allowed)]


def _can_return(
    pool_index: int | None, request: DecodingRequest, is_allowed: Callable[[int], bool]
) -> bool:
    """Checks the whole response, since a candidate is truncated to `max_length`."""
    return (
        pool_index is not None
        and is_allowed(pool_index)
        and satisfies_constraints(request.responses[pool_index], request)
    )
