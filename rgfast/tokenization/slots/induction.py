"""Template induction: a span is a slot where otherwise identical responses disagree on it."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import NamedTuple

from rgfast.tokenization.slots import lexicon
from rgfast.tokenization.slots.detection import find_values
from rgfast.tokenization.slots.english_names import NON_NAME_WORDS
from rgfast.tokenization.slots.identifiers import is_quantity
from rgfast.tokenization.slots.irregular_spans import create_value, is_irregular_token
from rgfast.tokenization.slots.response_sample import (
    ANCHOR_LENGTH,
    BOUNDARY,
    TOKEN,
    ResponseSample,
    get_offsets,
    pad_tokens,
)
from rgfast.tokenization.slots.values import HAN_CHARACTER, Certainty, Value

_MAX_SLOT_TOKENS = 9
_MAX_SIBLINGS = 48
_MAX_RATED_SIBLINGS = 8
_MIN_DISTINCT_FILLERS = 3
_MIN_DISTINCT_WORD_FILLERS = 5
_MIN_FRAME_WORDS = 5  # or Han characters, for a slot whose fillers are all ordinary words
_MIN_TYPING_ERROR_LENGTH = 7  # most shorter names are also one edit from a word
_MAX_TOKEN_FREQUENCY = 0.005  # per response; a more frequent lower-case word is template text
_CONNECTORS = frozenset({",", "and", "of", "the"})
_CLOCK_TIME = re.compile(r"\d\d?(?::\d\d)+")
_PROPER_NOUN_TAGS = ("nr", "ns", "nt", "nz")  # rjieba's person, location, organization and other
_CLAUSE_TAGS = "cdpruvy"  # the initials of its tags for verbs and function words
_VERB_FORM = re.compile("[a-z]{3,}(?:ed|ing|ly)")
_SENTENCE_DELIMITERS = frozenset(".!?;。！？；" + BOUNDARY)
_DELIMITERS = _SENTENCE_DELIMITERS | {"，"}


class _Frame(NamedTuple):
    """A trigram on one side of a slot, and the `terminator` token on the other side."""

    anchor: tuple[str, ...]
    direction: int  # 1 if the slot follows `anchor`, -1 if it precedes it
    terminator: str


class _Slot(NamedTuple):
    """The tokens [start, end), with the kind that the siblings show."""

    start: int
    end: int
    kind: str | None
    certainty: Certainty


class SlotInducer:
    """Aligns a response with its siblings: the responses of `sample` that share a frame with it."""

    def __init__(self, sample: ResponseSample) -> None:
        self._sample = sample
        self._find_siblings = lru_cache(1 << 12)(self._find_siblings_uncached)
        self._rate_frame = lru_cache(1 << 14)(self._rate_frame_uncached)
        self._is_variable = lru_cache(1 << 16)(self._is_variable_uncached)

    def find_slots(self, text: str) -> Iterator[Value]:
        """Yield the spans of `text`, which may overlap, on which its siblings disagree.

        A span is `LIKELY` if the siblings have values there, and `POSSIBLE` if they have words.
        """
        words = TOKEN.findall(text)
        variable = [i for i, word in enumerate(words, ANCHOR_LENGTH) if self._is_variable(word)]
        tokens, variable_set = pad_tokens(words), set(variable)
        keys = self._sample.generalize_tokens(tokens)
        for first in variable:
            for direction in (1, -1):
                anchor = self._select_anchor(keys, first, direction)
                slot = anchor and self._match_slot(tokens, variable_set, first, anchor, direction)
                if slot:
                    span = get_offsets(text, slot.start - ANCHOR_LENGTH, slot.end - ANCHOR_LENGTH)
                    if not is_quantity(text, *span):
                        yield create_value(text, *span, slot.kind)._replace(
                            certainty=slot.certainty
                        )

    def _is_variable_uncached(self, token: str) -> bool:
        folded = token.lower()
        if not token[-1].isalnum() and len(token) == 1:
            return False
        if re.split("['’]", folded)[0] in NON_NAME_WORDS or folded.endswith(("n't", "n’t")):
            return False
        max_count = max(_MAX_SIBLINGS, _MAX_TOKEN_FREQUENCY * self._sample.response_count)
        if _CLOCK_TIME.fullmatch(token) or (
            _VERB_FORM.fullmatch(token)
            and lexicon.is_english_word(token)
            and not lexicon.is_listed_name(token)
        ):
            return False
        if self._sample.get_token_count(folded) > max_count and token.isascii():
            return token.istitle() and lexicon.is_listed_name(folded)
        return not (
            token.islower()
            and len(token) >= _MIN_TYPING_ERROR_LENGTH
            and lexicon.is_typing_error(token)
        )

    def _select_anchor(self, keys: list[str], first: int, direction: int) -> tuple[str, ...] | None:
        """Return the trigram next to `first`, unless it is rare or predicts `keys[first]`."""
        start = first - ANCHOR_LENGTH if direction > 0 else first + 1
        anchor = tuple(keys[start : start + ANCHOR_LENGTH])
        anchor_count = len(self._sample.get_trigram_positions(anchor))
        if anchor_count < _MIN_DISTINCT_FILLERS or not any(map(str.isalnum, anchor)):
            return None
        shifted = tuple(keys[start + direction : start + direction + ANCHOR_LENGTH])
        is_predicted = 2 * len(self._sample.get_trigram_positions(shifted)) > anchor_count
        return None if keys[first] and is_predicted else anchor

    def _match_slot(
        self,
        tokens: list[str],
        variable: set[int],
        first: int,
        anchor: tuple[str, ...],
        direction: int,
    ) -> _Slot | None:
        """Return the longest slot that extends from `first`."""
        slot = None
        for last in range(first, first + direction * _MAX_SLOT_TOKENS, direction):
            if last in variable and tokens[last].isalpha() == tokens[first].isalpha():
                frame = _Frame(anchor, direction, tokens[last + direction])
                start, end = min(first, last), max(first, last) + 1
                slot = self._rate_span(tokens, start, end, frame) or slot
            elif tokens[last] not in _CONNECTORS:
                break
        return slot

    def _rate_span(self, tokens: list[str], start: int, end: int, frame: _Frame) -> _Slot | None:
        """Return None unless `tokens[start:end]` is a slot of `frame`."""
        siblings = self._find_siblings(frame.anchor, frame.direction).get(frame.terminator, [])
        if len(siblings) < _MIN_DISTINCT_FILLERS:
            return None
        fillers = [tuple(self._sample.tokens[left:right]) for left, right in siblings]
        if len(set(fillers)) < _MIN_DISTINCT_FILLERS or any(
            2 * sum(token in filler for filler in fillers) > len(fillers)
            for token in (tokens[start], tokens[end - 1])
        ):
            return None
        if 3 * fillers.count(tuple(tokens[start:end])) > len(fillers):
            return None
        has_values, kind = self._rate_frame(frame)
        if has_values:
            return _Slot(start, end, kind, Certainty.LIKELY)
        if end - start == 1 and len(tokens[start]) == 1:
            return None
        aligned = [
            filler
            for filler, sibling in zip(fillers, siblings, strict=True)
            if self._count_shared_words(tokens, (start, end), sibling) >= _MIN_FRAME_WORDS
        ]
        distinct_count = len({f for f in aligned if self._is_variable(f[0])})
        is_slot = distinct_count >= max(_MIN_DISTINCT_WORD_FILLERS, len(aligned) / 2)
        return _Slot(start, end, None, Certainty.POSSIBLE) if is_slot else None

    def _count_shared_words(
        self, tokens: list[str], span: tuple[int, int], sibling: tuple[int, int]
    ) -> int:
        """Count the distinct equal words around both spans in their sentences."""
        shared: set[str] = set()
        for own, other, step in ((span[0] - 1, sibling[0] - 1, -1), (span[1], sibling[1], 1)):
            while tokens[own] == self._sample.tokens[other] not in _SENTENCE_DELIMITERS:
                shared.add(tokens[own])
                own, other = own + step, other + step
        return sum(token[0].isalnum() for token in shared)

    def _find_siblings_uncached(
        self, anchor: tuple[str, ...], direction: int
    ) -> dict[str, list[tuple[int, int]]]:
        """Map each terminator to the spans between it and `anchor`, one for each dialogue."""
        positions, tokens = self._sample.get_trigram_positions(anchor), self._sample.tokens
        siblings: dict[str, dict[Hashable, tuple[int, int]]] = {}
        for position in positions[:: 1 + len(positions) // _MAX_SIBLINGS]:
            first = position + ANCHOR_LENGTH if direction > 0 else position - 1
            for last in range(first, first + direction * _MAX_SLOT_TOKENS, direction):
                if tokens[last] in _DELIMITERS:
                    break
                spans = siblings.setdefault(tokens[last + direction], {})
                span = min(first, last), max(first, last) + 1
                spans.setdefault(self._sample.get_dialogue(position), span)
        return {terminator: list(spans.values()) for terminator, spans in siblings.items()}

    def _rate_frame_uncached(self, frame: _Frame) -> tuple[bool, str | None]:
        """Return whether half of the fillers of `frame` are values, and their commonest kind."""
        siblings = self._find_siblings(frame.anchor, frame.direction)[frame.terminator]
        siblings = siblings[:: 1 + (len(siblings) - 1) // _MAX_RATED_SIBLINGS]
        kinds: Counter[str | None] = Counter()
        candidates = [span for span in siblings if not self._has_plain_word(*span)]
        min_count = max(_MIN_DISTINCT_FILLERS, len(siblings) / 2)
        if len(candidates) < min_count:
            return False, None
        for text, start, end in (self._sample.get_span(*span) for span in candidates):
            covering = [v for v in _find_likely_values(text) if v.start <= start and end <= v.end]
            if covering or _has_value_shape(text[start:end]):
                kinds[covering[0].kind if covering else None] += 1
        kind = max(filter(None, kinds), key=kinds.__getitem__, default=None)
        return kinds.total() >= min_count, kind if 3 * kinds[kind] >= kinds.total() else None

    def _has_plain_word(self, start: int, end: int) -> bool:
        """Return whether a span of the sample begins or ends with a word that no value has."""
        return any(
            token in NON_NAME_WORDS
            or (lexicon.is_frequent_word(token) and not lexicon.is_listed_name(token))
            for token in (self._sample.tokens[start], self._sample.tokens[end - 1])
        )


@lru_cache(maxsize=1 << 12)
def _find_likely_values(text: str) -> list[Value]:
    return [value for value in find_values(text) if value.certainty > Certainty.POSSIBLE]


def _has_value_shape(span: str) -> bool:
    """Return whether every word of `span` is irregular, or is part of a proper noun."""
    if HAN_CHARACTER.match(span):
        return _is_chinese_proper_noun(span)
    words = [word for word in TOKEN.findall(span) if word not in _CONNECTORS]
    return bool(words) and all(
        is_irregular_token(word)
        or lexicon.classify_word(word.lower()) is lexicon.WordClass.GIVEN_NAME
        or (len(words) > 1 and word.istitle() and word.lower() not in lexicon.FUNCTION_WORDS)
        for word in words
    )


def _is_chinese_proper_noun(span: str) -> bool:
    tags = [tag for _, tag in lexicon.tag_chinese_words(span)]
    has_proper_noun = any(tag.startswith(_PROPER_NOUN_TAGS) for tag in tags)
    return len(span) > 1 and has_proper_noun and not any(tag[0] in _CLAUSE_TAGS for tag in tags)
