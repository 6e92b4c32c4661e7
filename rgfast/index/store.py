"""An index's current snapshot, and the files that back it."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from rgfast.index.building import write_items
from rgfast.index.directory import (
    INDEX_FILE,
    open_temporary_file,
    replace_index_file,
    resolve_index_file,
)
from rgfast.index.extension import _index
from rgfast.index.filters import Conditions, Where, encode_conditions
from rgfast.index.rows import Item
from rgfast.index.tokens import WordRule
from rgfast.utils.threads import resolve_thread_count

# write(descriptor, durable) writes an index file. `durable` means that it will be synced to disk.
Writer = Callable[[int, bool], object]

_MAX_CACHED_FILTERS = 64  # each takes one bit per id


@dataclass(frozen=True)
class Store:
    """Immutable. Unsaved content is in anonymous temporary files, mapped like saved ones."""

    snapshot: "_index.Snapshot"
    directory: Path | None = None  # set if exactly this content was saved there

    @classmethod
    def open(cls, directory: Path) -> "Store":
        path = directory / INDEX_FILE
        try:
            file = resolve_index_file(directory).open("rb")
        except FileNotFoundError:  # a model's save has just moved the file to `path`
            file = path.open("rb")
        with file:
            return cls(_index.Snapshot(file.fileno(), str(path)), directory.resolve())

    @classmethod
    def create_temporary(cls, write: Writer) -> "Store":
        with open_temporary_file() as file:
            write(file.fileno(), False)
            return cls(_index.Snapshot(file.fileno(), "the index's temporary file"))

    @classmethod
    def create_saved(cls, write: Writer, directory: Path) -> "Store":
        """Requires `lock_directory(directory)`."""
        with replace_index_file(directory) as file:
            write(file.fileno(), True)
        return cls.open(directory)

    def write(self, descriptor: int, durable: bool) -> None:
        self.snapshot.write(descriptor, durable, 0, resolve_thread_count(None), None, False)

    def get_filter(self, where: Where | None) -> "_index.IdFilter | None":
        """Return the filter for `where`. Only its first use scans the snapshot."""
        conditions = () if where is None else encode_conditions(where)
        return self._create_cached_filter(conditions) if conditions else None

    @cached_property
    def _create_cached_filter(self) -> Callable[[Conditions], "_index.IdFilter"]:
        return lru_cache(_MAX_CACHED_FILTERS)(self.snapshot.create_filter)

    def with_items(
        self, items: Iterable[Item], rule: WordRule, progress: bool
    ) -> tuple["Store", int]:
        """Return the store with `items` appended, and the number of duplicates left out."""
        with open_temporary_file() as file:
            builder = _index.Builder(file.fileno(), False, self.snapshot.id_count)
            write_items(builder, items, rule, resolve_thread_count(None), progress)
            if builder.id_count == 0:
                return self, 0
            snapshot = self.snapshot.with_segment(file.fileno())

        duplicate_ids = snapshot.find_duplicate_ids()
        if len(duplicate_ids) == builder.id_count:
            return self, len(duplicate_ids)
        if duplicate_ids:
            new_segment = snapshot.find_segment_index(duplicate_ids[0])
            snapshot = _merge_segments(
                snapshot.without_ids(duplicate_ids), new_segment, renumber=True
            )

        # Logarithmic merging: each segment stays over twice as large as all later ones together, so
        # there are O(log n) segments and a pair is rewritten O(log n) times.
        sizes = snapshot.get_segment_sizes()
        first_segment = next(
            i for i in range(len(sizes)) if sizes[i] <= 2 * sum(sizes[i + 1 :] or sizes)
        )
        if first_segment < len(sizes) - 1:
            snapshot = _merge_segments(snapshot, first_segment)
        return Store(snapshot), len(duplicate_ids)

    def with_removal(self, plan: "_index.RemovalPlan") -> "Store":
        """Apply a plan for this snapshot. Only an edit of histories rewrites segments."""
        removed_ids, edited_ids = plan.removed_ids, plan.edited_ids
        if not (removed_ids or edited_ids):
            return self
        snapshot = self.snapshot.without_ids(removed_ids)
        if edited_ids:
            snapshot = _merge_segments(snapshot, snapshot.find_segment_index(edited_ids[0]), plan)
        return Store(snapshot)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle a saved index as its path, so that processes share its pages."""
        key = self.snapshot.compute_content_key()
        if self.directory is not None and _has_content(self.directory, key):
            return _reopen, (self.directory, key)
        with open_temporary_file() as file:
            self.write(file.fileno(), False)
            return _from_bytes, (file.read(),)


def _merge_segments(
    snapshot: "_index.Snapshot",
    first_segment: int,
    plan: "_index.RemovalPlan | None" = None,
    *,
    renumber: bool = False,
) -> "_index.Snapshot":
    """Replace the segments from `first_segment` on with one, in a temporary file."""
    with open_temporary_file() as file:
        threads = resolve_thread_count(None)
        snapshot.write(file.fileno(), False, first_segment, threads, plan, renumber)
        return snapshot.with_segment(file.fileno())


def _has_content(directory: Path, key: bytes) -> bool:
    try:
        return Store.open(directory).snapshot.compute_content_key() == key
    except (OSError, ValueError):
        return False


def _reopen(directory: Path, key: bytes) -> Store:
    store = Store.open(directory)
    if store.snapshot.compute_content_key() != key:
        raise ValueError(
            f"the index in {directory} has changed since it was pickled: load it again"
        )
    return store


def _from_bytes(content: bytes) -> Store:
    def write(descriptor: int, durable: bool) -> None:
        with os.fdopen(descriptor, "wb", closefd=False) as file:
            file.write(content)

    return Store.create_temporary(write)
