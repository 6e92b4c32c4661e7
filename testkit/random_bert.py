"""A BERT directory with random weights, for tests and benchmarks that have no network."""

import string
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from transformers import BertConfig, BertForMaskedLM, BertTokenizer

SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[unused0]"]


def save_random_bert(directory: Path, words: Iterable[str], **architecture: Any) -> str:
    letters = string.ascii_lowercase + string.digits
    tokens = [*SPECIAL_TOKENS, *string.punctuation, *letters, *(f"##{c}" for c in letters), *words]
    vocabulary = {token: token_id for token_id, token in enumerate(dict.fromkeys(tokens))}
    torch.manual_seed(0)
    config = BertConfig(**{"vocab_size": len(vocabulary), **architecture})
    BertForMaskedLM(config).save_pretrained(directory)
    BertTokenizer(vocab=vocabulary).save_pretrained(directory)
    return str(directory)
