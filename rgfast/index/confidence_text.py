"""The text analysis behind the confidence: which parts of a turn can indicate its topic."""

import re

from rgfast.index.confidence_background import FUNCTION_WORD_PROBABILITIES
from rgfast.index.tokens import Tokenizer, words

MAX_FOLLOW_UP_WORD_COUNT = 4

_NAME = r"[^\W\d_][\w'’-]{0,30}"
# A greeting, then "I am Tom.", "my name is Jane Doe and", "Tom here," or "我叫李娜，".
_INTRODUCTION = re.compile(
    rf"""^\s*(?:(?:(?:hi|hello|hey)(?:\ there)?\b|good\ (?:morning|afternoon|evening)|[你您]好)\W*)?
    (?:(?:(?:my\ name(?:\ is|['’]s)|i\ am|i['’]?m|this\ is)(?:\ {_NAME}){{1,3}}?
         |{_NAME}(?:\ {_NAME})?\ here
         |我[叫是]\w{{1,4}})
       (?:\s*[,.!;，。！]|\ and\b|$))?""",
    re.IGNORECASE | re.VERBOSE,
)
_EMAIL_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w.-]+", re.ASCII)
_CODE_OR_CAPITALIZED_WORD = re.compile(r"\b(?:[^\W\d]*\d\w*|[A-Z][a-z]+)")
_QUESTION_MARK = re.compile("[?？]")
_REQUEST = re.compile(r"[?？请吗]|\b(?:please|need|name)\b", re.IGNORECASE)
_DIGIT = re.compile(r"\d")


def extract_terms(text: str, tokenizer: Tokenizer) -> set[str]:
    """Return the distinct words of `text` in the singular, without e-mail addresses and codes."""
    tokens = tokenizer(_EMAIL_ADDRESS.sub(" ", text) if "@" in text else text)
    return {
        _remove_plural_suffix(token) if token.endswith("s") else token
        for token in tokens
        if token.isalpha() or not _DIGIT.search(token)
    }


def remove_introduction(text: str) -> str:
    """Return `text` without a leading greeting and self-introduction."""
    return _INTRODUCTION.sub("", text)


def is_follow_up(text: str, previous_turn: str) -> bool:
    """Return whether `text` continues a conversation with no topic of its own, like "ok" or a name.

    Apart from values, it has only a few words. They may be content words, such as a name in lower
    case, only if `previous_turn` requests something.
    """
    remaining_words = words(_remove_values(text))
    if _QUESTION_MARK.search(text) or len(remaining_words) > MAX_FOLLOW_UP_WORD_COUNT:
        return False
    has_content_word = any(word not in FUNCTION_WORD_PROBABILITIES for word in remaining_words)
    return not has_content_word or bool(_REQUEST.search(previous_turn))


def _remove_values(text: str) -> str:
    """Return `text` without e-mail addresses, codes and capitalized content words."""
    return _CODE_OR_CAPITALIZED_WORD.sub(
        lambda match: match[0] if match[0].lower() in FUNCTION_WORD_PROBABILITIES else " ",
        _EMAIL_ADDRESS.sub(" ", text),
    )


def _remove_plural_suffix(word: str) -> str:
    stem = word[:-1]
    is_function_word = word in FUNCTION_WORD_PROBABILITIES or stem in FUNCTION_WORD_PROBABILITIES
    return word if is_function_word or len(stem) < 3 or stem.endswith("s") else stem
