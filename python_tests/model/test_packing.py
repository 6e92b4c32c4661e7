import pytest
import torch

from rgfast.model.packing import Packing


@pytest.mark.parametrize("share_rows", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_packed_sequences_are_contiguous_and_disjoint(seed, share_rows):
    generator = torch.Generator().manual_seed(seed)
    size = 1 + 9 * seed
    mask = torch.rand(size, 40, generator=generator) < torch.rand(size, 1, generator=generator) ** 2
    values = torch.arange(mask.numel()).view(mask.shape)
    packing = Packing(mask, torch.device("cpu"), share_rows)
    packed = packing.pack(values)
    assert torch.equal(packing.unpack(packed)[mask], values[mask])
    for index, (start, row_mask) in enumerate(zip(packing.start_indices, mask, strict=True)):
        in_sequence = packing.sequence_ids == index
        assert in_sequence.any(1).sum() <= 1
        assert packed[in_sequence].tolist() == values[index, row_mask].tolist()
        assert torch.equal(packed.flatten()[start : start + row_mask.sum()], packed[in_sequence])


def test_rows_are_nearly_full():
    lengths = torch.randint(1, 60, (512, 1), generator=torch.Generator().manual_seed(0))
    packing = Packing(torch.arange(60) < lengths, torch.device("cpu"))
    assert (packing.sequence_ids >= 0).float().mean() > 0.95
