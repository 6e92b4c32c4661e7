"""A sample of a corpus's responses, indexed by token and by trigram."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache

from rgfast.tokenization.slots.values import CURRENCY_SIGNS, HAN

BOUNDARY = "\n"  # pads each response, so that every token has `ANCHOR_LENGTH` neighbours
ANCHOR_LENGTH = 3
MIN_SUPPORTING_DIALOGUES = 2  # besides the dialogue under analysis
TOKEN = re.compile(
    rf"[{HAN}]|[{CURRENCY_SIGNS}]?[^\W{HAN}]++(?:(?:[-.'’/@:!#]|(?<=\d),(?=\d{{3}}))[^\W{HAN}]++)*+#?|\S"
)
_MAX_RESPONSE_LENGTH = 600  # bounds the time and memory of indexing
_MAX_POSTINGS = 256
_WILDCARD = ""


def pad_tokens(tokens: Iterable[str]) -> list[str]:
    """Return `tokens` in lower case, between two paddings."""
    padding = [BOUNDARY] * ANCHOR_LENGTH
    return [*padding, *map(str.lower, tokens), *padding]


class ResponseSample:
    """`tokens` concatenates the padded responses, and a position is an index into it."""

    def __init__(self, responses: Iterable[tuple[str, Hashable]]) -> None:
        self.tokens: list[str] = []
        self._sources: list[tuple[str, Hashable, int]] = []
        self._token_positions: dict[str, list[int]] = defaultdict(list)
        self._trigram_positions: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self.response_count = 0
        for response, dialogue in responses:
            text = response[:_MAX_RESPONSE_LENGTH]
            tokens = pad_tokens(TOKEN.findall(text))
            self._sources += [(text, dialogue, len(self.tokens) + ANCHOR_LENGTH)] * len(tokens)
            self.tokens += tokens
            self.response_count += 1
        for position, token in enumerate(self.tokens):
            self._token_positions[token].append(position)
        self._frame_tokens = {
            token: token
            for token, positions in self._token_positions.items()
            if len(positions) > MIN_SUPPORTING_DIALOGUES
            and not token.lstrip(CURRENCY_SIGNS)[:1].isdigit()
        }
        keys = self.generalize_tokens(self.tokens)
        for position, trigram in enumerate(zip(keys, keys[1:], keys[2:], strict=False)):
            self._trigram_positions[trigram].append(position)

    def generalize_tokens(self, tokens: list[str]) -> list[str]:
        """Replace numbers and rare tokens by a wildcard, so that a trigram can include a slot."""
        return [self._frame_tokens.get(token, _WILDCARD) for token in tokens]

    def get_token_count(self, token: str) -> int:
        return len(self._token_positions.get(token, ()))

    def get_trigram_positions(self, trigram: tuple[str, ...]) -> Sequence[int]:
        """Return the positions of `trigram`, which consists of generalized tokens."""
        return self._trigram_positions.get(trigram, ())

    def get_dialogue(self, position: int) -> Hashable:
        return self._sources[position][1]

    def get_span(self, start: int, end: int) -> tuple[str, int, int]:
        """Return the response that has `tokens[start:end]`, and their character offsets in it."""
        text, _, first_position = self._sources[start]
        return text, *get_offsets(text, start - first_position, end - first_position)

    def is_supported(self, phrase: list[str], dialogue: Hashable) -> bool:
        """Return whether enough dialogues other than `dialogue` have the lower-case `phrase`."""
        offset = min(range(len(phrase)), key=lambda index: self.get_token_count(phrase[index]))
        dialogues = {dialogue}
        for position in self._token_positions.get(phrase[offset], [])[:_MAX_POSTINGS]:
            if self.tokens[position - offset : position - offset + len(phrase)] == phrase:
                dialogues.add(self.get_dialogue(position))
                if len(dialogues) > MIN_SUPPORTING_DIALOGUES:
                    return True
        return False


def get_offsets(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the character offsets of the tokens [start, end) of `text`."""
    spans = _find_token_spans(text)
    return spans[start][0], spans[end - 1][1]


@lru_cache(maxsize=1 << 10)
def _find_token_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in TOKEN.finditer(text)]
