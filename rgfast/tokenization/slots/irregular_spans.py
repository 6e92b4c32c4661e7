"""Default-deny: the spans of a response that are not ordinary words or ordinary numbers."""

import re
from collections.abc import Iterator
from functools import lru_cache

from rgfast.tokenization.slots import lexicon
from rgfast.tokenization.slots.amounts import NUMBER
from rgfast.tokenization.slots.english_names import NON_NAME_WORDS
from rgfast.tokenization.slots.identifiers import is_quantity
from rgfast.tokenization.slots.lexicon import WordClass
from rgfast.tokenization.slots.noun_context import is_noun_context, is_product_context
from rgfast.tokenization.slots.response_sample import TOKEN
from rgfast.tokenization.slots.values import CURRENCY_SIGNS, Certainty, Value, get_left_context

_AMOUNT_SHAPE = re.compile(rf"[{CURRENCY_SIGNS}].*|\d{{1,3}}|[\d,]+[.,]\d+")
_ROUND_NUMBER = re.compile(r"[1-9]\d?,?0?00(?:,?000)*|(?:19|20)\d\d|\d\d?(?:\.\d)?|\d\d?(?::\d\d)+")
_PRICE_ENDINGS = "059"
_ODD_CENTS = re.compile(r"\d\d\.(?![0459]9|[05]0|[279]5)\d\d$")
_DIGIT_GROUPS = re.compile(r"\d(?:-\d){3,}")
_BIRTH_DATE_SHAPE = re.compile(
    r"\b(?:\d\d?(?:st|nd|rd|th)? [A-Z][a-z]{2,8}|[A-Z][a-z]{2,8} \d\d?(?:st|nd|rd|th)?,) "
    r"(?:19\d|200)\d\b"
)
_CAPITALIZED_WORD = r"[A-Z][a-z]{1,24}+(?![\w-])"
_CAPITALIZED_PHRASE = re.compile(
    rf"(?<![\w'’-]){_CAPITALIZED_WORD}(?:,? {_CAPITALIZED_WORD}){{0,5}}+"
)
_CLITIC = re.compile(r"(?:['’](?:s|m|d|re|ve|ll)|n['’]t)$")
_LOCATIVE = re.compile(r"\b(?:at|outside) $")
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n]|[-–—] )\W*$")
_NON_PROPER_WORDS = NON_NAME_WORDS | lexicon.CALENDAR_WORDS
_DOMAIN_NAME = re.compile(r"[a-z.-]+\.(?:com|org|net|gov|edu|io|co|uk|cn|example)(?:/[a-z/-]*)?")
_MIN_OPAQUE_LENGTH = 5  # one less in upper case


def find_irregular_spans(text: str) -> Iterator[Value]:
    """Yield spans, which may overlap, that are private unless the corpus supports them."""
    words: list[Value] = []
    for match in TOKEN.finditer(text):
        if is_irregular_token(match[0]):
            has_digit = any(map(str.isdigit, match[0]))
            if _is_explained(text, match, has_digit):
                continue
            if has_digit:
                yield create_value(text, *match.span())
            else:
                words.append(create_value(text, *match.span()))
    for match in _BIRTH_DATE_SHAPE.finditer(text):
        yield Value.from_match(match, "code", Certainty.LIKELY)
    words += _find_proper_nouns(text)
    # The word tables are English, so every word of another language would be irregular.
    if words and lexicon.is_english_text(re.findall(r"[^\W\d]+", text)):
        yield from words


def create_value(text: str, start: int, end: int, kind: str | None = None) -> Value:
    """Return `text[start:end]` as a value. `kind` defaults to the one that its shape suggests."""
    span = text[start:end]
    if kind is None:
        if _AMOUNT_SHAPE.fullmatch(span):
            kind = "amount"
        elif span.istitle() and not any(map(str.isdigit, span)):
            kind = "address" if "," in span and span.count(" ") > 1 else "name"
        else:
            kind = "code"
    return Value(start, end, span, kind, Certainty.LIKELY)


