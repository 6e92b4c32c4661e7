"""Stage 2 of the default preset: a prefix language model that generates token by token.

The prefix is the keywords, at stage 1's weighted positions, and the query. It is the same in
training and at inference, and never attends to the reply, so its keys and values are cached.

Each reply token has a prediction mask (UniLMv2's pseudo-mask): a [MASK] at the next position, which
attends to that token and its context and predicts the next token. BERT was pretrained on this task.

A reply starts from its plan's anchor, or from [CLS] if it has none. In training a [SEP] comes
first, which only its own prediction mask attends to, and which predicts the anchor.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from rgfast.config import ResolvedConfig
from rgfast.model.batches import RetrievalBatch, TokenBatch, prepend_token
from rgfast.model.bert import Bert, MaskedLMHead
from rgfast.model.copying import MASKED_LOGIT, AnchorCopyGate, Pointer, mix_copy_log_probs
from rgfast.model.generator import GeneratorInputs, ResponseGenerator, Shortlist
from rgfast.model.keywords import (
    Keywords,
    compute_keyword_counts,
    mark_first_occurrences,
    select_top_keywords,
)
from rgfast.model.packing import Packing
from rgfast.tokenization import plans
from rgfast.tokenization.sequences import PAD_ID
from rgfast.tokenization.wordpiece import WordPieceTokenizer
from rgfast.utils.devices import copy_to_device
from rgfast.utils.records import DecodeInputs, DecodeOutputs, DecodeState, KVCache, LayerKVCache

_TOP_VOCABULARY_COUNT, _TOP_COPY_COUNT = 20, 3  # tokens that a decode step proposes


class TeacherForcingInputs(NamedTuple):
    input_ids: Tensor  # [B, T + 2]: [SEP], the start token, then the response
    plan_ids: Tensor  # [B, T + 2, 2]
    target_ids: Tensor  # [B, T + 2]: the anchor, the response, then [SEP]


@dataclass(frozen=True)
class PackedEncoding:
    """BERT₂'s output for packed rows. Each tensor is [R, W] unless noted."""

    hidden: Tensor  # [R, W, D]
    kv_cache: KVCache[Tensor]
    token_ids: Tensor  # a prediction mask has the id of the token that it follows
    previous_ids: Tensor  # in the prefix, the token before each in its sentence; else PAD_ID
    prefix_mask: Tensor
    attention_mask: Tensor  # [R, W, W]
    position_offsets: Tensor  # [B, 1], on the CPU: BERT's position for the reply's first token
    prediction_start_indices: Tensor  # [B], on the CPU: the flat index of the first prediction mask


def build_attention_order(reply_steps: Tensor, prefix_length: int) -> Tensor:
    """Return [B, prefix + 2N]: 0 in the prefix, 2i + 1 for token i, 2i + 2 for its mask."""
    order = torch.cat([2 * reply_steps + 1, 2 * reply_steps + 2], 1)
    return functional.pad(order, (prefix_length, 0))


def build_attention_mask(attention_order: Tensor) -> Tensor:
    """Return the causal mask [R, W, W] for `attention_order` [R, W].

    No other token attends to a prediction mask, and only its own mask attends to the first [SEP].
    """
    query, key = attention_order[:, :, None], attention_order[:, None, :]
    is_visible = (key == 0) | (key % 2 == 1) & ((key > 1) | (query == 2))
    return (query > key) & is_visible | (query == key)


