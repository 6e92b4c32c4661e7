"""Selects DIFFKEY and SIMKEY, the keywords that both BERTs read, from SAKE's weights."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rgfast.config import ModelSettings
from rgfast.model.batches import TokenBatch
from rgfast.tokenization.wordpiece import WordPieceTokenizer
from rgfast.utils.devices import copy_to_device


@dataclass(frozen=True)
class Keywords:
    """Each field is [B, N]: DIFFKEY, then SIMKEY, each padded to its longest in the batch."""

    ids: Tensor
    scales: Tensor  # multiply the word embeddings, which is how gradients reach SAKE
    token_type_ids: Tensor  # 0 for DIFFKEY, 1 for SIMKEY
    source_positions: Tensor  # in the sentence that each came from; -1 for a forced keyword
    mask: Tensor
    cpu_mask: Tensor


def build_keyword_vocabulary_mask(settings: ModelSettings, tokenizer: WordPieceTokenizer) -> Tensor:
    """Return [V], on the CPU: the tokens that may become keywords."""
    mask = tokenizer.word_start_mask | (not settings.whole_words)
    for token_ids in tokenizer.encode(settings.stop_words.split()):
        mask[token_ids[:1]] = False
    return torch.from_numpy(mask)


def mark_first_occurrences(token_ids: Tensor) -> Tensor:
    """Return [..., T]: True where a token occurs for the first time in its sequence."""
    # A stable sort puts repeats right after their first occurrence.
    sorted_ids, order = token_ids.sort(dim=-1, stable=True)
    is_first = torch.ones_like(sorted_ids, dtype=torch.bool)
    is_first[..., 1:] = sorted_ids[..., 1:] != sorted_ids[..., :-1]
    return is_first.scatter(-1, order, is_first)


def compute_keyword_counts(candidate_mask: Tensor, eta: float) -> Tensor:
    """Return [B, 2]: ηL rounded up, in integers, since 0.2 × 15 exceeds 3 in floating point."""
    return (candidate_mask.sum(-1) * round(eta * 10**6) + 10**6 - 1) // 10**6


def select_top_keywords(
    sources: TokenBatch, scores: Tensor, scales: Tensor, counts: Tensor
) -> Keywords:
    """Select the `counts` [B, 2] tokens of highest `scores` [B, 2, T]. Ties go to the earlier."""
    is_exporting = torch.compiler.is_exporting()  # packing drops the padding anyway
    max_counts = [None, None] if is_exporting else counts.amax(0).clamp(min=1).tolist()
    order = scores.sort(dim=-1, descending=True, stable=True).indices

    def concatenate_sides(tensor: Tensor) -> Tensor:
        return torch.cat([tensor[:, side, : max_counts[side]] for side in (0, 1)], 1)

    cpu_mask = concatenate_sides(torch.arange(scores.shape[-1]) < counts[..., None])
    token_type_ids = torch.arange(2, device=scores.device)[:, None].expand_as(scores)
    return Keywords(
        ids=concatenate_sides(sources.ids.gather(-1, order)),
        scales=concatenate_sides(scales.gather(-1, order)),
        token_type_ids=concatenate_sides(token_type_ids),
        source_positions=concatenate_sides(order),
        mask=copy_to_device(cpu_mask, scores.device),
        cpu_mask=cpu_mask,
    )


def append_forced_keywords(keywords: Keywords, forced: TokenBatch) -> Keywords:
    """Append the user's tokens `forced` [B, F], on the query's side and with a scale of 1."""
    zeros = torch.zeros_like(forced.ids)
    appended = Keywords(forced.ids, zeros + 1.0, zeros, zeros - 1, forced.mask, forced.cpu_mask)
    fields = zip(vars(keywords).values(), vars(appended).values(), strict=True)
    return Keywords(*(torch.cat(tensors, 1) for tensors in fields))
