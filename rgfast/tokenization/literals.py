"""Literals: numbers, codes, URLs, addresses and placeholders, which a reply copies verbatim."""

import re

import numpy as np

from rgfast.tokenization.sequences import MaskArray
from rgfast.tokenization.slots import SLOT_KINDS
from rgfast.tokenization.wordpiece import WordPieceTokenizer

_LETTER = r"[^\W_\u2e80-\ua4cf\uf900-\ufaff]"  # or digit, of a script that uses spaces
_STREET = r"(?: [A-Z][a-z]{1,20}){1,3} (?:Street|St|Road|Rd|Avenue|Ave|Lane|Drive|Square|Way)\b"
# "One" and 一 are left out: they are mostly pronouns, articles or parts of other words.
_NUMBER_WORDS = (
    "two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen"
    "|seventeen|eighteen|nineteen|twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety|hundred"
    "|thousand|million"
)
_HAN_DIGITS = "两二三四五六七八九十百千万"
_SPELLED_NUMBER = rf"\b(?i:{_NUMBER_WORDS})\b|[{_HAN_DIGITS}]"
_CANDIDATE = re.compile(
    rf"\[(?:{'|'.join(SLOT_KINDS)})\]"
    rf"|[一{_HAN_DIGITS}]+"
    r"|(?:https?://|www\.)[!-~]*[A-Za-z0-9/=#]"  # a URL
    rf"|(?<!{_LETTER})(?:\+\d{{1,3}} )?(?:\(\d{{2,5}}\)|\+?\d{{2,5}})(?:[ -]\d{{2,8}}){{1,4}}"
    rf"(?![-.,:/]?{_LETTER})"  # a telephone or card number in groups
    rf"|\d{{1,5}}[A-Za-z]?{_STREET}"
    rf"|[$€£¥#+]?{_LETTER}+(?:(?:[-.:/_@+]|(?<=\d),(?=\d)){_LETTER}+)*%?"
)
_MARKER = re.compile(rf"{_SPELLED_NUMBER}|\d|@|^\[|://|^www\.|\.(?:com|org|net|edu|gov|io)\b")
# Matches every literal, and few other sentences.
_PREFILTER = re.compile(rf"[\d@/\[]|\.\w|{_SPELLED_NUMBER}")
_MARKER_TOKENS = {*"[]@$€£¥", "http", "https", "www", "com", "org", "edu", "gov", "io"}
_MARKER_TOKENS |= {*_NUMBER_WORDS.split("|"), *_HAN_DIGITS}


def find_literals(text: str) -> list[str]:
    if not _PREFILTER.search(text):
        return []
    return [match for match in _CANDIDATE.findall(text) if _MARKER.search(match)]


def mask_literals(text: str) -> str:
    """Replace each literal in `text` with "0"."""
    if not _PREFILTER.search(text):
        return text
    return _CANDIDATE.sub(lambda match: "0" if _MARKER.search(match[0]) else match[0], text)


def build_literal_mask(tokenizer: WordPieceTokenizer) -> MaskArray:
    """Return [V]: the tokens that a reply may contain only as part of a literal."""
    has_digit = re.compile(r"\d").search
    return np.array([t.lower() in _MARKER_TOKENS or bool(has_digit(t)) for t in tokenizer.tokens])
