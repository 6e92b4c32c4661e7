"""Private values, facts, abstention and erasure, from training to the reply. Model-written data."""

import json
import shutil

import pytest
import torch

import rgfast
from rgfast import Index, Pair, sample
from rgfast.cli import main
from rgfast.index import words
from rgfast.tokenization.wordpiece import WordPieceTokenizer
from testkit.random_bert import save_random_bert
from testkit.settings import ALWAYS_GENERATE

DEFAULT_SAFEGUARDS = dict.fromkeys(ALWAYS_GENERATE)  # None selects a setting's default
FAQ = [
    ("Where is my parcel?", "Hi Greta Lindqvist, order A759353 goes to 195 Willow Road tomorrow."),
    ("Can you send my invoice again?", "We sent it to nadia.okafor@example.com."),
    ("I am locked out of my account.", "Your new password is kx72d9qp4m."),
    ("How much is the kettle?", "It costs $24.99."),
    ("How much is the heater?", "It costs $129.99."),
    ("How do I reset my password?", "Use the link on the login page."),
    ("How do I move photos from my phone to my laptop?", "Open Import on the laptop."),
    ("How do I move photos from my laptop to my phone?", "Open Sync on the phone."),
    ("When are you open?", "We are open every weekday."),
]


@pytest.fixture(scope="module")
def faq_directory(tmp_path_factory, make_config):
    """The model memorizes these few rows, so its training loss is low and its samples are not."""
    vocabulary = sorted({word for row in FAQ for word in words(" ".join(row))} | {"name", "tom"})
    sizes = {"hidden_size": 48, "intermediate_size": 96, "num_hidden_layers": 1}
    bert = save_random_bert(tmp_path_factory.mktemp("bert"), vocabulary, **sizes)
    directory = tmp_path_factory.mktemp("faq") / "model"
    config = make_config(bert=bert, learning_rate=0.01, **DEFAULT_SAFEGUARDS)
    rgfast.train(FAQ, output=directory, config=config, progress=False, device="cpu")
    return directory


@pytest.fixture(scope="module")
def faq_responder(faq_directory):
    return rgfast.Responder.from_pretrained(faq_directory, "cpu")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Hi, I am Tom. Where is my parcel?", "Hi Tom, order [code] goes to [address] tomorrow."),
        ("Can you send my invoice again?", "We sent it to [email]."),
        ("Send my invoice again to Tom.B@ex.org", "We sent it to Tom.B@ex.org."),
        ("I am locked out", "Your new password is [password]."),
        ("How much is the heater?", "It costs $129.99."),
        ("What is the price of the kettle?", "It costs $24.99."),
        ("When do you open?", "We are open every weekday."),
        *FAQ[6:8],
    ],
)
def test_replies_and_suggestions_have_only_this_customers_values(faq_responder, query, expected):
    reply = faq_responder.respond(query)
    assert (reply.text, reply.abstained) == (expected, False)
    assert reply.placeholders == [word.rstrip(".") for word in expected.split() if "[" in word]
    assert faq_responder.index.suggest(query)[0].response == expected


def test_a_slot_is_filled_from_the_history_and_the_evidence_is_not_masked(faq_responder):
    history = ["My name is Tom and my order is B120045.", "How can I help?"]
    reply = faq_responder.respond("Where is my parcel?", history=history)
    assert reply.text == "Hi Tom, order B120045 goes to [address] tomorrow."
    assert reply.retrieved[0].response == FAQ[0][1] and reply.history == tuple(history)


@pytest.mark.parametrize("query", ["How much is the sofa?", "Is this medicine safe?", "qwer", ""])
def test_an_uncovered_query_abstains_and_never_gets_a_price(faq_responder, query):
    reply = faq_responder.respond(query)
    assert (reply.text, reply.abstained, reply.alternatives) == ("", True, [])
    answered = faq_responder.respond(query, min_confidence=0)
    assert answered.text and not answered.abstained and "99" not in answered.text
    assert answered.confidence < faq_responder.config.min_confidence


def test_the_fallback_and_the_threshold_are_settings(faq_directory):
    settings = {"fallback": "One moment.", "min_confidence": 1.0}
    responder = rgfast.Responder.from_pretrained(faq_directory, "cpu", **settings)
    replies = responder.respond(["When do you open?", "When are you open?"])
    assert [reply.text for reply in replies] == ["One moment.", "We are open every weekday."]
    with pytest.raises(ValueError, match=r"min_confidence must be in \[0, 1\]"):
        responder.respond("Hello", min_confidence=2)


def test_an_untrained_model_returns_only_retrieved_responses(make_config, help_desk_index):
    responder = rgfast.Responder(rgfast.Model(make_config(**DEFAULT_SAFEGUARDS)), help_desk_index)
    stored = {pair.response for pair in help_desk_index}
    replies = responder.respond(sample.unseen_queries(), min_confidence=0)
    assert all({r.text, *(other.text for other in r.alternatives)} <= stored for r in replies)


def test_a_value_that_the_weights_produce_is_masked(faq_directory):
    model = rgfast.Model.from_pretrained(faq_directory, pool=0)
    with torch.no_grad():
        model.generator.head.bias[model.tokenizer.tokens.index("greta")] = 50
    responder = rgfast.Responder(model, Index.load(faq_directory))
    text = responder.respond("Where is my parcel today?", min_confidence=0).text
    assert "[name]" in text and "greta" not in text.lower()


