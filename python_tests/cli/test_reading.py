import argparse
import json

import datasets
import pandas
import pytest

import rgfast
from rgfast.cli import main
from rgfast.cli.reading import add_pairs_arguments, read_options


@pytest.fixture(scope="module")
def records(help_desk):
    return [{"Question": pair.utterance, "Fix": pair.response} for pair in help_desk[::60]]


def test_train_and_evaluate_take_the_reading_options(records, tiny_bert, tmp_path, capsys, caplog):
    path, model = str(tmp_path / "all.json"), str(tmp_path / "model")
    (tmp_path / "all.json").write_text(json.dumps({"a": records[3:], "b": records[:3]}))
    read_arguments = [path, "--response", "fix", "--part"]
    settings = ["--bert", tiny_bert, "--epochs", "1"]
    assert main(["train", *read_arguments, "a", "--valid-part", "b", "-o", model, *settings]) == 0
    assert "validation: kept 3 of 3" in caplog.text
    assert len(rgfast.Index.load(model)) == len(records) - 3
    assert main(["evaluate", model, *read_arguments, "b", "--vectors", "none", "--json"]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["pairs"] == 3


def test_training_takes_a_dataframe_and_a_dataset(records, tiny_config, tmp_path):
    frame = pandas.DataFrame(records).rename(columns={"Fix": "Answer"})
    dataset = datasets.Dataset.from_pandas(frame[:3])
    model = rgfast.train(frame, dataset, output=tmp_path, config=tiny_config(epochs=1))
    index = rgfast.Index.load(tmp_path)
    assert [pair.response for pair in index] == list(frame["Answer"])
    assert len(rgfast.PairDataset(dataset, index, model.config)) == 3


@pytest.mark.parametrize(("flags", "expected"), [([], False), (["--curated"], True)])
def test_curated_flag_marks_every_pair(tmp_path, flags, expected):
    (tmp_path / "faq.csv").write_text("question,answer\na,b\n")
    add_pairs_arguments(parser := argparse.ArgumentParser())
    args = parser.parse_args([str(tmp_path / "faq.csv"), *flags])
    assert rgfast.read_pairs(args.pairs, **read_options(args))[0].curated is expected


def test_missing_vector_file_fails_first(capsys):
    assert main(["evaluate", "no-model", "no-pairs.csv", "--vectors", "absent.txt"]) == 1
    assert capsys.readouterr().err.startswith("rgfast: absent.txt: No such file")
