"""ROUGE as F1, between two lists of words."""

from collections import Counter
from collections.abc import Sequence

Words = Sequence[str]


def get_ngrams(words: Words, n: int) -> list[tuple[str, ...]]:
    return list(zip(*(words[i:] for i in range(n)), strict=False))


def rouge_n(reply: Words, reference: Words, n: int = 1) -> float:
    reply_ngrams = Counter(get_ngrams(reply, n))
    reference_ngrams = Counter(get_ngrams(reference, n))
    overlap = (reply_ngrams & reference_ngrams).total()
    return _compute_f1(overlap, reply_ngrams.total(), reference_ngrams.total())


def rouge_l(reply: Words, reference: Words) -> float:
    lengths = [0] * (len(reference) + 1)  # of the longest common subsequence, for each prefix
    for word in reply:
        previous_row, lengths = lengths, [0]
        for i, reference_word in enumerate(reference):
            lengths.append(
                previous_row[i] + 1
                if word == reference_word
                else max(previous_row[i + 1], lengths[i])
            )
    return _compute_f1(lengths[-1], len(reply), len(reference))


def _compute_f1(overlap: int, reply_length: int, reference_length: int) -> float:
    return 2 * overlap / (reply_length + reference_length) if overlap else 0.0
