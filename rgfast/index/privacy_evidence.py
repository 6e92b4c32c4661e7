"""What the rest of the corpus shows about one value of a response."""

import itertools
import re
from collections.abc import Collection, Hashable, Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from rgfast.corpus import Pair
from rgfast.index.extension import DamagedIndexError
from rgfast.tokenization.slots import Conversation
from rgfast.tokenization.slots.amounts import find_amounts, normalize_number
from rgfast.tokenization.slots.detection import find_values
from rgfast.tokenization.slots.induction import SlotInducer
from rgfast.tokenization.slots.noun_context import is_noun_context
from rgfast.tokenization.slots.response_sample import (
    ANCHOR_LENGTH,
    TOKEN,
    ResponseSample,
    pad_tokens,
)
from rgfast.tokenization.slots.subjects import Subject, extract_terms
from rgfast.tokenization.slots.values import (
    BLANK,
    CURRENCY_SIGNS,
    MAX_ANALYZED_LENGTH,
    Certainty,
    Value,
    get_left_context,
    get_right_context,
    get_sentence_context,
    normalize_value,
    replace_values,
    split_tokens,
)

if TYPE_CHECKING:  # Index.suggest imports this module
    from rgfast.index.index import Index

MIN_PUBLIC_DIALOGUES = 5
_NEIGHBOUR_COUNT = 48
_MIN_QUESTION_SIMILARITY = 0.2
_MIN_SAME_QUESTION_SIMILARITY = 0.6
_MAX_SCANNED_PAIRS = 50_000
_MAX_INDEXED_RESPONSES = 10_000
_MAX_MENTIONS = 256
_MENTION_SAMPLE_SIZE = 24
_CACHE_SIZE = 1 << 11
_COMPANY_WORDING = re.compile(
    r"\b(?:us|our|support|\w*line|desk|office|department|sales|we['’]?re|we are)\b"
    r"|(?:^|please |can )(?:call|ring|dial|e-?mail"
    r"|contact|write|visit|use)\b|客服|[热专]线|售后|我们的|本店|公司|请(?:拨打|致电|联系|寄|发)",
    re.I,
)
_CLAUSE_BREAK = re.compile("[,:，：]")
_CUSTOMER_WORDING = re.compile(
    r"\b(?:records?|on file|shows?|your (?!returns?|questions?))|您的", re.I
)


def to_conversation(pair: Pair) -> Conversation:
    return Conversation((*pair.history, pair.utterance))


def _get_dialogue_key(pair: Pair) -> Hashable:
    """Copies of a pair that has no dialogue id count as one dialogue."""
    return (pair.utterance, pair.response) if pair.dialogue is None else pair.dialogue


class _Usage:
    """Counts how the utterances of `pairs` use `text`, which each contains in lower case."""

    def __init__(self, text: str, pairs: Collection[Pair]) -> None:
        self._others: list[tuple[int, Conversation]] = []
        for pair in pairs:
            start = pair.utterance.lower().find(text)
            if not is_noun_context(pair.utterance, start, start + len(text)):
                self._others.append((start, Conversation((*pair.history[-1:], pair.utterance))))
        self.total_count = len(pairs)
        self.noun_count = len(pairs) - len(self._others)

    @cached_property
    def name_count(self) -> int:
        return sum(
            mention.value.certainty is Certainty.CERTAIN or mention.is_customer_name()
            for start, conversation in self._others
            for mention in conversation.get_turn_mentions(len(conversation.turns) - 1)
            if mention.value.start <= start < mention.value.end
        )


