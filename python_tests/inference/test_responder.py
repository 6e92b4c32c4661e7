import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import rgfast
from rgfast import sample
from rgfast.index import words


@pytest.fixture(scope="module")
def responder(trained_model_directory):
    return rgfast.Responder.from_pretrained(trained_model_directory, device="cpu")


def test_an_unseen_query_gets_a_sentence_and_its_evidence(trained_model_directory, torch_device):
    responder = rgfast.Responder.from_pretrained(trained_model_directory, torch_device)
    reply = responder.respond("My projector will not turn on.")
    assert "power cable" in reply.text and reply.text[0].isupper() and reply.text.endswith(".")
    assert [(hit.utterance, hit.score, hit.band) for hit in reply.retrieved[:2]] == [
        ("My laptop will not turn on.", 5 / 7, "inside"),
        ("My printer will not turn on.", 5 / 7, "inside"),
    ]
    assert reply.diffkey == ["projector"]
    assert reply.simkey and all(word in reply.retrieved[0].response for word in reply.simkey)
    assert set(reply.canvas) - {"[MASK]"} == {*reply.diffkey, *reply.simkey}


def test_hits_outside_the_band_are_marked(responder):
    exact, far = responder.respond(["My laptop will not turn on.", "laptop"])
    assert (exact.retrieved[0].band, far.retrieved[0].band) == ("above", "below")


def test_a_reply_is_the_same_alone_in_a_batch_and_from_threads(responder):
    queries = sample.unseen_queries() * 5
    with ThreadPoolExecutor(4) as pool:
        assert responder.respond(queries) == list(pool.map(responder.respond, queries))


def test_edge_case_queries_all_get_replies(responder):
    queries = ["", " ", "🙂", "zzz", "[MASK] [SEP]", "a\0b\ud800", "printer " * 5000]
    queries.append(" ".join(f"w{number}" for number in range(70_000)))
    replies = responder.respond(queries)
    assert [reply.query for reply in replies] == queries
    assert all(
        reply.text and not re.search(r"\[(MASK|SEP|CLS|UNK|PAD)", reply.text) for reply in replies
    )
    assert responder.respond("").text == replies[0].text
    assert responder.respond([]) == []
    with pytest.raises(TypeError, match="must be a string"):
        responder.respond(["fine", None])


def test_a_moved_directory_is_self_contained(responder, trained_model_directory, tmp_path):
    moved = shutil.copytree(trained_model_directory, tmp_path / "moved")
    description = json.loads((moved / "config.json").read_text())
    description["config"]["bert"] = str(tmp_path / "gone")
    (moved / "config.json").write_text(json.dumps(description))
    reloaded = rgfast.Responder.from_pretrained(moved, device="cpu")
    assert reloaded.respond("I lost my phone") == responder.respond("I lost my phone")
    assert len(rgfast.PairDataset([("a", "b")], reloaded.index, reloaded.model.config)) == 1


def test_alignment_shows_why_a_word_is_diffkey(responder):
    query, response = responder.align("My projector will not turn on.")
    assert query.pieces[query.weights.index(max(query.weights))] == "projector"
    assert sum(response.weights) == pytest.approx(1)
    assert [len(row) for row in query.output] == [responder.config.alignment_width] * len(
        query.pieces
    )
    assert responder.align("zzz")[1].pieces == []


@pytest.mark.parametrize("force", [["zebra"], ["ticket AB-1234", "Tuesday", "🙂"], "help desk"])
def test_forced_words_are_in_every_reply(responder, force):
    phrases = [force] if isinstance(force, str) else force
    for reply in responder.respond([*sample.unseen_queries(), ""], force=force):
        assert all(word.lower() in reply.text.lower() for word in phrases)
        assert set(phrases) <= set(reply.canvas)


def test_banned_words_are_in_no_reply_and_no_keyword(responder):
    for query in sample.unseen_queries():
        unconstrained = responder.respond(query)
        ban = [*unconstrained.simkey[:1], *words(unconstrained.text)[:2]]
        reply = responder.respond(query, ban=ban)
        actual = words(" ".join([reply.text, *reply.diffkey, *reply.simkey]))
        assert reply.text and not set(actual) & set(words(" ".join(ban)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"force": ["red cable"], "ban": ["Cable"]}, "both forced and banned"),
        ({"force": ["cable " * 100]}, "do not fit"),
        ({"ban": [" "]}, "contains no word"),
        ({"neighbours": [[0], [1]]}, "one list of neighbours for each"),
    ],
)
def test_respond_rejects_invalid_constraints(responder, options, message):
    with pytest.raises(ValueError, match=message):
        responder.respond(["My phone is dead."], **options)


def test_the_users_neighbours_replace_retrieval(responder):
    neighbours = [("My zebra is asleep.", "Wake it gently."), 7]
    reply = responder.respond("My zebra is hungry.", neighbours=neighbours)
    assert [(hit.id, hit.response) for hit in reply.retrieved] == [
        (-1, "Wake it gently."),
        (7, responder.index[7].response),
    ]
    assert reply.retrieved[0].score == 3 / 5 and len(reply.diffkey) == 1
    same_words = [("Hungry is my zebra.", "Feed it.")]
    assert responder.respond("My zebra is hungry.", neighbours=same_words).diffkey == []
    assert set(reply.simkey) <= {"Wake", "it", "gently"}
    assert responder.respond("My zebra is hungry.", neighbours=[]).retrieved == []


def test_only_sampling_varies(responder):
    def count_distinct(**options):
        return len({reply.text for reply in responder.respond(["zzz"] * 12, **options)})

    assert count_distinct() == 1 < count_distinct(sample=True)


def test_numbers_and_addresses_come_whole_from_the_query_or_a_neighbour(
    make_config, help_desk_index
):
    """An untrained model, made to copy, would write any fragment that it was allowed to."""
    model = rgfast.Model(make_config(max_tokens=48, candidates=1, pool=0, temperature=2))
    model.generator.pointer.queries.bias.data[-2:] = torch.tensor([0.0, 0.0])
    literals = ["AB-1234", "$12.50", "https://Ex.com/a1", "me@ex.org", "56"]
    query, neighbour = (
        "Is {} {} at {}".format(*literals),
        rgfast.Pair("Order 789", "Ask {} or {}".format(*literals[3:]), curated=True),
    )
    responder, seen = rgfast.Responder(model, help_desk_index), set()
    for reply in responder.respond(
        [f"{query} {'z ' * n}" for n in range(16)], neighbours=[[neighbour]] * 16
    ):
        text = reply.text
        for literal in literals:
            seen |= {literal} if literal in text else set()
            text = text.replace(literal, " ")
        assert not re.search(r"\d|@", text), reply.text
    assert len(seen) >= 3
