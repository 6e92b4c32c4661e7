"""The record of a detected value, and the text operations that every detector shares."""

import re
import unicodedata
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

SLOT_KINDS = ("name", "email", "phone", "address", "code", "username", "password", "amount", "link")
# A Markdown link such as [email](mailto:...) is not a placeholder.
PLACEHOLDER = re.compile(rf"\[ ?({'|'.join(SLOT_KINDS)}) ?\](?!\((?:http|mailto|/))", re.I | re.A)
HAN = "\u3400-\u9fff"
HAN_CHARACTER = re.compile(f"[{HAN}]")
LATIN = "A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ"
BLANK = "\ufffc"  # overwrites a detected value, so that later detectors skip it
MAX_ANALYZED_LENGTH = 5_000  # characters of one turn; bounds the time of detection
CURRENCY_SIGNS = "$€£¥"
CONTEXT_LENGTH = 80  # cues are matched in a window of this size, which keeps detection linear

_TOKEN = re.compile(rf"[{HAN}]|[^\W_{HAN}]+")
_SENTENCE_END = re.compile(r"(?<!\b[MD]r)(?<!\bMs)(?<!\bMrs)(?<!\b[Nn]o)[.!?]\s|[。！？；\n]")


class Certainty(IntEnum):
    """How much the text alone shows that a span is a value of its kind."""

    POSSIBLE = 0  # a value only if the corpus confirms it
    LIKELY = 1  # a value unless the corpus uses it as a product, brand or location
    CERTAIN = 2


class Value(NamedTuple):
    """`text` is the span [start, end) of its source, and `kind` is one of `SLOT_KINDS`."""

    start: int
    end: int
    text: str
    kind: str
    certainty: Certainty = Certainty.CERTAIN

    @classmethod
    def from_match(
        cls, match: re.Match[str], kind: str, certainty: Certainty = Certainty.CERTAIN
    ) -> "Value":
        """Take the group named `value` if the pattern has one, and else the whole match."""
        group = "value" if "value" in match.re.groupindex else 0
        return cls(*match.span(group), match[group], kind, certainty)


def split_tokens(text: str) -> list[str]:
    """Return the case-folded alphanumeric runs of `text`. Each Han character is one token."""
    return _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())


def normalize_value(text: str) -> str:
    """Return a comparison key, which is equal for `#AB-12` and `ab 12`."""
    return "".join(split_tokens(text))


def get_left_context(text: str, position: int) -> str:
    return text[max(0, position - CONTEXT_LENGTH) : position]


def get_right_context(text: str, position: int) -> str:
    return text[position : position + CONTEXT_LENGTH]


def split_sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text)


def get_sentence_context(text: str, start: int, end: int) -> tuple[str, str]:
    """Return the parts of the enclosing sentence before `start` and after `end`."""
    left, right = get_left_context(text, start), get_right_context(text, end)
    return split_sentences(left)[-1], split_sentences(right)[0]


def truncate_response(text: str) -> str:
    """Replace the part of `text` that is too long to analyze by an ellipsis."""
    if len(text) <= MAX_ANALYZED_LENGTH:
        return text
    head = text[: MAX_ANALYZED_LENGTH - 1]
    # End at a sentence boundary, since a fragment of a value may be undetectable.
    return head[: max((match.end() for match in _SENTENCE_END.finditer(head)), default=0)] + "…"


def remove_overlaps(values: Iterable[Value]) -> list[Value]:
    """Sort `values` by position. Of two that overlap, keep the earlier, then the longer."""
    disjoint: list[Value] = []
    for value in sorted(values, key=lambda value: (value.start, -value.end, -value.certainty)):
        if not disjoint or value.start >= disjoint[-1].end:
            disjoint.append(value)
    return disjoint


def replace_values(text: str, values: Iterable[Value], *, keep_offsets: bool = False) -> str:
    """Replace sorted, disjoint `values` by placeholders, or by `BLANK`s of the same length."""
    parts, position = [], 0
    for value in values:
        replacement = BLANK * (value.end - value.start) if keep_offsets else f"[{value.kind}]"
        parts += [text[position : value.start], replacement]
        position = value.end
    return "".join(parts) + text[position:]