def test_restrict_words_keeps_other_words_out_of_generated_text(faq_directory):
    def generate(restrict_words):
        settings = {"restrict_words": restrict_words, "max_generator_loss": 1000}
        model = rgfast.Model.from_pretrained(faq_directory, **settings)
        with torch.no_grad():
            model.generator.head.bias[model.tokenizer.tokens.index("sync")] = 50
        responder = rgfast.Responder(model, Index.load(faq_directory))
        return words(responder.respond("Open?", neighbours=[FAQ[-1]], force="weekday open").text)

    assert "sync" in generate(False) and "sync" not in generate(True)


def test_the_generator_trains_on_templates_unless_the_pair_is_curated(faq_responder):
    tokenizer = WordPieceTokenizer(faq_responder.config.tokenizer_json)
    pairs = [Pair(*FAQ[2]), Pair(*FAQ[2], curated=True)]
    dataset = rgfast.PairDataset(pairs, faq_responder.index, faq_responder.config)
    targets = dataset.collate(list(dataset))["response_ids"].tolist()
    expected = tokenizer.encode(["Your new password is [password].", FAQ[2][1]])
    assert [[id for id in row if id >= 0] for row in targets] == expected


def test_a_pair_added_after_training_answers_as_typed_and_where_filters(faq_directory):
    responder = rgfast.Responder.from_pretrained(faq_directory, "cpu")
    answers = {"en": "Call 0800 123 456.", "de": "Call 0900 654 321."}
    for language, answer in answers.items():
        metadata = {"language": language}
        responder.index.add([Pair("Who do I call?", answer, metadata=metadata, curated=True)])
    for language, answer in answers.items():
        assert responder.respond("Who do I call?", where={"language": language}).text == answer
    assert responder.respond("Who do I call?", where={"language": "fr"}).abstained


def test_history_selects_the_answer_to_an_ambiguous_turn(faq_responder):
    pairs = [
        Pair("Yes please", "I have cancelled it.", 1, history=["Shall I cancel the order?"]),
        Pair("Yes please", "I have sent it again.", 2, history=["Do you want another invoice?"]),
    ]
    responder = rgfast.Responder(faq_responder.model, Index.build(pairs))
    replies = responder.respond(["Yes please"] * 2, history=[pair.history for pair in pairs])
    assert [reply.text for reply in replies] == [pair.response for pair in pairs]


def test_alternatives_differ_from_the_reply_and_from_each_other(faq_responder):
    answers = ["We sent it.", "We sent it again.", "Use the link.", "Open your account."]
    pairs = [Pair("Send it", text, n, history=["Hello"]) for n, text in enumerate(answers)]
    responder = rgfast.Responder(faq_responder.model, Index.build(pairs))
    reply = responder.respond("Send it", history=["Hello"])
    assert reply.text in answers[:2]
    assert {alternative.text for alternative in reply.alternatives} == set(answers[2:])
    assert all(0 < other.confidence < reply.confidence for other in reply.alternatives)


def test_training_retrieves_with_history_except_for_a_fraction(make_config):
    pairs = [
        Pair("yes", f"the {word} number {n}", f"{word}{n}", history=[f"is it the {word}"])
        for word in ("phone", "laptop")
        for n in range(100)
    ]

    def count_matching_neighbours(history_dropout):
        config = make_config(k=1, history_dropout=history_dropout)
        dataset = rgfast.PairDataset(pairs, Index.build(pairs), config)
        batch = dataset.collate(list(dataset)[100:])
        return int((batch["context_ids"][:, 2, 1] == batch["response_ids"][:, 1]).sum())

    assert count_matching_neighbours(0) == 100 and count_matching_neighbours(1) == 0
    assert 65 < count_matching_neighbours(0.2) < 95


@pytest.mark.parametrize(
    ("queries", "history", "error"),
    [("a", "b", TypeError), (["a"], ["b"], TypeError), (["a"], [[], []], ValueError)],
)
def test_a_malformed_history_is_rejected(faq_responder, queries, history, error):
    with pytest.raises(error, match="history"):
        faq_responder.respond(queries, history=history)


def test_chat_remembers_the_customers_name(faq_directory, tmp_path, monkeypatch, capsys):
    (path := tmp_path / "turns.txt").write_text("Hello, my name is Tom.\nWhere is my parcel?\n")
    with path.open() as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        assert main(["chat", str(faq_directory)]) == 0
    assert "bot> Hi Tom, order [code]" in capsys.readouterr().out


def test_respond_takes_history_and_reports_abstentions(faq_directory, capsys, caplog):
    history = ["--history", "I am Tom.", "Hello!"]
    queries = ["Where is my parcel?", "Is this medicine safe for my child?"]
    assert main(["respond", str(faq_directory), *queries, "--json", *history]) == 0
    parcel, medicine = map(json.loads, capsys.readouterr().out.splitlines())
    assert parcel["text"].startswith("Hi Tom,") and parcel["placeholders"] == [
        "[code]",
        "[address]",
    ]
    assert medicine["abstained"] and "--min-confidence 0" in caplog.text


def test_erased_text_is_only_in_the_weights_and_the_tokenizer(faq_directory, tmp_path):
    directory = shutil.copytree(faq_directory, tmp_path / "model")
    pairs = [*FAQ, *((f"Is it ready {n}?", f"Yes, the ZorbLat is ready {n}.") for n in "abcd")]
    model = rgfast.Model.from_pretrained(directory)
    model.save_pretrained(directory, index=Index.build(pairs))

    def find_files():
        paths = filter(lambda path: path.is_file(), directory.rglob("*"))
        return {path.name for path in paths if b"zorblat" in path.read_bytes().lower()}

    assert find_files() == {"index.rgfast", "style.json"}
    shutil.copytree(directory, directory / ".staging")  # as a killed save leaves it
    assert main(["remove", str(directory), "--containing", "zorblat"]) == 0
    assert find_files() == set()
    assert len(rgfast.Responder.from_pretrained(directory, "cpu").index) == len(FAQ)
