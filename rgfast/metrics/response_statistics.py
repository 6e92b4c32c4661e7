"""Corpus-level statistics that expose degenerate replies with a high ROUGE."""

from collections import Counter
from collections.abc import Sequence

from rgfast.metrics.rouge import Words, get_ngrams


def divide_or_zero(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0


def compute_response_statistics(
    replies: Sequence[Words], queries: Sequence[Words], retrieved: Sequence[Sequence[Words]] | None
) -> dict[str, float]:
    """Compute the statistics. `retrieved` holds each query's retrieved responses."""
    reply_count, word_count = len(replies), sum(map(len, replies))
    unigrams, bigrams = (
        [gram for reply in replies for gram in get_ngrams(reply, n)] for n in (1, 2)
    )
    four_grams = Counter(gram for reply in replies for gram in set(get_ngrams(reply, 4)))
    borrowed_count = sum(
        word in query_words
        for reply, query_words in zip(replies, map(set, queries), strict=True)
        for word in reply
    )
    result = {
        "dist_1": divide_or_zero(len(set(unigrams)), len(unigrams)),
        "dist_2": divide_or_zero(len(set(bigrams)), len(bigrams)),
        "commonest_reply": max(Counter(map(tuple, replies)).values()) / reply_count,
        "commonest_4gram": max(four_grams.values(), default=0) / reply_count,
        "borrowed": divide_or_zero(borrowed_count, word_count),
        "stutter": sum(any(a == b for a, b in get_ngrams(reply, 2)) for reply in replies)
        / reply_count,
        "length": word_count / reply_count,
    }
    if retrieved is not None:
        copy_count = sum(
            reply in responses for reply, responses in zip(replies, retrieved, strict=True)
        )
        result["copied"] = copy_count / reply_count
    return result
