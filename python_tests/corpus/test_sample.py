from rgfast import sample
from rgfast.index import words


def get_vocabulary(pairs):
    return {word for pair in pairs for word in words(f"{pair.utterance} {pair.response}")}


def test_agent_repeats_only_values_from_the_conversation(help_desk):
    last_pairs = [pair for pair in help_desk if len(pair.history) == 4]
    order_numbers = {pair.utterance.split()[-1].removesuffix(".") for pair in last_pairs}
    assert len(order_numbers) == len(last_pairs) > 100
    for pair in last_pairs:
        assert pair.utterance.split()[-1].removesuffix(".") in pair.response
        first_name = pair.history[2].split()[-2]
        assert f", {first_name}." in pair.history[3]


def test_demo_inputs_are_unseen(help_desk):
    vocabulary = get_vocabulary(help_desk)
    request, name_turn, order_turn = map(words, sample.get_demo_conversation())
    assert vocabulary.issuperset(request)
    assert vocabulary.isdisjoint([*name_turn[-2:], order_turn[-1]])
    assert len(vocabulary.intersection(words(sample.get_uncovered_query()))) <= 1
