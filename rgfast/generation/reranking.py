"""Ranks a query's generated and retrieved candidates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rgfast.generation.bag_of_words import BagOfWordsMatrix
from rgfast.generation.constraints import satisfies_constraints
from rgfast.generation.interfaces import DecodingRequest
from rgfast.tokenization.sequences import MaskArray, TokenIds

# The weight of each feature, relative to the mean log-probability of a token.
_POOL_F1_WEIGHT = 14  # word F1 with the retrieved responses
_CANDIDATE_F1_WEIGHT = 2.5  # word F1 with the other generated candidates
_TOPIC_WEIGHT = 2.4  # the rarity of the rarest word shared with the query
_RARITY_WEIGHT = 2.2  # the mean rarity of its words, since the F1 terms favour frequent ones
_RETRIEVED_BONUS = 1.15  # a person's sentence is well formed, however unlikely to the model
_REPETITION_WEIGHT = -3  # the fraction of its words that are repeats
_QUERY_OVERLAP_WEIGHT = -1.2  # the fraction of its words from the query, above _FREE_QUERY_OVERLAP
_FREE_QUERY_OVERLAP = 0.25
_RESTRAINT_WEIGHT = -7.8  # the same feature, times the `restraint` setting
_LENGTH_KNOTS, _LENGTH_SCORES = (0, 7, 20), (-2.8, 0, -0.65)  # piecewise linear in the word count

_REPEATED_NGRAM_SIZE = 6
_MAX_ALTERNATIVE_F1 = 0.5  # two replies with a higher word F1 count as paraphrases


@dataclass(frozen=True)
class Candidate:
    token_ids: TokenIds
    is_finished: bool  # it reached an end token
    log_prob: float
    pool_index: int | None = None  # the retrieved response that it is, or None if generated

    @property
    def has_repeated_ngram(self) -> bool:
        """Checked after sampling: blocking n-grams would break words, as in "I don'know"."""
        starts = range(len(self.token_ids) - _REPEATED_NGRAM_SIZE + 1)
        ngrams = [self.token_ids[start : start + _REPEATED_NGRAM_SIZE] for start in starts]
        return self.pool_index is None and len(set(ngrams)) < len(ngrams)


@dataclass(frozen=True)
class Reranker:
    """A linear model over likelihood, consensus, rarity, query overlap and length."""

    word_start_mask: MaskArray  # [V]
    token_rarity: NDArray[np.floating]  # [V]
    restraint: float

    def rank_by_consensus(self, request: DecodingRequest) -> list[int]:
        """Return the pool's indices, by each response's weighted F1 with the whole pool."""
        bags = BagOfWordsMatrix.from_sentences(request.responses, self.word_start_mask)
        consensus = (bags.compute_f1(len(request.responses)) * request.weights).sum(1)
        return np.argsort(-consensus, kind="stable").tolist()

    def rank_candidates(
        self, candidates: Sequence[Candidate], request: DecodingRequest
    ) -> list[tuple[Candidate, float]]:
        """Return the best candidate, then the retrieved ones that differ from every better one.

        Each comes with its score. A generated runner-up is left out, since it is often ill-formed.
        Valid, finished and non-repeating candidates rank first. Ties go to the earlier.
        """
        scores = self.compute_scores(candidates, request)
        validity = [
            (satisfies_constraints(c.token_ids, request), c.is_finished, not c.has_repeated_ngram)
            for c in candidates
        ]
        order = sorted(range(len(candidates)), key=lambda i: (validity[i], scores[i]), reverse=True)
        bags = BagOfWordsMatrix.from_sentences(
            [c.token_ids for c in candidates], self.word_start_mask
        )
        f1, ranked = bags.compute_f1(len(candidates)), order[:1]
        for index in order[1:]:
            is_retrieved = candidates[index].pool_index is not None
            if (
                is_retrieved
                and all(validity[index])
                and f1[index, ranked].max() < _MAX_ALTERNATIVE_F1
            ):
                ranked.append(index)
        return [(candidates[index], float(scores[index])) for index in ranked]

    def compute_scores(
        self, candidates: Sequence[Candidate], request: DecodingRequest
    ) -> NDArray[np.floating]:
        count = len(candidates)
        sentences = [*(c.token_ids for c in candidates), *request.responses, request.query]
        bags = BagOfWordsMatrix.from_sentences(sentences, self.word_start_mask)
        f1 = bags.compute_f1(count)
        pool_indices = np.array([-1 if c.pool_index is None else c.pool_index for c in candidates])

        # Each mean leaves out the candidate's F1 with itself.
        is_other_response = pool_indices[:, None] != np.arange(len(request.weights))
        is_other_generated = (pool_indices < 0) & ~np.eye(count, dtype=bool)
        pool_f1 = candidate_f1 = _compute_weighted_mean(f1[:, :count], is_other_generated)
        if request.responses:
            pool_weights = np.array(request.weights) * is_other_response
            pool_f1 = _compute_weighted_mean(f1[:, count:-1], pool_weights)

        incidence, rarity = bags.incidence[:count], self.token_rarity[bags.word_ids]
        from_query, word_counts = incidence * bags.incidence[-1], bags.word_counts[:count].clip(1)
        mean_log_prob = np.array([c.log_prob / (len(c.token_ids) + 1) for c in candidates])
        query_overlap = (from_query.sum(1) / word_counts - _FREE_QUERY_OVERLAP).clip(0)
        return (
            mean_log_prob
            + _POOL_F1_WEIGHT * pool_f1
            + _CANDIDATE_F1_WEIGHT * candidate_f1
            + _TOPIC_WEIGHT * (from_query * rarity).max(1, initial=0)
            + _RARITY_WEIGHT * (incidence * rarity).sum(1) / word_counts
            + _RETRIEVED_BONUS * (pool_indices >= 0)
            + _REPETITION_WEIGHT * (1 - incidence.sum(1) / word_counts)
            + (_QUERY_OVERLAP_WEIGHT + _RESTRAINT_WEIGHT * self.restraint) * query_overlap
            + np.interp(word_counts, _LENGTH_KNOTS, _LENGTH_SCORES)
        )


def _compute_weighted_mean(values: NDArray, weights: NDArray) -> NDArray:
    return (values * weights).sum(1) / weights.sum(1).clip(1e-12)
