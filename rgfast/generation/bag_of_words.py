"""Sentences as bags of words, the representation in which replies are compared.

Nothing here calls BLAS, whose idle threads would spin on the cores that the network needs.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rgfast.tokenization.sequences import IdArray, MaskArray, TokenIds


class BagOfWordsMatrix(NamedTuple):
    """A word is identified by its first token."""

    word_ids: IdArray  # [U]: the distinct words, in ascending order
    incidence: MaskArray  # [sentences, U]
    word_counts: IdArray  # [sentences], with repeats

    @classmethod
    def from_sentences(
        cls, sentences: Sequence[TokenIds], word_start_mask: MaskArray
    ) -> "BagOfWordsMatrix":
        token_ids = np.fromiter(itertools.chain.from_iterable(sentences), np.int64)
        is_word = word_start_mask[token_ids]
        rows = np.arange(len(sentences)).repeat(list(map(len, sentences)))[is_word]
        word_ids, columns = np.unique(token_ids[is_word], return_inverse=True)
        incidence = np.zeros((len(sentences), len(word_ids)), bool)
        incidence[rows, columns] = True
        return cls(word_ids, incidence, np.bincount(rows, minlength=len(sentences)))

    def compute_f1(self, row_count: int) -> NDArray[np.floating]:
        """Return the word F1 of the first `row_count` sentences with all. Repeats never match."""
        bits = np.zeros((len(self.incidence), -(-len(self.word_ids) // 64) * 8), np.uint8)
        bits[:, : -(-len(self.word_ids) // 8)] = np.packbits(self.incidence, 1)
        blocks = bits.view(np.uint64).T.copy()  # a sum over the first axis is several times faster
        shared = np.bitwise_count(blocks[:, :row_count, None] & blocks[:, None]).sum(0, np.int32)
        return 2 * shared / np.maximum(self.word_counts[:row_count, None] + self.word_counts, 1)
