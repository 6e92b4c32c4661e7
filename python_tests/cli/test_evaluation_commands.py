import json

import pytest

from rgfast.cli import main


@pytest.fixture
def files(help_desk, tmp_path):
    records = [{"utterance": p.utterance, "response": p.response} for p in help_desk[::200]]
    (tmp_path / "test.jsonl").write_text("\n".join(map(json.dumps, records)))
    (tmp_path / "replies.txt").write_text("\n".join(record["response"] for record in records))
    return str(tmp_path / "test.jsonl"), str(tmp_path / "replies.txt")


def test_evaluate_scores_a_model_or_a_file(trained_folder, tiny_bert, files, capsys):
    command = ["evaluate", str(trained_folder), files[0], "--vectors", tiny_bert]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert all(f"\n{name} " in printed for name in ("lift", "greedy", "copied", "diffkey_absent"))

    assert main([*command, "--replies", files[1], "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["scores"]["rouge_l"]["low"], report["in_training"]) == (100, 1)
    assert report["scores"]["extrema"]["mean"] == pytest.approx(1)


def test_sheet_and_ratings_round_trip(files, tmp_path, capsys):
    assert main(["sheet", *files, "-o", str(tmp_path), "-n", "3"]) == 0
    sheet = tmp_path / "sheet.csv"
    sheet.write_bytes(sheet.read_bytes().replace(b'"",""', b"4,2"))
    assert main(["ratings", str(tmp_path / "key.json"), str(sheet)]) == 0
    summary = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert summary["relevance"] == {"systems": {files[1]: {"mean": 2, "items": 3}}, "alpha": None}