class AutoregressiveGenerator(ResponseGenerator):
    """Generates left to right under a plan, and copies from the prefix with a pointer."""

    def __init__(
        self, config: ResolvedConfig, tokenizer: WordPieceTokenizer, bert: Bert, head: MaskedLMHead
    ) -> None:
        super().__init__(config, tokenizer, bert, head)
        hidden_size = bert.word_embeddings.embedding_dim
        self.pointer = Pointer(hidden_size)
        self.anchor_gate = AnchorCopyGate(hidden_size)
        self.plan_embeddings = nn.Embedding(
            plans.PLAN_EMBEDDING_COUNT, hidden_size, plans.UNSPECIFIED_ROW
        )
        with torch.no_grad():
            self.plan_embeddings.weight *= 0.01

    def select_keywords(
        self, context: RetrievalBatch, weights: Tensor, candidate_mask: Tensor, for_inference: bool
    ) -> Keywords:
        """Select the ηL tokens of highest weight, in training and at inference alike."""
        mask = copy_to_device(candidate_mask, weights.device)
        # 1 for a uniform M, and below 2, where a word embedding would dominate its position's.
        relative_weights = weights * mask.sum(-1, keepdim=True)
        scales = 2 * relative_weights / (1 + relative_weights)
        scores = weights.detach().masked_fill(~mask, -1)
        # A query has no more DIFFKEY than it has words that the retrieved utterances lack.
        counts = compute_keyword_counts(candidate_mask, self.config.eta)
        utterance_ids = context.utterances.cpu_ids.flatten(1)
        is_retrieved = (context.query.cpu_ids[:, :, None] == utterance_ids[:, None]).any(-1)
        counts[:, 0].clamp_(max=(candidate_mask[:, 0] & ~is_retrieved).sum(-1))
        return select_top_keywords(context.keyword_sources, scores, scales, counts)

    def forward(
        self, inputs: GeneratorInputs, response: TokenBatch, inverse_frequency: Tensor
    ) -> Tensor:
        """Return the summed cross-entropy of each response's anchor, tokens and end token."""
        query_ids = inputs.context.query.cpu_ids
        forcing = self.build_teacher_forcing_inputs(query_ids, response, inverse_frequency)
        encoding = self.encode(inputs, forcing.input_ids, forcing.plan_ids)
        hidden, packed_ids = encoding.hidden, encoding.token_ids
        requested_ids = torch.stack([forcing.target_ids, forcing.plan_ids[..., 0]], -1)
        scored = self.score_targets(
            hidden, encoding.prediction_start_indices, requested_ids, query_ids
        )

        continuation_mask = packed_ids[:, :, None] == encoding.previous_ids[:, None]
        copyable_mask = encoding.attention_mask & encoding.prefix_mask[:, None]
        keys, indices = self.pointer.keys(hidden), scored.packed_indices
        copy_log_probs = self.pointer(hidden, keys, continuation_mask, copyable_mask)
        copy_log_probs = copy_log_probs.flatten(0, 1).index_select(0, indices)[:, None]
        row_ids = packed_ids[indices // packed_ids.shape[1]]
        match_mask = row_ids[:, None] == scored.token_ids[..., None]
        base_log_probs = mix_copy_log_probs(copy_log_probs, match_mask, scored.log_probs)
        target_hidden = hidden.flatten(0, 1).index_select(0, indices)
        log_probs = self.anchor_gate(
            target_hidden, self.bert.word_embeddings, scored.token_ids, base_log_probs
        )
        return replace(scored, log_probs=log_probs).compute_loss()

    def build_teacher_forcing_inputs(
        self, query_ids: Tensor, response: TokenBatch, inverse_frequency: Tensor
    ) -> TeacherForcingInputs:
        """Build what follows the prefix, on the CPU. Plans are resampled only under dropout."""
        tokenizer = self.tokenizer
        seed = int(torch.randint(1 << 16, ())) if self.training and self.config.dropout else 0
        sampled = plans.sample_plans(
            query_ids.numpy(),
            response.cpu_ids.numpy(),
            tokenizer.word_start_mask,
            inverse_frequency.cpu().numpy(),
            seed,
        )
        anchor_ids, plan = (torch.from_numpy(array)[:, None] for array in sampled)
        anchor_targets = anchor_ids.masked_fill(anchor_ids == PAD_ID, tokenizer.sep_token_id)
        target_ids = torch.cat([anchor_targets, self.build_target_ids(response)], 1)

        start_ids = plan[..., 0].masked_fill(plan[..., 0] == PAD_ID, tokenizer.cls_token_id)
        reply_ids = torch.cat([start_ids, response.cpu_ids], 1)
        input_ids = prepend_token(reply_ids, tokenizer.sep_token_id)
        plan_ids = plan.repeat(1, input_ids.shape[1], 1)
        plan_ids[:, 0] = torch.tensor(plans.NO_PLAN)
        is_anchor_generated = (response.cpu_ids == start_ids).cumsum(1) > 0
        plan_ids[:, 2:, 0].masked_fill_(is_anchor_generated, PAD_ID)
        return TeacherForcingInputs(input_ids, plan_ids, target_ids)

    def embed_plan(self, plan_ids: Tensor) -> Tensor:
        """Return [..., D] for `plan_ids` [..., 2], whose anchor is PAD_ID once it is generated."""
        is_done = plan_ids[..., 0] == PAD_ID
        anchor_rows = torch.where(is_done, plans.UNSPECIFIED_ROW, plans.ANCHOR_PENDING_ROW)
        return self.plan_embeddings(anchor_rows) + self.plan_embeddings(plan_ids[..., 1])

    def get_prefix_sentences(self, context: RetrievalBatch) -> Tensor:
        """Return [B, N, T] on the CPU: the sentences that the prefix holds, the query first."""
        return context.cpu_ids[:, :1]

    def append_prediction_masks(
        self, token_ids: Tensor, positions: Tensor, position_offsets: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return `token_ids` [B, N] then their prediction masks, and BERT's positions, as [B, 2N].

        `positions` is 0 for the start token, which takes BERT's position 0, and 1 for the next.
        """
        mask_ids = torch.where(token_ids == PAD_ID, PAD_ID, self.tokenizer.mask_token_id)
        mask_positions = position_offsets + positions
        token_positions = (mask_positions - 1) * (positions > 0)
        return torch.cat([token_ids, mask_ids], 1), torch.cat([token_positions, mask_positions], 1)

    def encode(
        self, inputs: GeneratorInputs, reply_ids: Tensor, plan_ids: Tensor | None = None
    ) -> PackedEncoding:
        """Run BERT₂ on [keywords, [CLS] query [SEP], `reply_ids`, their prediction masks].

        Without `plan_ids`, `reply_ids` is empty and each row holds one prefix.
        """
        keywords, sentences = inputs.keywords, self.get_prefix_sentences(inputs.context)
        device, position_count = keywords.ids.device, self.bert.position_embeddings.num_embeddings
        terminated = functional.pad(sentences, (0, 1), value=self.tokenizer.sep_token_id)
        prefix_ids = prepend_token(terminated.flatten(1), self.tokenizer.cls_token_id)
        prefix_counts = (prefix_ids != PAD_ID).cumsum(1)
        offsets = prefix_counts[:, -1:].clamp(max=position_count - self.config.max_tokens)
        steps = torch.arange(reply_ids.shape[1]).expand_as(reply_ids)
        ids, positions = self.append_prediction_masks(reply_ids, (steps - 1).clamp(min=0), offsets)

        text = TokenBatch.from_padded_ids(torch.cat([prefix_ids, ids], 1), device)
        cpu_mask = torch.cat([keywords.cpu_mask, text.cpu_mask], 1)
        packing = Packing(cpu_mask, device, share_rows=plan_ids is not None)
        positions = torch.cat([(prefix_counts - 1).clamp(max=position_count - 1), positions], 1)
        type_ids = (torch.arange(text.ids.shape[1], device=device) > terminated.shape[2]).long()
        inputs_embeds = self.embed_inputs(
            inputs, packing, text.ids, type_ids, copy_to_device(positions, device)
        )

        prefix_length = cpu_mask.shape[1] - ids.shape[1]
        previous_ids = functional.pad(sentences[..., :-1], (1, 1), value=PAD_ID).flatten(1)
        padding = keywords.ids.shape[1] + 1, ids.shape[1]
        previous_ids = functional.pad(previous_ids, padding, value=PAD_ID)
        text_ids = copy_to_device(torch.cat([prefix_ids, reply_ids, reply_ids], 1), device)
        attention_mask, prefix_mask = packing.build_block_diagonal_mask(), packing.sequence_ids >= 0
        if plan_ids is not None:
            order = build_attention_order(steps, prefix_length)
            order = packing.pack(copy_to_device(order, device))
            attention_mask = attention_mask & build_attention_mask(order)
            prefix_mask = prefix_mask & (order == 0)
            no_plan = torch.tensor(plans.NO_PLAN).expand(len(plan_ids), prefix_length, -1)
            plan_ids = copy_to_device(torch.cat([no_plan, plan_ids, plan_ids], 1), device)
            inputs_embeds = inputs_embeds + self.embed_plan(packing.pack(plan_ids))
        hidden, kv_cache = self.bert(inputs_embeds, attention_mask)
        counts_before_masks = cpu_mask[:, : prefix_length + reply_ids.shape[1]].sum(1)
        return PackedEncoding(
            hidden=hidden,
            kv_cache=kv_cache,
            token_ids=packing.pack(torch.cat([keywords.ids, text_ids], 1)),
            previous_ids=packing.pack(copy_to_device(previous_ids, device)),
            prefix_mask=prefix_mask,
            attention_mask=attention_mask,
            position_offsets=offsets,
            prediction_start_indices=packing.start_indices + counts_before_masks,
        )

    def prefill(self, inputs: GeneratorInputs) -> DecodeState[Tensor]:
        encoding = self.encode(inputs, inputs.context.query.cpu_ids[:, :0])
        return DecodeState(
            prefix_ids=encoding.token_ids.masked_fill(~encoding.prefix_mask, PAD_ID),
            previous_ids=encoding.previous_ids,
            pointer_keys=self.pointer.keys(encoding.hidden),
            position_offsets=copy_to_device(encoding.position_offsets, encoding.hidden.device),
            kv_cache=encoding.kv_cache,
        )

    def decode_step(
        self, shortlist: Shortlist, inputs: DecodeInputs[Tensor], state: DecodeState[Tensor]
    ) -> tuple[DecodeOutputs[Tensor], DecodeState[Tensor]]:
        """Read one token of each of N candidates, and score the tokens that may follow each."""
        bert, count = self.bert, inputs.token_ids.shape[1]
        ids, positions = self.append_prediction_masks(
            inputs.token_ids, inputs.positions, state.position_offsets
        )
        embeds = bert.word_embeddings(ids) + bert.position_embeddings(positions)
        embeds = embeds + bert.token_type_embeddings.weight[1]
        embeds = embeds + self.embed_plan(inputs.plan_ids).repeat(1, 2, 1)
        prefix_mask = (state.prefix_ids != PAD_ID)[:, None].expand(-1, count, -1)
        columns = torch.arange(2 * count, device=ids.device)
        self_mask = (columns[:, None] == columns[count:]).expand(len(ids), -1, -1)
        context_mask = torch.cat([prefix_mask, inputs.attention_mask], 2).repeat(1, 2, 1)
        hidden, kv_cache = bert(embeds, torch.cat([context_mask, self_mask], 2), state.kv_cache)
        # Only the prediction masks are scored, and only the tokens are cached.
        outputs = self._score_next_tokens(shortlist, inputs, state, hidden[:, count:], prefix_mask)
        kv_cache = [LayerKVCache(k[:, :, :-count], v[:, :, :-count]) for k, v in kv_cache]
        return outputs, state._replace(kv_cache=kv_cache)

    def _score_next_tokens(
        self,
        shortlist: Shortlist,
        inputs: DecodeInputs[Tensor],
        state: DecodeState[Tensor],
        hidden: Tensor,
        prefix_mask: Tensor,
    ) -> DecodeOutputs[Tensor]:
        """Score the requested tokens, the top of the shortlist and of the pointer, and the anchor.

        `hidden` [B, N, D] is the output at the prediction masks.
        """
        features, word_embeddings = self.head.transform(hidden), self.bert.word_embeddings
        logits = functional.linear(features, shortlist.weight, shortlist.bias)
        top_columns = logits.topk(min(_TOP_VOCABULARY_COUNT, len(shortlist.token_ids))).indices
        continuation_mask = inputs.token_ids[:, :, None] == state.previous_ids[:, None]
        copy_log_probs = self.pointer(hidden, state.pointer_keys, continuation_mask, prefix_mask)
        padding = (0, _TOP_COPY_COUNT)  # for a prefix with fewer tokens than that
        copy_scores = functional.pad(copy_log_probs[..., :-1], padding, value=-1e9)
        copy_positions = copy_scores.topk(_TOP_COPY_COUNT).indices
        padded_prefix_ids = functional.pad(state.prefix_ids, padding, value=PAD_ID)
        copy_ids = padded_prefix_ids.gather(1, copy_positions.flatten(1)).view_as(copy_positions)
        top_ids, anchor_ids = shortlist.token_ids[top_columns], inputs.plan_ids[..., :1]
        token_ids = torch.cat([inputs.requested_ids, top_ids, copy_ids, anchor_ids], -1)

        ids = token_ids.clamp(min=0)
        token_logits = (word_embeddings(ids) @ features[..., None])[..., 0] + self.head.bias[ids]
        # The shortlist's logsumexp, in a form that ONNX Runtime computes far faster.
        shortlist_total = logits[..., :1] - logits.log_softmax(-1)[..., :1]
        # Each token outside the shortlist joins the softmax's denominator once.
        is_extra = shortlist.excluded_mask[ids] & (token_ids != PAD_ID)
        is_extra = is_extra & mark_first_occurrences(token_ids)
        extra_logits = token_logits.masked_fill(~is_extra, MASKED_LOGIT)
        log_total = torch.cat([shortlist_total, extra_logits], -1).logsumexp(-1, True)
        match_mask = token_ids[..., None] == state.prefix_ids[:, None, None]
        base_log_probs = mix_copy_log_probs(
            copy_log_probs[:, :, None], match_mask, token_logits - log_total
        )
        log_probs = self.anchor_gate(hidden, word_embeddings, token_ids, base_log_probs)
        return DecodeOutputs(token_ids, log_probs)

    def build_example_inputs(self) -> DecodeInputs[Tensor]:
        zeros = torch.zeros(1, 7, dtype=torch.long)
        return DecodeInputs(
            token_ids=zeros,
            positions=zeros,
            plan_ids=zeros.new_zeros(1, 7, 2),
            attention_mask=torch.ones(1, 7, 7, dtype=torch.bool),
            requested_ids=zeros.new_zeros(1, 7, 4),
        )

    def get_dynamic_axes(self) -> tuple[DecodeInputs[set[int]], DecodeState[set[int]]]:
        kv_cache = [LayerKVCache({2}, {2})] * self.config.architecture["num_hidden_layers"]
        inputs = DecodeInputs({1}, {1}, {1}, attention_mask={1, 2}, requested_ids={1, 2})
        return inputs, DecodeState({1}, {1}, {1}, position_offsets=set(), kv_cache=kv_cache)