@lru_cache(maxsize=1 << 16)
def is_irregular_token(token: str) -> bool:
    """Return whether `token` is not a word, a misspelling, a known term or a round number."""
    if any(map(str.isdigit, token)):
        if token[0] in CURRENCY_SIGNS:
            return (len(token) > 3 and token[-1] not in _PRICE_ENDINGS) or bool(
                _ODD_CENTS.search(token)
            )
        return len(token) > 2 and not _ROUND_NUMBER.fullmatch(token)
    word = _CLITIC.sub("", token.lower())
    if _DOMAIN_NAME.fullmatch(word):
        return False
    if (
        len(word) + token.isupper() < _MIN_OPAQUE_LENGTH
        or not word.isascii()
        or word in lexicon.load_word_counts()
    ):
        return False
    if "_" in word.strip("_"):
        return True
    if "/" in word or "'" in word:
        return any(map(is_irregular_token, re.split("[/']", word)))
    parts = re.findall("[a-z]+", word)
    if len(parts) > 2 and lexicon.FUNCTION_WORDS.isdisjoint(parts) and min(map(len, parts)) > 3:
        return True  # a passphrase
    if len(parts) > 1:
        return any(len(part) > 2 and not _is_known_word(part) for part in parts)
    return not _is_known_word(word) and not lexicon.is_typing_error(word)


def _is_known_word(word: str) -> bool:
    return any(map(lexicon.is_listed_term, (word, word + "g"))) or lexicon.is_inflected_word(word)


def _is_explained(text: str, match: re.Match[str], has_digit: bool) -> bool:
    """Return whether the token is a quantity, or the name of a product or a location."""
    token = match[0]
    if re.fullmatch(NUMBER, token) or (has_digit and not _DIGIT_GROUPS.fullmatch(token)):
        is_model_number = re.search(
            r"[a-z,] [A-Z][a-z]\w* $", get_left_context(text, match.start())
        )
        if is_quantity(text, *match.span()) or (is_model_number and token.isdigit()):
            return True
    if token.istitle() and token.isalpha():
        return is_noun_context(text, *match.span())
    return token[0].isalpha() and token != token.lower() and is_product_context(text, *match.span())


def _find_proper_nouns(text: str) -> Iterator[Value]:
    """Yield capitalized phrases that begin no sentence, or have several words."""
    for match in _CAPITALIZED_PHRASE.finditer(text):
        start, end = match.span()
        words = list(re.finditer(r"\w+", match[0]))
        if _SENTENCE_START.search(text[max(0, start - 6) : start]) and (
            len(words) == 1
            or match[0][words[0].end()] == ","
            or _is_plain_word(words[0][0].lower())
        ):
            del words[0]
        words = [word for word in words if word[0].lower() not in _NON_PROPER_WORDS]
        if not words:
            continue
        start, end = start + words[0].start(), start + words[-1].end()
        folded = [word[0].lower() for word in words]
        if text[start:end].lower() in lexicon.load_locations():
            continue
        if len(words) == 1:
            is_suspect = _may_be_name(folded[0])
        else:
            is_suspect = any(not lexicon.is_frequent_word(w) or _may_be_name(w) for w in folded)
        if len(words) > 1 and _LOCATIVE.search(get_left_context(text, match.start())):
            yield create_value(text, start, end, "address")
        elif is_suspect and not is_noun_context(text, start, end):
            yield create_value(text, start, end)


def _is_plain_word(word: str) -> bool:
    return lexicon.is_frequent_word(word) and word not in lexicon.load_international_names("en_")[0]


def _may_be_name(word: str) -> bool:
    return lexicon.is_listed_name(word) or (
        lexicon.classify_word(word) is WordClass.UNKNOWN and not lexicon.is_listed_term(word)
    )
