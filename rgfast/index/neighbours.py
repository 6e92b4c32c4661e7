"""Leak-free neighbours for training pairs, and their cache."""

import hashlib
import itertools
import logging
import marshal
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from rgfast.index.building import open_progress_bar
from rgfast.index.extension import _index
from rgfast.index.results import Hits
from rgfast.index.rows import Item, Row, get_history, to_row
from rgfast.index.tokens import WordRule
from rgfast.utils.atomic import write_atomically

MIN_CACHED_PAIR_COUNT = 500_000  # smaller jobs take seconds at most
_MAX_CACHE_FILES = 4
_LEAK_FILTER_VERSION = 1  # in the cache key: increment it when the definition of a leak changes
_BATCH_SIZE = 1 << 16
_CACHE_READ_ERRORS = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile)

_QueryRow = tuple[Row, str | bytes | None]  # a pair, and its previous turn

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NeighbourJob:
    snapshot: "_index.Snapshot"
    rule: WordRule
    pairs: Sequence[Item] | None  # None: every id of the index
    k: int
    band: tuple[float, float]
    use_history: bool

    def __len__(self) -> int:
        return self.snapshot.id_count if self.pairs is None else len(self.pairs)

    def run(self, threads: int, progress: bool) -> Hits:
        options = (self.k, *self.band, threads)
        with open_progress_bar(progress, "neighbours", len(self)) as report:
            if self.pairs is None:
                hits = Hits(*self.snapshot.find_all_neighbours(self.use_history, *options, report))
            else:
                shape = (len(self), self.k)
                hits = Hits(np.empty(shape, np.int64), np.empty(shape, np.float64))
                for start, rows in self._iter_batches():
                    batch_slice = slice(start, start + len(rows))
                    hits.ids[batch_slice], hits.scores[batch_slice] = self.snapshot.find_neighbours(
                        rows, *options, partial(report, offset=start)
                    )
            report(len(self))
        return hits

    def run_cached(self, directory: Path, threads: int, progress: bool) -> Hits:
        path = directory / f"neighbours-{self._compute_cache_key()}.npz"
        # A missing or corrupt cache file is a cache miss.
        with suppress(*_CACHE_READ_ERRORS), np.load(path) as saved:
            return Hits(saved["ids"].astype(np.int64), saved["scores"])
        hits = self.run(threads, progress)
        try:
            _write_cache(path, hits)
        except OSError as error:
            _log.warning("could not cache the neighbours in %s: %s", directory, error)
        return hits

    def _encode_query(self, position: int, item: Item) -> _QueryRow:
        history = get_history(item) if self.use_history else ()
        return to_row(item, position, self.rule), self.rule.encode_previous_turn(history)

    def _iter_batches(self) -> Iterator[tuple[int, tuple[_QueryRow, ...]]]:
        rows = itertools.starmap(self._encode_query, enumerate(self.pairs or ()))
        for start in range(0, len(self), _BATCH_SIZE):
            yield start, tuple(itertools.islice(rows, _BATCH_SIZE))

    def _compute_cache_key(self) -> str:
        digest = hashlib.sha256(self.snapshot.compute_content_key())
        options = (
            _LEAK_FILTER_VERSION,
            _index.UNICODE_VERSION,
            self.k,
            self.band,
            self.use_history,
            self.pairs is None,
        )
        digest.update(repr(options).encode())
        for _, rows in self._iter_batches():
            digest.update(marshal.dumps(rows, 2))  # version 2 ignores the identity of objects
        return digest.hexdigest()[:32]


def get_default_cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rgfast"


def _write_cache(path: Path, hits: Hits) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as file:
        np.savez(file, ids=hits.ids.astype(np.int32), scores=hits.scores)
    cache_paths = sorted(
        path.parent.glob("neighbours-" + "[0-9a-f]" * 32 + ".npz"), key=os.path.getmtime
    )
    for stale_path in cache_paths[:-_MAX_CACHE_FILES]:
        stale_path.unlink(missing_ok=True)
