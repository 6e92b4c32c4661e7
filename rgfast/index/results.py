"""The result types of searches and edits."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rgfast.corpus import Pair


class Hits(NamedTuple):
    """A row of `k` hits for each query: highest score first, then lowest id."""

    ids: NDArray[np.int64]  # -1 where there is no hit
    scores: NDArray[np.float64]  # shared words / all words; 0.0 where there is no hit


@dataclass(frozen=True, slots=True)
class Suggestion:
    """A response to offer, with the stored pair that it comes from and that pair's score."""

    response: str
    score: float
    id: int
    source: Pair  # as stored, with its private values
    placeholders: tuple[str, ...] = ()  # the slots left in `response`


class Addition(NamedTuple):
    """The outcome of adding pairs."""

    ids: range  # of the new pairs
    duplicate_count: int  # pairs that were skipped because an identical one is stored


class Removal(NamedTuple):
    """The pairs that a removal changes, each list in ascending order."""

    removed_ids: list[int]
    edited_ids: list[int]  # pairs that stay, and lose turns of their history
