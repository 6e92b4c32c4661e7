"""How well a corpus covers a query: the score by which a responder abstains."""

import contextlib
import random
import threading
from collections.abc import Sequence

from rgfast.corpus import Pair
from rgfast.index.confidence_background import FUNCTION_WORD_PROBABILITIES
from rgfast.index.confidence_model import VocabularyModel
from rgfast.index.confidence_text import extract_terms, is_follow_up, remove_introduction
from rgfast.index.index import Index
from rgfast.index.tokens import words

MAX_SAMPLE_SIZE = 4096
# These two bound the cost of sampling where most pairs were removed, or utterances are long.
MAX_SAMPLED_ID_COUNT = 16 * MAX_SAMPLE_SIZE
MAX_SAMPLED_CHARACTER_COUNT = 200
MAX_NEIGHBOUR_COUNT = 16
# The weight of a function word in the similarity to a neighbour. A content word has weight 1.
FUNCTION_WORD_WEIGHT = 0.15
MAX_HISTORY_TURN_COUNT = 6


class CoverageEstimator:
    """Estimates whether the pairs of `index` cover a query. Thread-safe and deterministic.

    The statistics come from a sample of the index, taken on first use and again after each edit.
    """

    def __init__(self, index: Index) -> None:
        self._index = index
        self._tokenizer = index._rule.tokenizer or words
        self._lock = threading.Lock()
        self._model = VocabularyModel([])
        self._model_version = (0, 0)

    def estimate_confidence(
        self, query: str, history: Sequence[str], neighbours: Sequence[tuple[float, Pair]]
    ) -> float:
        """Return a score in [0, 1]. Below 0.5, `query` is not covered.

        `history` holds the earlier turns, oldest first. `neighbours` holds the retrieved
        (score, pair) tuples, nearest first; their scores are unused, so any retriever will do.

        The result is the maximum of the confidence in the query's vocabulary, its similarity to a
        neighbour's utterance and, for a follow-up such as "ok" or a name, the confidence in the
        vocabulary of a recent turn.
        """
        if not query.strip():
            return 0.0
        pairs = [pair for _, pair in neighbours[:MAX_NEIGHBOUR_COUNT]]
        if any(pair.utterance == query for pair in pairs):  # even with no terms, as in an emoji
            return 1.0
        model = self._get_model()
        # Both forms are scored, because "I am locked out." has the syntax of an introduction.
        request = remove_introduction(query)
        query_forms = [self._extract_terms(text) for text in {query, request}]
        confidences = [model.compute_confidence(terms) for terms in query_forms]
        for pair in pairs:
            neighbour_terms = self._extract_terms(pair.utterance)
            similarity = max(_compute_dice(terms, neighbour_terms) for terms in query_forms)
            # A log has many turns that match by chance; an FAQ row is the only one on its topic.
            confidences.append(similarity if pair.is_standalone else similarity**2)
        if history and is_follow_up(request, history[-1]):
            recent_turns = map(self._extract_terms, history[-MAX_HISTORY_TURN_COUNT:])
            confidences += map(model.compute_confidence, recent_turns)
        return max(confidences)

    def _extract_terms(self, text: str) -> set[str]:
        return extract_terms(text, self._tokenizer)

    def _get_model(self) -> VocabularyModel:
        with self._lock:
            snapshot = self._index._store.snapshot
            # Ids are never reused, so every edit changes one of these two counts.
            version = (snapshot.id_count, snapshot.pair_count)
            if version != self._model_version:
                utterances = map(self._extract_terms, self._sample_utterances(*version))
                self._model = VocabularyModel([terms for terms in utterances if terms])
                self._model_version = version
            return self._model

    def _sample_utterances(self, id_count: int, pair_count: int) -> list[str]:
        expected_id_count = MAX_SAMPLE_SIZE * id_count // max(pair_count, 1)
        sampled_id_count = min(id_count, expected_id_count, MAX_SAMPLED_ID_COUNT)
        # A dialogue's utterance counts once, however many alternative responses it has.
        sample = set()
        for pair_id in random.Random(0).sample(range(id_count), sampled_id_count):
            with contextlib.suppress(IndexError):  # the pair was removed
                pair = self._index[pair_id]
                sample.add((pair.dialogue, pair.utterance))
        return [utterance[:MAX_SAMPLED_CHARACTER_COUNT] for _, utterance in sample]


def _compute_dice(first_terms: set[str], second_terms: set[str]) -> float:
    shared_terms = first_terms & second_terms
    if not shared_terms:
        return 0.0
    return 2 * _sum_weights(shared_terms) / (_sum_weights(first_terms) + _sum_weights(second_terms))


def _sum_weights(terms: set[str]) -> float:
    function_word_count = len(FUNCTION_WORD_PROBABILITIES.keys() & terms)
    return len(terms) - function_word_count + FUNCTION_WORD_WEIGHT * function_word_count
