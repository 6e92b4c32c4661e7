"""Runs the detectors over one turn."""

import re
from collections.abc import Iterable
from functools import lru_cache

from rgfast.tokenization.slots import lexicon
from rgfast.tokenization.slots.addresses import (
    find_addresses,
    find_chinese_addresses,
    find_labelled_addresses,
)
from rgfast.tokenization.slots.amounts import find_amounts
from rgfast.tokenization.slots.chinese_names import find_chinese_names
from rgfast.tokenization.slots.contacts import find_emails, find_links, find_phone_numbers
from rgfast.tokenization.slots.english_names import can_begin_name, find_english_names
from rgfast.tokenization.slots.identifiers import (
    find_birth_dates,
    find_codes,
    find_labelled_secrets,
    find_quoted_secrets,
)
from rgfast.tokenization.slots.values import (
    BLANK,
    HAN_CHARACTER,
    MAX_ANALYZED_LENGTH,
    PLACEHOLDER,
    Value,
    remove_overlaps,
    replace_values,
)

# Cheap necessary conditions, which let most turns skip most detectors.
_DIGIT = re.compile(r"\d")
_LATIN_TOKEN = re.compile(r"[a-z_]{4,}")
_LATIN_LETTERS = re.compile(r"[A-Za-z]{2}")
_CONTRACTION = re.compile(r"(?:['’](?:s|m|d|re|ve|ll)|n['’]t)$")
_FREE_PLACEHOLDER = re.compile(f"(?<![a-z0-9]){PLACEHOLDER.pattern}", PLACEHOLDER.flags)
_EMAIL_HINT = re.compile(r"[@＠]|\(at\)|\[at\]| dot ")
_SECRET_HINT = re.compile(
    r"pass|pw|pin\b|otp|cv[vc]|credential|secur|secret|answer|maiden|memorable|code|user|log-?in"
    r"|screen|handle"
    r"|account name|gamertag|in as|sign-in|registered|in with|[密口验校安用登昵微]"
)


def find_values(text: str, previous_turn: str = "") -> list[Value]:
    """Return the disjoint values of `text` in order. `previous_turn` may say what a code is.

    Text beyond `MAX_ANALYZED_LENGTH` is ignored, so pass a response through `truncate_response`.
    """
    text = text[:MAX_ANALYZED_LENGTH]
    values: list[Value] = []
    if all(map(_is_plain_token, text.split())) and " in as " not in text:
        return values
    if "[" in text:
        text = _FREE_PLACEHOLDER.sub(lambda match: BLANK * len(match[0]), text)

    def add_values(candidates: Iterable[Value]) -> None:
        nonlocal text
        if disjoint := remove_overlaps(candidates):
            values.extend(disjoint)
            text = replace_values(text, disjoint, keep_offsets=True)

    folded = text.lower()
    has_digit = _DIGIT.search(text)
    has_han = not text.isascii() and HAN_CHARACTER.search(text)
    tokens = _LATIN_TOKEN.findall(folded)
    if "/" in text or "www." in folded:
        add_values(find_links(text))
    if _SECRET_HINT.search(folded):
        add_values(value for value in find_labelled_secrets(text) if not _is_email(value))
        add_values(find_quoted_secrets(text))
    if _EMAIL_HINT.search(folded):
        add_values(find_emails(text))
    if has_han:
        add_values(find_chinese_addresses(text))
    if "address" in folded:
        add_values(find_labelled_addresses(text))
    if has_digit:
        for detect in (find_birth_dates, find_addresses, find_phone_numbers, find_amounts):
            add_values(detect(text))
    if has_digit or not lexicon.load_english_words().issuperset(tokens):
        add_values(find_codes(text, previous_turn))
    if has_han:
        add_values(find_chinese_names(text))
    if not has_han or _LATIN_LETTERS.search(text):
        add_values(find_english_names(text))
    return sorted(values)


@lru_cache(maxsize=1 << 16)
def _is_plain_token(token: str) -> bool:
    """Return whether `token` is a dictionary word that is neither a value nor a cue for one."""
    word = _CONTRACTION.sub("", token.rstrip(".,!?"))
    folded = word.lower()
    if not lexicon.is_english_word(folded) or _SECRET_HINT.search(folded) or folded == "dot":
        return False
    return not can_begin_name(word) and (not word.isupper() or len(word) < 4)


def _is_email(value: Value) -> bool:
    return value.kind == "username" and "@" in value.text
