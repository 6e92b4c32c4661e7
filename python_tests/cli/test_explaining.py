import html
import sys

import pytest

import rgfast
from rgfast.cli import main

QUERY = "My projector will not turn on."


@pytest.fixture(scope="module")
def reply(trained_folder):
    return rgfast.Responder.from_pretrained(trained_folder).respond(QUERY)


def test_explain_writes_the_evidence_of_the_reply(trained_folder, reply, tmp_path, capsys):
    assert main(["explain", str(trained_folder), QUERY, "-o", str(tmp_path / "why.html")]) == 0
    assert capsys.readouterr().out == reply.text + "\n"
    page = html.unescape((tmp_path / "why.html").read_text(encoding="utf-8"))
    assert reply.retrieved[0].utterance in page
    assert f'<span class="diffkey">{reply.diffkey[0]}</span>' in page
    assert f'<span class="simkey">{reply.simkey[0]}</span>' in page
    assert page.count('class="heatmap"') == 2


@pytest.mark.parametrize("query", ["", "zzz"])
def test_explain_says_when_nothing_was_retrieved(trained_folder, query, tmp_path):
    assert main(["explain", str(trained_folder), query, "-o", str(tmp_path / "why.html")]) == 0
    assert "Nothing was retrieved" in (tmp_path / "why.html").read_text(encoding="utf-8")


def test_explain_does_not_overwrite_model_files(trained_folder, capsys):
    config = trained_folder / "config.json"
    before = config.read_bytes()
    assert main(["explain", str(trained_folder), QUERY, "-o", str(config)]) == 1
    assert "choose another name" in capsys.readouterr().err and config.read_bytes() == before


def test_chat_answers_each_line(trained_folder, reply, tmp_path, monkeypatch, capsys):
    (tmp_path / "typed").write_text(f"{QUERY}\n\nzzz\n")
    with (tmp_path / "typed").open() as input_file:
        monkeypatch.setattr(sys, "stdin", input_file)
        assert main(["chat", str(trained_folder)]) == 0
    first, second = capsys.readouterr().out.strip().split("\n\n")
    assert first.startswith(f"bot> {reply.text}\n  retrieved  {reply.retrieved[0].score:.2f}")
    assert f"DIFFKEY    {', '.join(reply.diffkey)}\n" in first
    assert "retrieved  (none)" in second
