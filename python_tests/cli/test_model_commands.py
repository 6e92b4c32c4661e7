import json

import pytest

from rgfast import sample
from rgfast.cli import main
from rgfast.corpus import source


def test_train_then_respond(help_desk, tiny_bert, tmp_path, capsys, caplog):
    records = [{"utterance": p.utterance, "response": p.response} for p in help_desk[::30]]
    (tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, records)))
    model = str(tmp_path / "model")
    options = [
        "--bert",
        tiny_bert,
        "--layers",
        "1",
        "-k",
        "3",
        "--band",
        "0.2",
        "1",
        "--no-compile",
        "--no-export",
    ]
    assert (
        main(["train", str(tmp_path / "pairs.jsonl"), "-o", model, "--epochs", "1", *options]) == 0
    )
    assert "1 layers × 48" in caplog.text and f"kept {len(records)} of" in caplog.text
    assert "training: 100%" in capsys.readouterr().err

    (tmp_path / "queries.txt").write_bytes("\ufeffI lost my phone.\r\n\r\nlast".encode())
    assert (
        main(["respond", model, "first", "--input", str(tmp_path / "queries.txt"), "--json"]) == 0
    )
    replies = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [reply["query"] for reply in replies] == ["first", "I lost my phone.", "", "last"]
    assert len(replies[1]["retrieved"]) == 3

    assert main(["respond", model, "I lost my phone."]) == 0
    assert capsys.readouterr().out == replies[1]["text"] + "\n"


def test_queries_may_follow_options(trained_model_directory, capsys):
    assert (
        main(["search", str(trained_model_directory), "--json", "a", "-k", "1", "b", "--", "-c"])
        == 0
    )
    lines = capsys.readouterr().out.splitlines()
    assert [json.loads(line)["query"] for line in lines] == ["a", "b", "-c"]
    for wrong in (["search", str(trained_model_directory), "--jsno", "a"], ["info", "a"]):
        with pytest.raises(SystemExit):
            main(wrong)
        assert "unrecognized arguments" in capsys.readouterr().err


def test_respond_takes_constraints_and_answers_a_line_over_the_limit(
    trained_model_directory, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(source, "MAX_LINE", 40)
    (file := tmp_path / "queries.txt").write_text(f"My phone is dead.\n🙂\n{'a' * 90}\nb", "utf-8")
    options = ["--input", str(file), "--force", "zebra", "--ban", "phone", "--threads", "1"]
    assert main(["respond", str(trained_model_directory), *options]) == 0
    out = capsys.readouterr().out
    assert [("zebra" in line, "phone" in line) for line in out.lower().splitlines()] == [
        (True, False)
    ] * 4


def test_demo_shows_evidence_for_every_query(make_config, monkeypatch, capsys):
    monkeypatch.setattr(
        sample, "CONFIG", make_config(epochs=1, min_confidence=None, max_generator_loss=None)
    )
    assert main(["demo"]) == 0
    out = capsys.readouterr().out
    assert "model-written" in out
    assert out.count("\ncustomer ") == len(sample.get_demo_conversation()) + 1
    assert "Ingrid" in out.split("\nrgfast ")[2].splitlines()[0]
    assert "(abstains" in out.splitlines()[-1]
    for label in ("query", "DIFFKEY", "SIMKEY", "reply"):
        assert out.count(f"\n{label} ") == len(sample.unseen_queries())


def test_an_unknown_device_is_named(trained_model_directory, capsys):
    assert main(["respond", str(trained_model_directory), "hi", "--device", "abacus"]) == 1
    assert "cannot use the device abacus" in capsys.readouterr().err


def test_info_names_the_build_and_the_back_end(capsys):
    assert main(["info"]) == 0
    out = capsys.readouterr().out
    assert "CUDA kernels: " in out and "on the CPU: C++" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["respond", "absent", "hi"], "is missing config.json"),
        (["train", "absent.jsonl", "-o", "out"], "absent.jsonl"),
        (["train", "absent.jsonl", "-o", "out", "--band", "0.9", "0.5"], "band must be"),
    ],
)
def test_an_error_is_one_line(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 1
    out, err = capsys.readouterr()
    assert not out and message in err and err.count("\n") == 1
    assert not list(tmp_path.iterdir())
