"""The two generative baselines that no setting of `Config` gives, as registered generators."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

import rgfast
from rgfast.generation import DecodingRequest, DecodingResult, DecodingStrategy
from rgfast.model.autoregressive import AutoregressiveGenerator
from rgfast.model.batches import RetrievalBatch, TokenBatch
from rgfast.model.generator import GeneratorInputs, Shortlist
from rgfast.model.non_autoregressive import NonAutoregressiveGenerator
from rgfast.model.packing import Packing
from rgfast.utils.records import CanvasOutputs, EmptyState, KeywordPrediction

RAG, ONE_PASS_BERT = "rag", "one_pass_bert"

# The minimum number of [MASK] tokens. A fixed count hides the length of most training responses.
_MASK_COUNT = 24


@rgfast.register_generator(RAG)
class RagGenerator(AutoregressiveGenerator):
    """RAG-style: stage 2's prefix also holds the full retrieved responses."""

    def get_prefix_sentences(self, context: RetrievalBatch) -> Tensor:
        return torch.cat([context.cpu_ids[:, :1], context.cpu_ids[:, 1 + context.k :]], 1)


class MaskStates[Array](NamedTuple):
    hidden: Array  # [B, _MASK_COUNT, D]


class MaskFillingDecoder(DecodingStrategy):
    state_type, output_type = MaskStates, CanvasOutputs

    def generate(
        self,
        requests: Sequence[DecodingRequest],
        keywords: KeywordPrediction[NDArray],
        state: MaskStates,
    ) -> list[DecodingResult]:
        rows = np.asarray(self.backend.decode_step(EmptyState(), state)[0].token_ids).tolist()
        is_text = self.tokenizer.sep_token_id.__ne__
        return [DecodingResult(tuple(itertools.takewhile(is_text, row))) for row in rows]


@rgfast.register_generator(ONE_PASS_BERT, MaskFillingDecoder)
class OnePassBertGenerator(NonAutoregressiveGenerator):
    """BERT: reads the query and [MASK] tokens, and predicts all of them in one pass."""

    def encode(self, inputs: GeneratorInputs, target_ids: Tensor) -> tuple[Tensor, Tensor]:
        query, device = inputs.context.query, inputs.keywords.ids.device
        is_masked = functional.pad(target_ids >= 0, (0, max(_MASK_COUNT - target_ids.shape[1], 0)))
        is_masked[:, :_MASK_COUNT] = True
        mask_ids = torch.where(is_masked, self.tokenizer.mask_token_id, -1)
        text = TokenBatch.from_padded_ids(torch.cat([query.cpu_ids, mask_ids], 1), device)
        packing = Packing(torch.cat([inputs.keywords.cpu_mask, text.cpu_mask], 1), device)
        columns, query_length = torch.arange(text.ids.shape[1], device=device), query.ids.shape[1]
        type_ids = (columns >= query_length).long()
        positions = columns - type_ids * query_length
        inputs_embeds = self.embed_inputs(inputs, packing, text.ids, type_ids, positions)
        hidden = self.bert(inputs_embeds, packing.build_block_diagonal_mask())[0]
        return hidden, packing.start_indices + query.cpu_mask.sum(1)

    def prefill(self, inputs: GeneratorInputs) -> MaskStates[Tensor]:
        hidden, start_indices = self.encode(inputs, inputs.context.query.cpu_ids[:, :1])
        return MaskStates(hidden.flatten(0, 1)[start_indices[:, None] + torch.arange(_MASK_COUNT)])

    def decode_step(
        self, shortlist: Shortlist, inputs: EmptyState, state: MaskStates[Tensor]
    ) -> tuple[CanvasOutputs[Tensor], MaskStates[Tensor]]:
        features = self.head.transform(state.hidden)
        logits = functional.linear(features, shortlist.weight, shortlist.bias)
        return CanvasOutputs(shortlist.token_ids[logits.argmax(-1)]), state

    def build_example_inputs(self) -> EmptyState:
        return EmptyState()

    def get_dynamic_axes(self) -> tuple[EmptyState, MaskStates[set[int]]]:
        return EmptyState(), MaskStates(set())
