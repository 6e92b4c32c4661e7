"""Finds the stored pair that answers a query outright, ahead of any ranking."""

from typing import TYPE_CHECKING

from rgfast.index.filters import Where

if TYPE_CHECKING:
    from rgfast.index.index import Index
    from rgfast.tokenization.slots import Conversation

_PRICE_CANDIDATE_COUNT = 100


def find_direct_answer(
    index: "Index", conversation: "Conversation", where: Where | None
) -> tuple[int, float] | None:
    """Return the (id, score) of a pair that is curated or has no history, if one qualifies.

    Its utterance is the query as typed. Failing that, the query asks for a price and its response
    states the price of the same thing, which Jaccard would rank below questions worded alike.
    """
    query = conversation.turns[-1]
    if (exact_id := index.find_exact(query, where)) is not None:
        return exact_id, 1.0
    if not conversation.subject.is_price_question:
        return None
    hits, templates = index.retrieve(query, _PRICE_CANDIDATE_COUNT, where=where), index.templates
    for id, score in zip(hits.ids[0].tolist(), hits.scores[0].tolist(), strict=True):
        if id < 0:
            break
        pair = index[id]
        states_price = (pair.curated or not pair.history) and templates.states_price(pair)
        if states_price and templates.render_response(pair, conversation) is not None:
            return id, score
    return None
