"""A reply, and the evidence that it came from."""

from dataclasses import dataclass, field
from typing import Literal

from rgfast.corpus import Pair

BandPosition = Literal["above", "inside", "below"]


def classify_score(score: float, band: tuple[float, float]) -> BandPosition:
    return "above" if score > band[1] else "below" if score < band[0] else "inside"


@dataclass(frozen=True)
class Retrieved:
    """A stored pair, with its private values: evidence for an operator, not text to send."""

    id: int
    score: float
    band: BandPosition
    pair: Pair

    @property
    def utterance(self) -> str:
        return self.pair.utterance

    @property
    def response(self) -> str:
        return self.pair.response


@dataclass(frozen=True)
class Alignment:
    """SAKE's output for one sentence."""

    pieces: list[str]  # its WordPiece tokens
    weights: list[float]  # M
    output: list[list[float]]  # equation 2's Y, [tokens, H]


@dataclass(frozen=True)
class Alternative:
    text: str
    # The reply's confidence times the reranker's odds. Its last digits vary with the backend.
    confidence: float = field(compare=False)


@dataclass(frozen=True)
class Reply:
    query: str
    text: str
    retrieved: list[Retrieved]  # nearest first
    diffkey: list[str]  # from the query, highest weight first
    simkey: list[str]  # from the first retrieved response, highest weight first
    canvas: list[str]  # the keywords at stage 1's positions, with "[MASK]" between
    confidence: float = 1.0  # in [0, 1]: how well the corpus covers the query
    abstained: bool = False  # then `text` is the `fallback` setting
    alternatives: list[Alternative] = field(default_factory=list)  # next best first
    placeholders: list[str] = field(default_factory=list)  # the slots left in `text`, as "[name]"
    history: tuple[str, ...] = ()  # the turns before `query`, oldest first

    def __str__(self) -> str:
        return self.text
