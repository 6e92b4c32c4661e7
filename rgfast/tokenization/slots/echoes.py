"""Values that a response repeats from its own conversation, where the response has no cue."""

import re
from collections.abc import Iterator

from rgfast.tokenization.slots import lexicon
from rgfast.tokenization.slots.amounts import is_personal_amount, normalize_number
from rgfast.tokenization.slots.conversation import Conversation, Mention
from rgfast.tokenization.slots.name_cues import TITLE
from rgfast.tokenization.slots.noun_context import is_noun_context
from rgfast.tokenization.slots.values import HAN, LATIN, Certainty, Value

_WORD = re.compile(rf"[{LATIN}]{{2,}}|\d{{2,}}")
_AFTER_NUMBER = re.compile(r"\d (\w+)")
_HAN_BIGRAM = re.compile(rf"(?=([{HAN}]{{2}}))")
_PROMPT_HINT = re.compile(r"name|pass|secur|secret|who ")
_CUE_HINT = re.compile(r"name is|name:|call me|(?:word|answer|phrase|pin)(?: is| to| was|:)")
_MAX_TERMS = 128
_MAX_MENTIONS = 64


def find_echoed_values(response: str, conversation: Conversation) -> Iterator[Value]:
    """Yield candidates, which may overlap, for the values that `conversation` introduced.

    Only the turns that share a distinctive term with `response` are analyzed.
    """
    terms = _find_distinctive_terms(response)
    history = "\n".join(conversation.turns).lower() if terms else ""
    terms = [term for term in terms if term.lower() in history]
    if not terms:
        return
    mentions: list[Mention] = []
    previous_turn = ""
    for index, turn in enumerate(map(str.lower, conversation.turns)):
        shared = [term for term in terms if term.lower() in turn]
        if shared and _may_contain_value(shared, turn, previous_turn):
            mentions += conversation.get_turn_mentions(index)
        previous_turn = turn
    distinct = {(m.value.text, m.is_customer_name()): m for m in mentions[-_MAX_MENTIONS:]}
    for mention in distinct.values():
        yield from _find_mention(response, mention)


def _find_distinctive_terms(text: str) -> list[str]:
    counts = lexicon.load_word_counts()
    terms = [
        word
        for word in _WORD.findall(text)
        if ((folded := word.lower()) not in lexicon.FUNCTION_WORDS or word in ("Will", "May"))
        and (word != folded or counts.get(folded, 0) < lexicon.MIN_FREQUENT_WORD_COUNT)
    ]
    return (terms if text.isascii() else terms + _HAN_BIGRAM.findall(text))[:_MAX_TERMS]


def _may_contain_value(shared_terms: list[str], turn: str, previous_turn: str) -> bool:
    """A dictionary word is part of a value only after a cue, or in a street address."""
    if any(
        lexicon.classify_word(term.lower()) is not lexicon.WordClass.WORD for term in shared_terms
    ):
        return True
    if {term.lower() for term in shared_terms} & set(_AFTER_NUMBER.findall(turn)):
        return True
    is_short_answer = len(turn) < 40 and _PROMPT_HINT.search(previous_turn)
    return bool(is_short_answer or _CUE_HINT.search(turn))


def _find_mention(response: str, mention: Mention) -> Iterator[Value]:
    value = mention.value
    if value.kind == "amount":
        if mention.is_from_customer and is_personal_amount(mention.turn, value):
            number = re.escape(normalize_number(value.text))
            for match in re.finditer(
                rf"[$€£¥￥]{number}(?:\.00)?(?![.,]?\d)|(?<![\d.]){number}元", response
            ):
                yield Value.from_match(match, "amount")
    elif value.kind == "name":
        yield from _find_name(response, mention)
    elif value.certainty > Certainty.POSSIBLE and len(value.text) > 2:
        parts = [value.text]
        if value.kind == "address" and (street := re.match(r"\d+\w? ([^,]{6,})", value.text)):
            parts.append(street[1])
        for match in _find_whole_words(parts, response):
            yield Value.from_match(match, value.kind, value.certainty)


def _find_name(response: str, mention: Mention) -> Iterator[Value]:
    name = mention.value
    certainty = Certainty.CERTAIN if mention.is_customer_name() else name.certainty
    if certainty is Certainty.POSSIBLE:
        return
    parts = [name.text]
    if name.text[-1] >= "\u3400":
        parts += [name.text[-2:]] if mention.is_customer_name() else []
    elif certainty is Certainty.CERTAIN:
        parts += [
            word for word in name.text.split() if len(word) > 1 and not TITLE.match(word + " ")
        ]
    for match in _find_whole_words(parts, response):
        word = match[0].lower()
        if lexicon.is_frequent_word(word) and not match[0].istitle():
            continue
        is_unambiguous = " " in word or lexicon.classify_word(word) is lexicon.WordClass.GIVEN_NAME
        if (is_unambiguous and mention.is_customer_name()) or not is_noun_context(
            response, *match.span()
        ):
            yield Value.from_match(match, "name", certainty)


def _find_whole_words(parts: list[str], text: str) -> Iterator[re.Match[str]]:
    alternatives = "|".join(re.escape(part[:128]) for part in parts)
    return re.finditer(rf"(?<![{LATIN}\d])(?:{alternatives})(?![{LATIN}\d])", text, re.I)
