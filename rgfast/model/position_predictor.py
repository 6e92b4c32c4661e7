"""Stage 1, the paper's equation 3: a frozen BERT predicts each keyword's position in the reply."""

from dataclasses import dataclass

from torch import Tensor, nn

from rgfast import ops
from rgfast.model.bert import Bert
from rgfast.model.keywords import Keywords
from rgfast.model.packing import Packing


@dataclass(frozen=True)
class PositionPrediction:
    logits: Tensor  # [B, N, P]; the last position, which no reply reaches, means "not in the reply"
    embeddings: Tensor  # [B, N, D]: position embeddings weighted by the softmax; 0 for padding


class PositionPredictor(nn.Module):
    """BERT₁ is frozen, though gradients pass through it to SAKE. `w1` (W₁ and b₁) trains."""

    def __init__(self, bert: Bert, position_count: int) -> None:
        super().__init__()
        self.bert = bert.requires_grad_(False).eval()
        self.w1 = nn.Linear(bert.word_embeddings.embedding_dim, position_count)

    def train(self, mode: bool = True) -> "PositionPredictor":
        super().train(mode)
        self.bert.eval()
        return self

    def forward(self, keywords: Keywords, position_table: Tensor) -> PositionPrediction:
        """Read `keywords` as a set. `position_table` is stage 2's position embedding matrix."""
        packing = Packing(keywords.cpu_mask, keywords.ids.device)
        word_vectors = self.bert.word_embeddings(packing.pack(keywords.ids))
        inputs_embeds = word_vectors * packing.pack(keywords.scales)[..., None]
        token_type_ids = packing.pack(keywords.token_type_ids)
        inputs_embeds = inputs_embeds + self.bert.token_type_embeddings(token_type_ids)
        g = self.bert(inputs_embeds, packing.build_block_diagonal_mask())[0]
        table = position_table[: self.w1.out_features]
        embeddings = ops.weighted_position(g, self.w1.weight, self.w1.bias, table)
        return PositionPrediction(
            packing.unpack(self.w1(g)), packing.unpack(embeddings) * keywords.mask[..., None]
        )
