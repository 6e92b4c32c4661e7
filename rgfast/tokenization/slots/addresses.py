"""Street addresses and postcodes."""

import re
from collections.abc import Iterator

from rgfast.tokenization.slots import lexicon
from rgfast.tokenization.slots.lexicon import CALENDAR_WORDS, FUNCTION_WORDS, parse_word_set
from rgfast.tokenization.slots.values import HAN, LATIN, Value, get_left_context

_WORD = rf"[{LATIN}][{LATIN}'’-]{{0,24}}+"
_TITLE_WORD = rf"(?-i:[A-ZÀ-Þ][{LATIN}'’-]{{1,24}}+)"
_UNIT = (
    r"(?:(?:apt|apartment|flat|unit|suite|ste|floor|room|building)\.? ?#?|#)(?:\d{1,5}[a-z]?"
    r"|[a-z])\b"
)
_HOUSE_NUMBER = rf"(?<![A-Za-z\d$.:/-])(?:{_UNIT},? )?\d{{1,6}}[a-z]?(?:[-/]\d{{1,4}})?,? "
_STREET_WORD = rf"(?:{_WORD}|\d{{1,3}}(?:st|nd|rd|th)|(?:[nsew]|st)\.)"
_CLEAR_SUFFIXES = parse_word_set(
    "street st road rd avenue ave boulevard blvd ln crescent terrace pkwy hwy"
)
_AMBIGUOUS_SUFFIXES = parse_word_set(
    """lane drive dr way court ct place pl square sq close circle parkway highway row gardens grove
    hill park trail walk mews quay plaza alley loop heights ridge view rise green parade wharf"""
)
_STREET = re.compile(
    rf"{_HOUSE_NUMBER}(?P<words>(?:{_STREET_WORD} ){{1,4}}?)"
    rf"(?P<suffix>{'|'.join(sorted(_CLEAR_SUFFIXES | _AMBIGUOUS_SUFFIXES))})\b"
    rf"(?: (?:{'|'.join(sorted(_CLEAR_SUFFIXES))}|lane|drive)\b)?(?: (?-i:[NS][EW]?|[EW]|North"
    rf"|South|East|West)\b)?",
    re.I,
)
_UNSUFFIXED_STREET = re.compile(
    rf"{_HOUSE_NUMBER}(?P<words>{_TITLE_WORD}(?: {_TITLE_WORD}){{0,3}}"
    rf"|[a-z]{{3,16}}(?:way|gate|side|field|wood)\b)",
    re.I,
)
_OTHER_STREET = re.compile(
    r"\bp\.? ?o\.? box \d{1,6}"
    rf"|(?:{_HOUSE_NUMBER})?\b(?:rue|calle|avenida|rua|viale|(?-i:Via(?= \w+,? \d)))"
    rf"(?: (?:de|du|des|la|del|da)\b){{0,3}}(?: {_TITLE_WORD}){{1,3}}(?:,? \d{{1,4}}\b)?"
    rf"|\b[{LATIN}-]{{2,24}}(?:stra(?:ß|ss)e|str\.|weg|gasse|platz|straat|gracht|gatan|vägen"
    rf"|vej) \d{{1,4}}[a-z]?\b",
    re.I,
)
_POSTCODE = r"(?:\d{5}(?:-\d{4})?|[a-z]{1,2}\d[a-z\d]? \d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d)\b"
_LETTER_POSTCODE = re.compile(r"\b(?:[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] \d[A-Z]\d)\b")
_CITY_STATE_POSTCODE = re.compile(
    rf"\b(?:{_TITLE_WORD} ){{0,2}}{_TITLE_WORD},? [A-Z]{{2}},? \d{{5}}\b"
)
_TRAILING_UNIT = re.compile(rf"\.?,? {_UNIT}", re.I)
_LOCALITY_WITH_POSTCODE = re.compile(
    rf"\.?(?P<words>(?:,? {_WORD}){{0,5}}),? {_POSTCODE}(?:(?<=\d{{5}}) (?!Is|Can|Do"
    rf"|Th){_TITLE_WORD}(?=[.,]|$))?",
    re.I,
)
_LOCALITY = re.compile(rf"(?P<words>(?:(?:,| in) {_TITLE_WORD}(?: {_TITLE_WORD})?){{1,2}})")
_ADDRESS_CUE = re.compile(r"(?:\baddress\b[^.!?]{0,30}|\b(?:at|to|is|for|from|as|on)|:|^) ?$", re.I)
_STRONG_ADDRESS_CUE = re.compile(
    r"(?:\baddress(?: on file)?(?: is| to| as)?(?: now)?:?|\blives? at"
    r"|\b(?:deliver|ship|sen[dt]|go|head|left|arriv|rout)\w{0,4}(?: \w+){0,2} (?:to|at)) $",
    re.I,
)
_HOUSE_AND_TWO_WORDS = re.compile(r"(?!19\d\d|20\d\d|\d+00 )\d{3,5} [A-Z][a-z]+ [A-Z][a-z]")
_LABELLED_ADDRESS = re.compile(
    rf"(?:(?<=address is )|(?<=address: )"
    rf"|(?<=address to ))(?!(?:{_TITLE_WORD},? ){{1,3}}\d{{1,4}}\b)"
    rf"{_TITLE_WORD}(?:,? {_TITLE_WORD}){{1,6}}"
)
_MEASURE_WORDS = parse_word_set(
    """minute minutes min hour hours day days week weeks month months year years mile miles km gb tb
    inch usb ssd business working pm percent different easy star stars"""
)

