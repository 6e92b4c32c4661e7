"""What a model learns from its index's responses when it is saved."""

import json
from dataclasses import asdict, dataclass

import numpy as np

from rgfast.tokenization.detokenizer import Detokenizer
from rgfast.tokenization.literals import build_literal_mask
from rgfast.tokenization.sequences import RaggedTokenArray
from rgfast.tokenization.wordpiece import WordPieceTokenizer

STATISTICS_FILE = "style.json"  # in a model directory

_SHORTLIST_SIZE = 4096


@dataclass(frozen=True)
class CorpusStatistics:
    detokenizer: Detokenizer
    # [SEP], then the most frequent tokens in order. Decoding reaches any other only by copying.
    shortlist: list[int]

    @classmethod
    def fit(cls, tokenizer: WordPieceTokenizer, responses: list[str]) -> "CorpusStatistics":
        counts = RaggedTokenArray(tokenizer, responses).token_counts
        allowed_ids = np.flatnonzero(tokenizer.text_mask & ~build_literal_mask(tokenizer))
        order = np.argsort(-counts[allowed_ids], kind="stable")[: _SHORTLIST_SIZE - 1]
        shortlist = [tokenizer.sep_token_id, *allowed_ids[order].tolist()]
        return cls(Detokenizer.fit(tokenizer, responses), shortlist)

    @classmethod
    def from_json(cls, content: bytes) -> "CorpusStatistics":
        fields = json.loads(content)
        if old := fields.get("spelling"):  # the names of model format 1
            detokenizer = Detokenizer(old["forms"], old["spaces"], old["capitals"])
        else:
            detokenizer = Detokenizer(**fields["detokenizer"])
        return cls(detokenizer, fields["shortlist"])

    def to_json(self) -> bytes:
        return json.dumps(asdict(self)).encode()
