"""The BERT's WordPiece tokenizer, and the classes of its tokens."""

from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer


class WordPieceTokenizer:
    """`tokenizer_json` is a serialized `tokenizers.Tokenizer`. Each `*_mask` attribute is [V]."""

    def __init__(self, tokenizer_json: str) -> None:
        self.backend = Tokenizer.from_str(tokenizer_json)
        self.backend.no_padding()
        self.backend.no_truncation()
        self.backend.encode_special_tokens = True  # a typed "[MASK]" is only text
        vocabulary = self.backend.get_vocab()
        self.tokens = [""] * (max(vocabulary.values()) + 1)
        for token, token_id in vocabulary.items():
            self.tokens[token_id] = token
        self.cls_token_id, self.sep_token_id, self.mask_token_id, self.unk_token_id = (
            vocabulary[token] for token in ("[CLS]", "[SEP]", "[MASK]", "[UNK]")
        )
        # Every token but the special ones, such as [UNK], [MASK] and [unused1].
        self.text_mask = np.array(
            [t != "" and (len(t) < 3 or t[0] + t[-1] != "[]") for t in self.tokens]
        )
        self.word_start_mask = np.array([token.isalnum() for token in self.tokens])
        self.continuation_mask = np.array([token.startswith("##") for token in self.tokens])

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Return each text's token ids, with no special tokens and no truncation."""
        encodings = self.backend.encode_batch_fast(list(texts), add_special_tokens=False)
        return [encoding.ids for encoding in encodings]
