"""Stored responses as templates, with their private values replaced by placeholders."""

import dataclasses
import random
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from rgfast.corpus import Pair
from rgfast.index.privacy_evidence import CorpusEvidence, to_conversation
from rgfast.tokenization.slots import Conversation, FilledText, fill_slots
from rgfast.tokenization.slots.amounts import is_personal_amount
from rgfast.tokenization.slots.detection import find_values
from rgfast.tokenization.slots.echoes import find_echoed_values
from rgfast.tokenization.slots.facts import Facts, extract_facts, is_same_subject
from rgfast.tokenization.slots.irregular_spans import find_irregular_spans
from rgfast.tokenization.slots.noun_context import is_common_noun, is_product_context
from rgfast.tokenization.slots.values import (
    BLANK,
    CURRENCY_SIGNS,
    MAX_ANALYZED_LENGTH,
    Certainty,
    Value,
    remove_overlaps,
    replace_values,
    truncate_response,
)

if TYPE_CHECKING:  # Index.suggest imports this module
    from rgfast.index.index import Index

_CACHE_SIZE = 1 << 14
_MAX_COUNTED_PAIRS = 2_000
_MAX_CORPUS_CHECKS = 32  # per response; further values are decided by their text alone


class Template(NamedTuple):
    """A response with `withheld_count` placeholders, and the values that stay in it."""

    text: str
    public_values: tuple[str, ...]
    withheld_count: int


class WithheldCount(int):
    """A number of values. If `is_estimate`, it is extrapolated from a sample of the pairs."""

    is_estimate = False


class _Analysis(NamedTuple):
    template: Template
    facts: Facts | None
    source: Conversation


