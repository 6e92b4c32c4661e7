"""The index's public class."""

import json
import operator
import os
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rgfast.corpus import Pair
from rgfast.corpus.objects import iter_items
from rgfast.index.building import select_word_rule, write_items
from rgfast.index.directory import find_index_directory, lock_directory, resolve_index_directory
from rgfast.index.extension import _index
from rgfast.index.filters import Where
from rgfast.index.histories import iter_stored_pairs
from rgfast.index.model_statistics import prune_model_statistics
from rgfast.index.results import Addition, Hits, Removal, Suggestion
from rgfast.index.rows import Item, encode_dialogue, to_pair
from rgfast.index.store import Store
from rgfast.index.suggestions import DEFAULT_MIN_SCORE, find_suggestions
from rgfast.index.tokens import BUILT_IN, Query, Tokenizer, WordRule, encode_utf8, needs_tokenizer
from rgfast.utils.threads import resolve_thread_count

if TYPE_CHECKING:
    from rgfast.index.templates import TemplateBuilder

PAPER_BAND = (0.5, 0.9)
_ID_LIMIT = 2**31 - 1
_MAX_K = 1_000_000


class Index:
    """Pairs, searchable by the Jaccard similarity of their utterances' sets of words.

    Create one with `build` or `load`. Any number of threads and processes may search it, also
    while another thread adds, removes or saves.
    """

    def __init__(self, store: Store, rule: WordRule) -> None:
        self._store = store
        self._rule = rule
        self._write_lock = threading.Lock()
        self._view: _IndexView | None = None

    @classmethod
    def build(
        cls,
        pairs: Iterable[Item],
        *,
        tokenizer: Tokenizer | None = None,
        output: str | os.PathLike[str] | None = None,
        threads: int | None = None,
        progress: bool = False,
    ) -> "Index":
        """Index whatever `as_pairs` takes, or strings, or lists of tokens, in one pass.

        Ids are positions in the input. For a large file, give `iter_pairs(path)`, and an `output`
        directory to save the index as it is built.
        """
        rule, items = select_word_rule(pairs, tokenizer)

        def write(descriptor: int, durable: bool) -> None:
            builder = _index.Builder(descriptor, durable, 0)
            write_items(builder, items, rule, resolve_thread_count(threads), progress)

        if output is None:
            index = cls(Store.create_temporary(write), rule)
        else:
            with lock_directory(directory := resolve_index_directory(output)):
                index = cls(Store.create_saved(write, directory), rule)
                prune_model_statistics(index, directory)
        if rule.name == BUILT_IN and needs_tokenizer(index._sample_utterances()):
            warnings.warn(
                "this corpus is in a script with no spaces between words, so whole phrases count "
                "as one word: pass Index.build a tokenizer, or put spaces between the words",
                stacklevel=2,
            )
        return index

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, tokenizer: Tokenizer | None = None) -> "Index":
        """Open an index or model directory. An index built with a tokenizer needs it again."""
        return cls._open(find_index_directory(path), tokenizer)

    @classmethod
    @contextmanager
    def edit(
        cls, path: str | os.PathLike[str], *, tokenizer: Tokenizer | None = None
    ) -> Iterator["Index"]:
        """Load, and save when the block succeeds. Other writers wait, so no change is lost."""
        with lock_directory(directory := find_index_directory(path)):
            index = cls._open(directory, tokenizer)
            loaded_store = index._store
            yield index
            if index._store is not loaded_store:
                index.save(directory)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write to a new directory, or replace the index of an index or model directory.

        The replacement is atomic. Removed pairs leave no trace.
        """
        with (
            lock_directory(directory := resolve_index_directory(path)),
            self._write_lock,
        ):
            prune_model_statistics(self, directory)
            self._store = Store.create_saved(self._store.write, directory)

    def search(
        self,
        queries: Iterable[Query] | str,
        k: int = 2,
        band: tuple[float, float] = PAPER_BAND,
        threads: int | None = None,
        where: Where | None = None,
    ) -> Hits:
        """For each query, the `k` best pairs whose score is above 0 and in `band`, ends included.

        A query is a string or a list of tokens. `band=(0.0, 1.0)` gives the plain nearest pairs.
        `where` restricts the search to pairs whose metadata has all of its keys and values.
        """
        store = self._store
        snapshot = store.snapshot
        _check_options(snapshot, k, band)
        low, high = band
        batch = (queries,) if isinstance(queries, str) else tuple(queries)
        threads = 1 if threads is None and len(batch) == 1 else resolve_thread_count(threads)
        id_filter = None if where is None else store.get_filter(where)
        # Plain strings skip the loop in Python, which would cost a tenth of a search each.
        hits = self._rule.name == BUILT_IN and snapshot.search(
            batch, k, low, high, threads, id_filter, True
        )
        if not hits:
            encoded = tuple(map(self._rule.encode, batch))
            hits = snapshot.search(encoded, k, low, high, threads, id_filter, False)
            assert hits is not None
        return tuple.__new__(Hits, hits)  # Hits(*hits) takes a tenth of a single search

    def retrieve(
        self,
        query: Query,
        k: int,
        *,
        history: Sequence[Query] = (),
        where: Where | None = None,
        band: tuple[float, float] = (0.0, 1.0),
    ) -> Hits:
        """One row of the `k` best pairs by Jaccard similarity over two turns.

        The turns are the utterance and the last turn of the history, and a word matches only in
        the turn of the same age. Where `history` or a stored pair's history is empty, that pair is
        scored on the utterance alone, as in `search`.
        """
        store = self._store
        _check_options(store.snapshot, k, band)
        turns = self._rule.encode(query), self._rule.encode_previous_turn(history)
        return Hits(*store.snapshot.retrieve(*turns, k, *band, store.get_filter(where)))

    def find_exact(self, query: str, where: Where | None = None) -> int | None:
        """The id of a pair, curated or without history, whose utterance is `query` as typed.

        Surrounding or repeated whitespace and the normalization form are ignored. So is letter
        case, if nothing matches otherwise. A curated pair wins, and then the highest id.
        """
        if not isinstance(query, str):
            raise TypeError(f"query must be a str, got {type(query).__name__}")
        store = self._store
        return store.snapshot.find_exact(query, store.get_filter(where))

    def neighbours(
        self,
        pairs: Iterable[Item] | None = None,
        k: int = 2,
        band: tuple[float, float] = PAPER_BAND,
        threads: int | None = None,
        progress: bool = False,
        cache: bool | str | os.PathLike[str] = True,
        use_history: bool = False,
    ) -> Hits:
        """Search for each pair's utterance, excluding the pairs that would leak its response.

        Those are the pair itself, its copies, its dialogue and, where either has no dialogue id,
        any pair whose utterance has the words of that response. With no `pairs`, row `i` is for
        id `i`. Large jobs are cached in the user's cache directory; a path caches any job.
        `use_history` scores as `retrieve` does, with each pair's history.
        """
        from rgfast.index.neighbours import (
            MIN_CACHED_PAIR_COUNT,
            NeighbourJob,
            get_default_cache_directory,
        )

        snapshot = self._store.snapshot
        _check_options(snapshot, k, band)
        items = None if pairs is None else list(iter_items(pairs))
        float_band = (float(band[0]), float(band[1]))
        job = NeighbourJob(snapshot, self._rule, items, int(k), float_band, bool(use_history))
        if cache is False or (cache is True and len(job) < MIN_CACHED_PAIR_COUNT):
            return job.run(resolve_thread_count(threads), progress)
        directory = get_default_cache_directory() if cache is True else Path(cache)
        return job.run_cached(directory, resolve_thread_count(threads), progress)

    def suggest(
        self,
        query: Query,
        n: int = 3,
        min_score: float = DEFAULT_MIN_SCORE,
        *,
        history: Sequence[Query] = (),
        where: Where | None = None,
    ) -> list[Suggestion]:
        """Up to `n` distinct stored responses: any direct answer, then those of `retrieve`.

        Private values are filled from this conversation, or else left as placeholders.
        """
        if not 1 <= operator.index(n) <= _MAX_K:
            raise ValueError(f"n must be in [1, {_MAX_K}], got {n}")
        if not 0 <= min_score <= 1:
            raise ValueError(f"min_score must be in [0, 1], got {min_score}")
        return find_suggestions(self._get_view(), query, n, min_score, history, where)

    def score(self, query: Query, utterance: Query) -> float:
        """The Jaccard similarity that a search would give, had the index held `utterance`."""
        query_words, utterance_words = (
            self._rule.get_word_set(text) for text in (query, utterance)
        )
        return len(query_words & utterance_words) / max(len(query_words | utterance_words), 1)

    def get_document_frequencies(self, words: Iterable[str]) -> NDArray[np.int64]:
        """For each of `words`, the number of distinct utterance word sets that contain it.

        Words are not folded: pass them as `rgfast.index.words` returns them. Until the next save,
        removed pairs still count, and so may an added word set that was already stored.
        """
        if isinstance(words, str):
            raise TypeError("words must be a list of words, got one str")
        return self._store.snapshot.count_sets_with_words(tuple(words))

    def add(self, pairs: Iterable[Item], *, progress: bool = False) -> range:
        """Add all of `pairs` or, on an error, none. Returns the new ids, which are never reused.

        A pair identical in all fields to a stored one, or to an earlier one of `pairs`, is skipped.
        """
        return self.add_and_count_duplicates(pairs, progress=progress).ids

    def add_and_count_duplicates(
        self, pairs: Iterable[Item], *, progress: bool = False
    ) -> Addition:
        """The same as `add`, but also returns the number of skipped pairs."""
        with self._write_lock:
            first_id = self._store.snapshot.id_count
            self._store, duplicate_count = self._store.with_items(pairs, self._rule, progress)
            return Addition(range(first_id, self._store.snapshot.id_count), duplicate_count)

    def find_ids(
        self, dialogue: str | int | None = None, containing: str | None = None
    ) -> NDArray[np.int64]:
        """The ids that `remove` would remove for these arguments, in ascending order."""
        if dialogue is None and containing is None:
            raise ValueError("find_ids needs dialogue, containing or both")
        removal = self.remove(dialogue=dialogue, containing=containing, dry_run=True)
        return np.array(removal.removed_ids, np.int64)

    def remove(
        self,
        ids: Iterable[int] | int = (),
        *,
        dialogue: str | int | None = None,
        containing: str | None = None,
        dry_run: bool = False,
    ) -> Removal:
        """Remove `ids`, the pairs of `dialogue`, and the pairs that have the text `containing`.

        `containing` ignores letter case, and is looked for in the utterance, response, dialogue id
        and metadata. Other pairs lose the history turns that contain it, and those that are the
        utterance or response of a removed pair of their dialogue. If one of `ids` is absent,
        nothing changes. `save` takes the text off the disk.
        """
        criteria = _encode_removal_criteria(ids, dialogue, containing)
        if dry_run:
            plan = self._store.snapshot.plan_removal(*criteria)
        else:
            with self._write_lock:
                plan = self._store.snapshot.plan_removal(*criteria)
                self._store = self._store.with_removal(plan)
        return Removal(plan.removed_ids, plan.edited_ids)

    def ids(self) -> NDArray[np.int64]:
        """The ids of the pairs present, in ascending order."""
        return self._store.snapshot.get_ids()

    @property
    def templates(self) -> "TemplateBuilder":
        """The masking of private values, which is decided from the current pairs."""
        return self._get_view().templates

    def _get_view(self) -> "_IndexView":
        store, view = self._store, self._view
        if view is None or view._store is not store:
            view = self._view = _IndexView(store, self._rule)
        return view

    @property
    def has_history(self) -> bool:
        """Whether any pair has history."""
        return self._store.snapshot.has_history

    @property
    def tokenizer_name(self) -> str:
        """`"words"` for the built-in rule, or else what the index was built with."""
        return self._rule.name

    def __getitem__(self, id: int) -> Pair:
        snapshot = self._store.snapshot
        record = snapshot.get_record(id) if 0 <= operator.index(id) < _ID_LIMIT else None
        if record is None:
            raise IndexError(f"there is no pair with id {id}")
        return to_pair(record, snapshot.get_history(id, None)[1])

    def __iter__(self) -> Iterator[Pair]:
        return iter_stored_pairs(self._store.snapshot)

    def __len__(self) -> int:
        return self._store.snapshot.pair_count

    def __repr__(self) -> str:
        return f"<rgfast.Index of {len(self):,} pairs>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._store, self._rule)

    @classmethod
    def _open(cls, directory: Path, tokenizer: Tokenizer | None) -> "Index":
        store = Store.open(directory)
        name = json.loads(store.snapshot.settings)["tokenizer"]
        index = cls(store, WordRule(name, tokenizer))
        if tokenizer is not None and not index._tokenizer_matches_index():
            raise ValueError(f"{directory} was built with a different tokenizer ({name})")
        return index

    def _tokenizer_matches_index(self) -> bool:
        if self._rule.name == BUILT_IN:
            return False
        sample = [text for text in self._sample_utterances() if self._rule.encode(text)]
        return bool(self.search(sample, k=1, band=(1.0, 1.0)).scores.all())

    def _sample_utterances(self) -> list[str]:
        snapshot = self._store.snapshot
        ids = range(0, snapshot.id_count, 1 + snapshot.id_count // 64)
        return [row[0] for row in map(snapshot.get_record, ids) if row]


class _IndexView(Index):
    """One snapshot of an index, which no edit affects, and the templates decided from it."""

    @cached_property
    def templates(self) -> "TemplateBuilder":
        from rgfast.index.templates import TemplateBuilder  # a search does not need its tables

        return TemplateBuilder(self)


def _check_options(snapshot: "_index.Snapshot", k: int, band: tuple[float, float]) -> None:
    if not (1 <= operator.index(k) <= _MAX_K or 1 <= k <= snapshot.pair_count + 1):
        raise ValueError(f"k must be in [1, {max(_MAX_K, snapshot.pair_count + 1)}], got {k}")
    if len(band) != 2 or not 0.0 <= band[0] <= band[1] <= 1.0:
        raise ValueError(f"band must be (low, high) with 0 <= low <= high <= 1, got {band}")


def _encode_removal_criteria(
    ids: Iterable[int] | int, dialogue: str | int | None, containing: str | None
) -> tuple[list[int], bytes | None, bytes | None]:
    id_list = [operator.index(id) for id in (ids if isinstance(ids, Iterable) else [ids])]
    for id in id_list:
        if not 0 <= id < _ID_LIMIT:
            raise ValueError(f"there is no pair with id {id}")
    if dialogue == "":
        raise ValueError("dialogue must not be empty")
    if not isinstance(containing, str | None):
        raise TypeError(f"containing must be a str, got {type(containing).__name__}")
    if containing is not None and not containing.strip():
        raise ValueError(f"containing must not be empty or blank, got {containing!r}")
    return (
        id_list,
        None if dialogue is None else encode_utf8(encode_dialogue(dialogue)[1:]),
        None if containing is None else encode_utf8(containing),
    )
