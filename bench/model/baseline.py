"""The default preset in plain torch and transformers, with padding instead of sequence packing.

It starts from a copy of a Model's weights, so both must give the same loss. Keyword selection,
plans, the copy mechanisms and the auxiliary losses are plain torch already, and are reused.
"""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import BertConfig
from transformers.models.bert.modeling_bert import BertEncoder

from rgfast import Model
from rgfast.model.autoregressive import build_attention_mask, build_attention_order
from rgfast.model.batches import RetrievalBatch, TokenBatch, prepend_token
from rgfast.model.copying import mix_copy_log_probs
from rgfast.model.keywords import Keywords, mark_first_occurrences
from rgfast.model.losses import compute_keyword_loss, compute_position_loss
from rgfast.model.position_predictor import PositionPrediction
from rgfast.ops import reference
from rgfast.utils.devices import copy_to_device


class TransformersEncoder(nn.Module):
    """transformers' BertEncoder, with the weights of rgfast's `layers`."""

    def __init__(self, layers: list[nn.Module], dropout: float, use_compile: bool) -> None:
        super().__init__()
        intermediate_size, hidden_size = layers[0].intermediate.dense.weight.shape
        config = BertConfig(
            hidden_size=hidden_size,
            intermediate_size=intermediate_size,
            num_hidden_layers=len(layers),
            num_attention_heads=layers[0].head_count,
            hidden_dropout_prob=dropout,
            attention_probs_dropout_prob=0.0,
            attn_implementation="sdpa",
        )
        self.encoder = BertEncoder(config)
        for target, source in zip(self.encoder.layer, layers, strict=True):
            attention = target.attention.self
            projections = attention.query, attention.key, attention.value
            for linear, *values in zip(
                projections, source.qkv.weight.chunk(3), source.qkv.bias.chunk(3), strict=True
            ):
                linear.weight.data, linear.bias.data = (value.detach().clone() for value in values)
            target.attention.output.load_state_dict(source.attention_output.state_dict())
            target.intermediate.load_state_dict(source.intermediate.state_dict())
            target.output.load_state_dict(source.output.state_dict())
            if use_compile:
                target.compile(dynamic=True)
        self.requires_grad_(layers[0].qkv.weight.requires_grad)

    def forward(self, x: Tensor, attention_mask: Tensor) -> Tensor:
        """Padding attends to itself, so that no row of the mask is empty."""
        attention_mask = attention_mask | torch.eye(x.shape[1], dtype=torch.bool, device=x.device)
        return self.encoder(x, attention_mask=attention_mask[:, None]).last_hidden_state


def compact_rows(tensor: Tensor, mask: Tensor, cpu_mask: Tensor) -> Tensor:
    """Return [B, T, ...] with each row's real tokens first, truncated to the longest row."""
    order = mask.sort(dim=1, descending=True, stable=True).indices
    rows = torch.arange(len(mask), device=mask.device)[:, None]
    return tensor[rows, order[:, : max(1, int(cpu_mask.sum(1).max()))]]


