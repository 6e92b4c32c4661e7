"""Stage 2: the interface of a response generator, and the computations that all of them share."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from rgfast.config import ResolvedConfig
from rgfast.model.batches import RetrievalBatch, TokenBatch
from rgfast.model.bert import Bert, MaskedLMHead
from rgfast.model.keywords import Keywords
from rgfast.model.packing import Packing
from rgfast.model.position_predictor import PositionPrediction
from rgfast.tokenization.sequences import PAD_ID
from rgfast.tokenization.wordpiece import WordPieceTokenizer
from rgfast.utils.devices import copy_to_device

# Targets and sampled tokens are padded to multiples of these, so that few distinct shapes occur.
_TARGET_COUNT_MULTIPLE, _SAMPLE_SIZE_MULTIPLE = 64, 256


@dataclass(frozen=True)
class GeneratorInputs:
    """Everything that stage 2 may condition on."""

    context: RetrievalBatch
    keywords: Keywords
    positions: PositionPrediction | None  # None without stage 1


@dataclass(frozen=True)
class TargetLogProbs:
    """The log-probabilities of a batch's N targets. Padding rows have PAD_ID as their token."""

    packed_indices: Tensor  # [N]: the hidden state that predicts each target
    token_ids: Tensor  # [N, C]: each target, then any other tokens that were requested
    log_probs: Tensor  # [N, C]

    def compute_loss(self) -> Tensor:
        """Return the summed cross-entropy of the targets."""
        return -(self.log_probs[:, 0] * (self.token_ids[:, 0] != PAD_ID)).sum()


class Shortlist(NamedTuple):
    """The rows of the output layer that decoding computes in full."""

    token_ids: Tensor
    weight: Tensor
    bias: Tensor
    excluded_mask: Tensor  # [V]: True for every other token