_CHINESE_NUMBER = r"[\d一二三四五六七八九十百零]{1,6}+"
_CHINESE_PART = rf" ?[A-Za-z]?{_CHINESE_NUMBER} ?(?:号楼|号院|单元|[号栋幢座弄室楼层组])"
_CHINESE_ADDRESS = re.compile(
    rf"(?:(?:[路街道巷弄村里苑园厦区城寓府庭湾]|胡同|广场"
    rf"|中心)(?:[东西南北中]?[一二三四五]?段)?{_CHINESE_PART}"
    rf"|\d{{1,4}}(?:号楼|[栋幢]))(?![线车])"
    rf"(?:[{HAN}]{{0,8}}?(?:{_CHINESE_PART}|[A-Za-z][座栋])){{0,5}}(?:\d{{3,4}}(?!\d))?"
)
_CHINESE_PREFIX = re.compile(rf"(?:(?![到至往是为在址于给的了从改寄送您你我请])[{HAN}]){{0,30}}$")
_CHINESE_ADDRESS_CUE = re.compile(
    r"(?:地址|住址)(?:已?[修更]?改)?[是为成：:]{1,2} ?"
    rf"(?P<value>[{HAN}]{{2,8}}[省市区县][{HAN}\dA-Za-z-]{{2,40}})"
)


def find_addresses(text: str) -> Iterator[Value]:
    """Yield candidates, which may overlap, each with its unit, city and postcode."""
    for match in _STREET.finditer(text):
        is_clear = match["suffix"].lower() in _CLEAR_SUFFIXES or match["suffix"].istitle()
        is_clear = is_clear or not lexicon.is_frequent_word(match["words"].split()[0].lower())
        if _is_street_name(match["words"]) and (
            is_clear or _ADDRESS_CUE.search(get_left_context(text, match.start()))
        ):
            yield _extend_to_locality(text, match)
    for match in _UNSUFFIXED_STREET.finditer(text):
        if _is_street_name(match["words"]) and (
            _STRONG_ADDRESS_CUE.search(get_left_context(text, match.start()))
            or _HOUSE_AND_TWO_WORDS.match(match[0])
            or _match_locality(_LOCALITY_WITH_POSTCODE, text, match.end())
        ):
            yield _extend_to_locality(text, match)
    yield from (_extend_to_locality(text, match) for match in _OTHER_STREET.finditer(text))
    for pattern in (_CITY_STATE_POSTCODE, _LETTER_POSTCODE):
        for match in pattern.finditer(text):
            if " ID" not in match[0]:
                yield Value.from_match(match, "address")


def find_labelled_addresses(text: str) -> Iterator[Value]:
    """Yield addresses that have no house number, such as "Rose Cottage, Mill Lane"."""
    return (_extend_to_locality(text, match) for match in _LABELLED_ADDRESS.finditer(text))


def find_chinese_addresses(text: str) -> Iterator[Value]:
    yield from (Value.from_match(m, "address") for m in _CHINESE_ADDRESS_CUE.finditer(text))
    for match in _CHINESE_ADDRESS.finditer(text):
        prefix = _CHINESE_PREFIX.search(get_left_context(text, match.start()))
        start = match.start() - len(prefix[0] if prefix else "")
        yield Value(start, match.end(), text[start : match.end()], "address")


def _is_street_name(words: str) -> bool:
    tokens = words.lower().split()
    is_date = len(tokens) == 1 and tokens[0] in CALENDAR_WORDS and not words.endswith(" ")
    return (
        not is_date
        and tokens[0] not in _MEASURE_WORDS
        and FUNCTION_WORDS.isdisjoint(tokens[tokens[0] == "the" :])
    )


def _match_locality(pattern: re.Pattern[str], text: str, position: int) -> re.Match[str] | None:
    match = pattern.match(text, position)
    if not match:
        return None
    words = [word for word in re.findall(r"\w+", match["words"]) if not word.isupper()]
    return match if FUNCTION_WORDS.isdisjoint({word.lower() for word in words} - {"in"}) else None


def _extend_to_locality(text: str, street: re.Match[str]) -> Value:
    end = (_TRAILING_UNIT.match(text, street.end()) or street).end()
    for pattern in (_LOCALITY_WITH_POSTCODE, _LOCALITY):
        if locality := _match_locality(pattern, text, end):
            end = locality.end()
            break
    return Value(street.start(), end, text[street.start() : end], "address")
