"""Semantic alignment keyword extraction (SAKE): the paper's equations 1 and 2."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rgfast import ops
from rgfast.config import ResolvedConfig
from rgfast.model.batches import RetrievalBatch, TokenBatch, prepend_token
from rgfast.model.bert import TransformerLayer, run_layers
from rgfast.model.packing import Packing
from rgfast.tokenization.sequences import PAD_ID
from rgfast.tokenization.wordpiece import WordPieceTokenizer
from rgfast.utils.devices import copy_to_device


class AlignmentInputs(NamedTuple):
    """The arguments of equation 2, for one sentence and its N sources."""

    q: Tensor  # [B, T, H]
    k: Tensor  # [B, N, 1 + T, H]
    v: Tensor  # [B, N, 1 + T, H]
    source_mask: Tensor  # [B, N, 1 + T]


class SentenceEncoder(nn.Module):
    """Equation 1: e = TF(S, P), one transformer layer over each sentence."""

    def __init__(self, config: ResolvedConfig, embedding_size: int) -> None:
        super().__init__()
        self.word_projection = nn.Linear(embedding_size, config.encoder_width, bias=False)
        self.position_embeddings = nn.Embedding(config.max_tokens, config.encoder_width)
        nn.init.normal_(self.position_embeddings.weight, std=0.005)
        self.norm = nn.LayerNorm(config.encoder_width)
        self.layer = TransformerLayer.from_sizes(config.encoder_width, config.encoder_feed_forward)
        self.use_compile = config.compile

    def forward(self, word_vectors: Tensor, positions: Tensor, attention_mask: Tensor) -> Tensor:
        x = self.norm(self.word_projection(word_vectors) + self.position_embeddings(positions))
        return run_layers([self.layer], x, attention_mask, use_compile=self.use_compile)[0]


class Sake(nn.Module):
    """Equation 2: weighs the tokens of the query and of the first retrieved response.

    The query is aligned with the retrieved utterances (DIFFKEY), and the first response with the
    other responses (SIMKEY). Another keyword scorer needs only `forward`.
    """

    def __init__(
        self, config: ResolvedConfig, embedding_size: int, tokenizer: WordPieceTokenizer
    ) -> None:
        super().__init__()
        self.cls_token_id = tokenizer.cls_token_id
        self.encoder = SentenceEncoder(config, embedding_size)
        size = config.alignment_width
        self.qkv = nn.Linear(config.encoder_width, 3 * size, bias=False)
        self.w_s = nn.Parameter(torch.randn(size) / size**0.5)
        # The paper weighs the query by alignment, then keeps the lowest weights at test time.
        # Negating the score gives the same words the highest weights, in training as well.
        self.diffkey_sign = -1.0 if config.invert_diffkey else 1.0
        with torch.no_grad():  # W_K starts equal to W_Q, so that a word first aligns with itself
            nn.init.normal_(self.qkv.weight, std=config.encoder_width**-0.5)
            self.qkv.weight[size : 2 * size] = self.qkv.weight[:size]

    def forward(
        self, context: RetrievalBatch, candidate_mask: Tensor, word_embeddings: nn.Embedding
    ) -> Tensor:
        """Return M [B, 2, T] for `context.keyword_sources`: a softmax over `candidate_mask`."""
        diffkey, simkey = self.build_alignment_inputs(context, word_embeddings)
        with torch.autocast(candidate_mask.device.type, enabled=False):  # 16-bit weights would tie
            weights = (
                ops.keyword_weights(*diffkey, candidate_mask[:, 0], self.diffkey_sign * self.w_s),
                ops.keyword_weights(*simkey, candidate_mask[:, 1], self.w_s),
            )
        return torch.stack(weights, 1)

    def compute_alignment(self, context: RetrievalBatch, word_embeddings: nn.Embedding) -> Tensor:
        """Return equation 2's Y [B, 2, T, H], which `forward` never materializes."""
        inputs = self.build_alignment_inputs(context, word_embeddings)
        return torch.stack([ops.multi_source_alignment(*arguments) for arguments in inputs], 1)

    def build_alignment_inputs(
        self, context: RetrievalBatch, word_embeddings: nn.Embedding
    ) -> list[AlignmentInputs]:
        """Encode every sentence, and return the inputs for DIFFKEY and for SIMKEY.

        Each sentence starts with [CLS], which takes the attention of a token that matches nothing.
        """
        device = context.ids.device
        padded_ids = prepend_token(context.cpu_ids, self.cls_token_id)
        padded_ids[..., 0].masked_fill_(context.cpu_ids[..., 0] == PAD_ID, PAD_ID)
        sentences = TokenBatch.from_padded_ids(padded_ids.flatten(0, 1), device)
        packing = Packing(sentences.cpu_mask, device)
        positions = copy_to_device(torch.arange(padded_ids.shape[2]), device)
        encoded = self.encoder(
            word_embeddings(packing.pack(sentences.ids)),
            packing.pack(positions.expand_as(sentences.ids)),
            packing.build_block_diagonal_mask(),
        )
        projected = packing.unpack(self.qkv(encoded).float()).unflatten(0, padded_ids.shape[:2])
        (q, k, v), mask = projected.chunk(3, -1), sentences.mask.view(padded_ids.shape)
        first_response = 1 + context.k
        utterances, other_responses = slice(1, first_response), slice(first_response + 1, None)
        return [
            AlignmentInputs(q[:, sentence, 1:], k[:, sources], v[:, sources], mask[:, sources])
            for sentence, sources in [(0, utterances), (first_response, other_responses)]
        ]