class CorpusEvidence:
    """Answers each question with one search of `index`, so it needs no stored statistics."""

    def __init__(self, index: "Index") -> None:
        self._index = index
        self._find_usage = lru_cache(_CACHE_SIZE)(self._find_usage_uncached)
        self._count_dialogues = lru_cache(_CACHE_SIZE)(self._count_dialogues_uncached)

    def is_shared_value(self, pair: Pair, value: Value) -> bool:
        """Return whether five dialogues, and most answers to the question of `pair`, give `value`.

        A dialogue whose customer supplied the value counts against it.
        """
        details = [v for v in find_values(pair.utterance) if v.certainty > Certainty.POSSIBLE]
        question = replace_values(pair.utterance, details, keep_offsets=True).replace(BLANK, " ")
        key = normalize_value(value.text)
        dialogues: set[Hashable] = set()
        supporting: set[Hashable] = set()
        hits = self._search(question, _NEIGHBOUR_COUNT, _MIN_QUESTION_SIMILARITY)
        is_majority = False
        # "The same question" widens from the nearest pairs outwards, one score at a time.
        for score, group in itertools.groupby(hits, key=lambda hit: hit[1]):
            for other in self._load_pairs([id for id, _ in group]):
                dialogues.add(_get_dialogue_key(other))
                if key in normalize_value(other.response) and not _is_supplied(other, value):
                    supporting.add(_get_dialogue_key(other))
            if len(supporting) >= MIN_PUBLIC_DIALOGUES and 2 * len(supporting) > len(dialogues):
                return True
            if score >= _MIN_SAME_QUESTION_SIMILARITY:
                is_majority = 2 * len(supporting) > len(dialogues)
        # The five dialogues may ask different questions. A customer who wrote five times would
        # pass this test too, so the value must also be worded as the company's.
        left, _ = get_sentence_context(pair.response, value.start, value.end)
        is_candidate = (
            is_majority and _COMPANY_WORDING.search(left) and not _CUSTOMER_WORDING.search(left)
        )
        return bool(is_candidate) and self._count_dialogues(key) >= MIN_PUBLIC_DIALOGUES

    def is_disputed_amount(self, pair: Pair, amount: Value, subject: Subject) -> bool:
        """Return whether a third or more of the answers to the same question give other amounts."""
        number, context = normalize_number(amount.text), _get_context(pair.response, amount)
        # After a turn such as "ok", only amounts in the same wording are answers to one question.
        is_question = len(pair.history) < 2 or subject.is_price_question
        votes = {_get_dialogue_key(pair): True}
        for other in self._find_neighbours(subject.focus_turn):
            if not re.search(r"\d", other.response):
                continue
            terms = extract_terms(other.utterance)
            if not terms <= subject.terms or (
                subject.is_price_question
                and not subject.focus_terms <= terms | extract_terms(" ".join(other.history))
            ):
                continue
            amounts = list(find_amounts(other.response[:MAX_ANALYZED_LENGTH]))
            is_aligned = any(_get_context(other.response, value) == context for value in amounts)
            if is_aligned or (amounts and is_question and terms == subject.focus_terms):
                is_equal = any(normalize_number(value.text) == number for value in amounts)
                votes.setdefault(_get_dialogue_key(other), is_equal)
        return 3 * sum(votes.values()) <= 2 * len(votes)

    def is_used_as_noun(self, value: Value) -> bool:
        """Return whether customers use `value` as a product, a brand or a location."""
        usage = self._find_usage(value.text.lower())
        min_count = MIN_PUBLIC_DIALOGUES if value.kind == "code" else 1
        is_frequent = usage.noun_count >= max(min_count, usage.total_count / 4)
        return is_frequent and usage.noun_count > 2 * usage.name_count

    def is_used_as_name(self, value: Value) -> bool:
        """Return whether customers use `value` mostly as a person's name."""
        usage = self._find_usage(value.text.lower())
        return not usage.noun_count and 2 * usage.name_count > usage.total_count

    def find_induced_slots(self, pair: Pair) -> Iterator[Value]:
        """Yield the spans of `pair.response` on which otherwise identical responses disagree."""
        return self._inducer.find_slots(pair.response)

    def follows_subject(self, value: Value, subject: Subject) -> bool:
        """Return whether `subject` is a general question, to which every answer gives `value`."""
        if subject.is_personal or not subject.is_question:
            return False
        return all(
            value.text.lower() in other.response.lower()
            for other in self._find_neighbours(subject.focus_turn)
            if extract_terms(other.utterance) == subject.terms
        )

    def is_supported(self, pair: Pair, value: Value) -> bool:
        """Return whether the responses of several other dialogues have `value`.

        An integer must recur with an adjacent token, since short numbers coincide by chance.
        """
        phrases = [TOKEN.findall(value.text.lower())]
        if value.text.lstrip(CURRENCY_SIGNS).isdigit():
            left = pad_tokens(TOKEN.findall(get_left_context(pair.response, value.start)))
            right = pad_tokens(TOKEN.findall(get_right_context(pair.response, value.end)))
            phrases = [[left[-ANCHOR_LENGTH - 1], *phrases[0]], [*phrases[0], right[ANCHOR_LENGTH]]]
        return any(self._sample.is_supported(p, _get_dialogue_key(pair)) for p in phrases)

    @cached_property
    def _sample(self) -> ResponseSample:
        pairs = self._sample_pairs(_MAX_INDEXED_RESPONSES)
        return ResponseSample((pair.response, _get_dialogue_key(pair)) for pair in pairs)

    @cached_property
    def _inducer(self) -> SlotInducer:
        return SlotInducer(self._sample)

    def _sample_pairs(self, max_count: int) -> Iterator[Pair]:
        ids = self._index.ids()
        return self._load_pairs(ids[:: 1 + len(ids) // max_count].tolist())

    def _find_neighbours(self, question: str) -> Iterator[Pair]:
        hits = self._search(question, _NEIGHBOUR_COUNT, _MIN_QUESTION_SIMILARITY)
        return self._load_pairs([id for id, _ in hits])

    @cached_property
    def _sampled_responses(self) -> list[tuple[str, Hashable]]:
        """The normalized responses that could state a contact detail, with their dialogues."""
        return [
            (normalize_value(pair.response), _get_dialogue_key(pair))
            for pair in self._sample_pairs(_MAX_SCANNED_PAIRS)
            if re.search(r"[\d@/]", pair.response)
        ]

    def _count_dialogues_uncached(self, key: str) -> int:
        return len({dialogue for response, dialogue in self._sampled_responses if key in response})

    def _find_usage_uncached(self, text: str) -> _Usage:
        ids = [id for id, _ in self._search(text, _MAX_MENTIONS, 0.0)]
        pairs = self._load_pairs(ids[:: 1 + len(ids) // _MENTION_SAMPLE_SIZE])
        by_dialogue = {_get_dialogue_key(p): p for p in pairs if text in p.utterance.lower()}
        return _Usage(text, by_dialogue.values())

    def _search(self, query: str, k: int, min_score: float) -> list[tuple[int, float]]:
        try:
            (ids,), (scores,) = self._index.search([query[:2_000]], k, (min_score, 1.0), threads=1)
        except DamagedIndexError:
            raise
        except ValueError:  # an index opened without its custom tokenizer takes no text
            return []
        return [hit for hit in zip(ids.tolist(), scores.tolist(), strict=True) if hit[0] >= 0]

    def _load_pairs(self, ids: list[int]) -> Iterator[Pair]:
        for id in ids:
            try:
                pair = self._index[id]
            except IndexError:  # another thread removed the pair
                continue
            yield pair


def _is_supplied(pair: Pair, value: Value) -> bool:
    return Conversation((*pair.history, pair.utterance)[::-2]).contains_text(value.text)


def _get_context(text: str, value: Value) -> tuple[list[str], list[str]]:
    """Return the two tokens on each side of `value`, within its clause."""
    left, right = get_sentence_context(text, value.start, value.end)
    left, right = _CLAUSE_BREAK.split(left)[-1], _CLAUSE_BREAK.split(right)[0]
    return split_tokens(left)[-2:], split_tokens(right)[:2]