class Baseline(nn.Module):
    def __init__(self, model: Model, use_compile: bool = False) -> None:
        super().__init__()
        self.model = model = copy.deepcopy(model)  # keeps the embeddings and the small layers
        dropout = model.config.dropout
        bert1, bert2 = model.position_predictor.bert, model.generator.bert
        self.encoder = TransformersEncoder([model.sake.encoder.layer], dropout, use_compile)
        self.stage1 = TransformersEncoder(list(bert1.layers), 0.0, use_compile)
        self.stage2 = TransformersEncoder(list(bert2.layers), dropout, use_compile)
        del model.sake.encoder.layer, bert1.layers, bert2.layers

    def forward(
        self, context_ids: Tensor, response_ids: Tensor, inverse_frequency: Tensor
    ) -> Tensor:
        model, device = self.model, self.model.device
        context = RetrievalBatch.from_padded_ids(context_ids, device)
        response = TokenBatch.from_padded_ids(response_ids, device)
        sources = context.keyword_sources
        cpu_mask = sources.cpu_mask & model.keyword_vocabulary_mask[sources.cpu_ids]
        cpu_mask &= mark_first_occurrences(sources.cpu_ids)
        mask, token_weights = (
            x.to(device, non_blocking=True) for x in (cpu_mask, inverse_frequency)
        )
        weights = self.compute_keyword_weights(context, mask)
        keywords = model.generator.select_keywords(context, weights, cpu_mask, for_inference=False)
        positions = self.predict_positions(keywords)
        total = (
            self.compute_response_loss(
                context.query, response, keywords, positions, inverse_frequency
            )
            + compute_keyword_loss(weights, mask, context, response, token_weights)
            + compute_position_loss(keywords, positions, response)
        )
        return total / (response.mask.sum() + len(response_ids))

    def compute_keyword_weights(self, context: RetrievalBatch, candidate_mask: Tensor) -> Tensor:
        sake, encoder = self.model.sake, self.model.sake.encoder
        ids = prepend_token(context.ids, sake.cls_token_id)
        mask = torch.cat([context.mask[..., :1], context.mask], -1)
        x = encoder.word_projection(self.model.position_predictor.bert.word_embeddings(ids))
        x = x + encoder.position_embeddings.weight[: ids.shape[2]]
        encoded = self.encoder(encoder.norm(x).flatten(0, 1), mask.flatten(0, 1)[:, None])
        q, k, v = sake.qkv(encoded).float().unflatten(0, ids.shape[:2]).chunk(3, -1)
        first_response = 1 + context.k
        utterances, other_responses = slice(1, first_response), slice(first_response + 1, None)
        sides = [(0, utterances, -sake.w_s), (first_response, other_responses, sake.w_s)]
        weights = [
            reference.keyword_weights(
                q[:, row, 1:], k[:, rows], v[:, rows], mask[:, rows], candidate_mask[:, side], w_s
            )
            for side, (row, rows, w_s) in enumerate(sides)
        ]
        return torch.stack(weights, 1).float()

    def predict_positions(self, keywords: Keywords) -> PositionPrediction:
        predictor, mask = self.model.position_predictor, keywords.mask
        bert = predictor.bert
        x = bert.word_embeddings(keywords.ids) * keywords.scales[..., None]
        x = x + bert.token_type_embeddings(keywords.token_type_ids)
        x = compact_rows(x, mask, keywords.cpu_mask)
        compact_mask = compact_rows(mask, mask, keywords.cpu_mask)
        g = self.stage1(bert.norm(x), compact_mask[:, None])
        g = g.take_along_dim((mask.cumsum(1) - 1).clamp(min=0)[..., None], 1)
        logits = predictor.w1(g)
        table = self.model.generator.bert.position_embeddings.weight[: logits.shape[-1]]
        return PositionPrediction(logits, logits.softmax(-1) @ table)

    def compute_response_loss(
        self,
        query: TokenBatch,
        response: TokenBatch,
        keywords: Keywords,
        prediction: PositionPrediction,
        inverse_frequency: Tensor,
    ) -> Tensor:
        generator, tokenizer = self.model.generator, self.model.tokenizer
        bert, type_table = generator.bert, generator.bert.token_type_embeddings.weight
        input_ids, plan_ids, target_ids = generator.build_teacher_forcing_inputs(
            query.cpu_ids, response, inverse_frequency
        )
        prefix_ids = functional.pad(query.cpu_ids, (0, 1), value=tokenizer.sep_token_id)
        prefix_ids = prepend_token(prefix_ids, tokenizer.cls_token_id)
        prefix_counts = (prefix_ids >= 0).cumsum(1)
        # Not expanded: `pin_memory` rejects a tensor whose elements share memory.
        steps = torch.arange(input_ids.shape[1]).repeat(len(input_ids), 1)
        reply_ids, positions = generator.append_prediction_masks(
            input_ids, (steps - 1).clamp(min=0), prefix_counts[:, -1:]
        )
        text_ids = torch.cat([prefix_ids, reply_ids], 1)
        cpu_mask = torch.cat([keywords.cpu_mask, text_ids >= 0], 1)
        padding = keywords.ids.shape[1] + 2, reply_ids.shape[1] + 1
        previous_ids = functional.pad(query.cpu_ids[:, :-1], padding, value=-1)
        positions = torch.cat([prefix_counts - 1, positions], 1)
        device = query.ids.device
        text_ids, positions, mask, previous_ids = (
            copy_to_device(x, device) for x in (text_ids, positions, cpu_mask, previous_ids)
        )
        input_ids, plan_ids, target_ids, steps = (
            copy_to_device(x, device) for x in (input_ids, plan_ids, target_ids, steps)
        )

        prefix_length, reply_start = mask.shape[1] - reply_ids.shape[1], prefix_ids.shape[1]
        keyword_embeds = bert.word_embeddings(keywords.ids) * keywords.scales[..., None]
        keyword_embeds = keyword_embeds + prediction.embeddings
        x = bert.word_embeddings(text_ids.clamp(min=0)) + bert.position_embeddings(positions)
        embeds = [
            keyword_embeds + bert.token_type_embeddings(keywords.token_type_ids),
            x[:, :reply_start] + type_table[0],
            x[:, reply_start:] + type_table[1] + generator.embed_plan(plan_ids).repeat(1, 2, 1),
        ]
        order, ids = build_attention_order(steps, prefix_length), [keywords.ids, text_ids]
        x, token_mask, order, ids, previous_ids = (
            compact_rows(tensor, mask, cpu_mask)
            for tensor in (torch.cat(embeds, 1), mask, order, torch.cat(ids, 1), previous_ids)
        )
        attention_mask = token_mask[:, None] & build_attention_mask(order)
        hidden = self.stage2(bert.dropout(bert.norm(x)), attention_mask)

        mask_starts = mask[:, : prefix_length + steps.shape[1]].sum(1, keepdim=True)
        mask_positions = (mask_starts + steps).clamp(max=x.shape[1] - 1)
        target_hidden = hidden.take_along_dim(mask_positions[..., None], 1)
        requested_ids = torch.stack([target_ids, plan_ids[..., 0]], -1)
        log_probs = generator.compute_logits(target_hidden).log_softmax(-1, torch.float32)
        log_probs = log_probs.gather(2, requested_ids.clamp(min=0))
        copy_log_probs = generator.pointer(
            target_hidden,
            generator.pointer.keys(hidden),
            input_ids[:, :, None] == previous_ids[:, None],
            (token_mask & (order == 0))[:, None],
        )
        match_mask = requested_ids[..., None] == ids[:, None, None]
        log_probs = mix_copy_log_probs(copy_log_probs[:, :, None], match_mask, log_probs)
        gated = generator.anchor_gate(target_hidden, bert.word_embeddings, requested_ids, log_probs)
        return -(gated[..., 0] * (target_ids >= 0)).sum()
