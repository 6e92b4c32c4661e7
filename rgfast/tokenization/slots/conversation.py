"""The values that one conversation contains."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from rgfast.tokenization.slots import lexicon
from rgfast.tokenization.slots.amounts import NUMBER, normalize_number
from rgfast.tokenization.slots.customer_turns import find_prompted_value, is_own_name
from rgfast.tokenization.slots.detection import find_values
from rgfast.tokenization.slots.subjects import Subject
from rgfast.tokenization.slots.values import (
    Certainty,
    Value,
    normalize_value,
    remove_overlaps,
    replace_values,
    split_tokens,
)


class Mention(NamedTuple):
    """A value, with the turn that contains it and the turn before that."""

    value: Value
    turn: str
    previous_turn: str
    is_from_customer: bool

    def is_customer_name(self) -> bool:
        is_candidate = self.is_from_customer and self.value.kind == "name"
        return is_candidate and is_own_name(self.turn, self.value, self.previous_turn)


class Conversation:
    """The history, oldest first, and then the query.

    The last turn is the customer's, and the speakers alternate backwards from it. Each turn is
    analyzed at most once, on first use.
    """

    def __init__(self, turns: Iterable[str]) -> None:
        self.turns = (turns,) if isinstance(turns, str) else tuple(turns)
        self._mentions: dict[int, list[Mention]] = {}

    def get_turn_mentions(self, index: int) -> list[Mention]:
        if (mentions := self._mentions.get(index)) is None:
            turn, previous_turn = self.turns[index], self.turns[index - 1] if index else ""
            is_from_customer = (len(self.turns) - index) % 2 == 1
            values = find_values(turn, previous_turn)
            if is_from_customer and (prompted := find_prompted_value(turn, previous_turn)):
                values = remove_overlaps([prompted, *values])
            mentions = [Mention(value, turn, previous_turn, is_from_customer) for value in values]
            self._mentions[index] = mentions
        return mentions

    @cached_property
    def mentions(self) -> list[Mention]:
        return [m for index in range(len(self.turns)) for m in self.get_turn_mentions(index)]

    @cached_property
    def customer_name(self) -> str | None:
        """The fullest name that the customer gave as their own; None if two names conflict."""
        names = [mention.value.text for mention in self.mentions if mention.is_customer_name()]
        fullest = max(names, key=len, default="")
        tokens = set(split_tokens(fullest))
        return fullest if names and all(tokens.issuperset(split_tokens(n)) for n in names) else None

    @cached_property
    def subject(self) -> Subject:
        """What the customer's turns are about, apart from their values."""
        indices = range(len(self.turns) - 1, -1, -2)
        return Subject(self._remove_values(index) for index in indices)

    def contains_value(self, value: Value) -> bool:
        """Return whether a turn has `value`, ignoring case, spacing and punctuation."""
        if value.kind == "amount":
            return normalize_number(value.text) in self.numbers
        tokens = split_tokens(value.text)
        if value.kind == "name" and value.text[-1] < "\u3400":
            # The verb "mark" in a turn does not make "Mark" a known name.
            return all(
                token in self._name_tokens
                or (token in self._tokens and not lexicon.is_frequent_word(token))
                for token in tokens
                if token not in ("mr", "mrs", "ms", "mx", "miss")
            )
        return self.contains_text(value.text)

    def contains_text(self, text: str) -> bool:
        """Return whether `text` equals a sequence of whole tokens of one turn."""
        joined, boundaries = self._joined_tokens
        key = normalize_value(text)
        start = joined.find(key)
        while start >= 0 and not (start in boundaries and start + len(key) in boundaries):
            start = joined.find(key, start + 1)
        return start >= 0

    @cached_property
    def numbers(self) -> frozenset[str]:
        return frozenset(
            normalize_number(n) for turn in self.turns for n in re.findall(NUMBER, turn)
        )

    @cached_property
    def _tokens(self) -> frozenset[str]:
        return frozenset(token for turn in self.turns for token in split_tokens(turn))

    @cached_property
    def _name_tokens(self) -> frozenset[str]:
        names = (mention.value.text for mention in self.mentions if mention.value.kind == "name")
        return frozenset(token for name in names for token in split_tokens(name))

    @cached_property
    def _joined_tokens(self) -> tuple[str, set[int]]:
        tokens = [token for turn in self.turns for token in (*split_tokens(turn), "\n")]
        return "".join(tokens), set(accumulate(map(len, tokens), initial=0))

    def _remove_values(self, index: int) -> str:
        """Blank the customer's details. Other names and codes may be the product in question."""
        details = [
            mention.value
            for mention in self.get_turn_mentions(index)
            if mention.value.certainty is Certainty.CERTAIN or mention.is_customer_name()
        ]
        return replace_values(self.turns[index], details, keep_offsets=True)
