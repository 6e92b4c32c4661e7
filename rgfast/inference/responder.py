"""Text in, text out."""

import functools
import itertools
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, overload

from tqdm import tqdm

from rgfast.backends.engine import BatchingConfig, Engine
from rgfast.checkpoint.layout import AnyPath
from rgfast.checkpoint.reader import open_checkpoint
from rgfast.checkpoint.statistics import fit_corpus_statistics
from rgfast.generation import DecodingResult, DecodingStrategy
from rgfast.generation.non_autoregressive import assign_keyword_positions
from rgfast.index import Index
from rgfast.index.filters import Where
from rgfast.inference.loading import Precision, load_engine
from rgfast.inference.postprocessing import Postprocessor
from rgfast.inference.reply import Alignment, Reply
from rgfast.inference.requests import Phrases, Request, RequestBuilder, RequestOptions
from rgfast.inference.retrieval import Neighbours, Query
from rgfast.utils.records import KeywordPrediction

if TYPE_CHECKING:
    import torch

    from rgfast.model import Model


class Responder:
    """Answers queries with a trained model. The same query always gets the same reply."""

    def __init__(self, model: "Model | Engine", index: Index) -> None:
        if isinstance(model, Engine):
            self._engine = model
        else:
            from rgfast.backends.torch_engine import TorchEngine

            self._engine = TorchEngine(model, fit_corpus_statistics(model.tokenizer, index))
        self.index, self.config, self.tokenizer = index, model.config, model.tokenizer
        self._request_builder = RequestBuilder(self.config, self.tokenizer, index, model.valid_loss)
        self._postprocessor = Postprocessor(self.config, self.tokenizer, self._engine.statistics)
        self._strategies: dict[BatchingConfig, DecodingStrategy] = {}
        self._strategies_lock = threading.Lock()

    @classmethod
    def from_pretrained(
        cls,
        path: AnyPath,
        device: "str | torch.device | None" = None,
        *,
        index: Index | None = None,
        threads: int | None = None,
        precision: Precision = "auto",
        **settings: Any,
    ) -> "Responder":
        """Load a model directory. `settings`, such as `candidates`, replace the saved ones.

        Pass `index` to retrieve from another index, or from one that needs your own tokenizer. A
        CPU runs in int8 on `threads` threads, unless `precision` or a setting requires torch. A GPU
        runs in fp32; fp16 is faster, but a reply can then depend on the others in its batch.
        """
        with open_checkpoint(path, settings) as checkpoint:
            engine = load_engine(checkpoint, device, threads, precision)
            return cls(engine, Index.load(path) if index is None else index)

    @functools.cached_property
    def model(self) -> "Model":
        """The torch model, which answering from an export never needs."""
        return self._engine.get_model()

    @overload
    def respond(  # type: ignore[overload-overlap]
        self,
        queries: str,
        *,
        history: Sequence[str] | None = None,
        where: Where | None = None,
        min_confidence: float | None = None,
        force: Phrases = (),
        ban: Phrases = (),
        neighbours: Neighbours | None = None,
        sample: bool = False,
    ) -> Reply: ...
    @overload
    def respond(
        self,
        queries: Iterable[str],
        progress: bool = False,
        *,
        history: Iterable[Sequence[str]] | None = None,
        where: Where | None = None,
        min_confidence: float | None = None,
        force: Phrases = (),
        ban: Phrases = (),
        neighbours: Iterable[Neighbours | None] | None = None,
        sample: bool = False,
    ) -> list[Reply]: ...

    def respond(
        self,
        queries: str | Iterable[str],
        progress: bool = False,
        *,
        history: Any = None,
        where: Where | None = None,
        min_confidence: float | None = None,
        force: Phrases = (),
        ban: Phrases = (),
        neighbours: Any = None,
        sample: bool = False,
    ) -> Reply | list[Reply]:
        """Return a reply for one query, or a list of replies for several.

        `history` is the earlier turns, oldest first. `where` filters retrieval by metadata. A reply
        abstains below `min_confidence`, by default the model's setting. Any other reply contains
        the phrases in `force`, and none in `ban`. `neighbours` replaces retrieval with pairs or
        ids, nearest first. With `sample`, each call uses a new random seed.

        For several queries, `history` and `neighbours` have a list for each.
        """
        builder = self._request_builder
        options = builder.build_options(force, ban, where, min_confidence, sample)
        if isinstance(queries, str):
            return self._respond_to_all([Query(queries, history, neighbours)], options, False)[0]
        texts = list(queries)
        histories = _list_per_query("history", history, len(texts))
        neighbour_lists = _list_per_query("neighbours", neighbours, len(texts))
        all_queries = list(map(Query, texts, histories, neighbour_lists))
        return self._respond_to_all(all_queries, options, progress)

    def _respond_to_all(
        self, queries: Sequence[Query], options: RequestOptions, progress: bool
    ) -> list[Reply]:
        batching = self._engine.select_batching(len(queries))
        strategy = self._get_strategy(batching)

        def respond_to_batch(indices: Sequence[int]) -> list[Reply]:
            requests = [self._request_builder.build_request(queries[i], options) for i in indices]
            return self._generate_replies(requests, strategy)

        # A batch is padded to its longest query, so similar lengths go together.
        order = sorted(range(len(queries)), key=lambda index: -len(queries[index].text))
        batches = list(itertools.batched(order, batching.batch_size))
        executor = ThreadPoolExecutor(batching.worker_count)
        try:
            map_batches = executor.map if min(batching.worker_count, len(batches)) > 1 else map
            results = map_batches(respond_to_batch, batches)
            replies: Iterable[Reply] = itertools.chain.from_iterable(results)
            if progress:
                replies = tqdm(replies, "responding", len(order), unit=" queries")
            replies_by_index = dict(zip(order, replies, strict=True))
        finally:
            executor.shutdown(cancel_futures=True)
        return [replies_by_index[index] for index in range(len(queries))]

    def align(
        self, query: str, *, history: Sequence[str] | None = None, where: Where | None = None
    ) -> tuple[Alignment, Alignment]:
        """Return SAKE's output for the query (DIFFKEY) and for the first response (SIMKEY)."""
        builder = self._request_builder
        request = builder.build_request(Query(query, history), builder.build_options(where=where))
        tensors = self.model.compute_alignment(builder.collate([request]).context_ids)
        weights, outputs = (tensor[0].tolist() for tensor in tensors)
        alignments = []
        for side, ids in enumerate(request.context[:: 1 + self.config.k]):
            tokens, length = [self.tokenizer.tokens[id] for id in ids], len(ids)
            alignments.append(Alignment(tokens, weights[side][:length], outputs[side][:length]))
        return alignments[0], alignments[1]

    def _get_strategy(self, batching: BatchingConfig) -> DecodingStrategy:
        engine = self._engine
        with self._strategies_lock:
            if batching not in self._strategies:
                backend, shortlist = engine.create_backend(batching), engine.statistics.shortlist
                strategy = engine.decoding_strategy(self.config, self.tokenizer, backend, shortlist)
                self._strategies[batching] = strategy
            return self._strategies[batching]

    def _generate_replies(
        self, requests: Sequence[Request], strategy: DecodingStrategy
    ) -> list[Reply]:
        with strategy.backend.lock:
            keywords, state = strategy.backend.prefill(self._request_builder.collate(requests))
            results = [DecodingResult(())] * len(requests)
            if any(request.needs_decoding for request in requests):
                results = strategy.generate([r.decoding for r in requests], keywords, state)
        keyword_rows = map(KeywordPrediction, *keywords)
        canvases = assign_keyword_positions(keywords)
        return list(map(self._postprocessor.build_reply, requests, results, keyword_rows, canvases))


def _list_per_query(name: str, values: Iterable[Any] | None, query_count: int) -> list[Any]:
    lists = [None] * query_count if values is None else list(values)
    if len(lists) != query_count:
        raise ValueError(f"pass one list of {name} for each of the {query_count} queries")
    return lists
