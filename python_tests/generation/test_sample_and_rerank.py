from types import SimpleNamespace

import numpy as np
import pytest

from rgfast import Config
from rgfast.generation import SampleAndRerankDecoder
from rgfast.generation.interfaces import DecodingRequest
from rgfast.tokenization import plans
from rgfast.tokenization.sequences import PAD_ID
from rgfast.utils.records import DecodeOutputs

TOKENS = ["[CLS]", "[SEP]", ".", "generic", "specific", "##s", "7"]
START, END, STOP, GENERIC, SPECIFIC, SUFFIX, SEVEN = range(len(TOKENS))


class BigramBackend:
    """A backend for the model {token: {next token: probability}}, which records its plans.

    It ignores anchors. Asked for one, it gives the probabilities that follow END.
    """

    def __init__(self, probabilities):
        self.plans, self.table = [], np.full((len(TOKENS), len(TOKENS)), 1e-9)
        for token_id, following in probabilities.items():
            self.table[token_id, list(following)] = list(following.values())

    def decode_step(self, inputs, state):
        token_ids, positions, plans, _, requested_ids = inputs
        self.plans.append(plans[0].tolist())
        token_ids = np.where((positions == 0) & (token_ids != END), START, token_ids)
        all_ids = np.broadcast_to(np.arange(len(TOKENS)), (*token_ids.shape, len(TOKENS)))
        candidates = np.concatenate([requested_ids, all_ids], -1)
        scores = np.log(self.table[token_ids[..., None], candidates])
        return DecodeOutputs(candidates, scores), state


class FakeTokenizer(SimpleNamespace):
    def __len__(self):
        return len(TOKENS)


def make_decoder(probabilities, **settings):
    starts, continues = np.char.isalnum(TOKENS), np.char.startswith(TOKENS, "##")
    tokenizer = FakeTokenizer(tokens=TOKENS, cls_token_id=START, sep_token_id=END)
    tokenizer.text_mask = np.arange(len(TOKENS)) > END
    tokenizer.word_start_mask, tokenizer.continuation_mask = starts, continues
    config = Config(restraint=0, max_tokens=22, **settings)
    return SampleAndRerankDecoder(
        config, tokenizer, BigramBackend(probabilities), range(END, SEVEN)
    )


def sample_candidates(probabilities, request=None, **settings):
    return make_decoder(probabilities, **settings).sample_candidates(
        [request or DecodingRequest(0)], []
    )[0]


def test_candidates_are_sampled_at_the_temperature():
    probabilities = {START: {GENERIC: 0.6, SPECIFIC: 0.4}, GENERIC: {END: 1}, SPECIFIC: {END: 1}}
    actual = sample_candidates(probabilities, candidates=2000, temperature=0.5)
    fraction = np.mean([candidate.token_ids == (GENERIC,) for candidate in actual])
    assert fraction == pytest.approx(0.36 / (0.36 + 0.16), abs=0.03)
    assert {round(np.exp(candidate.log_prob), 6) for candidate in actual} == {0.6, 0.4}


def test_the_pool_bias_applies_below_the_greedy_threshold():
    request = DecodingRequest(0, responses=[(SPECIFIC,)], weights=[1.0])
    for generic, token_id in [(0.6, SPECIFIC), (0.81, GENERIC)]:
        probabilities = {
            START: {GENERIC: generic, SPECIFIC: 1 - generic},
            GENERIC: {END: 1},
            SPECIFIC: {END: 1},
        }
        assert {
            candidate.token_ids
            for candidate in sample_candidates(probabilities, request, temperature=0.01)
        } == {(token_id,)}


def test_a_candidate_starts_with_a_word_and_stops_at_max_length():
    probabilities = {
        START: {END: 0.5, SUFFIX: 0.3, SEVEN: 0.19, GENERIC: 0.01},
        GENERIC: {GENERIC: 1},
    }
    assert {
        (candidate.token_ids, candidate.is_finished)
        for candidate in sample_candidates(probabilities)
    } == {((GENERIC,) * 20, False)}


def test_anchors_are_assigned_in_turn_and_pending_until_generated():
    probabilities = {
        END: {STOP: 0.5, SEVEN: 0.3, SPECIFIC: 0.19, GENERIC: 0.001},
        START: {SPECIFIC: 1},
        SPECIFIC: {END: 1},
    }
    decoder = make_decoder(probabilities, candidates=3)
    decoder.sample_candidates(
        [DecodingRequest(0, responses=[(GENERIC,) * 5], weights=[1.0], query=(SPECIFIC,))], []
    )
    row = plans.get_length_row(5)
    _, first, second = decoder.backend.plans
    assert first == [[SPECIFIC, row], [GENERIC, row], [SPECIFIC, row]]
    assert second == [[PAD_ID, row], [GENERIC, row], [PAD_ID, row]]


@pytest.mark.parametrize("constraints", [{"forced": [(GENERIC,)]}, {"banned": [(SPECIFIC,)]}])
def test_anchors_satisfy_the_constraints(constraints):
    decoder = make_decoder({END: {SPECIFIC: 0.9, GENERIC: 0.1}}, candidates=2)
    decoder.sample_candidates([DecodingRequest(0, **constraints)], [])
    assert decoder.backend.plans[1] == [[GENERIC, plans.UNSPECIFIED_ROW]] * 2


def test_retrieved_responses_are_scored_and_satisfy_the_constraints():
    probabilities = {
        START: {GENERIC: 0.5, SPECIFIC: 0.5},
        GENERIC: {SPECIFIC: 0.5, END: 0.25},
        SPECIFIC: {END: 0.1},
    }
    responses = [
        (GENERIC, SPECIFIC),
        (GENERIC,),
        (GENERIC,),
        (GENERIC, SEVEN),
        (SPECIFIC,),
        (),
        (GENERIC,) * 21,
    ]
    options = {"banned": [(SEVEN,)], "is_reusable": lambda pool_index: pool_index != 4}
    request = DecodingRequest(0, responses=responses, weights=[1 / 7] * 7, **options)
    none, retrieved = make_decoder(probabilities).score_retrieved_responses(
        [DecodingRequest(0), request], []
    )
    assert none == []
    actual = {candidate.pool_index: np.exp(candidate.log_prob) for candidate in retrieved}
    assert actual == pytest.approx({0: 0.025, 1: 0.125, 6: 0})  # the last is scored on a prefix
