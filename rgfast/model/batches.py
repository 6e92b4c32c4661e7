"""Padded batches of token ids, kept on both the CPU and the device."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from rgfast.tokenization.sequences import PAD_ID
from rgfast.utils.devices import copy_to_device


@dataclass(frozen=True)
class TokenBatch:
    """Sequences [..., T]. Shapes are computed from `cpu_ids`, so nothing synchronizes a GPU."""

    cpu_ids: Tensor  # padded with PAD_ID
    ids: Tensor  # on the device, padded with 0
    mask: Tensor  # on the device: True for a real token

    @classmethod
    def from_padded_ids(cls, padded_ids: Tensor, device: torch.device) -> Self:
        ids = copy_to_device(padded_ids, device)
        return cls(padded_ids.cpu(), ids.clamp(min=0), ids != PAD_ID)

    def __getitem__(self, index: Any) -> "TokenBatch":
        return TokenBatch(self.cpu_ids[index], self.ids[index], self.mask[index])

    @property
    def cpu_mask(self) -> Tensor:
        return self.cpu_ids != PAD_ID

    def match_tokens(self, token_ids: Tensor) -> Tensor:
        """Return [B, N, tokens]: where each of `token_ids` [B, N] occurs in its example."""
        is_equal = token_ids[:, :, None] == self.ids.flatten(1)[:, None]
        return is_equal & self.mask.flatten(1)[:, None]


class RetrievalBatch(TokenBatch):
    """[B, 1 + 2K, T]: the query, the K retrieved utterances, then their K responses."""

    @property
    def k(self) -> int:
        return self.ids.shape[1] // 2

    @property
    def query(self) -> TokenBatch:
        return self[:, 0]

    @property
    def utterances(self) -> TokenBatch:
        return self[:, 1 : 1 + self.k]

    @property
    def keyword_sources(self) -> TokenBatch:
        """[B, 2, T]: the query and the first response, which give DIFFKEY and SIMKEY."""
        return self[:, :: 1 + self.k]


def prepend_token(padded_ids: Tensor, token_id: int) -> Tensor:
    """Return [..., 1 + T], with `token_id` before every sequence."""
    return torch.nn.functional.pad(padded_ids, (1, 0), value=token_id)
