from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

# A text, or tokens as UTF-8, each after a 0xFF byte.
_Words = str | bytes
# utterance, response, dialogue, metadata, curated, and the words to index
_Row = tuple[str, str, str, str, bool, _Words]
_Hits = tuple[NDArray[np.int64], NDArray[np.float64]]

UNICODE_VERSION: str

class DamagedIndexError(ValueError): ...

def words(text: str, /) -> list[str]: ...

class Builder:
    def __init__(self, descriptor: int, durable: bool, first_id: int, /) -> None: ...
    def add(self, row: _Row, last_turn: int, /) -> None: ...
    # Returns the id of the last turn. `last_turn` is 0 to start a history.
    def append_turns(
        self, dialogue: str, last_turn: int, turns: tuple[str | bytes, ...], /
    ) -> int: ...
    def finish(self, settings: str, threads: int, /) -> None: ...
    @property
    def id_count(self) -> int: ...

class JsonLinesLoader:
    def __init__(self, builder: Builder, max_open_dialogues: int, /) -> None: ...
    def add_lines(
        self, lines: bytes, add_rejected_line: Callable[[int, bytes], None], /
    ) -> None: ...
    def add_row(self, row: _Row, explicit_last_turn: int | None, /) -> None: ...

# An IdFilter or a RemovalPlan is valid only with the snapshot that created it.
class IdFilter: ...

class RemovalPlan:
    @property
    def removed_ids(self) -> list[int]: ...
    @property
    def edited_ids(self) -> list[int]: ...

class Snapshot:
    def __init__(self, descriptor: int, name: str, /) -> None: ...
    def with_segment(self, descriptor: int, /) -> Snapshot: ...
    def without_ids(self, ids: list[int], /) -> Snapshot: ...
    def write(
        self,
        descriptor: int,
        durable: bool,
        first_segment: int,
        threads: int,
        removal: RemovalPlan | None,
        renumber: bool,
        /,
    ) -> None: ...
    def create_filter(self, conditions: tuple[tuple[bytes, ...], ...], /) -> IdFilter: ...
    def plan_removal(
        self, ids: list[int], dialogue: bytes | None, containing: bytes | None, /
    ) -> RemovalPlan: ...
    def find_duplicate_ids(self) -> list[int]: ...
    # None if `require_str` is set and a query is not a str.
    def search(
        self,
        queries: tuple[object, ...],
        k: int,
        low: float,
        high: float,
        threads: int,
        id_filter: IdFilter | None,
        require_str: bool,
        /,
    ) -> _Hits | None: ...
    def retrieve(
        self,
        utterance: _Words,
        previous_turn: _Words | None,
        k: int,
        low: float,
        high: float,
        id_filter: IdFilter | None,
        /,
    ) -> _Hits: ...
    # Each query is (row, previous turn).
    def find_neighbours(
        self,
        queries: tuple[tuple[_Row, _Words | None], ...],
        k: int,
        low: float,
        high: float,
        threads: int,
        progress: Callable[[int], object] | None,
        /,
    ) -> _Hits: ...
    def find_all_neighbours(
        self,
        use_history: bool,
        k: int,
        low: float,
        high: float,
        threads: int,
        progress: Callable[[int], object] | None,
        /,
    ) -> _Hits: ...
    def find_exact(self, query: str, id_filter: IdFilter | None, /) -> int | None: ...
    def count_sets_with_words(self, words: tuple[str, ...], /) -> NDArray[np.int64]: ...
    def find_segment_index(self, id: int, /) -> int: ...
    def get_record(self, id: int, /) -> tuple[str, str, str, str, bool] | None: ...
    # Whether the history starts with that of `base_id`, and the turns after that prefix.
    def get_history(self, id: int, base_id: int | None, /) -> tuple[bool, tuple[str, ...]]: ...
    def get_ids(self) -> NDArray[np.int64]: ...
    def compute_content_key(self) -> bytes: ...
    def get_segment_sizes(self) -> list[int]: ...
    @property
    def settings(self) -> str: ...
    @property
    def id_count(self) -> int: ...
    @property
    def has_history(self) -> bool: ...
    @property
    def pair_count(self) -> int: ...
