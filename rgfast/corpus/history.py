"""The earlier turns of a conversation, stored once for all of its pairs."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, overload


class History(Sequence[str]):
    """An immutable sequence of turns that compares, hashes, slices and prints as a tuple does.

    It is a view of the first `len(self)` items of a list that the pairs of one dialogue share, so
    a dialogue of n turns takes O(n) memory, also when its pairs are pickled together.
    """

    __slots__ = ("_length", "_turns")

    def __init__(self, turns: Iterable[str] = ()) -> None:
        self._turns = list(turns)
        self._length = len(self._turns)

    def add_turns(self, *turns: str | None) -> "History":
        """Return this history followed by the `turns` that are not None or blank.

        The list is copied only if another history has continued it with a different turn.
        """
        shared_turns, length = self._turns, self._length
        for turn in turns:
            if not turn or turn.isspace():
                continue
            if len(shared_turns) == length:
                shared_turns.append(turn)
            if shared_turns[length] != turn:
                shared_turns = [*shared_turns[:length], turn]
            length += 1
        return _create_view(shared_turns, length)

    def starts_with(self, prefix: Sequence[str]) -> bool:
        """Whether `prefix` is a prefix of this history. It takes O(1) if they share their list."""
        if len(prefix) > self._length:
            return False
        if isinstance(prefix, History) and prefix._turns is self._turns:
            return True
        return self[: len(prefix)] == tuple(prefix)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[str]:
        return itertools.islice(self._turns, self._length)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[str, ...]: ...
    def __getitem__(self, index: int | slice) -> str | tuple[str, ...]:
        if isinstance(index, slice):
            return tuple(map(self._turns.__getitem__, range(self._length)[index]))
        if not -self._length <= index < self._length:
            raise IndexError(f"index {index} is out of range for {self._length} turns")
        return self._turns[index % self._length]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, History | tuple):
            return NotImplemented
        return len(other) == self._length and self.starts_with(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __add__(self, other: "History | tuple[str, ...]") -> tuple[str, ...]:
        return (*self, *other) if isinstance(other, History | tuple) else NotImplemented

    def __radd__(self, other: tuple[str, ...]) -> tuple[str, ...]:
        return (*other, *self) if isinstance(other, tuple) else NotImplemented

    def __repr__(self) -> str:
        return repr(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return _create_view, (self._turns, self._length)


def as_history(turns: Sequence[str]) -> History:
    """Return `turns` itself if it is a `History`, and otherwise a copy."""
    return turns if isinstance(turns, History) else History(turns)


def _create_view(shared_turns: list[str], length: int) -> History:
    view = History.__new__(History)
    view._turns, view._length = shared_turns, length
    return view
