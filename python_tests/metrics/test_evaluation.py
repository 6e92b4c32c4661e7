import random
from collections import Counter
from types import SimpleNamespace

import pytest
from rouge_score import rouge_scorer

import rgfast
from rgfast import Index, Pair
from rgfast.index import words
from rgfast.inference import Reply, Retrieved
from rgfast.metrics import evaluate, rouge_l, rouge_n


def test_rouge_agrees_with_the_rouge_score_package():
    names = ["rouge1", "rouge2", "rougeL"]
    scorer = rouge_scorer.RougeScorer(names, tokenizer=SimpleNamespace(tokenize=words))
    generator = random.Random(0)
    for _ in range(300):
        a, b = (
            "".join(generator.choices(["a ", "b ", "好", "你", "!"], k=generator.randrange(12)))
            for _ in "ab"
        )
        expected = [scorer.score(b, a)[name].fmeasure for name in names]
        a, b = words(a), words(b)
        assert [rouge_n(a, b), rouge_n(a, b, 2), rouge_l(a, b)] == pytest.approx(expected)


def test_a_worked_example():
    index = Index.build([("a b c", "x y"), ("q", "z")])
    pairs = [("a b", "x y"), ("Q!", "z"), ("none", "w"), ("other", "w")]
    report = evaluate(pairs, ["X, y.", "q q r s", "q q r s", ""], index=index)
    assert report["scores"]["rouge_1"]["mean"] == 25
    assert report["replies"] == pytest.approx(
        {
            "dist_1": 5 / 10,
            "dist_2": 4 / 7,
            "commonest_reply": 0.5,
            "commonest_4gram": 0.5,
            "borrowed": 2 / 10,
            "stutter": 0.5,
            "length": 2.5,
            "copied": 0.25,
        }
    )
    assert report["in_training"] == 0.25
    assert (report["with_hit"]["pairs"], report["with_hit"]["rouge_l"]) == (1, 100)
    assert (report["without_hit"]["pairs"], report["without_hit"]["rouge_l"]) == (3, 0)


def test_constant_reply_has_zero_lift_and_expected_interval_width():
    scores = evaluate([("q", "yes"), ("q", "no")] * 200, ["yes"] * 400)["scores"]
    assert scores["lift"]["mean"] == pytest.approx(0)
    assert scores["rouge_1"]["high"] - scores["rouge_1"]["low"] == pytest.approx(
        2 * 1.96 * 2.5, rel=0.1
    )


def test_keywords_and_their_controls():
    hit = Retrieved(0, 0.5, "inside", Pair("old words", "the red car stops"))
    replies = [Reply("q", "r", [hit], ["new", "old"], ["red"], []), Reply("q", "r", [], [], [], [])]
    assert evaluate([("q", "the red one"), ("q", "blue")], replies)["keywords"] == {
        "diffkey_absent": 0.5,
        "simkey_in_reference": 1,
        "simkey_random_control": 0.5,
        "simkey_frequency_control": 0,
    }


def test_replies_must_match_the_pairs():
    with pytest.raises(ValueError, match="2 replies for 1 pairs"):
        evaluate([("a", "b")], ["x", "y"])


@pytest.mark.parametrize("corpus", ["cornell", "lccc"])
def test_statistics_expose_fixed_strings_and_echoes(corpus, dialogue_data):
    train, valid = (
        rgfast.read_pairs(dialogue_data / corpus / f"{n}.jsonl.gz") for n in ("train", "valid")
    )
    train, valid = train[::10], valid[::8]
    index, counts = Index.build(train), Counter(w for pair in train for w in words(pair.response))

    def sort_words_by_frequency(query):
        retrieved_responses = [
            index[id].response for id in index.search([query], 2, (0, 1)).ids[0] if id >= 0
        ]
        return " ".join(
            sorted(
                set(words(" ".join([query, *retrieved_responses]))), key=lambda w: (-counts[w], w)
            )[:12]
        )

    degenerate_baselines = [
        ("commonest_reply", lambda query: " ".join(word for word, _ in counts.most_common(10))),
        ("borrowed", lambda query: query),
        ("borrowed", lambda query: " ".join(words(query)[-6:]) + "? I don't know, do you?"),
        ("borrowed", lambda query: query[:12] + "我不的"),
        ("borrowed", sort_words_by_frequency),
    ]
    limits = {"commonest_reply": 0.03, "borrowed": 0.30}
    for statistic, baseline in degenerate_baselines:
        report = evaluate(valid, [baseline(pair.utterance) for pair in valid])
        assert report["replies"][statistic] > limits[statistic] > report["references"][statistic]
