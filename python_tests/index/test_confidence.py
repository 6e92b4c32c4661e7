"""The FAQs and queries in this file are model-written."""

import random
import string
from concurrent.futures import ThreadPoolExecutor

import pytest

from rgfast import sample
from rgfast.config import Config
from rgfast.corpus import Pair
from rgfast.index import Index
from rgfast.index.confidence import MAX_SAMPLE_SIZE, CoverageEstimator
from rgfast.index.confidence_text import remove_introduction

# Each stored question, with a paraphrase.
HOTEL_FAQ = {
    "What time is check-in?": "How early can we check in?",
    "Is breakfast included?": "Does the rate cover breakfast?",
    "Do you allow pets?": "Can I bring my pet?",
    "How do I cancel my reservation?": "I need to cancel, my plans changed",
    "Is there an airport shuttle?": "How do I get to you from the airport?",
    "What is the wifi password?": "The wifi is not working",
    "Can I store my luggage?": "Where can we leave our luggage?",
    "Do the rooms have air conditioning?": "Is my room air conditioned?",
    "How much is parking?": "What does parking cost per night?",
    "Can I get an extra bed?": "We need another bed for our son",
}
TELECOM_FAQ = {
    "怎么查询话费余额？": "我想看看还剩多少话费",
    "流量用完了怎么办？": "没有流量了",
    "如何更换套餐？": "我想换个便宜的套餐",
    "宽带连不上网": "家里宽带断了",
    "手机卡丢了怎么补办？": "我要补一张手机卡",
    "国际漫游怎么开通？": "出国需要开漫游吗",
    "营业厅在哪里？": "最近的营业厅地址",
    "积分可以兑换什么？": "积分怎么用",
}
UNRELATED_QUERIES = [
    "Is this medicine safe for my child?",
    "How do I learn the violin?",
    "Who painted the Mona Lisa?",
    "Hi, I am Tom. Can you explain photosynthesis?",
    "感冒了应该吃什么药？",
    "怎么养好一盆兰花",
    "asdf qwer",
    "",
    "?!",
]
HISTORY = ["How do I cancel my reservation?", "Sure. Can I have your details?"]


def build_faq_index(questions, **options):
    return Index.build([(question, "An answer.") for question in questions], **options)


def generate_chat_log(pair_count, seed, vocabulary_size=20_000):
    """Generate pairs whose words follow Zipf's law over a fixed vocabulary."""
    generator = random.Random(0)
    vocabulary = [
        "".join(generator.choices(string.ascii_lowercase, k=7)) for _ in range(vocabulary_size)
    ]
    weights = [1 / (rank + 100) for rank in range(vocabulary_size)]
    tokens = random.Random(seed).choices(vocabulary, weights, k=8 * pair_count)
    return [Pair(" ".join(tokens[i::pair_count]), "An answer.", i) for i in range(pair_count)]


def make_confidence_function(index):
    estimator = CoverageEstimator(index)

    def estimate_confidence(query, history=()):
        (ids,), (scores,) = index.retrieve(query, 96, history=history)
        neighbours = [(score, index[i]) for i, score in zip(ids, scores, strict=True) if i >= 0]
        confidence = estimator.estimate_confidence(query, history, neighbours)
        assert 0 <= confidence <= 1
        return confidence

    return estimate_confidence


def find_abstentions(index, queries, history=()):
    estimate_confidence = make_confidence_function(index)
    return [q for q in queries if estimate_confidence(q, history) < Config().min_confidence]


@pytest.fixture(scope="module")
def hotel_index():
    return build_faq_index(HOTEL_FAQ)


@pytest.mark.parametrize(
    ("faq", "introduction"),
    [
        (HOTEL_FAQ, ""),
        (HOTEL_FAQ, "Hi, I am Tom. "),
        (HOTEL_FAQ, "good evening my name is ana de souza and "),
        (TELECOM_FAQ, ""),
        (TELECOM_FAQ, "你好，我叫张伟。"),
    ],
)
def test_faq_covers_its_questions_and_their_paraphrases(faq, introduction):
    queries = [introduction + query for query in (*faq, *faq.values())]
    assert find_abstentions(build_faq_index(faq), queries) == []


@pytest.mark.parametrize("questions", [HOTEL_FAQ, TELECOM_FAQ, ["Do you allow pets?"], []])
def test_faq_does_not_cover_unrelated_queries(questions):
    assert find_abstentions(build_faq_index(questions), UNRELATED_QUERIES) == UNRELATED_QUERIES


