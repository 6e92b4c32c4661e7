"""E-mail addresses, personal links and phone numbers."""

import re
from collections.abc import Iterator

from rgfast.tokenization.slots.labels import find_sentence_label
from rgfast.tokenization.slots.values import HAN, Certainty, Value

_MAILBOX = rf"[^\W{HAN}]"
# Word pieces may be joined with spaces, as in "a . b @ example . com".
_EMAIL = re.compile(
    rf"(?<!{_MAILBOX})(?:{_MAILBOX}"
    rf"|[.+%'-]){{1,64}}+[@＠][a-z0-9-]{{1,63}}+(?:\.[a-z0-9-]{{1,63}}+){{0,5}}"
    r"|(?<![a-z0-9])[a-z0-9]{1,64}+(?:(?:[._-]| [._-] )[a-z0-9]{1,64}+){0,4}"
    r"(?:(?: @ ?|@ | ?[(\[]at[)\]] ?)[a-z0-9-]{1,63}+(?:(?:\.| \. | dot )[a-z]{2,12}+){1,3}"
    r"| at [a-z0-9-]{1,63}+(?: dot [a-z]{2,12}+){1,3})",
    re.I,
)
_HANDLE = re.compile(
    rf"(?<![\w@])@[^\W\d{HAN}]{_MAILBOX}{{2,30}}+|(?<=@)(?<![a-z0-9]@)[{HAN}]{{2,12}}+", re.I
)
_URL = re.compile(
    r"(?:https?://|www\.|(?<![\w.@-])[a-z0-9-]{1,63}+(?:\.[a-z]{2,12}+){1,3}/)[!#-;=?-~]*+", re.I
)
_URL_IDENTIFIER = re.compile(
    r"\d{5}|[a-z]\d{1,4}[a-z]{1,8}\d|[a-z]\d{3}|@|%40|/(?:u|users?|profile|reset|invite|pay)/\w"
    r"|(?i:[?&](?:token|key|code|id|user|email|session|sig|t)=)|[a-z][A-Z]{1,3}[a-z]{0,2}[A-Z\d]"
)
_PHONE = re.compile(
    r"(?<![A-Za-z\d#])(?<![A-Za-z\d][-./])(?:\+ ?)?(?:\d{1,3}[ .-]?)??"
    r"(?:\( ?\d{1,5} ?\)[ .-]{0,3})?"
    r"\d{1,15}+(?:(?:[ .-]| - )\d{2,8}+(?![A-Za-z:/%])){0,5}+(?: ?(?:x"
    r"|ext\.?) ?\d{1,5})?(?![A-Za-z\d]|-[A-Za-z])"
)
_NOT_PHONE = re.compile(
    r"\d{4}[-.]\d\d?[-.]\d\d?(?: \d\d)?|\d\d?[-.]\d\d?[-.]\d{4}|\d+\.\d+|[12]\d{3} ?- ?[12]\d{3}"
    r"|\d{1,3}(?:\.\d{1,3}){3}|\d*00 ?- ?\d*00|\d\d?\.\d\d ?- ?\d\d?\.\d\d|[1-9]\d?(?: \d\d){3,}"
    r"|[1-9]\d{0,2}(?:[ .]000)+"
)
_PHONE_REGIONS = ("US", "CN", "GB")  # for a number with neither a country code nor a label
_PHONE_DIGIT_COUNTS = range(7, 16)  # E.164 allows 15


def find_emails(text: str) -> Iterator[Value]:
    """Yield e-mail addresses, and @handles as usernames."""
    yield from (Value.from_match(match, "email") for match in _EMAIL.finditer(text))
    yield from (Value.from_match(m, "username", Certainty.LIKELY) for m in _HANDLE.finditer(text))


def find_links(text: str) -> Iterator[Value]:
    """Yield every URL. One with no identifier in its path is only `POSSIBLE`."""
    for match in _URL.finditer(text):
        url = match[0].rstrip(".,;:!?)]'")
        is_personal = _URL_IDENTIFIER.search("/" + url.split("//")[-1].partition("/")[2])
        certainty = Certainty.CERTAIN if is_personal else Certainty.POSSIBLE
        yield Value(match.start(), match.start() + len(url), url, "link", certainty)


def find_phone_numbers(text: str) -> Iterator[Value]:
    """Yield phone numbers, and other digit groups of that length, such as cards, as codes."""
    for match in _PHONE.finditer(text):
        number = match[0]
        digit_count = sum(map(str.isdigit, number))
        if digit_count < _PHONE_DIGIT_COUNTS.start or _NOT_PHONE.fullmatch(number):
            continue
        label = find_sentence_label(text, *match.span())
        is_formatted = not number.isdigit()
        if label not in (None, "phone", "reference") and not _is_formatted_phone(number):
            if is_formatted:
                yield Value.from_match(match, "code")
        elif digit_count not in _PHONE_DIGIT_COUNTS:
            yield Value.from_match(match, "code")
        elif (
            label == "phone" or is_formatted or (10 < digit_count < 14 and _is_valid_phone(number))
        ):
            yield Value.from_match(match, "phone")


def _is_formatted_phone(number: str) -> bool:
    return number[0] in "+(" or (not number.isdigit() and _is_valid_phone(number, strict=False))


def _is_valid_phone(number: str, *, strict: bool = True) -> bool:
    """Check `number` against the assigned ranges or, if not `strict`, only the valid lengths."""
    import phonenumbers

    check = phonenumbers.is_valid_number if strict else phonenumbers.is_possible_number
    try:
        regions = _PHONE_REGIONS if strict else _PHONE_REGIONS[:1]
        return any(check(phonenumbers.parse(number, region)) for region in regions)
    except phonenumbers.NumberParseException:
        return False
