"""Sequence packing: short sequences share full rows, so that no layer computes on padding."""

import bisect
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from rgfast.utils.devices import copy_to_device

_ROW_LENGTH_MULTIPLE = 16  # few distinct shapes, each aligned for the fused attention kernels


class _Layout(NamedTuple):
    start_indices: Tensor
    packed_indices: Tensor
    padded_indices: Tensor
    sequence_ids: Tensor


class Packing:
    """Maps the real tokens of padded sequences [B, T] to packed rows [R, W] and back.

    `cpu_mask` marks the real tokens. Each sequence's tokens end up adjacent and in order, whatever
    gaps the mask has. With `share_rows` off, row i holds sequence i alone.
    """

    def __init__(self, cpu_mask: Tensor, device: torch.device, share_rows: bool = True) -> None:
        if torch.compiler.is_exporting():
            layout = _build_single_row_layout(cpu_mask)
        else:
            layout = _build_layout(cpu_mask, device, share_rows)
        self.start_indices = layout.start_indices  # [B], on the CPU: each sequence's flat offset
        self.packed_indices = layout.packed_indices.view(cpu_mask.shape)  # [B, T], into R × W
        self.sequence_ids = layout.sequence_ids  # [R, W]; -1 for padding
        self._padded_indices = layout.padded_indices  # [R × W], into B × T

    def pack(self, padded: Tensor) -> Tensor:
        """Convert [B, T, ...] to [R, W, ...]. Padding holds copies of other entries."""
        flat = padded.flatten(0, 1).index_select(0, self._padded_indices)
        return flat.unflatten(0, self.sequence_ids.shape)

    def unpack(self, packed: Tensor) -> Tensor:
        """Convert [R, W, ...] to [B, T, ...]. Padding holds copies of other entries."""
        flat = packed.flatten(0, 1).index_select(0, self.packed_indices.flatten())
        return flat.unflatten(0, self.packed_indices.shape)

    def add_to_first_columns(self, packed: Tensor, values: Tensor) -> Tensor:
        """Add `values` [B, N, D], which is 0 at padding, to each sequence's first N positions."""
        indices = self.packed_indices[:, : values.shape[1]].flatten()
        flat_values = values.flatten(0, 1).to(packed.dtype)
        return packed.flatten(0, 1).index_add(0, indices, flat_values).view_as(packed)

    def build_block_diagonal_mask(self) -> Tensor:
        """Return [R, W, W]: the attention mask that keeps the sequences apart."""
        return self.sequence_ids[:, :, None] == self.sequence_ids[:, None, :]


def _build_layout(cpu_mask: Tensor, device: torch.device, share_rows: bool) -> _Layout:
    mask = cpu_mask.numpy()
    lengths = mask.sum(1)
    row_length = max(1, int(lengths.max()))
    if share_rows:
        row_length += -row_length % _ROW_LENGTH_MULTIPLE
        starts, row_count = _pack_first_fit_decreasing(lengths, row_length)
    else:
        starts, row_count = np.arange(len(lengths)) * row_length, len(lengths)

    sources, packed_size = np.flatnonzero(mask), row_count * row_length
    targets = np.arange(len(sources)) + np.repeat(starts - (lengths.cumsum() - lengths), lengths)
    # Padding maps to many different tokens, so its zero gradients do not contend for one address.
    packed_indices = np.arange(mask.size) % packed_size
    padded_indices = np.arange(packed_size) % mask.size
    sequence_ids = np.full(packed_size, -1)
    packed_indices[sources], padded_indices[targets] = targets, sources
    sequence_ids[targets] = sources // mask.shape[1]

    combined = torch.from_numpy(np.concatenate([packed_indices, padded_indices, sequence_ids]))
    packed, padded, ids = copy_to_device(combined, device).split([mask.size, *[packed_size] * 2])
    return _Layout(torch.from_numpy(starts), packed, padded, ids.view(row_count, row_length))


def _build_single_row_layout(mask: Tensor) -> _Layout:
    """For an exported graph, which serves one query and cannot call NumPy.

    The row ends in two padding tokens, so that it is never empty.
    """
    sources, lengths = mask.flatten().nonzero()[:, 0], mask.sum(1)
    sequence_ids = torch.arange(mask.shape[0])[:, None].expand_as(mask).flatten()
    return _Layout(
        start_indices=lengths.cumsum(0) - lengths,
        packed_indices=(mask.flatten().long().cumsum(0) - 1).clamp(min=0),
        padded_indices=functional.pad(sources, (0, 2)),
        sequence_ids=functional.pad(sequence_ids[sources], (0, 2), value=-1)[None],
    )


def _pack_first_fit_decreasing(
    lengths: NDArray[np.int64], row_length: int
) -> tuple[NDArray[np.int64], int]:
    """Return each sequence's flat offset, and the row count. A row takes the longest that fits."""
    order = np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :]
    pending, pending_lengths = order.tolist(), lengths[order].tolist()
    starts, row_count = [0] * len(lengths), 0
    while pending:
        row_count, free_length = row_count + 1, row_length
        while fitting_count := bisect.bisect_right(pending_lengths, free_length):
            starts[pending.pop(fitting_count - 1)] = row_count * row_length - free_length
            free_length -= pending_lengths.pop(fitting_count - 1)
    return np.array(starts), max(row_count, 1)
