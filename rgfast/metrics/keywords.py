"""Measure how well DIFFKEY and SIMKEY match the paper's definitions."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rgfast.index import words
from rgfast.metrics.response_statistics import divide_or_zero
from rgfast.metrics.rouge import Words

if TYPE_CHECKING:
    from rgfast.inference import Reply


def compute_keyword_quality(
    replies: Sequence["Reply"], references: Sequence[Words]
) -> dict[str, float]:
    """Return fractions of keywords. SIMKEY has two controls, each with as many words as it has.

    One draws the first retrieved response's distinct words at random. The other looks for the
    same keywords in the other queries' references, which matches their frequency exactly.
    """
    document_frequency = Counter(word for reference in references for word in set(reference))
    diffkey_count = absent_count = simkey_count = hit_count = 0
    random_hits = frequency_hits = 0.0
    for reply, reference in zip(replies, map(set, references), strict=True):
        retrieved_words = {word for hit in reply.retrieved for word in words(hit.utterance)}
        diffkey_words, simkey_words = words(" ".join(reply.diffkey)), words(" ".join(reply.simkey))
        diffkey_count, simkey_count = (
            diffkey_count + len(diffkey_words),
            simkey_count + len(simkey_words),
        )
        absent_count += sum(word not in retrieved_words for word in diffkey_words)
        hit_count += sum(word in reference for word in simkey_words)
        for word in simkey_words:
            source = set(words(reply.retrieved[0].response))
            random_hits += divide_or_zero(len(source & reference), len(source))
            frequency_hits += divide_or_zero(
                document_frequency[word] - (word in reference), len(references) - 1
            )
    return {
        "diffkey_absent": divide_or_zero(absent_count, diffkey_count),
        "simkey_in_reference": divide_or_zero(hit_count, simkey_count),
        "simkey_random_control": divide_or_zero(random_hits, simkey_count),
        "simkey_frequency_control": divide_or_zero(frequency_hits, simkey_count),
    }