class ResponseGenerator(nn.Module, abc.ABC):
    """BERT₂ and its output head. Register a subclass with `rgfast.register_generator`.

    `prefill` and `decode_step` exchange the records that its decoding strategy declares.
    """

    invert_diffkey: ClassVar[bool] = True  # the default of the setting of this name

    def __init__(
        self, config: ResolvedConfig, tokenizer: WordPieceTokenizer, bert: Bert, head: MaskedLMHead
    ) -> None:
        super().__init__()
        self.config, self.tokenizer, self.bert, self.head = config, tokenizer, bert, head

    @abc.abstractmethod
    def select_keywords(
        self, context: RetrievalBatch, weights: Tensor, candidate_mask: Tensor, for_inference: bool
    ) -> Keywords:
        """Select keywords by SAKE's `weights` [B, 2, T] among `candidate_mask`, a CPU tensor."""

    @abc.abstractmethod
    def forward(
        self, inputs: GeneratorInputs, response: TokenBatch, inverse_frequency: Tensor
    ) -> Tensor:
        """Return the summed cross-entropy of each response's tokens and its end token."""

    @abc.abstractmethod
    def prefill(self, inputs: GeneratorInputs) -> Any:
        """Return the state that the first `decode_step` receives."""

    @abc.abstractmethod
    def decode_step(self, shortlist: Shortlist, inputs: Any, state: Any) -> tuple[Any, Any]:
        """Return one step's outputs for the decoding strategy, and the next state."""

    @abc.abstractmethod
    def build_example_inputs(self) -> Any:
        """Return inputs of `decode_step` for one query, with which the export traces it."""

    @abc.abstractmethod
    def get_dynamic_axes(self) -> tuple[Any, Any]:
        """Return records like `decode_step`'s inputs and state, with each tensor's dynamic axes.

        The axes of a tensor are a set.
        """

    def build_shortlist(self, token_ids: Sequence[int]) -> Shortlist:
        ids = torch.tensor(token_ids, device=self.head.bias.device)
        weight, bias = self.bert.word_embeddings.weight.detach(), self.head.bias.detach()
        excluded_mask = torch.ones_like(bias, dtype=torch.bool).index_fill(0, ids, False)
        return Shortlist(ids, weight[ids], bias[ids], excluded_mask)

    def build_target_ids(self, response: TokenBatch) -> Tensor:
        """Return [B, T + 1] on the CPU: each response's tokens, [SEP], then PAD_ID."""
        target_ids = functional.pad(response.cpu_ids, (0, 1), value=PAD_ID)
        lengths = response.cpu_mask.sum(1)
        target_ids[torch.arange(len(target_ids)), lengths] = self.tokenizer.sep_token_id
        return target_ids

    def score_targets(
        self, hidden: Tensor, start_indices: Tensor, target_ids: Tensor, query_ids: Tensor
    ) -> TargetLogProbs:
        """Apply the output head to the packed `hidden` [R, W, D] that predict `target_ids`.

        `target_ids` [B, T, C], the flat `start_indices` [B] of their first hidden states, and
        `query_ids`, which join the sampled softmax, are on the CPU.
        """
        is_target, device = target_ids[..., 0] != PAD_ID, hidden.device
        indices = (start_indices[:, None] + torch.arange(target_ids.shape[1]))[is_target]
        padding = (0, -len(indices) % _TARGET_COUNT_MULTIPLE)
        indices = copy_to_device(functional.pad(indices, padding), device)
        token_ids = columns = functional.pad(target_ids[is_target], (0, 0, *padding), value=PAD_ID)
        hidden = hidden.flatten(0, 1).index_select(0, indices)
        if self.training and self.config.sampled_softmax:
            sampled_ids, corrections, columns = self._sample_vocabulary(query_ids, token_ids)
            logits = self.compute_logits(hidden, copy_to_device(sampled_ids, device))
            logits = logits + copy_to_device(corrections, device)
        else:
            logits = self.compute_logits(hidden)
        token_ids, columns = copy_to_device(torch.stack([token_ids, columns]), device)
        log_probs = logits.log_softmax(-1, dtype=torch.float32).gather(1, columns.clamp(min=0))
        return TargetLogProbs(indices, token_ids, log_probs)

    def compute_logits(self, hidden: Tensor, token_ids: Tensor | None = None) -> Tensor:
        return self.head(hidden, self.bert.word_embeddings.weight, token_ids)

    def embed_inputs(
        self,
        inputs: GeneratorInputs,
        packing: Packing,
        token_ids: Tensor,
        token_type_ids: Tensor,
        positions: Tensor,
    ) -> Tensor:
        """Return the packed embeddings [R, W, D] of the keywords followed by `token_ids` [B, T].

        Keywords take stage 1's weighted position embeddings instead of BERT's own.
        """
        keywords, bert = inputs.keywords, self.bert

        def pack_columns(keyword_values: Tensor | int, text_values: Tensor | int) -> Tensor:
            if isinstance(keyword_values, int):
                keyword_values = torch.full_like(keywords.ids, keyword_values)
            if isinstance(text_values, int):
                text_values = torch.full_like(token_ids, text_values)
            return packing.pack(torch.cat([keyword_values, text_values.expand_as(token_ids)], 1))

        scales, is_text = pack_columns(keywords.scales, 1)[..., None], pack_columns(0, 1)[..., None]
        embeds = bert.word_embeddings(pack_columns(keywords.ids, token_ids)) * scales
        embeds = embeds + bert.position_embeddings(pack_columns(0, positions)) * is_text
        packed_type_ids = pack_columns(keywords.token_type_ids, token_type_ids)
        embeds = embeds + bert.token_type_embeddings(packed_type_ids)
        if inputs.positions is None:
            return embeds
        return packing.add_to_first_columns(embeds, inputs.positions.embeddings)

    def _sample_vocabulary(
        self, query_ids: Tensor, target_ids: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Sampled softmax: the full one would cost a small BERT most of its training step.

        The denominator is estimated without bias from the tokens of the batch, each counted once,
        and a uniform sample of the others. Returns those token ids, the corrections to add to their
        logits, and `target_ids` as indices into them.
        """
        in_batch = torch.zeros(len(self.head.bias) + 1, dtype=torch.bool)  # the last takes PAD_ID
        in_batch[query_ids], in_batch[target_ids] = True, True
        batch_ids, other_ids = in_batch[:-1].nonzero()[:, 0], (~in_batch[:-1]).nonzero()[:, 0]
        sample_size = self.config.sampled_softmax
        sample_size += -(len(batch_ids) + sample_size) % _SAMPLE_SIZE_MULTIPLE
        sampled_ids = other_ids[torch.randperm(len(other_ids))[:sample_size]]
        importance_weight = len(other_ids) / max(len(sampled_ids), 1)
        corrections = torch.zeros(len(batch_ids) + len(sampled_ids))
        corrections[len(batch_ids) :] = torch.tensor(importance_weight).log()
        columns = torch.searchsorted(batch_ids, target_ids)
        return torch.cat([batch_ids, sampled_ids]), corrections, columns
