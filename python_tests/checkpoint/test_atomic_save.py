import errno
import itertools
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import safetensors.torch
import torch

import rgfast
from rgfast import sample
from rgfast.backends import export
from rgfast.backends.onnx_backend import OnnxEngine
from rgfast.checkpoint import reader

QUERIES = sample.unseen_queries()[:3]
NEW_PAIRS = [("My phone is dead.", "Charge it."), ("I lost my badge.", "Ask reception.")]


@pytest.fixture
def directory(trained_model_directory, tmp_path):
    return shutil.copytree(trained_model_directory, tmp_path / "model")


@pytest.fixture(scope="module")
def new_model_directory(make_config, tmp_path_factory):
    path = tmp_path_factory.mktemp("new")
    model = rgfast.Model(make_config(k=2, layers=1, max_tokens=12, seed=1, export=True))
    model.save_pretrained(path, index=rgfast.Index.build(NEW_PAIRS))
    return path


@pytest.fixture
def save_new_model(new_model_directory, monkeypatch):
    """Reuses the model's export, which would take seconds to repeat."""

    def copy_export(model, shortlist, output_directory):
        shutil.copytree(new_model_directory / "cpu", output_directory)

    monkeypatch.setattr(export, "export_model", copy_export)
    model = rgfast.Model.from_pretrained(new_model_directory)
    return lambda path: model.save_pretrained(path, index=rgfast.Index.load(new_model_directory))


def summarize_model(path):
    """Return values that depend on every file of the model."""
    pair_count = len(rgfast.Index.load(path))
    responder = rgfast.Responder.from_pretrained(path, "cpu", threads=1)
    weights = responder.model.sake.w_s.tolist()
    keywords = [(reply.diffkey, reply.simkey) for reply in responder.respond(QUERIES)]
    return pair_count, responder.config, responder._engine.statistics, weights, keywords


def snapshot_before_each_rename(source, monkeypatch):
    """Copy `source` just before each rename and deletion: that is what a kill there leaves."""
    snapshots = []

    def wrap(function):
        def snapshot_then_call(*arguments, **options):
            snapshots.append(shutil.copytree(source, source.with_name(f"kill-{len(snapshots)}")))
            return function(*arguments, **options)

        return snapshot_then_call

    for name in ("rename", "replace", "rmdir", "unlink"):
        monkeypatch.setattr(os, name, wrap(getattr(os, name)))
    return snapshots


@pytest.mark.parametrize("is_read_only", [False, True])
def test_a_kill_at_every_rename_leaves_one_whole_model(
    is_read_only, directory, new_model_directory, save_new_model, monkeypatch
):
    expected = [summarize_model(directory), summarize_model(new_model_directory)]
    with monkeypatch.context() as patch:
        snapshots = snapshot_before_each_rename(directory, patch)
        save_new_model(directory)
    if is_read_only:
        monkeypatch.setattr(reader, "apply_committed_files", lambda directory: None)
    versions = [expected.index(summarize_model(path)) for path in [*snapshots, directory]]
    assert versions == sorted(versions) and versions[0] == 0 and versions.count(1) > 10


def test_an_edit_after_a_killed_save_is_kept(directory, save_new_model, monkeypatch):
    with monkeypatch.context() as patch:
        snapshots = snapshot_before_each_rename(directory, patch)
        save_new_model(directory)
    killed = next(path for path in snapshots if (path / ".committed").exists())
    with rgfast.Index.edit(killed) as index:
        index.add([("Is it raining?", "Yes.")])
    assert len(rgfast.Responder.from_pretrained(killed, "cpu").index) == len(NEW_PAIRS) + 1


def test_a_full_disk_keeps_the_old_model(directory, save_new_model, monkeypatch):
    def fail_to_write(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    expected, paths = summarize_model(directory), set(directory.rglob("*"))
    monkeypatch.setattr(safetensors.torch, "save_file", fail_to_write)
    with pytest.raises(OSError, match="No space"):
        save_new_model(directory)
    assert summarize_model(directory) == expected
    assert set(directory.rglob("*")) - paths <= {directory / "index" / "index.rgfast.lock"}


def test_a_loaded_responder_keeps_its_model_after_a_save(directory, save_new_model):
    reference, responder = (
        rgfast.Responder.from_pretrained(directory, "cpu", threads=2) for _ in range(2)
    )
    expected, expected_weights = reference.respond(QUERIES), reference.model.sake.w_s
    save_new_model(directory)
    assert responder.respond(QUERIES) == list(map(responder.respond, QUERIES)) == expected
    assert torch.equal(responder.model.sake.w_s, expected_weights)


def test_a_reader_never_sees_a_mix_during_saves(directory, new_model_directory, save_new_model):
    expected = [summarize_model(directory), summarize_model(new_model_directory)]
    versions = {(summary[0], summary[1].k) for summary in expected}
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(lambda: [save_new_model(directory) for _ in range(3)])
        for _ in itertools.takewhile(lambda _: not saving.done(), itertools.count()):
            responder = rgfast.Responder.from_pretrained(directory, "cpu")
            assert (len(responder.index), responder.config.k) in versions
        saving.result()


@pytest.mark.parametrize("change", ["weights", "settings", "deleted export"])
def test_a_stale_export_is_not_served(change, directory):
    assert isinstance(rgfast.Responder.from_pretrained(directory, "cpu")._engine, OnnxEngine)
    if change == "weights":
        with safetensors.safe_open(path := directory / "model.safetensors", "pt") as file:
            metadata = file.metadata()
        tensors = {name: value * 2 for name, value in safetensors.torch.load_file(path).items()}
        safetensors.torch.save_file(tensors, path, metadata)
    elif change == "settings":
        description = json.loads((path := directory / "config.json").read_text())
        description["config"]["eta"] = 0.9
        path.write_text(json.dumps(description))
    else:
        shutil.rmtree(directory / "cpu")
    assert not isinstance(rgfast.Responder.from_pretrained(directory, "cpu")._engine, OnnxEngine)