def test_sample_covers_only_its_unseen_queries():
    queries = sample.unseen_queries() + UNRELATED_QUERIES
    assert find_abstentions(Index.build(sample.pairs()), queries) == UNRELATED_QUERIES


@pytest.mark.parametrize(
    ("question", "query"),
    [("Who are you?", "Hello! who are you"), ("404", "404"), ("I am snowed in.", "i am snowed in")],
)
def test_stored_question_has_confidence_one(question, query):
    assert make_confidence_function(build_faq_index([*HOTEL_FAQ, question]))(query) == 1


@pytest.mark.parametrize(
    "query",
    ["ok", "Priya Raman", "priya raman", "p.raman@example.com", "A759353", "14 Larch Road, Leeds"],
)
def test_follow_up_is_covered_only_if_the_conversation_is(hotel_index, query):
    assert find_abstentions(hotel_index, [query], HISTORY) == []
    assert find_abstentions(hotel_index, [query]) == [query]
    unrelated_history = ["How do I learn the violin?", HISTORY[1]]
    assert find_abstentions(hotel_index, [query], unrelated_history) == [query]


def test_history_does_not_cover_an_unrelated_query(hotel_index):
    queries = ["Is this medicine safe?", "my cat has been sneezing all week", " "]
    assert find_abstentions(hotel_index, queries, HISTORY) == queries


def test_unknown_words_are_a_follow_up_only_after_a_request(hotel_index):
    history = ["Is breakfast included?", "Yes, from seven to ten."]
    assert find_abstentions(hotel_index, ["asdf qwer", "thank you"], history) == ["asdf qwer"]


@pytest.mark.parametrize("log_size", [0, 2 * MAX_SAMPLE_SIZE])
def test_confidence_follows_edits(log_size):
    log = generate_chat_log(log_size, seed=1, vocabulary_size=300)
    index = Index.build([*log, *(Pair(question, "An answer.") for question in HOTEL_FAQ)])
    estimate_confidence = make_confidence_function(index)
    query = "Where can I rent bicycles?"
    assert estimate_confidence(query) < Config().min_confidence
    ids = index.add([("Do you rent out a bicycle by the hour?", "Yes.")])
    assert estimate_confidence(query) >= Config().min_confidence
    index.remove(ids)
    assert estimate_confidence(query) < Config().min_confidence


def test_sample_is_complete_after_most_pairs_are_removed(hotel_index):
    log = generate_chat_log(3 * MAX_SAMPLE_SIZE, seed=1)
    index = Index.build([*log, *hotel_index])
    index.remove(range(len(log)))
    actual, expected = (
        list(map(make_confidence_function(item), HOTEL_FAQ.values()))
        for item in (index, hotel_index)
    )
    assert actual == expected


@pytest.mark.parametrize("copy_count", [1, 3])
def test_open_domain_corpus_covers_most_of_its_own_distribution(copy_count):
    index = Index.build(generate_chat_log(1000, seed=1) * copy_count)
    queries = [pair.utterance for pair in generate_chat_log(400, seed=2)]
    assert 0.05 < len(find_abstentions(index, queries)) / len(queries) < 0.16


def test_confidence_uses_the_index_tokenizer():
    index = build_faq_index(["late_checkout", "pet_fee"], tokenizer=lambda text: text.split("/"))
    assert find_abstentions(index, ["pet_fee/dog", "pet"]) == ["pet"]


def test_concurrent_first_calls_match_sequential_calls():
    log = generate_chat_log(2 * MAX_SAMPLE_SIZE, seed=1)
    index = Index.build(log)
    queries = [pair.utterance for pair in generate_chat_log(32, seed=2)]
    with ThreadPoolExecutor(8) as executor:
        actual = list(executor.map(make_confidence_function(index), queries))
    assert actual == list(map(make_confidence_function(index), queries))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hi, I am Tom. Where is it?", "Where is it?"),
        ("Hey there! Jean-Luc here, any news?", "any news?"),
        ("您好，我是王小明，请问", "请问"),
        ("Hello, I am waiting for my new card.", "I am waiting for my new card."),
        ("History of my orders", "History of my orders"),
    ],
)
def test_remove_introduction(text, expected):
    assert remove_introduction(text).strip() == expected
