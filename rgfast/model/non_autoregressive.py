"""Stage 2 as in the paper: soft keywords in training, and one pass over a canvas at inference."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from rgfast.model.batches import RetrievalBatch, TokenBatch
from rgfast.model.generator import GeneratorInputs, ResponseGenerator, Shortlist
from rgfast.model.keywords import Keywords, compute_keyword_counts, select_top_keywords
from rgfast.model.packing import Packing
from rgfast.tokenization.sequences import PAD_ID
from rgfast.utils.devices import copy_to_device
from rgfast.utils.records import CanvasInputs, CanvasOutputs, EmptyState


class NonAutoregressiveGenerator(ResponseGenerator):
    """Predicts every position of the reply independently, in one forward pass."""

    invert_diffkey = False

    def select_keywords(
        self, context: RetrievalBatch, weights: Tensor, candidate_mask: Tensor, for_inference: bool
    ) -> Keywords:
        sources, mask = context.keyword_sources, copy_to_device(candidate_mask, weights.device)
        if for_inference:  # argmin for DIFFKEY, argmax for SIMKEY
            scores = torch.stack([-weights[:, 0], weights[:, 1]], 1).masked_fill(~mask, -torch.inf)
            counts = compute_keyword_counts(candidate_mask, self.config.eta)
            return select_top_keywords(sources, scores, torch.ones_like(weights), counts)
        # Every token in order, scaled so that a uniform M changes nothing.
        scales = weights * mask.sum(-1, keepdim=True)
        return select_top_keywords(sources, mask.float(), scales, candidate_mask.sum(-1))

    def forward(
        self, inputs: GeneratorInputs, response: TokenBatch, inverse_frequency: Tensor
    ) -> Tensor:
        target_ids, query_ids = self.build_target_ids(response), inputs.context.query.cpu_ids
        hidden, start_indices = self.encode(inputs, target_ids)
        scored = self.score_targets(hidden, start_indices, target_ids[..., None], query_ids)
        return scored.compute_loss()

    def encode(self, inputs: GeneratorInputs, target_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Run BERT₂ on [DIFFKEY; SIMKEY], then [MASK] up to the response's length.

        Returns the hidden states [R, W, D], and on the CPU each example's flat start index [B]. An
        example's i-th hidden state predicts its i-th target.
        """
        keywords, device = inputs.keywords, inputs.keywords.ids.device
        keyword_counts = keywords.cpu_mask.sum(1, keepdim=True)
        positions = torch.arange(target_ids.shape[1])
        is_masked = (positions >= keyword_counts) & (target_ids != PAD_ID)
        packing = Packing(torch.cat([keywords.cpu_mask, is_masked], 1), device)
        ids = torch.full(is_masked.shape, self.tokenizer.mask_token_id, device=device)
        inputs_embeds = self.embed_inputs(
            inputs, packing, ids, torch.ones_like(ids), copy_to_device(positions, device)
        )
        hidden = self.bert(inputs_embeds, packing.build_block_diagonal_mask())[0]
        return hidden, packing.start_indices

    def prefill(self, inputs: GeneratorInputs) -> EmptyState:
        return EmptyState()

    def decode_step(
        self, shortlist: Shortlist, inputs: CanvasInputs[Tensor], state: EmptyState
    ) -> tuple[CanvasOutputs[Tensor], EmptyState]:
        """Return the likeliest token at each position of the canvas."""
        bert, ids = self.bert, inputs.token_ids
        position_embeds = bert.position_embeddings.weight[: ids.shape[1]]
        if not self.config.stage1:
            position_embeds = position_embeds * (ids == self.tokenizer.mask_token_id)[..., None]
        embeds = bert.word_embeddings(ids) + bert.token_type_embeddings(inputs.token_type_ids)
        attention_mask = ids.new_ones(len(ids), 1, ids.shape[1], dtype=torch.bool)
        hidden = bert(embeds + position_embeds, attention_mask)[0]
        logits = functional.linear(self.head.transform(hidden), shortlist.weight, shortlist.bias)
        return CanvasOutputs(shortlist.token_ids[logits.argmax(-1)]), state

    def build_example_inputs(self) -> CanvasInputs[Tensor]:
        return CanvasInputs(*torch.zeros(2, 1, self.config.max_tokens - 1, dtype=torch.long))

    def get_dynamic_axes(self) -> tuple[CanvasInputs[set[int]], EmptyState]:
        return CanvasInputs(set(), set()), EmptyState()

    def build_shortlist(self, token_ids: Sequence[int]) -> Shortlist:
        """Ignore `token_ids`: the paper takes its argmax over the whole vocabulary."""
        text_ids = self.tokenizer.text_mask.nonzero()[0].tolist()
        return super().build_shortlist([*text_ids, self.tokenizer.sep_token_id])
