"""Codes, usernames and passwords: by their shape, or by the label that introduces them."""

import re
from collections.abc import Iterator

from rgfast.tokenization.slots import lexicon
from rgfast.tokenization.slots.labels import LABEL, find_labels, find_sentence_label, infer_label
from rgfast.tokenization.slots.noun_context import is_noun_context
from rgfast.tokenization.slots.values import (
    BLANK,
    HAN,
    Certainty,
    Value,
    get_left_context,
    get_right_context,
    get_sentence_context,
)

SECRET_LABELS = ("password", "username")  # each is also a slot kind
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])[A-Za-z0-9０-９]++(?:(?:[-_./]|[!@#$%^&*+=~]{1,3})[A-Za-z0-9]++)*+"
    r"(?:[@#$^&*+=~]++!?|!(?=[.,，。]))?"
)
_UNITS = (
    "st|nd|rd|th|s|am|pm|h|hrs?|mins?|[kmgt]b|[kmg]bps|[kmg]?hz|mah|k?wh?|v|[mck]?m|[mk]?g|m?l|oz"
    "|lbs?"
    "|ft|in|inch|p|k|x|mp|rpm|dpi|fps|btu|pcs|pack|days?|weeks?|months?|years?|hours?"
)
_QUANTITY = re.compile(
    rf"(?:\d{{1,5}}(?:\.\d{{1,3}})?(?:{_UNITS})?[-/x])*+\d{{1,5}}(?:\.\d{{1,3}})?(?:{_UNITS})"
    r"|\d{1,4}(?:[-/.x]\d{1,4}){1,2}|\d{1,4}(?:-\d{1,4})?(?:-[a-z]{2,12}){1,3}"
    r"|v\d{1,3}(?:\.\d{1,4}){1,3}"
    r"|[1-9]\d{0,2}0{3,}|[a-z]{3,12}/\d{1,3}|covid-?19",
    re.I,
)
_UNIT_AFTER = re.compile(
    rf" ?(?:%|(?:{_UNITS}|business|working|items?|miles|digits?|characters?)\b(?<! in)"
    r"|(?:kilo|milli|centi)?(?:gram|met[er]{2}|lit[er]{2}|watt)s?\b|(?:calories|feet|inches|pages|pieces"
    r"|minutes|seconds|units)\b|[年月日天个件位次人万克米层分])",
    re.I,
)
_ADJACENT_LABEL = re.compile(
    r"(?: (?:number|no\.?|id|code|is|was|in|with|now|to))*+[ :#：是为号]{0,4}", re.I
)
_CONNECTOR = re.compile(
    r"(?:[ ,][^.!?:\n]{0,40}?)??(?P<link> ?[:=：]| (?:is|was|to|as|be|reads)\b(?: now)?:?"
    r"| [-–—](?= )) ?"
    rf"|[{HAN}]{{0,6}}?[是为成：:]{{1,2}} ?",
    re.I,
)
_GAP = re.compile(r"(?:,? |['’]s )?(?=[A-Za-z0-9\"“])")
_QUOTED = re.compile(r"(?<![A-Za-z])[\"“'‘`「](?P<value>[^\"”'’`」\n]{3,40})[\"”'’`」]")
_USER_INTERFACE = re.compile(
    r"\b(?:click|select|tap|choose|press|under|go to|button|link|tab|menu)|点击|选择", re.I
)
_SECRET = re.compile(rf"[^\s,;，。；！？、{HAN}{BLANK}]{{3,64}}+|[{HAN}]{{2,8}}(?=[，。！；]|$)")
_PHRASE = re.compile(
    r"[A-Za-z]{2,20}+(?: [A-Za-z]{2,20}+){0,4}?"
    r"(?=[.,;!)，。；！]|$|\s[-–—(]|\n| (?:and|but|so|for|please|now|until|you|if)\b"
    r"| [A-Z][a-z]{0,9} [a-z])"
)
_ASSIGNMENT = re.compile(r"\b(?:re)?set\b|\b(?:changed?|updated?|switched)\b", re.I)
_INSTRUCTION = re.compile(
    r"(?:\b(?:use|try|enter|type|with|it['’]?s|it is|to|is)|:) [\"“']?$|[用是为：]$|输入$", re.I
)
# Words that describe a credential, as in "your password is incorrect".
_PREDICATE = re.compile(
    r"\w+(?:ed|ing|ly|[ai]ble|ive|ous)|(?:in)?(?:correct|valid|secure)|wrong|right|weak|strong|safe"
    r"|ready|reset|set|sent|fine|good|bad|long|short|new|old|case|private|secret|unique|blank|empty"
    r"|lost|forgotten|stolen|hidden|shown|unknown|mandatory|optional|necessary|important|easy"
    r"|simple"
    r"|temporary|different|confidential|personal|continue|proceed|log|login|sign|access|help|work"
    r"|verify|confirm|default|email|phone|name|zip|password|username|pin|address|account|full|first"
    r"|click|open|use|visit|enter|select|four|six|eight|online|today|yesterday|free|https?|www",
    re.I,
)
_BIRTH_DATE = re.compile(
    r"(?:\b(?:birth(?:day|date)?|born|dob)\b|生日"
    r"|出生日期)[^.!?\d]{0,24}?(?P<value>\d{1,4}[-/.年]\d\d?[-/.月]\d{1,4}日?"
    r"|(?:\d\d?(?:st|nd|rd|th)? [a-z]{3,9}|[a-z]{3,9} \d\d?(?:st|nd|rd|th)?),? \d{4})",
    re.I,
)
_CHINESE_PREDICATE = re.compile("[的了吗不错对什多您你我请已位]|正确|安全|有效|必[须填]|手机|邮箱")


def get_kind(label: str | None) -> str:
    return label if label in (*SECRET_LABELS, "phone") else "code"


def is_opaque(token: str) -> bool:
    """Return whether `token` is neither an English word nor a misspelling of one."""
    if not token.replace("-", "").replace("'", "").replace("’", "").replace("/", "").isalpha():
        return not _QUANTITY.fullmatch(token)
    parts = re.split("[-'’/]", token.lower())
    if len(parts) > 2 and "-" in token and lexicon.FUNCTION_WORDS.isdisjoint(parts):
        return True  # a passphrase
    return not all(
        lexicon.get_word_count(part) or lexicon.is_misspelling(part) or len(part) < 3
        for part in parts
    )


def is_quantity(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` has a unit, is a date or a range, or identifies a model."""
    token = re.sub(r":\d\d", "", text[start:end])
    is_decimal = re.fullmatch(r"\d+\.\d\d", token)
    return bool(
        (not is_decimal and len(token) < 32 and _QUANTITY.fullmatch(token))
        or (token[-1].isdigit() and _UNIT_AFTER.match(text, end))
        or _find_adjacent_label(text, start) == "product"
    )


def is_secret_phrase(phrase: str) -> bool:
    """Return whether the dictionary words of `phrase` could be a password or a security answer."""
    words = phrase.lower().split()
    is_description = not words or (_PREDICATE.fullmatch(words[0]) and len(words) < 4)
    return not is_description and lexicon.FUNCTION_WORDS.isdisjoint(words)


def find_labelled_secrets(text: str) -> Iterator[Value]:
    """Yield what follows "password is", "username:" and the like, whatever its shape."""
    for label in LABEL.finditer(text):
        if label.lastgroup in SECRET_LABELS and (span := _match_labelled_secret(text, label)):
            yield Value(*span, text[span[0] : span[1]], get_kind(label.lastgroup))


def _match_labelled_secret(text: str, label: re.Match[str]) -> tuple[int, int] | None:
    noun, gap = label[0].lower(), _GAP.match(text, label.end())
    if gap and (span := _match_secret(text, gap.end(), allow_words=noun.endswith(" as"))):
        return span
    connector = _CONNECTOR.match(text, label.end())
    if not connector or LABEL.search(connector[0].replace("account", "")):
        return None
    # In "reset your password to continue" and "we handle it as usual", a word is no secret.
    is_assigned = _ASSIGNMENT.search(get_left_context(text, connector.end()))
    is_infinitive = connector[0].endswith((" to ", " as ")) and not is_assigned
    is_verb = noun in ("handle", "login", "log-in") and len(connector[0]) > 4
    return _match_secret(text, connector.end(), allow_words=not (is_infinitive or is_verb))


def find_quoted_secrets(text: str) -> Iterator[Value]:
    """Yield a quoted string in a sentence about a password, unless it names a button or a link."""
    for match in _QUOTED.finditer(text):
        left, right = get_sentence_context(text, *match.span())
        is_secret = "password" in find_labels(left + " " + right) and not LABEL.search(match[0])
        if (
            is_secret
            and not _USER_INTERFACE.search(left + "|" + right)
            and is_secret_phrase(match["value"])
        ):
            yield Value.from_match(match, "password")


def _match_secret(text: str, position: int, *, allow_words: bool) -> tuple[int, int] | None:
    if allow_words and (quoted := _QUOTED.match(text, position)):
        return quoted.span("value")
    match = _SECRET.match(text, position)
    if not match:
        return None
    token = match[0].rstrip(".?:)\"'”")
    if token.endswith("!") and token[:-1].isalpha():
        token = token[:-1]
    end = position + len(token)
    if len(token) < 2 or _UNIT_AFTER.match(text, end) or not any(map(str.isalnum, token)):
        return None
    if "\u3400" <= token[0] <= "\u9fff":
        return (position, end) if allow_words and not _CHINESE_PREDICATE.search(token) else None
    if token.isdigit() or (is_opaque(token.lstrip("(\"'“")) and not _PREDICATE.fullmatch(token)):
        return position, end
    phrase = _PHRASE.match(text, position)
    return phrase.span() if allow_words and phrase and is_secret_phrase(phrase[0]) else None


def find_birth_dates(text: str) -> Iterator[Value]:
    """Yield dates of birth as codes, since they serve as proof of identity."""
    return (Value.from_match(match, "code") for match in _BIRTH_DATE.finditer(text))


def find_codes(text: str, previous_turn: str) -> Iterator[Value]:
    """Yield the tokens that have the shape of an identifier. Their label gives the kind."""
    for match in _TOKEN.finditer(text):
        token = match[0]
        if len(token) < 3 or (token.isalpha() and lexicon.is_english_word(token.lower())):
            continue
        if any(map(str.isdigit, token)):
            certainty = _rate_numbered_token(text, match)
        else:
            certainty = _rate_alphabetic_token(text, match, previous_turn)
        if certainty is not None:
            label = infer_label(text, *match.span(), previous_turn)
            kind = (
                get_kind(label)
                if label != "phone" or (token.isdigit() and 6 < len(token) < 14)
                else "code"
            )
            yield Value.from_match(match, kind, certainty)


def _find_adjacent_label(text: str, start: int) -> str | None:
    left = get_left_context(text, start)
    labels = [
        match for match in LABEL.finditer(left) if _ADJACENT_LABEL.fullmatch(left, match.end())
    ]
    return labels[0].lastgroup if labels else None


def _rate_numbered_token(text: str, match: re.Match[str]) -> Certainty | None:
    token, (start, end) = match[0], match.span()
    label = _find_adjacent_label(text, start)
    if label == "product" or (token.isdigit() and _UNIT_AFTER.match(text, end)):
        return None
    has_quantity_shape = len(token) < 32 and _QUANTITY.fullmatch(token)
    if (label and label != "phone") or text[start - 1 : start] in ("#", "*"):
        is_range = has_quantity_shape and (len(token) < 8 or not token.replace("-", "").isdigit())
        return None if is_range and not token.isdigit() else Certainty.CERTAIN
    if has_quantity_shape:
        return None
    if len(token) < 5 and not re.fullmatch(r"[a-z]{3}\d", token):
        is_year = token.isdigit() and token[:2] in ("19", "20") and text[start - 1 : start] != "("
        label = find_sentence_label(text, start, end)
        if label is None and "password" in find_labels(get_sentence_context(text, start, end)[1]):
            label = "password"
        is_short_code = label in (*SECRET_LABELS, "postcode", "promotion", "reference", "card")
        return Certainty.LIKELY if is_short_code and len(token) > 3 and not is_year else None
    digit_count = sum(map(str.isdigit, token))
    is_labelled_after = LABEL.match(get_right_context(text, end).lstrip())
    if digit_count < 6 and not is_labelled_after and is_noun_context(text, start, end):
        return Certainty.POSSIBLE
    return Certainty.LIKELY


def _rate_alphabetic_token(text: str, match: re.Match[str], previous_turn: str) -> Certainty | None:
    token, (start, end) = match[0], match.span()
    if (
        len(token) < 5
        or LABEL.fullmatch(token)
        or not is_opaque(token.upper() if token.isupper() else token)
    ):
        return Certainty.CERTAIN if _is_upper_case_code(text, match) else None
    if "_" in token and token.islower():
        return Certainty.LIKELY
    is_english = lexicon.is_english_text(
        re.findall("[A-Za-z]+", " ".join(get_sentence_context(text, start, end)))
    )
    if (
        token.isalpha()
        and not token.istitle()
        and not token.isupper()
        and is_english
        and lexicon.is_random_string(token)
    ):
        return Certainty.LIKELY
    label = infer_label(text, start, end, previous_turn)
    if label is None and "password" in find_labels(get_right_context(text, end)):
        label = "password"
    if label in (None, "product", "phone"):
        return Certainty.LIKELY if token.isupper() and len(text.strip()) == len(token) else None
    if token.isupper():
        return None if is_noun_context(text, start, end) else Certainty.LIKELY
    is_introduced = _INSTRUCTION.search(get_left_context(text, start)) or re.match(
        r" (?:is|as) your ", get_right_context(text, end)
    )
    if label in SECRET_LABELS:
        is_name = token.istitle() and not is_introduced
        is_random = len(token) > 7 and token.isalpha() and label == "password"
        return Certainty.LIKELY if (is_introduced or is_random) and not is_name else None
    is_labelled = _find_adjacent_label(text, start) not in (None, "card", "product", "phone")
    return Certainty.LIKELY if is_labelled and token.isalpha() else None


def _is_upper_case_code(text: str, match: re.Match[str]) -> bool:
    """Detect "code OBHJL" where the token is short or happens to be one edit from a word."""
    if not (match[0].isupper() and match[0].isalpha() and len(match[0]) > 3):
        return False
    return _find_adjacent_label(text, match.start()) in ("reference", "promotion", "booking")
