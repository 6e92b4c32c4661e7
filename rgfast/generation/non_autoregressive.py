"""The paper's decoding: keywords on a canvas of positions, and all others filled in one pass."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rgfast.generation.interfaces import DecodingRequest, DecodingResult, DecodingStrategy
from rgfast.tokenization.sequences import IdArray
from rgfast.utils.records import CanvasInputs, CanvasOutputs, EmptyState, KeywordPrediction


def assign_keyword_positions(keywords: KeywordPrediction[NDArray]) -> IdArray:
    """Return the canvas [B, P - 1]: the index of the keyword at each position, or -1.

    The assignment is greedy: the likeliest (keyword, position) pair that is free goes first.
    """
    scores = np.where(keywords.mask[..., None], keywords.position_log_probs[..., :-1], -np.inf)
    canvas, rows = np.full(scores.shape[::2], -1), np.arange(len(scores))
    for _ in range(keywords.mask.sum(1).max()):
        best = scores.reshape(len(scores), -1).argmax(1)
        keyword_indices, positions = np.unravel_index(best, scores.shape[1:])
        is_assigned = scores[rows, keyword_indices, positions] > -np.inf
        canvas[rows[is_assigned], positions[is_assigned]] = keyword_indices[is_assigned]
        scores[rows, keyword_indices, :] = scores[rows, :, positions] = -np.inf
    return canvas


class NonAutoregressiveDecoder(DecodingStrategy):
    """Takes the likeliest token at every position, and truncates at the first [SEP]."""

    state_type, output_type = EmptyState, CanvasOutputs

    def generate(
        self,
        requests: Sequence[DecodingRequest],
        keywords: KeywordPrediction[NDArray],
        state: EmptyState,
    ) -> list[DecodingResult]:
        canvas = assign_keyword_positions(keywords)
        if not self.config.stage1:  # as in training: keywords with no position, then masks
            for row, mask in zip(canvas, keywords.mask, strict=True):
                keyword_indices = np.flatnonzero(mask)[: len(row)]
                row[: len(keyword_indices)] = keyword_indices
        is_empty, rows = canvas < 0, np.arange(len(requests))[:, None]
        inputs = CanvasInputs(
            np.where(is_empty, self.tokenizer.mask_token_id, keywords.token_ids[rows, canvas]),
            np.where(is_empty, 1, keywords.token_type_ids[rows, canvas]),
        )
        outputs, _ = self.backend.decode_step(inputs, state)
        is_text = self.tokenizer.sep_token_id.__ne__
        return [
            DecodingResult(tuple(itertools.takewhile(is_text, token_ids)))
            for token_ids in outputs.token_ids.tolist()
        ]
