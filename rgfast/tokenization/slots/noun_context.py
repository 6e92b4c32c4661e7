"""The contexts in which a proper noun is a product, a brand or a location, and not a person."""

import re

from rgfast.tokenization.slots import lexicon
from rgfast.tokenization.slots.values import get_left_context, get_right_context

_BEFORE = re.compile(
    r"(?:\b(?:the|an?|our|your|my|some|any|these|those|new|in|near|at|via|outside|across|using"
    r"|we (?:service|repair|support|take|offer|recommend)|sells?|carry|stock|buy|bought|accept"
    r"|install|pair of|brands?(?: like| are| is|:)?|such as"
    r"|welcome to|for (?:contacting|choosing)|san|santa|los|st\.?|saint|fort|lake"
    r"|(?:shop|pay|paid|compatible|works?)(?:ing|ping)? (?:with|by|through)"
    r"|(?:ships?|shipping|deliver|delivery|fly|flights?|mov(?:ed|ing)|travel) (?:to|from))"
    r" |[这那][款个台]|品牌|买了?)$",
    re.I,
)
_AFTER = re.compile(
    r" (?:stores?|shops?|branch|office|warehouse|depot|airport|brands?|collection|range|series|app"
    r"|products?|support|customer|inc|ltd|costs?|street|road|avenue|city|university|bank|express"
    r"|in stock|members?|owners|tier|plan|pro|plus|max|mini|jeans|shirts?|jackets?|boots|shoes"
    r"|bags?|is (?:in stock|out of stock|sold out|on sale|priced|[$€£\ufffc]))\b"
    r"|(?-i: [a-z]{3,16}s (?:and|or|are)\b)|牌|的?(?:价格|售价|旗舰店|门店)",
    re.I,
)
_PREPOSITION = re.compile(r"\b(?:in|near|at|outside|via|using) $", re.I)
_DETERMINER = re.compile(r"\b(?:the|an?|your|our) $", re.I)
_PHRASAL_VERB = re.compile(r"\b(?:back|(?:log|sign|check|chat|writ|call|com)\w{0,4}) in $", re.I)
_PROPER_NOUN = r"[A-Z][\w'’&-]{1,24}+(?: [A-Z][\w'’&-]{1,24}+){0,2}+"
_LIST_PREFIX = re.compile(rf"(?<= )(?:{_PROPER_NOUN}(?:,? and |,? or |, )){{1,8}}$")
_LIST_SUFFIX = re.compile(r"(?:['’]s)?(?:,? (?:and|or)(?: the)?|,) [A-Z]\w")
_LIST_ITEMS = re.compile(rf"(?:(?:,? and |,? or |, ){_PROPER_NOUN}){{1,8}}")
_BRAND_PREFIX = re.compile(r"(?<= )[A-Z][A-Za-z]{1,24} $")


def is_noun_context(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` is used as in "the Kendall sofa" or "we ship to Austin"."""
    left, right = get_left_context(text, start), get_right_context(text, end)
    if right.startswith(("'s ", "’s ")) and _PREPOSITION.search(left):
        return False  # "at Greta's house"
    if _PHRASAL_VERB.search(left):
        return False
    if right.startswith((" account", " order ", " family", " household")):
        return False
    if _BEFORE.search(left) or _AFTER.match(right):
        return True
    if (items := _LIST_ITEMS.match(right)) and _AFTER.match(right, items.end()):
        return True
    # An item of a list, or a model after its brand, has the context of the first word.
    prefix = _LIST_PREFIX.search(left)
    if prefix and left.endswith(", ") and not _LIST_SUFFIX.match(right):
        return False
    prefix = prefix or _BRAND_PREFIX.search(left)
    return bool(prefix and _BEFORE.search(left[: prefix.start()]))


def is_product_context(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` is in a noun context other than that of a location."""
    is_location = _PREPOSITION.search(get_left_context(text, start))
    return not is_location and is_noun_context(text, start, end)


def is_common_noun(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` is a lower-case word used as in "your payroll account"."""
    has_determiner = _DETERMINER.search(get_left_context(text, start))
    return bool(has_determiner) and lexicon.is_english_word(text[start:end])
