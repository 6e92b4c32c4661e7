"""Selects the stored responses to suggest for a query."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rgfast.index.direct_answers import find_direct_answer
from rgfast.index.filters import Where
from rgfast.index.results import Suggestion
from rgfast.index.tokens import Query, words

if TYPE_CHECKING:
    from rgfast.index.index import Index

DEFAULT_MIN_SCORE = 0.3

_K_GROWTH_FACTOR = 8


def find_suggestions(
    index: "Index",
    query: Query,
    n: int,
    min_score: float,
    history: Sequence[Query],
    where: Where | None,
) -> list[Suggestion]:
    """Return the first `n` hits whose rendered responses are distinct and not blank.

    `index` must not be edited during the call.
    """
    from rgfast.tokenization.slots import Conversation  # a search does not need its tables

    hits = _iter_hits(index, query, 2 * n, min_score, history, where)
    first_hits = list(itertools.islice(hits, 1))  # validates the arguments
    turns = [turn if isinstance(turn, str) else " ".join(turn) for turn in (*history, query)]
    templates, conversation = index.templates, Conversation(turns)
    direct = find_direct_answer(index, conversation, where) if isinstance(query, str) else None
    # A price on the right subject is exempt from the default `min_score`, but not a stricter one.
    if direct and (direct[1] >= min_score or min_score <= DEFAULT_MIN_SCORE):
        first_hits.insert(0, direct)
    suggestions: dict[frozenset[str] | str, Suggestion] = {}
    for id, score in itertools.chain(first_hits, hits):
        pair = index[id]
        rendered = templates.render_response(pair, conversation)
        if rendered and (response := rendered.text).strip():
            key = frozenset(words(response)) or response
            if key not in suggestions:
                suggestions[key] = Suggestion(response, score, id, pair, rendered.placeholders)
            if len(suggestions) == n:
                break
    return list(suggestions.values())


def _iter_hits(
    index: "Index",
    query: Query,
    k: int,
    min_score: float,
    history: Sequence[Query],
    where: Where | None,
) -> Iterator[tuple[int, float]]:
    """Yield (id, score) for every hit, nearest first. `k` grows on demand."""
    start = 0
    while True:
        k = min(k, len(index) + 1)
        hits = index.retrieve(query, k, history=history, where=where, band=(min_score, 1.0))
        ids, scores = hits.ids[0, start:].tolist(), hits.scores[0, start:].tolist()
        for id, score in zip(ids, scores, strict=True):
            if id < 0:
                return
            yield id, score
        start, k = k, k * _K_GROWTH_FACTOR
