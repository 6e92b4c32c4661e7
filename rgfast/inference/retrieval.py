"""Finds the pool of stored pairs for a query."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from rgfast.config import Config
from rgfast.corpus import Pair, as_pairs
from rgfast.index import Index
from rgfast.index.direct_answers import find_direct_answer
from rgfast.index.filters import Where
from rgfast.inference.reply import Retrieved, classify_score
from rgfast.tokenization.slots import Conversation

Neighbours = Iterable[Pair | tuple[str, str] | int]

_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_TURN_LENGTH = 32_767  # characters; the index takes 65,535 distinct words over two turns


class Query:
    """A customer's turn, the turns before it, and any neighbours that replace retrieval."""

    def __init__(
        self, text: str, history: Sequence[str] | None = None, neighbours: Neighbours | None = None
    ) -> None:
        if not isinstance(text, str):
            raise TypeError(f"a query must be a string, got {text!r}")
        turns = () if history is None else tuple(history)
        if isinstance(history, str) or not all(isinstance(turn, str) for turn in turns):
            raise TypeError(f"a query's history must be a list of strings, got {history!r:.80}")
        self.text, self.history, self.neighbours = text, turns, neighbours
        # Truncated, and without the surrogates that the tokenizer rejects.
        self.conversation = Conversation(
            [_SURROGATE.sub("\ufffd", turn[:_MAX_TURN_LENGTH]) for turn in (*turns, text)]
        )


def retrieve_pool(
    index: Index, config: Config, query: Query, where: Where | None
) -> tuple[list[Retrieved], bool]:
    """Return the pool, nearest first, and whether its first pair is a direct answer.

    The caller's neighbours keep their order. One that is not from the index has the id -1.
    """

    def build_hit(id: int, score: float, pair: Pair) -> Retrieved:
        return Retrieved(id, score, classify_score(score, config.band), pair)

    conversation = query.conversation
    *history, text = conversation.turns
    if query.neighbours is not None:
        pairs = [_resolve_neighbour(index, neighbour) for neighbour in query.neighbours]
        return [build_hit(id, index.score(text, pair.utterance), pair) for id, pair in pairs], False

    count, history = max(config.k, config.pool), history if config.use_history else []
    hits = index.retrieve(text, count, history=history, where=where, band=config.search_band)
    scores = dict(zip(hits.ids[0].tolist(), hits.scores[0].tolist(), strict=True))
    scores.pop(-1, None)
    # A `pool` of 0 means that no stored response may be returned.
    direct = find_direct_answer(index, conversation, where) if config.pool else None
    if direct is not None:
        scores.pop(direct[0], None)
        scores = dict([direct]) | scores
    return [build_hit(id, score, index[id]) for id, score in scores.items()], direct is not None


def _resolve_neighbour(index: Index, neighbour: Pair | tuple[str, str] | int) -> tuple[int, Pair]:
    if isinstance(neighbour, int | np.integer):
        return int(neighbour), index[int(neighbour)]
    return -1, as_pairs([neighbour])[0]
