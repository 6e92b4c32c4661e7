"""Perplexity under a pretrained language model."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch.nn import functional

_MAX_TOKEN_COUNT = 128


class LanguageModel:
    """A causal model such as GPT-2, or a BERT, which gives pseudo-perplexity."""

    def __init__(self, name: str) -> None:
        options: dict[str, Any] = {"trust_remote_code": False}
        self.is_masked_lm = (
            transformers.AutoConfig.from_pretrained(name, **options).model_type == "bert"
        )
        model_class = (
            transformers.AutoModelForMaskedLM
            if self.is_masked_lm
            else transformers.AutoModelForCausalLM
        )
        self.model = model_class.from_pretrained(name, dtype=torch.float32, **options).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)

    def compute_perplexities(self, texts: Sequence[str]) -> list[float]:
        """Score each text's first 128 tokens. A text with no tokens scores infinity."""
        perplexity_by_text = {text: self._compute_perplexity(text) for text in set(texts)}
        return [perplexity_by_text[text] for text in texts]

    @torch.inference_mode()
    def _compute_perplexity(self, text: str) -> float:
        tokenizer = self.tokenizer
        ids = tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        if not (ids := ids[:_MAX_TOKEN_COUNT]):
            return math.inf
        if self.is_masked_lm:  # one copy of the text for each token, with that token masked
            copies = torch.tensor(
                [[tokenizer.cls_token_id, *ids, tokenizer.sep_token_id]] * len(ids)
            )
            copies.diagonal(1)[:] = tokenizer.mask_token_id
            logits = self.model.cls(self.model.bert(copies).last_hidden_state.diagonal(1).T)
        else:
            logits = self.model(torch.tensor([[tokenizer.eos_token_id, *ids[:-1]]])).logits[0]
        return functional.cross_entropy(logits, torch.tensor(ids)).exp().item()
