"""Whether the numbers of a stored response apply to another conversation."""

import re
from typing import NamedTuple

from rgfast.tokenization.slots.amounts import NUMBER, normalize_number
from rgfast.tokenization.slots.conversation import Conversation
from rgfast.tokenization.slots.subjects import extract_terms
from rgfast.tokenization.slots.values import split_sentences

# Not a list marker such as "1.", nor part of a model name such as "X200".
_STATED_NUMBER = re.compile(
    rf"(?<![A-Za-z\d.,])(?!\d[.)] ){NUMBER}|(?<=[a-z] )\d(?=\. )"
    r"|\b(?:two|three|four|five|six|seven|eight|nine|ten|twelve|fourteen|fifteen|twenty|thirty"
    r"|forty|fifty|sixty|ninety|hundred)[ -](?:business |working )?(?:hour|day|week|month|year"
    r"|percent|dollar|euro|pound)"
    r"|[两二三四五六七八九十百]{1,4}+(?:个?[月年]|天|个工作日|个?小时|[元块折])",
    re.I,
)
_NUMBER_HINT = re.compile(
    r"[\d\u3400-\u9fff]|[ -](?:hour|day|week|month|year|percent|dollar|euro|pound)"
)


class Facts(NamedTuple):
    """The public numbers of a response, and the terms of the sentences that state them."""

    numbers: frozenset[str]
    has_price: bool
    sentence_terms: frozenset[str]
    response_terms: frozenset[str]


def extract_facts(text: str, *, has_price: bool) -> Facts | None:
    """Return None if `text`, whose codes and contact details are blanked, states no number."""
    numbers = _NUMBER_HINT.search(text) and _STATED_NUMBER.findall(text)
    if not numbers:
        return None
    sentences = [sentence for sentence in split_sentences(text) if _STATED_NUMBER.search(sentence)]
    sentence_terms = extract_terms(_STATED_NUMBER.sub(" ", " ".join(sentences)))
    normalized = frozenset(normalize_number(number) or number for number in numbers)
    return Facts(normalized, has_price, sentence_terms, extract_terms(text))


def is_same_subject(facts: Facts, source: Conversation, conversation: Conversation) -> bool:
    """Return whether `facts`, stated in reply to `source`, also hold for `conversation`."""
    stored, current = source.subject, conversation.subject
    if source.turns == conversation.turns or (
        not facts.has_price and facts.numbers <= conversation.numbers
    ):
        return True
    is_first_turn = len(source.turns) < 3
    is_direct_answer = is_first_turn or (
        stored.is_price_question if facts.has_price else stored.is_question and current.is_question
    )
    if is_direct_answer or (facts.has_price and current.is_price_question):
        if not stored.focus and not current.focus:
            return stored.is_price_question == current.is_price_question
        is_shared = bool(current.focus_terms & (stored.focus_terms | facts.sentence_terms))
        added = current.find_unmatched_terms(stored.terms | facts.response_terms)
        dropped = stored.find_unmatched_terms(current.terms) if is_direct_answer else frozenset()
        if not facts.has_price:
            return is_shared and not (added and dropped)
        if not is_shared or added or dropped or is_direct_answer:
            return is_shared and not added and not dropped
    # A turn from the middle of a dialogue: compare the topics.
    if not facts.has_price:
        return bool(
            current.terms
            & (facts.response_terms & stored.terms or facts.response_terms | stored.terms)
        )
    topic = facts.sentence_terms & stored.terms or stored.terms
    return 2 * len(topic & current.terms) > len(topic)
