"""The likelihood ratio test of a corpus's vocabulary against general conversation."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

from rgfast.index.confidence_background import (
    FUNCTION_WORD_PROBABILITIES,
    get_background_probability,
)

# The background's weight in the corpus's mixture model, and so the ratio of an unseen content word.
BACKGROUND_WEIGHT = 0.45
# Dirichlet prior, in words. A function word that a small corpus lacks is no evidence against it.
FUNCTION_WORD_PRIOR_COUNT = 7500
# Limits the evidence from phrasing: "how do I" does not make a query relevant to an FAQ.
MAX_FUNCTION_WORD_RATIO = 1.4
# The score at confidence 0.5, unless calibration lowers it.
MAX_SCORE_THRESHOLD = 0.3
CALIBRATION_QUANTILE = 0.11
# An FAQ has one row for each topic, so its leave-one-out scores are far below those of its queries.
MIN_CALIBRATION_SIZE = 500


class VocabularyModel:
    """An immutable unigram model of `utterances`, each of which is a non-empty set of terms."""

    def __init__(self, utterances: Sequence[set[str]]) -> None:
        self._counts = Counter(itertools.chain.from_iterable(utterances))
        self._total_count = max(self._counts.total(), 1)
        self._score_threshold = MAX_SCORE_THRESHOLD
        if len(utterances) >= MIN_CALIBRATION_SIZE:
            # An open-domain corpus resembles the background, so its own scores are near zero.
            scores = sorted(self._compute_score(terms, held_out_count=1) for terms in utterances)
            quantile = scores[int(CALIBRATION_QUANTILE * len(scores))]
            self._score_threshold = min(MAX_SCORE_THRESHOLD, quantile)

    def compute_confidence(self, terms: set[str]) -> float:
        """Return a logistic function of the score of `terms`, or 0 if `terms` is empty."""
        if not terms:
            return 0.0
        return (1 + math.tanh(self._compute_score(terms) - self._score_threshold)) / 2

    def _compute_score(self, terms: set[str], held_out_count: int = 0) -> float:
        # fsum is exact, so the result does not depend on the set's order, which varies by process.
        log_ratio = math.fsum(
            math.log(self._compute_likelihood_ratio(term, self._counts[term] - held_out_count))
            for term in terms
        )
        return log_ratio / math.sqrt(len(terms))

    def _compute_likelihood_ratio(self, term: str, count: int) -> float:
        scaled_count = count / get_background_probability(term)
        if term in FUNCTION_WORD_PROBABILITIES:
            prior_count = FUNCTION_WORD_PRIOR_COUNT
            ratio = (scaled_count + prior_count) / (self._total_count + prior_count)
            return min(ratio, MAX_FUNCTION_WORD_RATIO)
        return BACKGROUND_WEIGHT + (1 - BACKGROUND_WEIGHT) * scaled_count / self._total_count
