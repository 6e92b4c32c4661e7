"""Decides what a reply may copy from the retrieved responses.

Only their templates are copied from, so no private value is. A number stays with its subject. A
word that a response repeats from its own utterance, and that this conversation lacks, is the
subject of another conversation, such as another product.
"""

import itertools
from collections.abc import Iterable, Sequence

from rgfast.index import words
from rgfast.index.confidence_background import FUNCTION_WORD_PROBABILITIES
from rgfast.index.templates import TemplateBuilder
from rgfast.inference.reply import Retrieved
from rgfast.tokenization.literals import find_literals
from rgfast.tokenization.slots import SLOT_KINDS, Conversation, mask_unknown_values
from rgfast.tokenization.slots.values import normalize_value

_MAX_LITERAL_COUNT = 16  # each is scored at every step of every candidate
# A pair that scores below this fraction of the nearest answers another question. The limit is
# stricter in an FAQ, which has only one row for each.
_MIN_FAQ_SCORE_RATIO, _MIN_DIALOGUE_SCORE_RATIO = 0.8, 0.3


class CopyFilter:
    def __init__(
        self, conversation: Conversation, pool: Sequence[Retrieved], builder: TemplateBuilder
    ) -> None:
        self.conversation, self.pool, self._builder = conversation, pool, builder
        self.templates = [builder.build_template(hit.pair) for hit in pool]
        self._query_literals = find_literals(conversation.turns[-1])
        # A function word is never a subject.
        self._known_words = {word for turn in conversation.turns for word in words(turn)}
        self._known_words.update(FUNCTION_WORD_PROBABILITIES)
        is_faq = bool(pool) and pool[0].pair.is_standalone
        ratio = _MIN_FAQ_SCORE_RATIO if is_faq else _MIN_DIALOGUE_SCORE_RATIO
        self._min_score = ratio * pool[0].score if pool else 0.0

    def is_safe(self, pool_index: int) -> bool:
        """Whether every number and literal of the template at `pool_index` applies here."""
        if self._builder.render_response(self.pool[pool_index].pair, self.conversation) is None:
            return False
        foreign_keys = self._find_foreign_literal_keys(pool_index)
        literals = find_literals(self.templates[pool_index].text)
        return foreign_keys.isdisjoint(map(normalize_value, literals))

    def is_reusable(self, pool_index: int) -> bool:
        """Whether the template at `pool_index` is safe, near enough, and on the same subject."""
        is_near = self.pool[pool_index].score >= self._min_score
        return is_near and self._is_same_subject(pool_index) and self.is_safe(pool_index)

    def collect_literals(self, k: int) -> dict[str, int | None]:
        """Return the literals of the query and of templates whose numbers apply, by pool index.

        The templates are the nearest `k` on the same subject, and those among the nearest `k`.
        """
        indices = range(len(self.pool))
        matching = filter(self._has_applicable_facts, filter(self._is_same_subject, indices))
        applicable = filter(self._has_applicable_facts, indices[:k])
        literals: dict[str, int | None] = dict.fromkeys(self._query_literals)
        for pool_index in dict.fromkeys([*itertools.islice(matching, k), *applicable]):
            foreign_keys = self._find_foreign_literal_keys(pool_index)
            for literal in find_literals(self.templates[pool_index].text):
                if normalize_value(literal) not in foreign_keys:
                    literals.setdefault(literal, pool_index)
        return dict(itertools.islice(literals.items(), _MAX_LITERAL_COUNT))

    def mask_generated_text(self, text: str, forced_phrases: Iterable[str]) -> str:
        """Replace each value by a placeholder, unless it is the conversation's, forced or public.

        The weights may hold values, from pretraining or from training on whole responses.
        """
        public_values = (
            value
            for pool_index, template in enumerate(self.templates)
            if template.public_values and self._has_applicable_facts(pool_index)
            for value in template.public_values
        )
        conversation = self.conversation
        if phrases := list(forced_phrases):
            conversation = Conversation([*phrases, *conversation.turns])
        return mask_unknown_values(text, conversation, public_values)

    def _has_applicable_facts(self, pool_index: int) -> bool:
        hit = self.pool[pool_index]
        if hit.score < self._min_score:
            return False
        return self._builder.render_response(hit.pair, self.conversation) is not None

    def _is_same_subject(self, pool_index: int) -> bool:
        utterance, template = self.pool[pool_index].utterance, self.templates[pool_index]
        repeated_words = set(words(utterance)).intersection(words(template.text))
        if foreign_words := repeated_words - self._known_words:
            foreign_words.difference_update(words(" ".join(find_literals(utterance))))
            if template.withheld_count:
                foreign_words.difference_update(SLOT_KINDS)
        return not foreign_words

    def _find_foreign_literal_keys(self, pool_index: int) -> set[str]:
        """Return the literals that the pair's own customer gave, and this query lacks."""
        keys = set(map(normalize_value, find_literals(self.pool[pool_index].utterance)))
        return keys.difference(map(normalize_value, self._query_literals))
