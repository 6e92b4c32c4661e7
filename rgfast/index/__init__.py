"""Exact Jaccard search over the utterances of a corpus."""

from rgfast.index.extension import DamagedIndexError
from rgfast.index.index import Index
from rgfast.index.results import Addition, Hits, Removal, Suggestion
from rgfast.index.tokens import words

__all__ = ["Addition", "DamagedIndexError", "Hits", "Index", "Removal", "Suggestion", "words"]
