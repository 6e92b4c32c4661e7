"""Constrained decoding: the next tokens that literals, forced and banned phrases allow."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rgfast.generation.interfaces import DecodingRequest
from rgfast.tokenization.sequences import MaskArray, TokenIds, find_subsequence

# A match this long commits to its literal, as in "help . example", which has no literal-only token.
_MIN_COMMITTED_LENGTH = 3


@dataclass
class NextTokenConstraints:
    allowed_ids: list[int] = field(default_factory=list)  # even if they are literal-only tokens
    is_exclusive: bool = False  # only `allowed_ids` may follow
    boosted_ids: list[int] = field(default_factory=list)  # start the forced phrases still missing
    banned_ids: list[int] = field(default_factory=list)
    is_word_boundary: bool = False  # a phrase has just ended, so no `##` token may follow
    can_end: bool = False


class ConstraintTracker:
    """Tracks one candidate. A literal or a forced phrase, once started, is generated to its end."""

    def __init__(self, request: DecodingRequest, literal_mask: MaskArray, max_length: int) -> None:
        self.request, self.literal_mask, self.max_length = request, literal_mask, max_length
        self.missing_phrases = list(request.forced)
        self.token_ids: list[int] = []
        self.partial_matches: list[tuple[TokenIds, int]] = []  # a phrase, and its matched length
        self.is_word_boundary = False

    def get_constraints(self) -> NextTokenConstraints:
        continuation_ids = [phrase[length] for phrase, length in self.partial_matches]
        if self._is_committed():
            return NextTokenConstraints(continuation_ids, is_exclusive=True)
        boosted_ids = [phrase[0] for phrase in self._exclude_banned(self.missing_phrases)]
        if boosted_ids and self._get_token_budget() <= 0:
            return NextTokenConstraints(boosted_ids, is_exclusive=True)
        literal_ids = [phrase[0] for phrase in self._get_available_literals()]
        return NextTokenConstraints(
            allowed_ids=list(dict.fromkeys([*continuation_ids, *boosted_ids, *literal_ids])),
            boosted_ids=boosted_ids,
            banned_ids=[p[-1] for p in self.request.banned if self._ends_with(p[:-1])],
            is_word_boundary=self.is_word_boundary,
            can_end=not self.missing_phrases,
        )

    def append_token(self, token_id: int) -> None:
        matches = [(p, length + 1) for p, length in self.partial_matches if p[length] == token_id]
        if not self._is_committed():
            if forced := [
                p for p in self._exclude_banned(self.missing_phrases) if p[0] == token_id
            ]:
                matches = [(forced[0], 1)]
            else:
                matches += [(p, 1) for p in self._get_available_literals() if p[0] == token_id]
        self.token_ids.append(token_id)
        completed = [phrase for phrase, length in matches if length == len(phrase)]
        self.partial_matches = [(p, length) for p, length in matches if length < len(p)]
        self.missing_phrases = [p for p in self.missing_phrases if p not in completed]
        self.is_word_boundary = bool(completed)

    def _get_token_budget(self) -> int:
        """Return the tokens that remain once every missing forced phrase is counted."""
        return self.max_length - len(self.token_ids) - sum(map(len, self.missing_phrases))

    def _get_available_literals(self) -> list[TokenIds]:
        token_budget = self._get_token_budget()
        return self._exclude_banned([p for p in self.request.literals if len(p) <= token_budget])

    def _exclude_banned(self, phrases: list[TokenIds]) -> list[TokenIds]:
        """Return the `phrases` that can follow without completing a banned phrase."""
        for banned in self.request.banned:
            suffix = self.token_ids[-len(banned) :]
            phrases = [p for p in phrases if not find_subsequence(banned, [*suffix, *p])]
        return phrases

    def _is_committed(self) -> bool:
        """Whether the candidate is inside a phrase that it must finish."""
        return not self.is_word_boundary and any(
            phrase in self.missing_phrases
            or length >= _MIN_COMMITTED_LENGTH
            or self.literal_mask[list(phrase[:length])].any()
            for phrase, length in self.partial_matches
        )

    def _ends_with(self, phrase: TokenIds) -> bool:
        return not phrase or tuple(self.token_ids[-len(phrase) :]) == phrase


def satisfies_constraints(token_ids: Sequence[int], request: DecodingRequest) -> bool:
    """Whether `token_ids` contains every forced phrase and no banned one."""
    return all(find_subsequence(phrase, token_ids) for phrase in request.forced) and not any(
        find_subsequence(phrase, token_ids) for phrase in request.banned
    )
