"""The interface between a `Responder` and a loaded model."""

import abc
from typing import TYPE_CHECKING, NamedTuple

from rgfast.config import ResolvedConfig
from rgfast.generation import DecodingStrategy
from rgfast.generation.interfaces import InferenceBackend
from rgfast.tokenization.statistics import CorpusStatistics
from rgfast.tokenization.wordpiece import WordPieceTokenizer

if TYPE_CHECKING:
    from rgfast.model import Model


class BatchingConfig(NamedTuple):
    """How an engine processes a list of queries."""

    batch_size: int  # queries in a step
    worker_count: int  # batches in flight
    thread_count: int = 0  # for each batch, where the runtime takes a count


class Engine(abc.ABC):
    """A loaded model, which creates a backend for each way of batching."""

    config: ResolvedConfig
    tokenizer: WordPieceTokenizer
    statistics: CorpusStatistics
    valid_loss: float | None
    decoding_strategy: type[DecodingStrategy]

    @abc.abstractmethod
    def get_model(self) -> "Model":
        """Return the torch model, loading it if the engine runs without one."""

    @abc.abstractmethod
    def select_batching(self, query_count: int) -> BatchingConfig: ...

    @abc.abstractmethod
    def create_backend(self, batching: BatchingConfig) -> InferenceBackend: ...
