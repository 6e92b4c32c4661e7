"""Tokenizes everything that the model and the decoding strategy need for a query."""

import secrets
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rgfast.config import Config
from rgfast.config.settings import validate_setting
from rgfast.generation import DecodingRequest
from rgfast.generation.constraints import satisfies_constraints
from rgfast.index import Index
from rgfast.index.confidence import CoverageEstimator
from rgfast.index.filters import Where
from rgfast.inference.copy_filter import CopyFilter
from rgfast.inference.retrieval import Query, retrieve_pool
from rgfast.tokenization.sequences import TokenIds, find_subsequence, pad_sequences
from rgfast.tokenization.wordpiece import WordPieceTokenizer
from rgfast.utils.records import PrefillInputs

Phrases = str | Iterable[str]

_POOL_SOFTMAX_SCALE = 5  # a neighbour weighs e times as much as one whose score is 0.2 lower
_MAX_CHARACTERS_PER_TOKEN = 32  # far above the usual 4, so truncation changes no ordinary text


@dataclass(frozen=True)
class RequestOptions:
    """The arguments of `Responder.respond` that apply to all of its queries."""

    forced: dict[TokenIds, str]  # every reply contains these phrases; the value is the user's text
    banned: list[TokenIds]
    where: Where | None
    min_confidence: float
    sample: bool  # or else the random seed depends only on the query and `config.seed`


@dataclass(frozen=True)
class Request:
    query: Query
    options: RequestOptions
    copy_filter: CopyFilter  # holds the pool, of which SAKE reads the first K pairs
    confidence: float
    is_direct_answer: bool  # the reply is the response of the pool's first pair
    keyword_sources: tuple[str, str]  # the query and the first template, as they were tokenized
    context: list[TokenIds]  # the query, K utterances and K templates
    verbatim_phrases: dict[TokenIds, str]  # the literals and the forced phrases, with their text
    literal_sources: dict[str, int | None]  # the pool index that each literal came from
    decoding: DecodingRequest

    @property
    def needs_decoding(self) -> bool:
        return not self.is_direct_answer and self.confidence >= self.options.min_confidence


class RequestBuilder:
    def __init__(
        self, config: Config, tokenizer: WordPieceTokenizer, index: Index, valid_loss: float | None
    ) -> None:
        self.config, self.tokenizer, self.index = config, tokenizer, index
        self._valid_loss = valid_loss
        self._coverage = CoverageEstimator(index)

    def build_options(
        self,
        force: Phrases = (),
        ban: Phrases = (),
        where: Where | None = None,
        min_confidence: float | None = None,
        sample: bool = False,
    ) -> RequestOptions:
        forced, banned = self._encode_phrases(force), self._encode_phrases(ban)
        if (token_count := sum(map(len, forced))) > self.config.max_length:
            raise ValueError(
                f"the {token_count} forced tokens do not fit in a reply of "
                f"{self.config.max_length} tokens"
            )
        for token_ids, text in forced.items():
            if any(find_subsequence(phrase, token_ids) for phrase in banned):
                raise ValueError(f"{text!r} is both forced and banned")
        threshold = self.config.min_confidence if min_confidence is None else min_confidence
        validate_setting("min_confidence", threshold)
        return RequestOptions(forced, list(banned), where, threshold, sample)

    def build_request(self, query: Query, options: RequestOptions) -> Request:
        config, k = self.config, self.config.k
        *history, text = query.conversation.turns
        pool, has_direct_answer = retrieve_pool(self.index, config, query, options.where)
        copy_filter = CopyFilter(query.conversation, pool, self.index.templates)
        padding = [""] * (k - len(pool))
        texts = [text, *(hit.utterance for hit in pool[:k]), *padding]
        texts += [*(template.text for template in copy_filter.templates), *padding]
        texts = [text[: _MAX_CHARACTERS_PER_TOKEN * config.max_tokens] for text in texts]
        encoded, pool_size = self._encode(texts), min(len(pool), config.pool)
        context = [token_ids[: config.max_length] for token_ids in encoded[: 1 + 2 * k]]

        literal_sources = copy_filter.collect_literals(k)
        literal_texts = list(literal_sources)[::-1]  # so that the query's spelling wins
        literals = dict(zip(self._encode(literal_texts), literal_texts, strict=True))

        weights = np.exp(_POOL_SOFTMAX_SCALE * np.array([hit.score for hit in pool[:pool_size]]))
        query_hash = zlib.crc32(np.array(context[0], np.int64).tobytes())
        decoding = DecodingRequest(
            seed=secrets.randbits(64) if options.sample else config.seed << 32 | query_hash,
            query=context[0],
            responses=encoded[1 + k :][:pool_size],
            weights=(weights / weights.sum()).tolist(),
            is_reusable=copy_filter.is_reusable,
            is_safe=copy_filter.is_safe,
            valid_loss=self._valid_loss,
            literals=list(literals),
            forced=list(options.forced),
            banned=options.banned,
        )
        is_direct_answer = has_direct_answer and satisfies_constraints(encoded[1 + k], decoding)
        confidence = float(has_direct_answer)
        # With a filled band, an empty pool means that no stored pair shares a word with the query.
        if not has_direct_answer and (pool or not config.fill_band or query.neighbours is not None):
            neighbours = [(hit.score, hit.pair) for hit in pool]
            confidence = self._coverage.estimate_confidence(text, history, neighbours)
        return Request(
            query=query,
            options=options,
            copy_filter=copy_filter,
            confidence=confidence,
            is_direct_answer=is_direct_answer,
            keyword_sources=(texts[0], texts[1 + k]),
            context=context,
            verbatim_phrases=literals | options.forced,
            literal_sources=literal_sources,
            decoding=decoding,
        )

    def collate(self, requests: Sequence[Request]) -> PrefillInputs[NDArray]:
        """SAKE may select no token of a banned phrase, nor of a forced one, which is appended."""
        context_ids = pad_sequences([ids for request in requests for ids in request.context])
        context_ids = context_ids.reshape(len(requests), -1, context_ids.shape[1])
        banned_mask = np.zeros((len(requests), 2, context_ids.shape[2]), bool)
        for masks, request in zip(banned_mask, requests, strict=True):
            for mask, sentence in zip(masks, request.context[:: 1 + self.config.k], strict=True):
                for phrase in request.decoding.forced + request.decoding.banned:
                    for start in find_subsequence(phrase, sentence):
                        mask[start : start + len(phrase)] = True
        forced_ids = pad_sequences([[p[0] for p in r.decoding.forced] for r in requests])
        return PrefillInputs(context_ids, banned_mask, forced_ids)

    def _encode(self, texts: Sequence[str]) -> list[TokenIds]:
        return list(map(tuple, self.tokenizer.encode(texts)))

    def _encode_phrases(self, phrases: Phrases) -> dict[TokenIds, str]:
        texts = [text.strip() for text in ([phrases] if isinstance(phrases, str) else phrases)]
        encoded = dict(zip(self._encode(texts), texts, strict=True))
        if () in encoded:
            raise ValueError(f"{encoded[()]!r} contains no word to force or ban")
        return encoded
