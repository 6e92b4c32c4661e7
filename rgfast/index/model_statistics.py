"""Keeps a model's corpus statistics free of words that its index no longer contains."""

import shutil
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rgfast.corpus import Pair
from rgfast.index.directory import MODEL_SUBDIRECTORY
from rgfast.index.tokens import words
from rgfast.utils.atomic import STAGING_DIRECTORY, write_atomically

if TYPE_CHECKING:
    from rgfast.index.index import Index

_MAX_SAMPLE_SIZE = 50_000  # enough to cover all but rare words


def sample_pairs(index: "Index") -> Iterator[Pair]:
    """Yield the evenly spaced pairs whose responses the statistics describe."""
    ids = index.ids()
    return map(index.__getitem__, ids[:: 1 + len(ids) // _MAX_SAMPLE_SIZE].tolist())


def prune_model_statistics(index: "Index", index_directory: Path) -> None:
    """If `index_directory` is a model's, drop its casing and spacing rules for removed words."""
    if index_directory.name != MODEL_SUBDIRECTORY:
        return
    from rgfast.tokenization.statistics import STATISTICS_FILE, CorpusStatistics  # slow to import

    if not (path := index_directory.parent / STATISTICS_FILE).is_file():
        return
    # A killed save may have staged both files. A running one would hold this index's lock.
    staging_directory = index_directory.parent / STAGING_DIRECTORY
    shutil.rmtree(staging_directory / MODEL_SUBDIRECTORY, ignore_errors=True)
    (staging_directory / STATISTICS_FILE).unlink(missing_ok=True)

    statistics = CorpusStatistics.from_json(path.read_bytes())
    distinct_words = {word for pair in sample_pairs(index) for word in words(pair.response)}
    vocabulary = set(map(_fold_word, distinct_words))
    detokenizer = statistics.detokenizer.filter_rules(lambda word: _fold_word(word) in vocabulary)
    if detokenizer != statistics.detokenizer:
        with write_atomically(path, index_directory / f"{path.name}.tmp") as file:
            file.write(replace(statistics, detokenizer=detokenizer).to_json())


def _fold_word(word: str) -> str:
    """Remove case and accents, as an uncased BERT's tokenizer does."""
    decomposed = unicodedata.normalize("NFKD", word.casefold())
    return "".join(character for character in decomposed if unicodedata.category(character) != "Mn")
