"""The interface of a decoding strategy, and of the backend that runs the network for it."""

import abc
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from numpy.typing import NDArray

from rgfast.config import Config
from rgfast.tokenization.sequences import TokenIds
from rgfast.tokenization.wordpiece import WordPieceTokenizer
from rgfast.utils.records import KeywordPrediction, PrefillInputs


class InferenceBackend(abc.ABC):
    """Runs the network's two steps on records of NumPy arrays."""

    # The caller holds this from a batch's `prefill` to its last `decode_step`.
    lock: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()

    @abc.abstractmethod
    def prefill(self, inputs: PrefillInputs[NDArray]) -> tuple[KeywordPrediction[NDArray], Any]:
        """Run `Model.prefill`. Returns the keywords and the first state."""

    @abc.abstractmethod
    def decode_step(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        """Run `ResponseGenerator.decode_step`. Returns the outputs and the next state."""


@dataclass(frozen=True)
class DecodingRequest:
    """One query, tokenized, with its pool of retrieved responses and its lexical constraints."""

    seed: int
    query: TokenIds = ()
    responses: list[TokenIds] = field(default_factory=list)  # the pool, nearest first
    weights: list[float] = field(default_factory=list)  # one for each response; they sum to 1
    # Whether the response at an index in the pool suits this query, and whether it at least states
    # no wrong fact, so that it can serve as a last resort.
    is_reusable: Callable[[int], bool] = lambda pool_index: True
    is_safe: Callable[[int], bool] = lambda pool_index: True
    valid_loss: float | None = None  # the model's loss on held-out pairs, if it is known
    literals: list[TokenIds] = field(default_factory=list)  # the only ones that a reply may contain
    forced: list[TokenIds] = field(default_factory=list)
    banned: list[TokenIds] = field(default_factory=list)


@dataclass(frozen=True)
class DecodingResult:
    token_ids: TokenIds
    pool_index: int | None = None  # the retrieved response that it is, or None if generated
    # No retrieved response suits the query, and the model's loss is too high to generate one.
    is_unreliable: bool = False
    # The next best candidates, each with its odds against this one.
    alternatives: Sequence[tuple["DecodingResult", float]] = ()


class DecodingStrategy(abc.ABC):
    """Drives a generator's `decode_step`. `shortlist` is the corpus's most frequent tokens."""

    # The NamedTuple classes of that generator's state, and of its decode step's outputs.
    state_type: ClassVar[Any]
    output_type: ClassVar[Any]

    def __init__(
        self,
        config: Config,
        tokenizer: WordPieceTokenizer,
        backend: InferenceBackend,
        shortlist: Sequence[int],
    ) -> None:
        self.config, self.tokenizer, self.backend = config, tokenizer, backend

    @abc.abstractmethod
    def generate(
        self, requests: Sequence[DecodingRequest], keywords: KeywordPrediction[NDArray], state: Any
    ) -> list[DecodingResult]:
        """Return a reply for each request, given the results of `backend.prefill` for the batch."""
