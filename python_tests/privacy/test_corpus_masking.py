"""Default-deny and template induction, which need no cue phrase. The samples are model-written."""

import random
import time

import pytest

from rgfast import Index, Pair
from rgfast.tokenization.slots.values import MAX_ANALYZED_LENGTH

WORDS = ["otter", "walnut", "velvet", "banjo", "pepper", "candle", "meadow", "falcon"]


def build_texts(pairs):
    builder = Index.build(pairs).templates
    return [builder.build_template(pair).text for pair in pairs]


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ("You are sitting at 4,545.12 today.", "You are sitting at [amount] today."),
        ("The mobile finishes 3171.", "The mobile finishes [code]."),
        ("Have a go with walnutbanjo then.", "Have a go with [code] then."),
        ("I raised that as hya-bdcf just now.", "I raised that as [code] just now."),
        ("It went to Larch Lodge, Nether Wallop today.", "It went to [address] today."),
        ("We have 25 October 1987 on record.", "We have [code] on record."),
    ],
)
def test_irregular_span_without_support_is_withheld(response, expected):
    assert build_texts([Pair("Can you check my details?", response)]) == [expected]


@pytest.mark.parametrize(
    "response",
    [
        "It weighs 1250 grams and holds 500 photos.",
        "We open from 9:30 to 16:30, and have since 2019.",
        "You will recieve it soon. Is there anythingelse?",
        "Visit acmeshoes.com for a follow-up.",
    ],
)
def test_ordinary_text_needs_no_support(response):
    assert build_texts([Pair("Hello", response)]) == [response]


@pytest.mark.parametrize(("dialogue_count", "is_public"), [(2, False), (3, True)])
def test_irregular_token_is_public_from_three_dialogues(dialogue_count, is_public):
    pairs = [Pair("Which plan?", "Go for FlexiSaver.", n // 2) for n in range(2 * dialogue_count)]
    assert ("FlexiSaver" in build_texts(pairs)[0]) == is_public


def test_bare_number_is_public_only_as_a_price():
    pairs = [
        Pair("How much is the kettle?", "That one is 249."),
        Pair("Is my rent in?", "Just 763."),
    ]
    assert build_texts(pairs) == ["That one is 249.", "Just [amount]."]


def test_word_aligned_with_values_takes_their_kind():
    names = ["autumn", "Greta", "Mateo", "Priyanka", "Siobhan"]
    pairs = [Pair("Thanks", f"All done. Mind how you go {name}, bye.") for name in names]
    assert build_texts(pairs[:1]) == [pairs[0].response]
    assert set(build_texts(pairs)) == {"All done. Mind how you go [name], bye."}


def test_dictionary_words_are_withheld_where_responses_disagree():
    pairs = [Pair("I am locked out", f"Try {word} for now and then change it.") for word in WORDS]
    assert set(build_texts(pairs)) == {"Try [code] for now and then change it."}


def test_chinese_span_is_withheld_where_responses_disagree():
    estates = ["翠湖花园", "金桂家园", "望江雅苑", "碧水新村", "锦绣公馆", "梧桐小筑"]
    pairs = [Pair("师傅什么时候来", f"师傅下午到{estate}，请留人。") for estate in estates]
    assert set(build_texts(pairs)) == {"师傅下午到[code]，请留人。"}


def test_span_that_follows_the_subject_is_public():
    products = ["sofa", "lamp", "kettle", "rug", "desk", "chair", "mirror", "shelf"]
    colours = ["olive", "ivory", "crimson", "beige", "charcoal", "mustard", "teal", "navy"]
    random.Random(0).shuffle(colours)
    pairs = [
        Pair(f"What colour is the {product}?", f"That one only comes in {colour} this year.")
        for product, colour in zip(products, colours, strict=True)
    ]
    pairs += [
        Pair(f"Do you sell the {product}?", f"Yes, we have the {product} in stock right now.")
        for product in products
    ]
    assert build_texts(pairs) == [pair.response for pair in pairs]


def test_curated_response_is_not_induced():
    pairs = [
        Pair("Locked out", f"Try {w} for now and then change it.", curated=True) for w in WORDS
    ]
    assert build_texts(pairs) == [pair.response for pair in pairs]


def test_unanalyzed_text_is_not_offered():
    response = "It is fine. " * MAX_ANALYZED_LENGTH + "Ring 555-934-6043."
    (text,) = build_texts([Pair("Hello", response)])
    assert text.endswith("It is fine. …")
    assert len(text) <= MAX_ANALYZED_LENGTH


@pytest.mark.parametrize("unit", ["王", "李娜，", "Aa ", "Hi Greta, "])
def test_long_repetitive_text_takes_bounded_time(unit):
    def measure_seconds(length):
        text = unit * (length // len(unit))
        index = Index.build(
            [Pair("my order", text), Pair("my order", "Hi Greta, it takes 3 days.")]
        )
        start = time.process_time()
        assert index.suggest(f"my order {text}", min_score=0)
        return time.process_time() - start

    measure_seconds(20)  # loads the tables
    assert measure_seconds(100_000) < 4 * measure_seconds(MAX_ANALYZED_LENGTH) + 0.2
