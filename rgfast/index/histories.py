"""Writes and reads histories incrementally, so that a dialogue of n turns takes O(n) time."""

from collections.abc import Iterator, Sequence

from rgfast.corpus.history import History, as_history
from rgfast.corpus.linking import MAX_OPEN_DIALOGUES
from rgfast.corpus.pair import Pair
from rgfast.index.extension import _index
from rgfast.index.rows import to_pair
from rgfast.index.tokens import WordRule

NO_TURN = 0  # the turn id of an empty history

# By encoded dialogue id: its most recent history, and that history's turn id or pair id.
_RecentHistories = dict[str, tuple[History, int]]
_EMPTY_HISTORY = History()


class HistoryWriter:
    """Stores histories in a builder, passing only the turns that a dialogue's last one lacks."""

    def __init__(self, builder: "_index.Builder", rule: WordRule) -> None:
        self._builder = builder
        self._rule = rule
        self._recent: _RecentHistories = {}

    def write(self, dialogue: str, turns: Sequence[str]) -> int:
        """Return the id of the last of `turns`. `dialogue` is an encoded dialogue id."""
        if not turns:
            return NO_TURN
        history = as_history(turns)
        prefix, last_turn = self._recent.get(dialogue, (_EMPTY_HISTORY, NO_TURN))
        if not history.starts_with(prefix):
            prefix, last_turn = _EMPTY_HISTORY, NO_TURN
        new_turns = tuple(map(self._rule.encode_turn, history[len(prefix) :]))
        last_turn = self._builder.append_turns(dialogue, last_turn, new_turns)
        _remember_history(self._recent, dialogue, history, last_turn)
        return last_turn


def iter_stored_pairs(snapshot: "_index.Snapshot") -> Iterator[Pair]:
    """Yield the pairs in id order. Those of one dialogue share the memory of their histories."""
    recent: _RecentHistories = {}
    for id in range(snapshot.id_count):
        if (record := snapshot.get_record(id)) is None:
            continue
        dialogue = record[2]
        base_history, base_id = recent.get(dialogue, (_EMPTY_HISTORY, None))
        extends_base, turns = snapshot.get_history(id, base_id)
        if not (extends_base or turns):
            yield to_pair(record, ())
            continue
        history = base_history.add_turns(*turns) if extends_base else History(turns)
        if extends_base and len(history) < len(base_history) + len(turns):
            history = History(base_history + turns)  # add_turns dropped a blank turn
        _remember_history(recent, dialogue, history, id)
        yield to_pair(record, history)


def _remember_history(recent: _RecentHistories, dialogue: str, history: History, id: int) -> None:
    if len(recent) > MAX_OPEN_DIALOGUES:
        recent.clear()
    recent[dialogue] = history, id
