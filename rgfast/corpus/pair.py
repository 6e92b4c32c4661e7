"""The unit of a corpus."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

from rgfast.corpus.history import History

_NO_HISTORY = ()


@dataclass(frozen=True, slots=True)
class Pair:
    """One turn and its answer. Pairs of one conversation share a `dialogue` id.

    `history` holds the turns before `utterance`, oldest first. A `curated` response is written for
    everyone, so no value in it is private.
    """

    utterance: str
    response: str
    dialogue: str | int | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    history: Sequence[str] = field(default=_NO_HISTORY, hash=False)
    curated: bool = False

    def __post_init__(self) -> None:
        if self.history is not _NO_HISTORY and type(self.history) is not History:
            object.__setattr__(self, "history", _convert_turns(self.history))
        if type(self.curated) is not bool:
            if self.curated not in (0, 1):  # the string "no" would be true
                raise TypeError(f"curated must be True or False, got {self.curated!r}")
            object.__setattr__(self, "curated", bool(self.curated))

    @property
    def is_standalone(self) -> bool:
        """Whether the pair is a row of an FAQ, and not a turn of a dialogue."""
        return self.curated or (self.dialogue is None and not self.history)


def _convert_turns(history: object) -> tuple[str, ...]:
    if isinstance(history, str | bytes | Mapping | Set) or not isinstance(history, Iterable):
        raise TypeError(f"history must be a list of turns, got {type(history).__name__}")
    turns = tuple(history)
    for index, turn in enumerate(turns):
        if not isinstance(turn, str):
            raise TypeError(f"history[{index}] must be a str, got {type(turn).__name__}")
    return turns


def as_pair(item: object, position: int) -> Pair:
    """Convert `item` to a type-checked `Pair`. `position` identifies it in errors."""
    if isinstance(item, tuple | list) and len(item) == 2:
        item = Pair(*item)
    if not isinstance(item, Pair):
        raise TypeError(
            f"item {position} is a {type(item).__name__}: "
            "pass a Pair or an (utterance, response) tuple"
        )
    if not (isinstance(item.utterance, str) and isinstance(item.response, str)):
        raise TypeError(
            f"item {position}: the utterance and the response must be strings, "
            f"not {type(item.utterance).__name__} and {type(item.response).__name__}"
        )
    return item
