import torch

import rgfast
from rgfast.model.batches import RetrievalBatch
from rgfast.model.keywords import compute_keyword_counts, mark_first_occurrences

CPU = torch.device("cpu")


def test_eta_times_the_length_rounds_up_exactly():
    candidate_mask = torch.arange(50) < torch.tensor([[0], [1], [5], [6], [15], [35]])
    assert compute_keyword_counts(candidate_mask, 0.2).tolist() == [0, 1, 1, 2, 3, 7]


def test_only_the_first_occurrence_is_marked():
    is_first = mark_first_occurrences(torch.tensor([2, 1, 2, 0, 3, 1]))
    assert is_first.nonzero().flatten().tolist() == [0, 1, 3, 4]


def test_the_paper_takes_argmin_and_argmax_and_earlier_ties(make_config):
    generator = rgfast.Model(make_config(preset="paper", k=1, eta=0.5)).generator
    context = RetrievalBatch.from_padded_ids(
        torch.tensor([[[10, 11, 12, 13], [9, 9, 9, 9], [20, 21, 22, -1]]]), CPU
    )
    weights = torch.tensor([[[0.4, 0.25, 0.1, 0.25], [0.2, 0.2, 0.6, 0.0]]])
    arguments = context, weights, context.keyword_sources.cpu_mask
    assert generator.select_keywords(*arguments, for_inference=True).ids.tolist() == [
        [12, 11, 22, 20]
    ]
    soft = generator.select_keywords(*arguments, for_inference=False)
    assert soft.ids.tolist() == [[10, 11, 12, 13, 20, 21, 22]]
    torch.testing.assert_close(soft.scales, torch.tensor([[1.6, 1, 0.4, 1, 0.6, 0.6, 1.8]]))
