"""Derive a row's history from the earlier rows of its dialogue."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field

from rgfast.corpus.history import as_history

MAX_OPEN_DIALOGUES = 4096


@dataclass(frozen=True, slots=True)
class _Row:
    history: Sequence[str]
    utterance: str
    response: str


@dataclass(slots=True)
class _Dialogue:
    first_row: _Row
    last_row: _Row
    rows_by_response: dict[str, _Row] = field(default_factory=dict)
    is_tree: bool = False  # some row has matched rule 1, 2 or 3
    is_chained: bool = False  # the last row matched rule 2 or 4


class RowLinker:
    """Links rows in file order. The first rule that matches a row's utterance gives its history.

    1. It is the previous row's utterance: an alternative answer, with that row's history.
    2. It is the previous row's response: that row's history and utterance.
    3. It is the first row's utterance: another branch, with that row's history.
    4. It is an earlier row's response, and some row has matched rule 1, 2 or 3: a branch from that
       row, with its history and utterance.
    5. The previous row matched rule 2 or 4, so a row is missing and the branch is unknown: none.
    6. Otherwise: the previous row's history, utterance and response.

    Dialogues may be interleaved. The MAX_OPEN_DIALOGUES most recently seen are kept in memory.
    """

    def __init__(self) -> None:
        self._dialogues = OrderedDict[str | int, _Dialogue]()

    def link_row(
        self,
        dialogue_id: str | int | None,
        utterance: str,
        response: str,
        history: Sequence[str] | None = None,
    ) -> Sequence[str]:
        """Record a row and return its history. A `history` that is not None overrides the rules."""
        if dialogue_id is None:
            return history or ()
        if dialogue := self._dialogues.get(dialogue_id):
            self._dialogues.move_to_end(dialogue_id)
            derived_history = _apply_rules(dialogue, utterance)
            row = _Row(derived_history if history is None else history, utterance, response)
        else:
            row = _Row(history or (), utterance, response)
            dialogue = self._dialogues[dialogue_id] = _Dialogue(row, row)
            if len(self._dialogues) > MAX_OPEN_DIALOGUES:
                self._dialogues.popitem(last=False)
        dialogue.last_row = dialogue.rows_by_response[response] = row
        return row.history


def _apply_rules(dialogue: _Dialogue, utterance: str) -> Sequence[str]:
    """Return the history of the next row, and update the flags of `dialogue`."""
    first, last = dialogue.first_row, dialogue.last_row
    was_chained, dialogue.is_chained = dialogue.is_chained, False
    if utterance == last.utterance:
        dialogue.is_tree = True
        return last.history
    if utterance == first.utterance and utterance != last.response:
        dialogue.is_tree = True
        return first.history
    parent = dialogue.rows_by_response.get(utterance)
    if parent and (parent is last or dialogue.is_tree):
        dialogue.is_tree = dialogue.is_chained = True
        return as_history(parent.history).add_turns(parent.utterance)
    if was_chained:
        return ()
    return as_history(last.history).add_turns(last.utterance, last.response)
