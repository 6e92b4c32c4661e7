"""Systems that answer with a response from the corpus: Retrieval, Consensus and Rtv+Rank."""

import time
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rgfast import Index, Pair
from rgfast.index import words
from rgfast.metrics import rouge_n
from rgfast.model.pretrained import load_pretrained_bert, load_tokenizer_json
from rgfast.tokenization.sequences import RaggedTokenArray
from rgfast.tokenization.wordpiece import WordPieceTokenizer


def get_nearest_responses(index: Index, queries: Sequence[str], k: int) -> list[list[str]]:
    rows = index.search(queries, k, (0.0, 1.0)).ids.tolist()
    return [[index[id].response for id in ids if id >= 0] or [""] for ids in rows]


def select_by_consensus(index: Index, queries: Sequence[str], k: int) -> list[str]:
    """Of each query's `k` nearest responses, return the one with the highest summed ROUGE-1.

    With `k` = 1, this is plain retrieval.
    """
    replies = []
    for texts in get_nearest_responses(index, queries, k):
        word_lists = list(map(words, texts))
        scores = [
            sum(rouge_n(hypothesis, other) for other in word_lists) for hypothesis in word_lists
        ]
        replies.append(texts[scores.index(max(scores))])
    return replies


class Ranker(nn.Module):
    """Rtv+Rank: two LSTMs (Lowe et al., 2015) choose among the 20 nearest responses.

    They read the BERT's word embeddings, and each batch's other responses are the negatives.
    """

    def __init__(self, bert: str) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.tokenizer = WordPieceTokenizer(load_tokenizer_json(bert))
        self.word_embeddings = (
            load_pretrained_bert(bert, 1).get_input_embeddings().requires_grad_(False)
        )
        embedding_size = self.word_embeddings.embedding_dim
        self.encoders = nn.ModuleList(
            nn.LSTM(embedding_size, 256, batch_first=True) for _ in range(2)
        )

    def encode(self, side: int, texts: Sequence[str]) -> Tensor:
        tokenized = RaggedTokenArray(self.tokenizer, texts)
        ids = torch.from_numpy(tokenized.pad_rows(np.arange(len(texts)), max_length=62))
        x = functional.layer_norm(
            self.word_embeddings(ids.clamp(min=0)), [self.word_embeddings.embedding_dim]
        )
        last_positions = ((ids >= 0).sum(1) - 1).clamp(min=0)
        return self.encoders[side](x)[0][torch.arange(len(ids)), last_positions]

    def compute_loss(self, pairs: Sequence[Pair]) -> Tensor:
        queries = self.encode(0, [pair.utterance for pair in pairs])
        responses = self.encode(1, [pair.response for pair in pairs])
        return functional.cross_entropy(queries @ responses.T, torch.arange(len(pairs)))

    def fit(self, pairs: Sequence[Pair], valid_pairs: Sequence[Pair], minutes: float) -> None:
        """Train for `minutes`, and restore the weights with the lowest loss on `valid_pairs`."""
        deadline, generator = time.monotonic() + 60 * minutes, np.random.default_rng(0)
        optimizer = torch.optim.Adam(self.encoders.parameters(), 1e-3)
        best_loss, best_state = np.inf, {}
        batch_count = len(valid_pairs) // 64
        valid_batches = [valid_pairs[start::batch_count] for start in range(min(16, batch_count))]
        while time.monotonic() < deadline:
            for indices in generator.integers(len(pairs), size=(100, 64)).tolist():
                self.compute_loss([pairs[index] for index in indices]).backward()
                optimizer.step()
                optimizer.zero_grad()
            with torch.no_grad():
                if (loss := sum(map(self.compute_loss, valid_batches))) < best_loss:
                    best_loss = loss
                    best_state = {k: v.clone() for k, v in self.encoders.state_dict().items()}
        self.encoders.load_state_dict(best_state)

    @torch.no_grad()
    def respond(self, index: Index, queries: Sequence[str]) -> list[str]:
        return [
            texts[int((self.encode(1, texts) @ self.encode(0, [query])[0]).argmax())]
            for query, texts in zip(queries, get_nearest_responses(index, queries, 20), strict=True)
        ]
