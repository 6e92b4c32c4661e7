"""Pairs and their retrieved neighbours, tokenized once."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.utils.data import Dataset

from rgfast.config import Config
from rgfast.corpus import Pair, as_pairs
from rgfast.index import Index
from rgfast.model.losses import compute_inverse_frequency
from rgfast.model.pretrained import resolve_config
from rgfast.tokenization.sequences import RaggedTokenArray
from rgfast.tokenization.wordpiece import WordPieceTokenizer

_MAX_UNKNOWN_FRACTION = 0.2  # of the tokens; a BERT of the right language stays far below


class PairDataset(Dataset):
    """Pass `collate` to the DataLoader. A pair never retrieves itself, a copy or its dialogue.

    `neighbours` [pairs, K] replaces retrieval with ids of your own, and -1 for none. Responses have
    placeholders for their private values, unless `config.delexicalize` is off.
    """

    def __init__(
        self,
        pairs: Iterable[Pair | tuple[str, str]],
        index: Index,
        config: Config,
        neighbours: ArrayLike | None = None,
        progress: bool = False,
    ) -> None:
        examples, config = as_pairs(pairs), resolve_config(config)
        if neighbours is None:
            neighbours = _retrieve_neighbours(examples, index, config, progress)
        ids = np.asarray(neighbours)
        if ids.shape != (len(examples), config.k) or ids.dtype.kind not in "iu":
            raise ValueError(f"neighbours must be integers of shape [{len(examples)}, {config.k}]")

        templates = index.templates
        text_rows: dict[str, int] = {}  # a response is often the next utterance, and a neighbour

        def get_response(pair: Pair) -> str:
            return templates.build_template(pair).text if config.delexicalize else pair.response

        def intern_pairs(pairs: Iterable[Pair]) -> NDArray[np.int32]:
            texts = (text for pair in pairs for text in (pair.utterance, get_response(pair)))
            rows = (text_rows.setdefault(text, len(text_rows)) for text in texts)
            return np.fromiter(rows, np.int32).reshape(-1, 2)

        pair_rows = intern_pairs(examples)
        distinct_ids, inverse = np.unique(ids[ids >= 0], return_inverse=True)
        retrieved = np.full((*ids.shape, 2), -1, np.int32)
        retrieved[ids >= 0] = intern_pairs(map(index.__getitem__, distinct_ids.tolist()))[inverse]
        # [pairs, 2 + 2K] rows of `_texts`: the query, K utterances, K responses, then the target.
        self._rows = np.hstack(
            [pair_rows[:, :1], retrieved[..., 0], retrieved[..., 1], pair_rows[:, 1:]]
        )

        tokenizer = WordPieceTokenizer(config.tokenizer_json)
        self._texts = RaggedTokenArray(tokenizer, list(text_rows))
        unknown_fraction = np.mean(self._texts.token_ids == tokenizer.unk_token_id)
        if unknown_fraction > _MAX_UNKNOWN_FRACTION:
            raise ValueError(
                f"the BERT cannot spell {unknown_fraction:.0%} of this corpus: set `bert` to one "
                "for its language, such as google-bert/bert-base-chinese or "
                "bert-base-multilingual-cased"
            )
        token_counts = torch.from_numpy(self._texts.token_counts)
        self._inverse_frequency = compute_inverse_frequency(token_counts)
        self._max_length, lengths = config.max_length, self._texts.lengths[pair_rows]
        self.no_neighbour_count = int((ids < 0).all(1).sum())
        self.truncated_count = int((lengths > config.max_length).any(1).sum())
        self.target_counts = np.minimum(lengths[:, 1], config.max_length) + 1  # as Losses.tokens

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> NDArray[np.int32]:
        return self._rows[index]

    def collate(self, examples: Sequence[NDArray[np.int32]]) -> dict[str, Tensor]:
        """Return the arguments of `Model.forward`."""
        rows = np.asarray(examples)
        return {
            "context_ids": torch.from_numpy(self._texts.pad_rows(rows[:, :-1], self._max_length)),
            "response_ids": torch.from_numpy(self._texts.pad_rows(rows[:, -1], self._max_length)),
            "inverse_frequency": self._inverse_frequency,
        }

    def get_batch(self, indices: NDArray[np.integer]) -> dict[str, Tensor]:
        return self.collate(list(self._rows[indices]))

    def compute_hash(self) -> str:
        """Return a digest that changes whenever any example does."""
        digest = hashlib.sha256(self._rows.tobytes())
        digest.update(self._texts.lengths.tobytes())
        digest.update(self._texts.token_ids.tobytes())
        return digest.hexdigest()


def _retrieve_neighbours(
    pairs: Sequence[Pair], index: Index, config: Config, progress: bool
) -> NDArray[np.int64]:
    """A fixed fraction of the pairs lose their history, so that the model answers without one."""
    use_history = config.use_history and index.has_history and config.history_dropout < 1
    if use_history:
        is_dropped = np.random.default_rng(config.seed).random(len(pairs)) < config.history_dropout
        pairs = [
            replace(pair, history=()) if dropped else pair
            for pair, dropped in zip(pairs, is_dropped.tolist(), strict=True)
        ]
    options = {"progress": progress, "use_history": use_history}
    return index.neighbours(pairs, config.k, config.search_band, None, **options).ids
