"""Filters the pairs, and splits them into training and validation sets."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rgfast.corpus import Pair, as_pairs
from rgfast.index import words


@dataclass(frozen=True)
class PreprocessingResult:
    pairs: list[Pair]
    dropped: Counter[str]  # by reason

    def __str__(self) -> str:
        total = len(self.pairs) + self.dropped.total()
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.most_common())
        return f"kept {len(self.pairs):,} of {total:,} pairs" + (reasons and f"; dropped {reasons}")


def preprocess(pairs: Iterable[Any], max_words: int = 50) -> PreprocessingResult:
    """Apply the paper's filter: drop a pair if either side is too long, or over half symbols.

    A `max_words` of 0 keeps any length.
    """
    kept, dropped = [], Counter[str]()
    for pair in as_pairs(pairs):
        reasons = (_find_drop_reason(text, max_words) for text in (pair.utterance, pair.response))
        if reason := next(filter(None, reasons), None):
            dropped[reason] += 1
        else:
            kept.append(pair)
    return PreprocessingResult(kept, dropped)


def _find_drop_reason(text: str, max_words: int) -> str | None:
    text_words = words(text)
    if not text_words:
        return "with no words"
    if 0 < max_words < len(text_words):
        return f"over {max_words} words"
    if 2 * len("".join(text_words)) < len("".join(text.split())):
        return "mostly symbols"
    return None


def split_train_validation(
    pairs: Sequence[Pair], valid_count: int, seed: int
) -> tuple[list[Pair], list[Pair]]:
    """Hold out about `valid_count` pairs: whole dialogues, if any is that small."""
    keys = [(i, None) if p.dialogue is None else (0, p.dialogue) for i, p in enumerate(pairs)]
    sizes = Counter(keys)
    small_keys = [key for key, n in sizes.items() if n <= 2 * valid_count and n < len(pairs)]
    if not small_keys:
        return list(pairs[:-valid_count]), list(pairs[-valid_count:])
    random.Random(seed).shuffle(small_keys)
    valid_keys, total = set(), 0
    for key in small_keys:
        if total >= valid_count or total + sizes[key] == len(pairs):
            break
        valid_keys.add(key)
        total += sizes[key]
    splits: tuple[list[Pair], list[Pair]] = [], []
    for pair, key in zip(pairs, keys, strict=True):
        splits[key in valid_keys].append(pair)
    return splits
