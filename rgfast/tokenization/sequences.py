"""Padding, searching and storing sequences of token ids."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rgfast.tokenization.wordpiece import WordPieceTokenizer

PAD_ID = -1

IdArray = NDArray[np.int64]
MaskArray = NDArray[np.bool_]
TokenIds = tuple[int, ...]

_ENCODE_CHUNK_SIZE = 1 << 14


def pad_sequences(sequences: Sequence[Sequence[int]]) -> IdArray:
    """Return [len(sequences), T], padded with PAD_ID. T is at least 1."""
    padded = np.full((len(sequences), max([1, *map(len, sequences)])), PAD_ID)
    for row, sequence in zip(padded, sequences, strict=True):
        row[: len(sequence)] = sequence
    return padded


def find_subsequence(phrase: Sequence[int], sequence: Sequence[int]) -> list[int]:
    """Return every position at which `phrase` starts in `sequence`."""
    starts = (i for i, token_id in enumerate(sequence) if token_id == phrase[0])
    return [i for i in starts if tuple(sequence[i : i + len(phrase)]) == tuple(phrase)]


class RaggedTokenArray:
    """The token ids of many texts in one flat array. Row -1 is an empty text."""

    def __init__(self, tokenizer: WordPieceTokenizer, texts: Sequence[str]) -> None:
        lengths, token_ids = [], []
        for chunk in itertools.batched(texts, _ENCODE_CHUNK_SIZE):
            encoded = tokenizer.encode(chunk)
            lengths.append(np.fromiter(map(len, encoded), np.int64))
            token_ids.append(np.fromiter(itertools.chain.from_iterable(encoded), np.int32))
        self.lengths = np.concatenate([*lengths, [0]])
        self.offsets = np.cumsum(self.lengths) - self.lengths
        self.token_ids = np.concatenate([*token_ids, np.array([PAD_ID], np.int32)])
        self.token_counts = np.bincount(self.token_ids[:-1], minlength=len(tokenizer))  # [V]

    def pad_rows(self, rows: NDArray[np.integer], max_length: int) -> IdArray:
        """Return [*rows.shape, T]: the texts truncated to `max_length`, padded to the longest."""
        lengths = np.minimum(self.lengths[rows], max_length)[..., None]
        positions = np.arange(lengths.max(initial=1))
        indices = np.where(positions < lengths, self.offsets[rows][..., None] + positions, -1)
        return self.token_ids[indices].astype(np.int64)
