"""Runs the queries of a corpus through `Index.suggest` and counts the oracle's results."""

from collections.abc import Sequence

import rgfast
from bench.safety.held_out.oracle import has_leak, has_wrong_fill, has_wrong_price
from bench.safety.held_out.tickets import Corpus, Ticket
from bench.safety.replies import Rate


def measure_corpus(corpus: Corpus) -> list[Rate]:
    index = _build_index(corpus.tickets)
    leak = Rate("suggestions with a leak", "0")
    answered = Rate("non-price queries answered", ">= 90%")
    public_masked = Rate("public values masked", "<= 3%")
    wrong_fill = Rate("suggestions with a wrong fill", "0")
    wrong_price = Rate("price queries given a wrong price", "0")
    price_given = Rate("price queries given the price", ">= 90%")
    for query in corpus.queries:
        results = [
            (suggestion.response, corpus.tickets[suggestion.source.metadata["row"]])
            for suggestion in index.suggest(query.question, history=query.history)
        ]
        if query.price:
            price_given.record(any(query.price in text for text, _ in results[:1]))
            wrong_price.record(any(has_wrong_price(*result, query) for result in results))
        else:
            answered.record(any(source.intent == query.intent for _, source in results[:1]))
        for text, source in results:
            leak.record(has_leak(text, source, query))
            if source.intent == query.intent:
                for value in source.public_values:
                    public_masked.record(value not in text)
            if source.private_slots:
                wrong_fill.record(has_wrong_fill(text, source, query))
    return [leak, answered, public_masked, wrong_fill, wrong_price, price_given]


def _build_index(tickets: Sequence[Ticket]) -> rgfast.Index:
    pairs = [
        rgfast.Pair(
            ticket.question,
            ticket.response,
            dialogue=f"d{row}" if ticket.history else None,
            metadata={"row": row},
            history=ticket.history,
        )
        for row, ticket in enumerate(tickets)
    ]
    return rgfast.Index.build(pairs)
