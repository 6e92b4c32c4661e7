import random
import unicodedata

import pytest

from python_tests.index.reference import build_edited_index
from rgfast.corpus import Pair
from rgfast.index import Index
from rgfast.index.templates import TemplateBuilder

SAME_WORDS = [
    ("How do I move photos from my phone to my laptop?", "Open Import on the laptop."),
    ("How do I move photos from my laptop to my phone?", "Open Sync on the phone."),
    ("Is there a C++ course?", "Yes: Mondays in room 4."),
    ("Is there a C# course?", "No: it was cancelled."),
    ("我喜欢茶也不喜欢咖啡", "那给你茶。"),
    ("我不喜欢茶也不喜欢咖啡", "那给你水。"),
    ("👍", "Glad to help."),
    ("👎", "Sorry about that."),
]


def test_suggest_puts_the_exact_match_first():
    index = Index.build(SAME_WORDS)
    for id, (utterance, response) in enumerate(SAME_WORDS):
        first = index.suggest(utterance)[0]
        assert (first.id, first.response, first.score) == (id, response, 1.0)
    assert [item.id for item in index.suggest(SAME_WORDS[1][0])] == [1, 0]


def find_exact_by_brute_force(pairs, query, where):
    for normalize in (
        lambda text: unicodedata.normalize("NFC", text).split(),
        lambda text: unicodedata.normalize("NFKC", text).casefold().split(),
    ):
        matches = [
            (pair.curated, id)
            for id, pair in pairs.items()
            if (pair.curated or not pair.history)
            and normalize(pair.utterance) == normalize(query) != []
            and where.items() <= pair.metadata.items()
        ]
        if matches:
            return max(matches)[1]
    return None


@pytest.mark.parametrize("seed", range(3))
def test_find_exact_matches_brute_force(seed):
    rng = random.Random(seed)
    fragments = ["a", "A", "é", "e\u0301", "É", "ß", "SS", "²", "2", "👍", "?", " ", "\n", "\u3000"]

    def generate_text():
        return "".join(rng.choices(fragments, k=rng.randint(0, 3)))

    pairs = [
        Pair(generate_text(), str(id), id, {"shard": id % 3}, ["hi"] * (id % 2), rng.random() < 0.2)
        for id in range(300)
    ]
    index, present = build_edited_index(pairs)
    for _ in range(150):
        query, where = generate_text(), rng.choice([{}, {"shard": 1}])
        assert index.find_exact(query, where) == find_exact_by_brute_force(present, query, where)


def test_suggest_uses_history_and_where():
    index = Index.build(
        [
            Pair("Yes", "Order cancelled.", 1, {"language": "en"}, ["Cancel the order?"]),
            Pair("Yes", "Refund sent.", 2, {"language": "en"}, ["Do you want a refund?"]),
            Pair("Opening hours?", "9 to 5.", None, {"language": "de"}),
        ]
    )
    history = ["Do you want a refund?"]
    assert index.find_exact("Yes") is None
    assert [item.id for item in index.suggest("Yes", history=history)] == [1]
    assert [
        item.score for item in index.suggest("the opening hours", history=history, min_score=0.65)
    ] == [2 / 3]
    assert index.suggest("Opening hours?", where={"language": "en"}) == []


def test_suggest_deduplicates_by_rendered_response():
    pairs = [("hi", f"We wrote to user{number}@ex.org") for number in range(40)]
    index = Index.build([*pairs, ("hi you", "Bye")])
    assert [(item.id, item.response, item.source.response) for item in index.suggest("hi")] == [
        (39, "We wrote to [email]", "We wrote to user39@ex.org"),
        (40, "Bye", "Bye"),
    ]


def test_price_questions_share_one_template_builder_until_an_edit(monkeypatch):
    index, builders = Index.build([("How much is the kettle?", "It costs $24.99.")]), []
    initialize = TemplateBuilder.__init__
    monkeypatch.setattr(
        TemplateBuilder, "__init__", lambda *args: builders.append(initialize(*args))
    )
    for _ in range(3):
        assert index.suggest("What does a kettle cost?")[0].response == "It costs $24.99."
    assert len(builders) == 1
    index.remove(0)
    assert index.suggest("What does a kettle cost?") == [] and len(builders) == 2
