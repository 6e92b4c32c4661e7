"""format_1.tar.xz holds tiny models that the first release trained on the help-desk sample.

Its expected.json has the losses and replies which that release computed from them.
"""

import json
import tarfile
from pathlib import Path

import pytest

import rgfast
from rgfast.backends.onnx_backend import OnnxEngine
from rgfast.utils import devices
from testkit.settings import ALWAYS_GENERATE

pytestmark = pytest.mark.usefixtures("disable_mixed_precision")
RUN_SETTINGS = {"epochs": 3, "batch_size": 8, "learning_rate": 0.01, "alignment_width": 4}


@pytest.fixture
def disable_mixed_precision(monkeypatch):
    monkeypatch.setattr(devices, "has_native_bf16", lambda device: False)


@pytest.fixture
def fixtures(tmp_path):
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def read_expected(fixtures, name):
    return json.loads((fixtures / "expected.json").read_text())[name]


def read_pairs(fixtures):
    return [rgfast.Pair(*row) for row in json.loads((fixtures / "pairs.json").read_text())]


def compute_loss(model, fixtures):
    pairs = read_pairs(fixtures)
    dataset = rgfast.PairDataset(pairs[:8], rgfast.Index.build(pairs), model.config)
    return model(**dataset.collate(list(dataset))).loss.item()


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["finished", "paper"])
def test_a_format_1_model_gives_its_recorded_loss_and_replies(name, fixtures):
    expected, original_files = read_expected(fixtures, name), read_files(fixtures / name)
    settings = {"precision": "fp32", "restrict_words": False, **ALWAYS_GENERATE}
    responder = rgfast.Responder.from_pretrained(fixtures / name, "cpu", **settings)
    assert compute_loss(responder.model, fixtures) == pytest.approx(expected["loss"], rel=1e-5)
    for reply in responder.respond(expected["replies"]):
        actual = {"text": reply.text, "diffkey": reply.diffkey, "simkey": reply.simkey}
        assert actual == expected["replies"][reply.query]
    assert read_files(fixtures / name) == original_files


def test_a_format_1_model_gets_the_safeguards(fixtures):
    responder = rgfast.Responder.from_pretrained(fixtures / "finished", "cpu")
    assert responder.config.restrict_words and responder.model.valid_loss > 0
    assert responder.respond("Which wine goes best with grilled salmon?").abstained


def test_a_format_1_export_is_served_until_a_save_replaces_it(fixtures):
    directory, expected = fixtures / "finished", read_expected(fixtures, "finished")["replies"]
    responder = rgfast.Responder.from_pretrained(directory, "cpu")
    assert isinstance(responder._engine, OnnxEngine)
    assert all(r.diffkey == expected[r.query]["diffkey"] for r in responder.respond(expected))

    model = rgfast.Model.from_pretrained(directory, export=False)
    model.save_pretrained(directory, index=responder.index)
    assert json.loads((directory / "config.json").read_text())["rgfast_format"] == 2
    assert not (directory / "cpu").exists()
    reloaded = rgfast.Model.from_pretrained(directory)
    assert compute_loss(reloaded, fixtures) == compute_loss(model, fixtures)


def test_an_unfinished_format_1_run_resumes_to_the_recorded_loss(fixtures):
    directory = fixtures / "unfinished"
    leftovers = [directory / ".tmpAb12Cd", directory / "model.safetensors.draft"]
    for path in leftovers:
        path.write_text("left by a kill")
    options = {"resume": True, "device": "cpu", "export": False, **RUN_SETTINGS}
    model = rgfast.train(read_pairs(fixtures), output=directory, **options)
    expected_loss = read_expected(fixtures, "unfinished")["loss"]
    assert compute_loss(model, fixtures) == pytest.approx(expected_loss, rel=1e-3)
    assert not any(path.exists() for path in leftovers)
