import numpy as np

from rgfast.generation.interfaces import DecodingRequest
from rgfast.generation.reranking import Candidate, Reranker


def select_best(candidates, restraint=0, **request):
    reranker = Reranker(np.ones(10, bool), np.full(10, 0.5), restraint)
    return reranker.rank_candidates(candidates, DecodingRequest(0, **request))[0][0]


def make_candidate(*token_ids, is_finished=True, pool_index=None):
    return Candidate(token_ids, is_finished, -1.0, pool_index)


def test_consensus_uses_the_weighted_pool_or_else_the_candidates():
    candidates = [make_candidate(1, 2), make_candidate(3, 4), make_candidate(3, 5)]
    assert select_best(candidates, responses=[(1, 2), (3, 5)], weights=[0.8, 0.2]) is candidates[0]
    assert select_best(candidates, responses=[(1, 2), (3, 5)], weights=[0.2, 0.8]) is candidates[2]
    assert select_best(candidates) is candidates[1]


def test_likelihood_outweighs_a_small_consensus():
    unlikely, likely = Candidate((1, 2, 3), True, -12.0), Candidate((1, 2, 4), True, -4.0)
    assert (
        select_best([unlikely, likely], responses=[(3, 5, 6), (7,)], weights=[0.2, 0.8]) is likely
    )


def test_a_retrieved_candidate_is_not_compared_with_itself():
    candidates = [make_candidate(1, 2, pool_index=0), make_candidate(3, 4)]
    assert select_best(candidates, responses=[(1, 2), (3, 4)], weights=[0.6, 0.4]) is candidates[1]


def test_an_invalid_candidate_loses_to_any_valid_one():
    looping, unrelated = make_candidate(*[1, 2] * 5), make_candidate(9)
    candidates = [
        make_candidate(1, 2, is_finished=False),
        looping,
        make_candidate(1, 2, 3),
        unrelated,
    ]
    assert select_best(candidates, responses=[(1, 2)], weights=[1.0], banned=[(3,)]) is unrelated


def test_restraint_penalizes_query_overlap():
    echo, fresh = make_candidate(1, 2), make_candidate(3, 4)
    assert select_best([fresh, echo], 0, query=(1, 2)) is echo
    assert select_best([echo, fresh], 1, query=(1, 2)) is fresh


def test_only_distinct_retrieved_candidates_follow_the_best():
    best, generated = make_candidate(1, 2), make_candidate(5, 6)
    paraphrase, distinct = make_candidate(1, 2, 3, pool_index=1), make_candidate(7, pool_index=2)
    request = DecodingRequest(0, responses=[(1, 2), (1, 2, 3), (7,)], weights=[0.9, 0.05, 0.05])
    reranker = Reranker(np.ones(10, bool), np.full(10, 0.5), 0)
    ranked = reranker.rank_candidates([generated, distinct, paraphrase, best], request)
    assert ranked[0][0] in (best, paraphrase)
    assert [candidate for candidate, _ in ranked[1:]] == [distinct]
