"""Converts a decoding result to a `Reply`: its text, its sources and its keywords."""

import re

import numpy as np
from numpy.typing import NDArray

from rgfast.config import Config
from rgfast.generation import DecodingResult
from rgfast.inference.reply import Alternative, Reply
from rgfast.inference.requests import Request
from rgfast.tokenization.sequences import IdArray, TokenIds, find_subsequence
from rgfast.tokenization.slots import FilledText, fill_slots
from rgfast.tokenization.statistics import CorpusStatistics
from rgfast.tokenization.wordpiece import WordPieceTokenizer
from rgfast.utils.records import KeywordPrediction

_MAX_ALTERNATIVE_COUNT = 3
# A word with a capital that is not at the start of a sentence.
_PROPER_NOUN = re.compile(r"(?<=[\w,;] )[A-Za-z]*[A-Z][a-z]\w*")


class Postprocessor:
    def __init__(
        self, config: Config, tokenizer: WordPieceTokenizer, statistics: CorpusStatistics
    ) -> None:
        self.config, self.tokenizer, self.statistics = config, tokenizer, statistics

    def build_reply(
        self,
        request: Request,
        result: DecodingResult,
        keywords: KeywordPrediction[NDArray],
        canvas: IdArray,
    ) -> Reply:
        """`keywords` and `canvas` are this request's row of the batch."""
        confidence, min_confidence = request.confidence, request.options.min_confidence
        if request.is_direct_answer:
            result = DecodingResult((), pool_index=0)
        elif request.needs_decoding and result.is_unreliable and not request.options.forced:
            confidence = 0.0
        abstained = confidence < min_confidence
        filled, source_indices = FilledText(self.config.fallback, ()), set[int | None]()
        alternatives: list[Alternative] = []
        if not abstained:
            filled = self.render_result(result, request)
            source_indices = _find_source_indices(result, request)
            alternatives = [
                Alternative(self.render_result(other, request).text, confidence * odds)
                for other, odds in result.alternatives[:_MAX_ALTERNATIVE_COUNT]
            ]
        # The K pairs that SAKE read, then any other that the reply copies from.
        k, pool = self.config.k, request.copy_filter.pool
        diffkey, simkey, canvas_words = self.format_keywords(request, keywords, canvas)
        return Reply(
            query=request.query.text,
            text=filled.text,
            retrieved=[hit for i, hit in enumerate(pool) if i < k or i in source_indices],
            diffkey=diffkey,
            simkey=simkey,
            canvas=canvas_words,
            confidence=confidence,
            abstained=abstained,
            alternatives=alternatives,
            placeholders=list(filled.placeholders),
            history=request.query.history,
        )

    def render_result(self, result: DecodingResult, request: Request) -> FilledText:
        """Return text with no private value but this conversation's own, which fill its slots."""
        copy_filter = request.copy_filter
        if result.pool_index is None:
            text = self.detokenize(result.token_ids, request)
            template = copy_filter.mask_generated_text(text, request.options.forced.values())
        else:
            template = copy_filter.templates[result.pool_index].text
        return fill_slots(template, copy_filter.conversation)

    def detokenize(self, token_ids: TokenIds, request: Request) -> str:
        """Literals, forced phrases and the query's rare proper nouns keep their original form."""
        names = _PROPER_NOUN.findall(request.keyword_sources[0])
        phrases = {
            tuple(phrase): name
            for name, phrase in zip(names, self.tokenizer.encode(names), strict=True)
            if len(phrase) > 1 or phrase[0] not in self.statistics.shortlist
        } | request.verbatim_phrases
        verbatim_spans = {
            start: (len(phrase), phrases[phrase])
            for phrase in sorted(phrases, key=len)
            for start in find_subsequence(phrase, token_ids)
        }
        tokens = [self.tokenizer.tokens[token_id] for token_id in token_ids]
        return self.statistics.detokenizer.detokenize(tokens, verbatim_spans)

    def format_keywords(
        self, request: Request, keywords: KeywordPrediction[NDArray], canvas: IdArray
    ) -> tuple[list[str], list[str], list[str]]:
        """Return DIFFKEY, SIMKEY and the canvas, with each token expanded to its whole word."""
        sources, encode = request.keyword_sources, self.tokenizer.backend.encode
        encodings = [encode(text, add_special_tokens=False) for text in sources]
        forced_texts = (request.verbatim_phrases[phrase] for phrase in request.decoding.forced)
        words_by_side: tuple[list[str], list[str]] = [], []
        words_by_index = {}
        for index in np.flatnonzero(keywords.mask).tolist():
            side, position = keywords.token_type_ids[index], keywords.source_positions[index]
            if position < 0:
                words_by_index[index] = next(forced_texts)
            else:
                start, end = encodings[side].word_to_chars(encodings[side].token_to_word(position))
                words_by_index[index] = sources[side][start:end]
            words_by_side[side].append(words_by_index[index])
        trimmed_canvas = canvas[: np.flatnonzero(canvas >= 0).max(initial=-1) + 1].tolist()
        diffkey, simkey = (list(dict.fromkeys(words)) for words in words_by_side)
        return diffkey, simkey, [words_by_index.get(index, "[MASK]") for index in trimmed_canvas]


def _find_source_indices(result: DecodingResult, request: Request) -> set[int | None]:
    """Return the pool indices of the responses that `result` is, or takes a literal from."""
    if result.pool_index is not None:
        return {result.pool_index}
    return {
        request.literal_sources.get(literal)
        for phrase, literal in request.verbatim_phrases.items()
        if find_subsequence(phrase, result.token_ids)
    }