class TemplateBuilder:
    """Decides from `index`, on demand, which values of a response are private. Thread-safe.

    Decisions are cached, so make a new builder after `index` changes.
    """

    def __init__(self, index: "Index") -> None:
        self._index = index
        self._evidence = CorpusEvidence(index)
        self._analyze_pair = lru_cache(_CACHE_SIZE)(self._analyze_pair_uncached)

    def __reduce__(self) -> tuple[type["TemplateBuilder"], tuple["Index"]]:
        return type(self), (self._index,)  # a worker process starts with empty caches

    def build_template(self, pair: Pair) -> Template:
        """Return the template of `pair.response`. `pair` need not be in the index."""
        return self._analyze_pair(pair).template

    def render_response(self, pair: Pair, conversation: Conversation) -> FilledText | None:
        """Return the template of `pair` filled from `conversation`.

        Returns None if the response states a number and `pair` is on another subject.
        """
        analysis = self._analyze_pair(pair)
        if analysis.facts and not is_same_subject(analysis.facts, analysis.source, conversation):
            return None
        return fill_slots(analysis.template.text, conversation)

    def states_price(self, pair: Pair) -> bool:
        """Return whether the template of `pair` keeps a public amount."""
        facts = self._analyze_pair(pair).facts
        return facts is not None and facts.has_price

    def count_withheld_values(self) -> WithheldCount:
        """Count the placeholders over all pairs, from a seeded sample if there are over 2,000."""
        ids = self._index.ids()
        sample = random.Random(0).sample(range(len(ids)), min(len(ids), _MAX_COUNTED_PAIRS))
        pairs = (self._index[int(ids[position])] for position in sample)
        total = sum(self.build_template(pair).withheld_count for pair in pairs)
        count = WithheldCount(round(total * len(ids) / max(len(sample), 1)))
        count.is_estimate = len(sample) < len(ids)
        return count

    def _analyze_pair_uncached(self, pair: Pair) -> _Analysis:
        if not pair.curated and len(pair.response) > MAX_ANALYZED_LENGTH:
            pair = dataclasses.replace(pair, response=truncate_response(pair.response))
        response, source = pair.response, to_conversation(pair)
        values = find_values(response, pair.utterance)
        echoes = [] if pair.curated else list(find_echoed_values(response, source))
        inferred = [] if pair.curated else self._infer_private_values(pair, source, values)
        if not values and not echoes and not inferred:
            return _Analysis(
                Template(response, (), 0), extract_facts(response, has_price=False), source
            )
        private = [] if pair.curated else self._select_private_values(pair, source, values, echoes)
        private = _merge_values(response, private, inferred)
        withheld = replace_values(response, private, keep_offsets=True)
        public = [value for value in values if BLANK not in withheld[value.start : value.end]]
        public_values = tuple(dict.fromkeys(value.text for value in public))
        identifiers = [value for value in public if value.kind != "amount"]
        facts = extract_facts(
            replace_values(withheld, identifiers, keep_offsets=True),
            has_price=len(identifiers) < len(public),
        )
        template = Template(replace_values(response, private), public_values, len(private))
        return _Analysis(template, facts, source)

    def _select_private_values(
        self, pair: Pair, source: Conversation, values: list[Value], echoes: list[Value]
    ) -> list[Value]:
        private = [echo for echo in echoes if echo.kind == "amount"]  # the customer's own figures
        for index, value in enumerate(dict.fromkeys((*values, *echoes))):
            if self._is_private(pair, source, value, use_corpus=index < _MAX_CORPUS_CHECKS):
                private.append(value)
        return private

    def _infer_private_values(
        self, pair: Pair, source: Conversation, values: list[Value]
    ) -> list[Value]:
        """Return the induced slots and unsupported spans that the detectors leave undecided."""
        evidence = self._evidence
        slots = set(evidence.find_induced_slots(pair))
        candidates = sorted(slots.union(find_irregular_spans(pair.response)))
        if not candidates:
            return []
        decided = [
            value
            for value in values
            if value.kind == "link"
            or (value.kind != "amount" and value.certainty > Certainty.POSSIBLE)
        ]
        remainder = replace_values(pair.response, decided, keep_offsets=True)
        candidates = [v for v in candidates if remainder[v.start : v.end].strip(BLANK + " ,")]
        return [
            value
            for index, value in enumerate(candidates)
            if index >= _MAX_CORPUS_CHECKS
            or not self._is_public_span(pair, source, value, is_slot=value in slots)
        ]

    def _is_public_span(
        self, pair: Pair, source: Conversation, value: Value, *, is_slot: bool
    ) -> bool:
        """Return whether the corpus supports `value`, or the question's subject determines it."""
        evidence, subject = self._evidence, source.subject
        has_currency = value.text[0] in CURRENCY_SIGNS
        if (has_currency or (subject.is_price_question and value.text[0].isdigit())) and (
            not subject.is_personal
        ):
            # An amount with a currency sign is among the detected values, and is decided there.
            amount = value._replace(kind="amount")
            return has_currency or not self._is_private(pair, source, amount, use_corpus=True)
        if value.certainty is Certainty.POSSIBLE and evidence.follows_subject(value, subject):
            return True
        is_product = is_product_context(pair.response, value.start, value.end)
        if (not is_slot or is_product or has_currency) and evidence.is_supported(pair, value):
            return True
        if (
            not value.text[0].isdigit()
            and source.contains_text(value.text)
            and (
                is_product
                or subject.is_price_question
                or is_common_noun(pair.response, value.start, value.end)
                or evidence.is_used_as_noun(value._replace(kind="code"))
            )
        ):
            return True
        return evidence.is_shared_value(pair, value)

    def _is_private(
        self, pair: Pair, source: Conversation, value: Value, *, use_corpus: bool
    ) -> bool:
        evidence = self._evidence
        if not use_corpus:
            return value.certainty > Certainty.POSSIBLE
        if value.certainty is Certainty.POSSIBLE:
            return value.kind == "name" and evidence.is_used_as_name(value)
        if value.kind == "amount":
            return is_personal_amount(
                pair.response, value, source.subject.focus_turn
            ) or evidence.is_disputed_amount(pair, value, source.subject)
        if value.kind == "password" or (value.kind == "username" and value.text[0] != "@"):
            return True
        if (
            value.kind in ("name", "code")
            and value.certainty is Certainty.LIKELY
            and evidence.is_used_as_noun(value)
        ):
            return False
        return value.kind == "name" or not evidence.is_shared_value(pair, value)


def _merge_values(text: str, detected: list[Value], inferred: list[Value]) -> list[Value]:
    """Join values that overlap, and those of one kind that at most a space separates."""
    merged: list[Value] = []
    for value in sorted((*remove_overlaps(detected), *inferred), key=lambda v: (v.start, -v.end)):
        previous = merged[-1] if merged else None
        if previous and (
            value.start < previous.end
            or (previous.kind == value.kind and text[previous.end : value.start] in ("", " "))
        ):
            merged[-1] = previous._replace(end=max(previous.end, value.end))
        else:
            merged.append(value)
    return merged
